package local_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// storedTaskNames are those of the entries in testdata/queue-1 that have no attempt, in the queue's order.
var storedTaskNames = []string{"unstartable", "first", "second", "scripted", "compiled", "ended"}

// namesWithoutFirst leaves out the entry with storedFirstID.
var namesWithoutFirst = slices.Concat(storedTaskNames[:1], storedTaskNames[2:])

// The attempt ids of two of those entries.
const (
	storedFirstID    protocol.AttemptID = "att-rqjnegtmn3"
	storedCompiledID protocol.AttemptID = "att-wxr5wnjr3k"
)

// newStoredQueueSandbox returns a sandbox whose repository is that of testdata/queue-1.
func newStoredQueueSandbox(t *testing.T) *sandbox.Sandbox {
	t.Parallel()
	box := sandbox.New(t)
	box.Check(os.RemoveAll(box.Layout.GitDir))
	box.Output("tar", "--extract", "--gzip", "--no-same-owner", "--file", filepath.Join(sandbox.Module, "integration/local/testdata/queue-1/stored.tar.gz"))
	return box
}

func findStoredEntry(box *sandbox.Sandbox, id protocol.AttemptID) string {
	return strings.TrimSpace(box.Shell("echo \"$PWD\"/.git/ace/queue/entries/*-" + string(id)))
}

// checkTaskNames compares the names of all tasks, oldest first, with expected.
func checkTaskNames(box *sandbox.Sandbox, expected []string) {
	box.T.Helper()
	tasks, err := client.Collect(box.Client.ListTasks(box.Context, protocol.TaskListRequest{}))
	box.Check(err)
	var names []string
	for _, task := range slices.Backward(tasks) {
		names = append(names, task.Name)
	}
	if !slices.Equal(names, expected) {
		box.T.Fatalf("the tasks are %q, expected %q", names, expected)
	}
}

func TestConcurrentCommandsMigrateEachEntryOnceWithItsFlags(t *testing.T) {
	box := newStoredQueueSandbox(t)
	var jobs []*sandbox.Job
	for range 4 {
		jobs = append(jobs, box.Start(box.Command("ace-assign", "status")))
	}
	for _, job := range jobs {
		if result := job.Wait(); result.Code != 0 || strings.Contains(result.Stderr, "warning") {
			t.Errorf("status: %+v", result)
		}
	}
	checkTaskNames(box, storedTaskNames)

	spec, err := box.Client.FetchTaskSpec(box.Context, protocol.GetTaskID(storedFirstID))
	box.Check(err)
	expected := protocol.RunPolicy{
		Base: spec.Base, Retries: 2, Jobs: 1, Timeout: protocol.Duration(45 * time.Minute), IdleTimeout: protocol.Duration(20 * time.Minute),
	}.WithDefaults()
	if spec.RunPolicy != expected || !slices.Equal(slices.Concat(spec.Protect, spec.Reviews), []string{"guarded.txt", "test -e worker.txt"}) {
		t.Errorf("the RunSpec is %+v, expected the policy %+v with the entry's --protect and --review", spec, expected)
	}
	if spec, err = box.Client.FetchTaskSpec(box.Context, protocol.GetTaskID(storedCompiledID)); err != nil || len(spec.Compilation) == 0 {
		t.Errorf("got %+v and %v, expected a RunSpec with a compilation", spec, err)
	}
}

func TestMigrationThatDiedBeforeRemovingItsEntriesIsRepeatedHarmlessly(t *testing.T) {
	box := newStoredQueueSandbox(t)
	box.Shell(`cp -R .git/ace/queue ../queue; ace-assign status; mv ../queue .git/ace/queue
		for entry in .git/ace/queue/entries/*; do ln -sf migrated "$entry/claimed"; done; mkdir .git/ace/queue/removed-1 .git/ace/queue/entries/draft`)
	box.Shell("ace-assign status; test ! -e .git/ace/queue; test -e .git/ace/queue.log")
	checkTaskNames(box, storedTaskNames)
}

func TestMigrationLeavesWhatALiveRunnerHasStarted(t *testing.T) {
	box := newStoredQueueSandbox(t)
	// A runner locks every entry that it owns, and claims one when it starts it.
	started := findStoredEntry(box, storedFirstID)
	startedLock, err := linuxsec.TryLock(started)
	box.Check(err, os.WriteFile(filepath.Join(started, "claimed"), nil, 0o600))
	waitingLock, err := linuxsec.TryLock(findStoredEntry(box, storedCompiledID))
	box.Check(err)
	defer waitingLock.Close()
	box.Output("ace-assign", "status")
	checkTaskNames(box, namesWithoutFirst)

	// The runner dies before it has made the attempt.
	box.Check(startedLock.Close())
	// A child that another test has just forked may hold the lock a little longer.
	box.Output("flock", started, "true")
	box.Shell("ace-assign status; test ! -e .git/ace/queue")
	checkTaskNames(box, slices.Concat(namesWithoutFirst, []string{"first"}))
}

func TestUnreadableEntryIsReportedAndKept(t *testing.T) {
	box := newStoredQueueSandbox(t)
	entry := findStoredEntry(box, storedFirstID)
	box.Shell("cd '" + entry + "'; mv task whole; head -c 40 whole >task")
	for _, command := range []string{"resume", "wait"} {
		if result := box.Run("ace-assign", "queue", command); result.Code != 0 || !strings.Contains(result.Stderr, "cannot migrate the queued task in "+entry) {
			t.Fatalf("queue %s: %+v, expected success with a warning", command, result)
		}
	}
	checkTaskNames(box, namesWithoutFirst)

	box.Check(os.Rename(filepath.Join(entry, "whole"), filepath.Join(entry, "task")))
	box.Shell("ace-assign status; test ! -e .git/ace/queue")
	checkTaskNames(box, slices.Concat(namesWithoutFirst, []string{"first"}))
}
