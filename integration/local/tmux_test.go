package local_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

func TestAnAttemptInTmuxIsBoundToTheAgentAndNotToItsShell(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("tmux"); err != nil && os.Getenv("ACE_TEST_NO_SKIP") != "1" {
		t.Skip("tmux is not installed")
	}
	box := sandbox.New(t)
	tmux := []string{"tmux", "-f", os.DevNull, "-S", filepath.Join(box.Root, "t")}
	// The pane's shell outlives the agent, and then starts something else.
	box.Output(append(tmux, "new-session", "-d", "sh -c 'puppet; puppet'")...)
	agent := box.Meet()
	start := []string{"sh", "-c", "ace-assign attempt start --assignment job --json; exit $?"}
	status := statusIn(t, agent.Output(start...))
	if status.Agent == nil || status.Agent.Process.PID != agent.PID || status.Agent.Pane != "%0" {
		t.Fatalf("the agent is pid %d in pane %%0, and the binding is %+v", agent.PID, status.Agent)
	}
	if again := statusIn(t, agent.Output(start...)); again.AttemptID != status.AttemptID {
		t.Errorf("the same start gave %s and %s", status.AttemptID, again.AttemptID)
	}
	if other := box.Run(start...); other.Code != 5 {
		t.Errorf("a start by another agent: %+v", other)
	}
	resume := func(state protocol.State, want protocol.Observation) {
		t.Helper()
		box.Output("ace-assign", "resume")
		got, err := box.Client.Attempt(status.AttemptID).ObserveRecovery(box.Context)
		if err != nil || got.State != state || got.Observation != want {
			t.Errorf("got %+v, %v, want %s and %v", got, err, state, want)
		}
	}
	resume(protocol.Running, protocol.Observation{Decision: protocol.Adopt, Liveness: protocol.Live})
	agent.Exit(0)
	next := box.Meet()
	resume(protocol.Uncertain, protocol.Observation{Decision: protocol.ReconcileRequired, Liveness: protocol.Exited})
	if text := box.Output("ace-assign", "status", string(status.AttemptID)); !strings.Contains(text, "in tmux pane %0") {
		t.Errorf("status does not name the pane:\n%s", text)
	}
	next.Exit(0)
}
