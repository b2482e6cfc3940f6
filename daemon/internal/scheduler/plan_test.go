package scheduler

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func newReviewedTask(policy protocol.RunPolicy) record.TaskSubmitted {
	return record.TaskSubmitted{Policy: policy, HasReview: true}
}

func (w *world) requireState(id protocol.TaskID, state protocol.TaskState, cause protocol.Cause) {
	w.Helper()
	if task := w.tasks[id]; task.State != state || task.Cause != cause {
		w.Fatalf("task %s is %s (%s), expected %s (%s)", id, task.State, task.Cause, state, cause)
	}
}

// getRunningAttempt returns the only attempt that has a running scope.
func (w *world) getRunningAttempt() *ledger.Attempt {
	w.Helper()
	running := slices.DeleteFunc(w.getWorkload().ActiveAttempts, func(attempt *ledger.Attempt) bool { return attempt.FindRunningScope() == nil })
	if len(running) != 1 {
		w.Fatalf("%d attempts are running, expected 1", len(running))
	}
	return running[0]
}

// completeAttempt has the worker submit, and its review command pass.
func (w *world) completeAttempt(id protocol.AttemptID) {
	w.Helper()
	w.submitWork(id)
	for range 2 {
		w.exitScope(id, 0)
		w.runUntilStable()
	}
}

func TestOrderIsPriorityThenSubmitterThenSubmission(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	for _, name := range []string{"a1", "a2", "a3"} {
		w.submit(1, name, newReviewedTask(protocol.RunPolicy{}))
	}
	w.submit(2, "b1", newReviewedTask(protocol.RunPolicy{}))
	w.submit(2, "b2", newReviewedTask(protocol.RunPolicy{}))
	w.submit(2, "low", newReviewedTask(protocol.RunPolicy{Priority: -1}))
	w.submit(1, "high", newReviewedTask(protocol.RunPolicy{Priority: 1}))
	var actual []protocol.TaskID
	for range len(w.tasks) {
		w.runUntilStable()
		attempt := w.getRunningAttempt()
		actual = append(actual, attempt.Task.ID)
		w.requireNoError(w.mutateAttempt(attempt.ID, func(a *ledger.Attempt) (record.Events, error) { return a.Terminate(protocol.Terminated) }))
	}
	if expected := []protocol.TaskID{"tsk-high", "tsk-b1", "tsk-a1", "tsk-b2", "tsk-a2", "tsk-a3", "tsk-low"}; !slices.Equal(actual, expected) {
		t.Errorf("the order is %v, expected %v", actual, expected)
	}
}

func TestDeadlineStartsAtReleaseAndSkipsAnsweredQuestions(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	id := w.submit(1, "task", newReviewedTask(protocol.RunPolicy{Timeout: protocol.Duration(10 * time.Minute)}))
	w.facts.Now = w.facts.Now.Add(24 * time.Hour)
	w.runUntilStable()
	w.advanceTime(9 * time.Minute)
	w.askQuestion(id.GetFirstAttemptID())
	w.advanceTime(4 * time.Minute)
	w.answerQuestion(id.GetFirstAttemptID())
	plan := w.advanceTime(59 * time.Second)
	if w.requireState(id, protocol.TaskRunning, ""); plan.ExpiresAt != w.getRunningAttempt().GetDeadline() {
		t.Errorf("the plan expires at %s, expected the deadline", plan.ExpiresAt)
	}
	w.advanceTime(time.Second)
	w.requireState(id, protocol.TaskFailed, protocol.TimedOut)
}

func TestQuestionStopsOnlyAWorkerThatWaits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	id := w.submit(1, "task", newReviewedTask(protocol.RunPolicy{}))
	attempt := id.GetFirstAttemptID()
	w.runUntilStable()
	w.askQuestion(attempt)
	w.awaitingAnswer[attempt] = false
	w.advanceTime(time.Hour)
	w.requireState(id, protocol.TaskRunning, "")
	w.awaitingAnswer[attempt] = true
	if plan := w.runUntilStable(); !plan.IsIdle {
		t.Error("a task that needs an answer keeps the queue busy")
	}
	w.requireState(id, protocol.TaskNeedsAnswer, protocol.Unanswered)
	w.answerQuestion(attempt)
	w.runUntilStable()
	if task := w.tasks[id]; w.getRunningAttempt().RetryOf != attempt || task.RetriesUsed != 0 || task.FindAnswer(record.Blob{ID: "question"}) == nil {
		t.Errorf("after its answer the task is %+v", task)
	}
}

func TestUsageLimitBacksOffAndKeepsRetries(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	for i := range 5 {
		w.submit(1, fmt.Sprint(i), newReviewedTask(protocol.RunPolicy{Jobs: 1}))
	}
	failWorker := func() {
		w.runUntilStable()
		w.exitScope(w.getRunningAttempt().ID, 1)
	}
	failWorker()
	failWorker()
	for _, expected := range []time.Duration{1, 2, 4, 8, 16, 30, 30} {
		failWorker()
		plan := w.runUntilStable()
		if actual := plan.ExpiresAt.Sub(w.facts.Now).Round(time.Minute); actual != expected*time.Minute || !plan.IsIdle {
			t.Fatalf("the back-off lasts %s with idle %t, expected %d minutes", actual, plan.IsIdle, expected)
		}
		w.facts.Now = plan.ExpiresAt
	}
	for range len(w.tasks) {
		w.runUntilStable()
		w.completeAttempt(w.getRunningAttempt().ID)
	}
	for id := range w.tasks {
		w.requireState(id, protocol.TaskSucceeded, "")
	}
}

func TestQuickFailureCountsOnceAnotherWorkerWorks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	broken := w.submit(1, "broken", newReviewedTask(protocol.RunPolicy{Jobs: 1}))
	sound := w.submit(1, "sound", newReviewedTask(protocol.RunPolicy{Jobs: 1}))
	last := w.submit(1, "last", newReviewedTask(protocol.RunPolicy{Jobs: 1}))
	w.runUntilStable()
	w.exitScope(broken.GetFirstAttemptID(), 1)
	w.runUntilStable()
	w.requireState(broken, protocol.TaskRunning, "")
	w.advanceTime(quickFailureTime)
	w.requireState(broken, protocol.TaskFailed, protocol.NoResult)
	w.completeAttempt(sound.GetFirstAttemptID())
	// No task is left that could show a usage limit.
	w.exitScope(last.GetFirstAttemptID(), 1)
	w.runUntilStable()
	w.requireState(last, protocol.TaskFailed, protocol.NoResult)
}

func TestRetryOfFailedDependencyUnblocksItsDependents(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	library := w.submit(1, "library", newReviewedTask(protocol.RunPolicy{}))
	caller := w.submit(1, "caller", record.TaskSubmitted{HasReview: true, After: []protocol.TaskID{library}})
	manual := w.submit(1, "manual", record.TaskSubmitted{HasReview: true, After: []protocol.TaskID{caller}})
	w.runUntilStable()
	w.exitScope(library.GetFirstAttemptID(), 1)
	w.runUntilStable()
	w.requireState(manual, protocol.TaskBlocked, protocol.DependencyFailed)
	retry := w.tasks[library].TaskSubmitted
	retry.IsRetry, retry.Attempt = true, "att-retry"
	w.requireNoError(w.mutateTasks(1, retry))
	w.runUntilStable()
	w.requireState(manual, protocol.TaskQueued, "")
	w.completeAttempt(retry.Attempt)
	if attempt := w.getRunningAttempt(); attempt.Task.ID != caller || attempt.BaseHead != w.tasks[library].Head || attempt.Task.Origin != baseCommit {
		t.Errorf("attempt %s starts at %s, expected task %s at %s", attempt.ID, attempt.BaseHead, caller, w.tasks[library].Head)
	}
}

func TestBrokenTasksFailOnceTheQueueHasRecovered(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	var broken []protocol.TaskID
	for i := range backoffThreshold {
		broken = append(broken, w.submit(1, fmt.Sprint("broken-", i), newReviewedTask(protocol.RunPolicy{Jobs: 1})))
	}
	first, second := w.submit(1, "first", newReviewedTask(protocol.RunPolicy{Jobs: 1})), w.submit(1, "second", newReviewedTask(protocol.RunPolicy{Jobs: 1}))
	for _, sound := range []protocol.TaskID{first, second} {
		for range broken {
			w.runUntilStable()
			w.exitScope(w.getRunningAttempt().ID, 1)
		}
		if w.runUntilStable(); sound == first {
			w.advanceTime(minBackoff)
		}
		w.completeAttempt(sound.GetFirstAttemptID())
		w.requireState(sound, protocol.TaskSucceeded, "")
	}
	for _, id := range broken {
		w.requireState(id, protocol.TaskFailed, protocol.NoResult)
	}
}

func TestNotificationsComeLastAndAreFew(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	for i := range protocol.MaxRunnerActions + 1 {
		id := w.submit(1, fmt.Sprint(i), record.TaskSubmitted{HasNotification: true})
		w.requireNoError(w.mutateTasks(1, record.TaskEnded{Task: id, TaskOutcome: record.TaskOutcome{State: protocol.TaskCanceled}}))
	}
	plan := w.makePlan()
	if len(plan.Offers) != maxNotifications || plan.IsIdle {
		t.Fatalf("%d offers with idle %t, expected %d that keep the queue busy", len(plan.Offers), plan.IsIdle, maxNotifications)
	}
	for _, offer := range plan.Offers {
		w.facts.Claims[offer.ActionID], w.facts.Reports[offer.ActionID] = "", Report{FailureCount: 1, Failure: "unreachable"}
	}
	if plan = w.makePlan(); !plan.IsIdle {
		t.Error("notifications that have failed before keep the queue busy")
	}
	id := w.submit(1, "task", record.TaskSubmitted{})
	if offers := w.makePlan().Offers; len(offers) != 1 || offers[0].Task != id {
		t.Errorf("the offers are %v, expected only the launch of %s", offers, id)
	}
}

func TestTaskThatLacksItsEnvironmentLeavesItsTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	lost := w.submit(1, "lost", newReviewedTask(protocol.RunPolicy{Jobs: 1}))
	w.runUntilStable()
	w.submitWork(lost.GetFirstAttemptID())
	next := w.tasks[lost].TaskSubmitted
	next.ID, next.Attempt, next.EnvironmentID, next.Policy.Step = "tsk-next", "att-next", "env-next", "020"
	w.requireNoError(w.mutateTasks(1, next))
	w.lostEnvironments[w.tasks[lost].EnvironmentID] = true
	w.runUntilStable()
	w.requireState(next.ID, protocol.TaskQueued, "")
	w.exitScope(lost.GetFirstAttemptID(), 0)
	w.runUntilStable()
	w.requireState(next.ID, protocol.TaskRunning, "")
}

func TestLaunchPrefersTheSlotThatFailedLeastRecently(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3)
	w.submit(1, "task", record.TaskSubmitted{})
	w.facts.SlotFailures = map[string]time.Time{}
	for _, expected := range []string{"slot-0", "slot-1", "slot-2", "slot-0"} {
		w.facts.Now = w.facts.Now.Add(time.Second)
		actual := w.makePlan().Offers[0].Mapping
		if w.facts.SlotFailures[actual] = w.facts.Now; actual != expected {
			t.Fatalf("the offer names %s, expected %s", actual, expected)
		}
	}
}

func TestFailedMergeIsShownAndTriedAgainLater(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	library := w.submit(1, "library", newReviewedTask(protocol.RunPolicy{}))
	w.runUntilStable()
	w.completeAttempt(library.GetFirstAttemptID())
	caller := w.submit(1, "caller", record.TaskSubmitted{After: []protocol.TaskID{library}})
	for id, failureCount := getMergeActionID(caller), 1; failureCount <= persistentFailureCount; failureCount++ {
		w.facts.Reports[id] = w.facts.Reports[id].Add("disk full", w.facts.Now)
		plan := w.makePlan()
		if len(plan.Merges) > 0 || plan.Waits[caller].Failure != "disk full" || plan.IsIdle != (failureCount == persistentFailureCount) {
			t.Fatalf("after %d failures the plan is %+v", failureCount, plan)
		}
		if w.facts.Now = plan.ExpiresAt; len(w.makePlan().Merges) != 1 {
			t.Fatalf("after %d failures the merge is not tried again", failureCount)
		}
	}
}
