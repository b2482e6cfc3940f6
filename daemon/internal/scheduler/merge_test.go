package scheduler

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"testing"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

const testQueue protocol.MergeQueueID = "mrq-test"

// mergeWorld is a world whose tasks have succeeded and are in one merge queue. The test takes the performer's part.
type mergeWorld struct {
	*world
	ids []protocol.TaskID
}

func newMergeWorld(t *testing.T, slotCount, taskCount int, policy protocol.RunPolicy) *mergeWorld {
	w := &mergeWorld{world: newWorld(t, slotCount)}
	for i := range taskCount {
		w.ids = append(w.ids, w.submit(0, fmt.Sprint(i), record.TaskSubmitted{HasReview: true, Policy: policy}))
		w.completeAttempt(w.ids[i])
	}
	for _, id := range w.ids {
		w.requireNoError(w.mutateTasks(0, record.MergeRequested{Task: id, Head: w.tasks[id].Head, MergeTerms: record.MergeTerms{Queue: testQueue}}))
	}
	return w
}

// completeAttempt has the task's next worker submit a candidate that passes its check.
func (w *mergeWorld) completeAttempt(id protocol.TaskID) {
	w.runUntilStable()
	attempt := w.tasks[id].Attempt
	w.submitWork(attempt)
	for range 2 {
		w.exitScope(attempt, 0)
		w.runUntilStable()
	}
}

func (w *mergeWorld) mutateQueue(events ...record.Event) error {
	return w.mutate(subject{tasks: ledger.ListTaskIDs(events)}, func(state ledger.State) (record.Events, error) { return state.AllowMergeEvents(events) })
}

// prepareBatch builds and commits the batch that the plan asks for, with one check, and runs until that has started.
func (w *mergeWorld) prepareBatch() *ledger.MergeBatch {
	newCommit := func(name any) protocol.Commit {
		return protocol.Commit(protocol.Sum(fmt.Append(nil, w.seq, " ", name)).String()[:40])
	}
	built := record.MergeBatchBuilt{BatchRef: protocol.BatchRef{MergeQueueRef: protocol.MergeQueueRef{Queue: testQueue}, Draft: newCommit("draft")}, Base: newCommit("base")}
	committed := record.MergeBatchCommitted{BatchRef: built.BatchRef}
	for _, task := range w.runUntilStable().MergeSteps[testQueue].Tasks {
		built.Entries, committed.Commits = append(built.Entries, protocol.MergeEntry{Task: task.ID, Head: task.Head}), append(committed.Commits, newCommit(task.ID))
	}
	first, id := w.tasks[built.Entries[0].Task], protocol.TaskID(fmt.Sprint("tsk-check-", w.seq))
	committed.Checks = []record.TaskSubmitted{{
		ID: id, AssignmentID: first.AssignmentID, Registration: first.Registration, Base: built.Base, Attempt: id.GetFirstAttemptID(), IsRerun: true, HasReview: true,
		Policy:     protocol.RunPolicy{Base: built.Base, Step: protocol.Step(id), IsForeground: true}.WithDefaults(),
		MergeCheck: &record.MergeCheck{BatchRef: built.BatchRef, Head: committed.Commits[len(committed.Commits)-1], Sources: []protocol.TaskID{first.ID}},
	}}
	w.requireNoError(w.mutateQueue(built, committed))
	w.runUntilStable()
	return w.queue.GetMergeQueue(testQueue).Batch
}

func (w *mergeWorld) reportMove(batch *ledger.MergeBatch) error {
	var events record.Events
	for i, entry := range batch.Entries {
		events = append(events, record.MergeEnded{Task: entry.Task, Commit: batch.Commits[i]})
	}
	return w.mutateQueue(append(events, record.MergeBatchEnded{BatchRef: batch.BatchRef, Result: record.BatchMerged})...)
}

// mergeAll empties the queue, with a check that fails if the batch has a task for which isBad is true. It counts the runs.
func (w *mergeWorld) mergeAll(isBad func(protocol.TaskID) bool) (runCount int) {
	for ; w.runUntilStable().MergeSteps[testQueue].Kind == protocol.PrepareBatch; runCount++ {
		batch := w.prepareBatch()
		if slices.ContainsFunc(batch.ListTaskIDs(), isBad) {
			w.exitScope(batch.Checks[0].Attempt, 1)
			continue
		}
		w.exitScope(batch.Checks[0].Attempt, 0)
		w.runUntilStable()
		w.requireNoError(w.reportMove(batch))
	}
	return runCount
}

func TestBisectionMergesAllButTheBadTasks(t *testing.T) {
	const taskCount = 21
	halvingCount := bits.Len(taskCount)
	for badIndex := -1; badIndex <= taskCount; badIndex++ {
		w := newMergeWorld(t, 0, taskCount, protocol.RunPolicy{})
		// The first round has no bad task, and the last has no other.
		isBad := func(id protocol.TaskID) bool { return badIndex == taskCount || slices.Index(w.ids, id) == badIndex }
		maxRunCount := map[int]int{-1: 1, taskCount: taskCount + 2*halvingCount}[badIndex]
		if maxRunCount == 0 {
			maxRunCount = halvingCount + 3
		}
		if runCount := w.mergeAll(isBad); runCount > maxRunCount {
			t.Errorf("bad index %d: %d runs, expected at most %d", badIndex, runCount, maxRunCount)
		}
		for _, id := range w.ids {
			if merge := w.tasks[id].Merge; (merge.State == protocol.Merged) == isBad(id) || isBad(id) && merge.End.Cause != protocol.MergeCheckFailed {
				t.Errorf("bad index %d: task %s is %s, with the cause %q", badIndex, id, merge.State, merge.End.Cause)
			}
		}
		if plan := w.makePlan(); len(w.queue.Merges) > 0 || !plan.IsIdle {
			t.Errorf("bad index %d: the queue keeps the state %+v, or is not idle", badIndex, w.queue.Merges)
		}
	}
}

func TestBatchIsMergedOnlyOnceAndAfterItsChecks(t *testing.T) {
	w := newMergeWorld(t, 0, 2, protocol.RunPolicy{})
	batch := w.prepareBatch()
	if step := w.makePlan().MergeSteps[testQueue]; step.Kind != "" || !errors.Is(w.reportMove(batch), protocol.Conflict) {
		t.Fatalf("while its check runs, the batch has the step %q, or was merged", step.Kind)
	}
	if err := w.decideReview(batch.Checks[0].Attempt, protocol.Approved); !errors.Is(err, protocol.Conflict) {
		t.Fatalf("a person's approval of the check gave %v, expected a conflict", err)
	}
	w.exitScope(batch.Checks[0].Attempt, 0)
	plan := w.runUntilStable()
	if len(plan.Offers) != 1 || plan.MergeSteps[testQueue].Kind != protocol.MoveBranch {
		t.Fatalf("the plan offers %+v, expected one move", plan.Offers)
	}
	// A change of the queue gives the action another id, while a runner still has the first.
	w.facts.Claims[plan.Offers[0].ActionID] = ""
	w.requireNoError(w.mutateTasks(0, record.MergeRequested{Task: w.ids[0], Head: w.tasks[w.ids[0]].Head, MergeTerms: record.MergeTerms{Queue: testQueue}}))
	if offers := w.makePlan().Offers; len(offers) > 0 {
		t.Errorf("a second runner is offered %+v", offers)
	}
	w.requireNoError(w.reportMove(batch))
	if err := w.reportMove(batch); !errors.Is(err, protocol.Conflict) {
		t.Errorf("a second report gave %v, expected a conflict", err)
	}
}

func TestWithdrawnTaskEndsItsBatchAndItsCheck(t *testing.T) {
	w := newMergeWorld(t, 0, 2, protocol.RunPolicy{})
	batch := w.prepareBatch()
	w.requireNoError(w.mutateTasks(0, record.MergeEnded{Task: w.ids[0], Cause: protocol.Terminated}))
	step := w.runUntilStable().MergeSteps[testQueue]
	if step.Kind != protocol.PrepareBatch || len(step.Tasks) != 1 || step.Tasks[0].ID != w.ids[1] || w.tasks[batch.Checks[0].ID].IsActive() {
		t.Errorf("the next step is %+v, or the check goes on", step)
	}
}

func TestPassedBatchWaitsForTheReportOfItsMove(t *testing.T) {
	w := newMergeWorld(t, 0, 2, protocol.RunPolicy{})
	batch := w.prepareBatch()
	w.exitScope(batch.Checks[0].Attempt, 0)
	w.runUntilStable()
	if err := w.mutateTasks(0, record.MergeEnded{Task: w.ids[0], Cause: protocol.Terminated}); !errors.Is(err, protocol.Conflict) {
		t.Errorf("withdrawing a task gave %v, expected a conflict", err)
	}
	w.requireNoError(w.mutateTasks(0, record.MergeRequested{Task: w.ids[0], Head: w.tasks[w.ids[0]].Head, MergeTerms: record.MergeTerms{Queue: "mrq-other"}}))
	if step := w.runUntilStable().MergeSteps[testQueue]; step.Kind != protocol.MoveBranch || len(step.Tasks) != 1 {
		t.Errorf("after a task has left for another queue, the step is %+v", step)
	}
}

func TestFailedMergeIsRetriedOnTheBranchAndQueuedAgain(t *testing.T) {
	w := newMergeWorld(t, 0, 1, protocol.RunPolicy{Retries: 1})
	batch, id := w.prepareBatch(), w.ids[0]
	w.exitScope(batch.Checks[0].Attempt, 1)
	w.completeAttempt(id)
	if task := w.tasks[id]; w.attempts[task.Attempt].BaseHead != batch.Base || !task.IsQueuedIn(testQueue) || task.Merge.Head == batch.Entries[0].Head {
		t.Fatalf("after its retry the task has the base %s and the merge %+v", task.Base, task.Merge)
	}
	w.mergeAll(func(protocol.TaskID) bool { return true })
	if task := w.tasks[id]; task.State != protocol.TaskSucceeded || task.Merge.State != protocol.Unmerged || len(task.Attempts) != 2 {
		t.Errorf("with no retry left the task is %s and %s, after %d attempts", task.State, task.Merge.State, len(task.Attempts))
	}
}

func TestFailedRetryGoesBackToTheAcceptedCandidate(t *testing.T) {
	w := newMergeWorld(t, 0, 1, protocol.RunPolicy{Retries: 1})
	batch, id := w.prepareBatch(), w.ids[0]
	// The merge's check fails, then the retry's worker, and then the first candidate's check passes again.
	w.exitScope(batch.Checks[0].Attempt, 1)
	for _, exitCode := range []int{1, 0} {
		w.advanceTime(quickFailureTime)
		w.advanceTime(quickFailureTime)
		w.exitScope(w.tasks[id].Attempt, exitCode)
	}
	w.runUntilStable()
	if task := w.tasks[id]; task.State != protocol.TaskSucceeded || task.Head != batch.Entries[0].Head || task.Base != baseCommit || task.FindMergeFailure(task.Attempt) == nil {
		t.Errorf("the task is %s with %s on %s, and has the merge %+v", task.State, task.Head, task.Base, task.Merge)
	}
}

func TestRunnerIsOfferedNoStepInAMembersClone(t *testing.T) {
	w := newMergeWorld(t, 1, 1, protocol.RunPolicy{})
	if plan := w.runUntilStable(); len(plan.Offers) > 0 || plan.Waits[w.ids[0]].For != protocol.WaitClone || !plan.IsIdle {
		t.Errorf("the plan offers %+v, and the task waits for %q", plan.Offers, plan.Waits[w.ids[0]].For)
	}
}
