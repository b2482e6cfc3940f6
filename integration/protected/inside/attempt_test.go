package inside

import (
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

// workerRuns is the first thing that the installed worker prints.
const workerRuns = "the worker runs"

// slotWorks shows that the first slot takes another worker.
func slotWorks(t *testing.T) {
	t.Helper()
	inbed.StartJobWith(t, "exec ace-assign run --mapping web-1", "true").RunsItsTask().Says(workerRuns)
}

func statusOf(t *testing.T, attempt string) *protocol.Status {
	t.Helper()
	return inbed.Decode[protocol.Status](t, inbed.Must(t, inbed.Assign+"authority status --json --attempt "+attempt))
}

func awaitClosed(t *testing.T, attempt string) {
	t.Helper()
	inbed.WaitUntil(t, attempt+" is closed", func() bool { return statusOf(t, attempt).WorkerScope.Closed })
}

// prepared saves a task as the assignment of that name, and returns its directory.
func prepared(t *testing.T, assignment, task string) string {
	t.Helper()
	dir := inbed.OpenDir(t)
	inbed.Must(t, inbed.Assign+"prepare --assignment "+assignment+" --task "+inbed.TaskFile(t, task)+" --out "+dir)
	return dir
}

func head(t *testing.T) string { return inbed.Must(t, asDev+"git rev-parse HEAD") }
