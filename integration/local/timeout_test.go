package local_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

// statusIn parses what a command printed with --json.
func statusIn(t *testing.T, output string) (status protocol.Status) {
	t.Helper()
	if err := json.Unmarshal([]byte(output), &status); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return status
}

// The limit doubles until it falls on a running worker. So the test needs no
// guess at the machine's speed, and tries the earlier stages of a launch on its way.
func TestTimeoutStopsAnAttemptAtWhateverStageItHasReached(t *testing.T) {
	t.Parallel()
	box := sandbox.New(t)
	for limit, released := 10*time.Millisecond, false; !released; limit *= 2 {
		result := box.Run("ace-assign", "run", "--json", "--timeout", fmt.Sprint(limit), "--task", "task.md", "--", "sleep", "3600")
		status := statusIn(t, result.Stdout)
		if result.Code != 1 {
			t.Fatalf("--timeout %s: %+v, want exit code 1", limit, result)
		}
		if status.AttemptID == "" {
			continue
		}
		if status.Outcome != (protocol.Outcome{State: protocol.Stopped, Cause: protocol.TimedOut}) || !status.WorkerScope.Closed {
			t.Fatalf("--timeout %s: %+v, want it timed out with its scope closed", limit, result)
		}
		released = status.WorkerScope.Stage == protocol.StageReleased
	}
	for attempt, err := range box.Client.ListAttempts(box.Context, protocol.ListRequest{}) {
		if err != nil || attempt.Cause != protocol.TimedOut {
			t.Errorf("afterwards: %+v, %v", attempt, err)
		}
	}
}
