package scheduler

import (
	"slices"
	"testing"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// startReview runs the worker of a new task, and returns its attempt once the first check runs.
func (w *world) startReview(name string, task record.TaskSubmitted, plan record.ChecksPlanned) protocol.AttemptID {
	w.Helper()
	id := w.submit(1, name, task)
	w.checkPlans[id] = plan
	attempt := id.GetFirstAttemptID()
	w.runUntilStable()
	w.submitWork(attempt)
	w.exitScope(attempt, 0)
	w.runUntilStable()
	return attempt
}

// exitChecks ends the attempt's next scopes with exitCodes, and waits out each delay before another try.
func (w *world) exitChecks(attempt protocol.AttemptID, exitCodes ...int) {
	w.Helper()
	for _, code := range exitCodes {
		w.exitScope(attempt, code)
		w.runUntilStable()
		w.advanceTime(checkRetryDelay << protocol.MaxCheckTries)
	}
}

func TestExitStatusesGiveTheOutcome(t *testing.T) {
	t.Parallel()
	twoCommands, withBaseline := record.ChecksPlanned{CommandCount: 2}, record.ChecksPlanned{CheckedTrees: protocol.CheckedTrees{BaselineHead: baseCommit}}
	for name, test := range map[string]struct {
		plan      record.ChecksPlanned
		exitCodes []int
		state     protocol.TaskState
		cause     protocol.Cause
	}{
		"all pass":                     {twoCommands, []int{0, 0}, protocol.TaskSucceeded, ""},
		"a failure does not skip one":  {twoCommands, []int{1, 0}, protocol.TaskFailed, protocol.ReviewRejected},
		"a crash is a failure":         {twoCommands, []int{0, 139}, protocol.TaskFailed, protocol.ReviewRejected},
		"only the error is repeated":   {twoCommands, []int{0, 75, 137, 0}, protocol.TaskSucceeded, ""},
		"three errors":                 {twoCommands, []int{127, 126, 143, 0}, protocol.TaskFailed, protocol.ReviewError},
		"a failure outweighs an error": {twoCommands, []int{127, 127, 127, 1}, protocol.TaskFailed, protocol.ReviewRejected},
		"both trees pass":              {withBaseline, []int{0, 0}, protocol.TaskSucceeded, ""},
		"the candidate fails":          {withBaseline, []int{1}, protocol.TaskFailed, protocol.ReviewRejected},
		"only the baseline fails":      {withBaseline, []int{0, 1}, protocol.TaskNeedsApproval, protocol.InputsChanged},
		"the baseline lacks a command": {withBaseline, []int{0, 127}, protocol.TaskNeedsApproval, protocol.InputsChanged},
		"the baseline run is killed":   {withBaseline, []int{0, 137, 137, 137}, protocol.TaskFailed, protocol.ReviewError},
		"an approval is required":      {record.ChecksPlanned{RequiresApproval: true}, []int{0}, protocol.TaskNeedsApproval, ""},
		"the agent gives no verdict":   {record.ChecksPlanned{Agent: &protocol.Conformance{}}, []int{0, 0, 0, 0}, protocol.TaskFailed, protocol.ReviewError},
		"no agent after a failure":     {record.ChecksPlanned{Agent: &protocol.Conformance{}}, []int{1}, protocol.TaskFailed, protocol.ReviewRejected},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1)
			attempt := w.startReview("task", newReviewedTask(protocol.RunPolicy{}), test.plan)
			w.exitChecks(attempt, test.exitCodes...)
			w.requireState(w.attempts[attempt].Task.ID, test.state, test.cause)
		})
	}
}

func TestCheckErrorUsesNoRetry(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	attempt := w.startReview("task", newReviewedTask(protocol.RunPolicy{Retries: 2}), record.ChecksPlanned{})
	w.exitScope(attempt, 75)
	if w.runUntilStable(); w.attempts[attempt].HasOpenScope() {
		t.Fatal("the check was tried again with no delay")
	}
	w.advanceTime(checkRetryDelay)
	w.exitChecks(attempt, 75, 75)
	task := w.tasks[w.attempts[attempt].Task.ID]
	if w.requireState(task.ID, protocol.TaskFailed, protocol.ReviewError); len(task.Attempts) != 1 {
		t.Errorf("the task has %d attempts, expected 1", len(task.Attempts))
	}
}

func TestPersonCannotReplaceChecksThatAreDueOrHaveFailed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	attempt := w.startReview("task", newReviewedTask(protocol.RunPolicy{}), record.ChecksPlanned{CommandCount: 2, RequiresApproval: true})
	requireRefusals := func(moment string) {
		t.Helper()
		a := w.attempts[attempt]
		_, err := a.AssignReview(w.getRunnerPrincipal(), protocol.AssignReviewRequest{Candidate: a.GetCurrentCandidate(), Reassign: true}, ledger.Reviewer{HasChecks: true})
		if err == nil || w.decideReview(attempt, protocol.Approved) == nil {
			t.Fatalf("a person took the review %s", moment)
		}
	}
	requireRefusals("while a check ran")
	w.exitScope(attempt, 0)
	w.closeScopes(attempt, false)
	requireRefusals("between two checks")
	w.runUntilStable()
	w.exitScope(attempt, 1)
	w.closeScopes(attempt, false)
	requireRefusals("before the rejection was recorded")
}

func TestAgentVetoesACandidateThatAPersonWouldGet(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	attempt := w.startReview("task", newReviewedTask(protocol.RunPolicy{}), record.ChecksPlanned{Agent: &protocol.Conformance{}, CheckedTrees: protocol.CheckedTrees{BaselineHead: baseCommit}})
	w.exitChecks(attempt, 0, 1)
	if _, err := w.attempts[attempt].SubmitFindings(record.FindingsSubmitted{Scope: w.attempts[attempt].FindRunningScope().Scope, Verdict: protocol.Approved}); err == nil {
		t.Fatal("the agent gave a verdict before it had its pieces")
	}
	w.submitFindings(attempt, protocol.Rejected)
	w.exitChecks(attempt, 0)
	w.requireState(w.attempts[attempt].Task.ID, protocol.TaskFailed, protocol.ReviewRejected)
}

func TestAgentAndWorkerAreNeverOfferedOneCell(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	attempt := w.startReview("reviewed", newReviewedTask(protocol.RunPolicy{}), record.ChecksPlanned{Agent: &protocol.Conformance{}})
	w.exitScope(attempt, 0)
	w.closeScopes(attempt, false)
	queued := w.submit(1, "queued", newReviewedTask(protocol.RunPolicy{}))
	plan := w.makePlan()
	if len(plan.Offers) != 1 || plan.Offers[0].Check.Target != protocol.ByAgent || plan.Waits[queued].For != protocol.WaitSlot {
		t.Fatalf("the offers are %+v, expected only the reviewing agent", plan.Offers)
	}
	w.facts.Claims[plan.Offers[0].ActionID] = plan.Offers[0].Mapping
	if offers := w.makePlan().Offers; len(offers) != 0 {
		t.Errorf("the offers are %+v while the agent's action is claimed, expected none", offers)
	}
}

func TestChangedInstallationRestartsTheChecks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	attempt := w.startReview("task", newReviewedTask(protocol.RunPolicy{}), record.ChecksPlanned{CommandCount: 2})
	w.facts.Slots[0].Installation[0] = 1
	w.exitChecks(attempt, 0)
	if scope := w.attempts[attempt].FindRunningScope(); scope.Scope != "review-2" || scope.Check.Number != 1 {
		t.Errorf("check %d runs in %s, expected check 1 in review-2", scope.Check.Number, scope.Scope)
	}
}

func TestRerunStartsNoWorkerAfterARejection(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	first := w.startReview("task", newReviewedTask(protocol.RunPolicy{Retries: 2}), record.ChecksPlanned{RequiresApproval: true})
	id := w.attempts[first].Task.ID
	if w.rerun(w.tasks[id]) == nil {
		t.Fatal("a rerun replaced checks that were running")
	}
	w.exitChecks(first, 0)
	w.requireNoError(w.rerun(w.tasks[id]))
	w.runUntilStable()
	w.exitChecks(w.tasks[id].Attempt, 1)
	if w.requireState(id, protocol.TaskFailed, protocol.ReviewRejected); len(w.tasks[id].Attempts) != 2 || w.attempts[first].Outcome.Cause != protocol.Superseded {
		t.Errorf("the attempts are %v and the first ended as %v, expected two and %s", w.tasks[id].Attempts, w.attempts[first].Outcome, protocol.Superseded)
	}
}

func TestOnlyOneVariantIsPickedAndItsDependentStartsFromIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	task := newReviewedTask(protocol.RunPolicy{})
	task.Variants = []protocol.TaskID{"tsk-1", "tsk-2", "tsk-3"}
	var attempts []protocol.AttemptID
	for i, exitCode := range []int{1, 0, 0} {
		attempts = append(attempts, w.startReview(string(task.Variants[i][len(protocol.TaskIDPrefix):]), task, record.ChecksPlanned{}))
		w.exitChecks(attempts[i], exitCode)
	}
	dependent := w.submit(1, "dependent", record.TaskSubmitted{After: task.Variants})
	if plan := w.runUntilStable(); plan.Waits[dependent].Dependency != "tsk-2" {
		t.Fatalf("the dependent waits for %+v, expected tsk-2", plan.Waits[dependent])
	}
	w.requireState("tsk-2", protocol.TaskNeedsApproval, protocol.AwaitingPick)
	w.requireNoError(w.pick(attempts[2]))
	// The scheduler has not acted on the first pick yet.
	if slices.Contains([]error{w.pick(attempts[0]), w.pick(attempts[1]), w.decideReview(attempts[1], protocol.Approved)}, nil) {
		t.Fatal("a second variant was picked")
	}
	w.runUntilStable()
	w.requireState("tsk-2", protocol.TaskCanceled, protocol.NotPicked)
	if actual, expected := w.tasks[dependent].Base, w.tasks["tsk-3"].Head; actual != expected {
		t.Errorf("the dependent starts from %s, expected %s", actual, expected)
	}
}

func TestFailedCheckCannotBeOverruledWhileAnotherRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	id := w.startReview("task", newReviewedTask(protocol.RunPolicy{}), record.ChecksPlanned{CommandCount: 2})
	assignReview := func() error {
		a := w.attempts[id]
		_, err := a.AssignReview(w.getRunnerPrincipal(), protocol.AssignReviewRequest{Candidate: a.GetCurrentCandidate(), Reassign: true}, ledger.Reviewer{HasChecks: true})
		return err
	}
	w.requireNoError(assignReview())
	if w.exitChecks(id, 1); assignReview() == nil {
		t.Error("a person took the review after its first check had failed")
	}
}

func TestRerunNeedsNoFreeWorkerCell(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	first := w.startReview("checked", newReviewedTask(protocol.RunPolicy{}), record.ChecksPlanned{})
	w.exitChecks(first, 1)
	id, other := w.attempts[first].Task.ID, w.submit(1, "other", newReviewedTask(protocol.RunPolicy{}))
	w.runUntilStable()
	w.requireNoError(w.rerun(w.tasks[id]))
	w.runUntilStable()
	w.exitChecks(w.tasks[id].Attempt, 0)
	w.requireState(id, protocol.TaskSucceeded, "")
	w.requireState(other, protocol.TaskRunning, "")
}
