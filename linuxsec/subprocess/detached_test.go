package subprocess

import (
	"context"
	"errors"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// newBlockingCommand returns a shell that runs script, and then waits until the test ends.
func newBlockingCommand(t *testing.T, script string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command("sh", "-c", script+"; read line")
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = stdin.Close() })
	return cmd
}

func TestDetachedProgramIsReadyWhenItClosesStderr(t *testing.T) {
	cmd := newBlockingCommand(t, "exec 2>&-")
	if err := StartDetached(t.Context(), cmd); err != nil {
		t.Fatal(err)
	}
	if sessionID, err := unix.Getsid(cmd.Process.Pid); sessionID != cmd.Process.Pid {
		t.Errorf("the session id is %d with the error %v, expected the pid %d", sessionID, err, cmd.Process.Pid)
	}
}

func TestDetachedProgramReportsStderrAndInheritsOnlyPath(t *testing.T) {
	t.Setenv("INHERITED", "value")
	cmd := exec.Command("sh", "-c", `echo "$(pwd) ${INHERITED-unset} $EXPLICIT" >&2`)
	cmd.Env = []string{"EXPLICIT=set"}
	err := StartDetached(t.Context(), cmd)
	if failure, hasStderr := errors.AsType[*StartupError](err); !hasStderr || failure.Stderr != "/ unset set" {
		t.Errorf(`the error is %v, expected the StartupError "/ unset set"`, err)
	}
}

func TestCancellationLeavesDetachedProgramRunning(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	cmd := newBlockingCommand(t, "true")
	if err := StartDetached(ctx, cmd); !errors.Is(err, context.Canceled) {
		t.Fatalf("the error is %v, expected context.Canceled", err)
	}
	if err := cmd.Process.Signal(syscall.Signal(0)); err != nil {
		t.Errorf("the program is not running: %v", err)
	}
}
