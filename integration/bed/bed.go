// Package bed boots throw-away Debian systems with systemd as PID 1, so that
// tests can create accounts, install units and change sysctls without touching
// the machine that runs them.
//
// The systems are built on first use from the machine's own apt sources and kept
// in ace-testbed under the user's cache directory, which is safe to delete while
// no bed runs. A bed has no network but loopback.
package bed

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// Kind selects how a bed is isolated from the host.
type Kind string

const (
	// Namespaces runs on the host's kernel and boots in a moment. It is not a
	// security boundary, and its root file system is in memory. It shows
	// ptrace_scope 2 but enforces nothing, so claims about Yama need a VM.
	Namespaces Kind = "namespaces"
	// VM61 emulates a machine with Linux 6.1, which lacks SO_PEERPIDFD. Yama is
	// real and starts at the distribution's default.
	VM61 Kind = "vm-6.1"
	// VM612 is VM61 with Linux 6.12.
	VM612 Kind = "vm-6.12"
)

// Kinds lists every kind of bed, the fastest first.
func Kinds() []Kind { return []Kind{Namespaces, VM61, VM612} }

// Build prepares a bed, unless the cache already holds it. Run does this too.
func Build(ctx context.Context, kind Kind) error {
	_, err := build(ctx, kind)
	return err
}

// Run boots a bed, runs dir/run.sh in it with bash as root, and returns that
// script's exit status. The script starts in /bed, which is dir, and finds the
// kind in $BED_KIND. Its standard output and error go to out as they are written.
//
// An error means that there is no status: the bed could not be built or booted,
// it went down early, or ctx ended. In every case only the script's changes to
// dir remain afterwards. Runs may overlap.
func Run(ctx context.Context, kind Kind, dir string, out io.Writer) (exitCode int, err error) {
	return RunOn(ctx, kind, "", dir, out)
}

// NewDisk makes a VM's disk at path, with a file system that survives power loss as a real machine's does.
func NewDisk(ctx context.Context, kind Kind, path string) error {
	built, err := build(ctx, kind)
	if err != nil {
		return err
	}
	script := `cp --sparse=always "$0" "$1" && chmod u+w "$1" && tune2fs -j "$1"`
	if output, err := exec.CommandContext(ctx, "sh", "-c", script, filepath.Join(built.disk, "root.img"), path).CombinedOutput(); err != nil {
		return fmt.Errorf("make a disk: %w: %s", err, output)
	}
	return nil
}

// RunOn is Run for a VM that boots from a NewDisk and keeps what it writes there. The end of each run is a power cut.
func RunOn(ctx context.Context, kind Kind, disk, dir string, out io.Writer) (exitCode int, err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return -1, err
	}
	if _, err := os.Stat(filepath.Join(dir, "run.sh")); err != nil {
		return -1, fmt.Errorf("nothing to run in the bed: %w; put the commands in that file", err)
	}
	built, err := build(ctx, kind)
	if err != nil {
		return -1, err
	}
	j := job{kind: kind, disk: disk, dir: dir, out: out, endMark: rand.Text()}
	if kind == Namespaces {
		return runInNamespaces(ctx, built, j)
	}
	return runInVM(ctx, built, j)
}

// job is one call of Run.
type job struct {
	kind      Kind
	dir, disk string
	out       io.Writer
	// endMark separates the script's output from its exit status. It is random
	// so that no output can be mistaken for it.
	endMark string
}

// initEnvironment is what PID 1 passes on to guest/run-job.sh.
func (j job) initEnvironment() []string {
	return []string{"BED_KIND=" + string(j.kind), "BED_END_MARK=" + j.endMark}
}
