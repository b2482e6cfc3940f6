package operate

import (
	"syscall"
	"testing"

	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

func TestAFollowerSeesEachRecordOnceThroughACrash(t *testing.T) {
	t.Parallel()
	box := sandbox.New(t)
	run, worker := box.Launch("--review", "true")
	next := uint64(3)
	for record, err := range box.Client.Events(box.Context, next-1) {
		if box.Check(err); record.Sequence != next || record.AttemptID != worker.Attempt && record.AttemptID != "" {
			t.Fatalf("expected record %d of %s, got %+v", next, worker.Attempt, record)
		}
		if next++; record.Operation == protocol.ReleaseChild.Name && record.Events[0].Detail == string(protocol.WorkerScope) {
			box.Kill(box.Authority().PID, syscall.SIGKILL)
			box.Authority()
			worker.Output("./worker.sh")
			worker.Exit(0)
		}
		if record.Events[0].Type == "task_ended" {
			break
		}
	}
	if box.Succeeded(run.Wait(), nil); box.Authority().Records != next-1 {
		t.Errorf("followed up to %d of %d records", next-1, box.Authority().Records)
	}
}
