package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/integration/bed"
)

const (
	// inBedCommand has this program measure one row as root inside a bed.
	inBedCommand = "in-bed"
	// bedDisk is the one directory of a bed that is on the host's disk.
	bedDisk = "/bed"
	bedBin  = "/usr/local/bin"
	rowFile = "row.json"
)

// bedScript puts the authorities' data on the real disk.
const bedScript = `set -e
install -m 755 bin/* ` + bedBin + `
install -d -m 755 data /var/lib/ace
mount --bind data /var/lib/ace
exec bench ` + inBedCommand + ` %s
`

// measureInBed boots a bed for one row, so that no row inherits another's state.
func measureInBed(ctx context.Context, name string, w workspace) (row result, err error) {
	if err := bed.Unavailable(bed.Namespaces); err != nil {
		return row, fmt.Errorf("%w: %w", errNoPeer, err)
	}
	self, err := os.Executable()
	if err != nil {
		return row, err
	}
	bin := filepath.Join(w.scratch, "bin")
	if err := errors.Join(requireDisk(w.scratch), os.Chmod(w.scratch, 0o755), os.CopyFS(bin, os.DirFS(w.bin)),
		run(exec.Command("cp", self, filepath.Join(bin, "bench"))), buildEmptyProgram(ctx, bin),
		os.WriteFile(filepath.Join(w.scratch, "run.sh"), fmt.Appendf(nil, bedScript, name), 0o644)); err != nil {
		return row, err
	}
	var output bytes.Buffer
	if code, err := bed.Run(ctx, bed.Namespaces, w.scratch, &output); err != nil || code != 0 {
		return row, errors.Join(err, fmt.Errorf("the bed ended with status %d:\n%s", code, &output))
	}
	encoded, err := os.ReadFile(filepath.Join(w.scratch, rowFile))
	if err != nil {
		return row, err
	}
	return row, json.Unmarshal(encoded, &row)
}

// measureHere is the other end of measureInBed. Whatever a row starts ends with the bed.
func measureHere(name string) error {
	if host, _ := os.Hostname(); host != "bed" || os.Getenv("BED_KIND") == "" {
		return errors.New("this installs accounts and units, so it runs only inside a test bed")
	}
	chosen, err := choose(name)
	if err != nil {
		return err
	}
	row, err := chosen[0].measure(context.Background(), workspace{bin: bedBin, scratch: bedDisk})
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(row)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(bedDisk, rowFile), encoded, 0o644)
}

// run has the command's output in its error.
func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// shell runs a script in dir.
func shell(dir, script string, args ...any) error {
	cmd := exec.Command("sh", "-ec", fmt.Sprintf(script, args...))
	cmd.Dir = dir
	return run(cmd)
}

func requireDisk(dir string) error {
	var info unix.Statfs_t
	if err := unix.Statfs(dir, &info); err != nil {
		return err
	}
	if kind := uint32(info.Type); kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC {
		return fmt.Errorf("%s is in memory, where a sync costs nothing; point -out at a disk", dir)
	}
	return nil
}
