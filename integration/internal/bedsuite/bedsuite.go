// Package bedsuite builds the shipped commands and a package of tests, and runs those in test beds.
package bedsuite

import (
	"bytes"
	"context"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ace-authority/ace/integration/bed"
)

// script copies the programs first: a VM is slow to run them from a shared directory.
const script = `set -e
install -m 755 bin/* /usr/local/bin/
exec inside.test -test.v -test.run "$(cat pattern)"
`

// Suite is a package of tests that run as root in a bed.
type Suite struct {
	// Inside is that package, whose directory must be named inside. Programs are those that it needs beside the shipped commands.
	Inside   string
	Programs []string
	Kinds    []bed.Kind
	// Files are copied to /bed, each under its key.
	Files map[string]string
	// Prepare, if set, may add to the directory that becomes /bed.
	Prepare func(dir string)
}

// Run boots each kind of bed once, and reports each test inside as a subtest of it.
func (s Suite) Run(t *testing.T) {
	dir := t.TempDir()
	s.Build(t, dir)
	for name, source := range s.Files {
		if output, err := exec.Command("cp", "-a", "--reflink=auto", source, filepath.Join(dir, name)).CombinedOutput(); err != nil {
			t.Fatalf("copy %s: %v\n%s", source, err, output)
		}
	}
	if s.Prepare != nil {
		s.Prepare(dir)
	}
	// What follows the bed's name in -run selects among the tests inside.
	depth := strings.Count(t.Name(), "/") + 2
	pattern := append(strings.SplitN(flag.Lookup("test.run").Value.String(), "/", depth+1), make([]string, depth)...)[depth]
	for name, content := range map[string]string{"run.sh": script, "pattern": pattern} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, kind := range s.Kinds {
		t.Run(string(kind), func(t *testing.T) {
			bed.Require(t, kind)
			t.Parallel()
			var output bytes.Buffer
			code, err := bed.Run(beforeDeadline(t), kind, dir, &output)
			if rest, passed := report(t, output.String()); err != nil || code != 0 && !t.Failed() || passed == 0 && pattern == "" {
				t.Errorf("the bed ended with status %d and error %v after %d tests had passed:\n%s", code, err, passed, rest)
			}
		})
	}
}

// beforeDeadline ends in time to report which test hung.
func beforeDeadline(t *testing.T) context.Context {
	deadline, limited := t.Deadline()
	if !limited {
		return t.Context()
	}
	ctx, cancel := context.WithDeadline(t.Context(), deadline.Add(-15*time.Second))
	t.Cleanup(cancel)
	return ctx
}

// Build puts the commands, and the tests as inside.test, in dir/bin.
func (s Suite) Build(t *testing.T, dir string) {
	top, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		t.Fatalf("find the module: %v", err)
	}
	module, bin := strings.TrimSpace(string(top)), filepath.Join(dir, "bin")+"/"
	for _, args := range [][]string{
		append([]string{"build", "-ldflags=-s -w", "-o", bin, "./client/cmd/...", "./daemon/cmd/...", "./deploy/cmd/..."}, s.Programs...),
		{"test", "-c", "-ldflags=-s -w", "-o", bin, s.Inside},
	} {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = module, append(os.Environ(), "CGO_ENABLED=0")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, output)
		}
	}
	// go test reuses a result until a directory that the test opened has changed. It does not see a build's.
	for _, source := range []string{"client", "daemon", "deploy", "journal", "linuxsec", "protocol", "integration/internal", filepath.Dir(s.Inside)} {
		_ = filepath.WalkDir(filepath.Join(module, source), func(string, fs.DirEntry, error) error { return nil })
	}
}

var testStart = regexp.MustCompile(`(?m)^=== RUN   (Test[^/\s]+)$`)

// report makes a subtest of each test in the output, and returns what came before the first.
func report(t *testing.T, output string) (preamble string, passed int) {
	starts := append(testStart.FindAllStringSubmatchIndex(output, -1), []int{len(output)})
	for i, start := range starts[:len(starts)-1] {
		name, text := output[start[2]:start[3]], output[start[0]:starts[i+1][0]]
		ended := func(result string) bool { return strings.Contains(text, "\n--- "+result+": "+name+" ") }
		if ended("SKIP") && strings.Contains(text, "belongs to another kind of bed") {
			continue
		}
		t.Run(name, func(t *testing.T) {
			if t.Log("\n" + text); !ended("PASS") {
				t.FailNow()
			}
			passed++
		})
	}
	return output[:starts[0][0]], passed
}
