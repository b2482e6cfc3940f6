package local_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/sandbox"
)

// The examples are built outside sandbox.Bin, so client.OpenRepository must find the daemon on PATH.
func TestExampleProgramsSubmitFollowAndPerformATask(t *testing.T) {
	t.Parallel()
	box := sandbox.New(t)
	directory := filepath.Join(box.Root, "examples")
	build := exec.Command("go", "build", "-o", directory+"/", "./docs/examples/...")
	build.Dir = sandbox.Module
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the examples: %v\n%s", err, output)
	}
	submit, worker := filepath.Join(directory, "submit"), filepath.Join(directory, "worker")

	output := box.Output(submit, "task.md", "grep task.md pieces.txt", worker)
	match := regexp.MustCompile(`^read task.md\ntask task succeeded with commit ([0-9a-f]{40})\n$`).FindStringSubmatch(output)
	if match == nil {
		t.Fatalf("submit printed %q", output)
	}
	if listing := box.Output("git", "--git-dir", box.Layout.Store(), "show", match[1]+":pieces.txt"); !strings.HasPrefix(listing, "task.md has ") {
		t.Errorf("pieces.txt is %q", listing)
	}

	if result := box.Run(submit, "task.md", "false", worker); result.Code != 1 || !strings.Contains(result.Stderr, "task task is failed") {
		t.Errorf("with a failing review: %+v", result)
	}
	if result := box.Run(worker); result.Code != 1 || !strings.Contains(result.Stderr, "not inside an attempt") {
		t.Errorf("outside a scope: %+v", result)
	}
}
