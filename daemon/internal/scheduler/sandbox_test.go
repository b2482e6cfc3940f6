package scheduler

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

var (
	ownNetwork    = protocol.Confinement{Isolation: protocol.IsolationNamespaces, Network: protocol.NetworkProxy}
	sharedNetwork = protocol.Confinement{Isolation: protocol.IsolationNamespaces, Network: protocol.NetworkHost}
	landlock      = protocol.Confinement{Isolation: protocol.IsolationLandlock, Network: protocol.NetworkHost}
)

// startConfinedReview is startReview for a task with confinement and commandCount checks. Its first check may have to wait.
func (w *world) startConfinedReview(name string, confinement protocol.Confinement, commandCount int) protocol.AttemptID {
	w.Helper()
	return w.startReview(name, newReviewedTask(protocol.RunPolicy{Confinement: confinement}), record.ChecksPlanned{CommandCount: commandCount})
}

// requireRunning checks which attempts have a running scope, in the order of their creation.
func (w *world) requireRunning(expected ...protocol.AttemptID) {
	w.Helper()
	var actual []protocol.AttemptID
	for _, attempt := range w.getWorkload().ActiveAttempts {
		if attempt.FindRunningScope() != nil {
			actual = append(actual, attempt.ID)
		}
	}
	if !slices.Equal(actual, expected) {
		w.Fatalf("%v are running, expected %v", actual, expected)
	}
}

func TestChecksThatShareTheNetworkTakeTurns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	first, second, third := w.startConfinedReview("a", landlock, 2), w.startConfinedReview("b", sharedNetwork, 2), w.startConfinedReview("c", protocol.Confinement{}, 1)
	isolated := w.startConfinedReview("d", ownNetwork, 1)
	if wait := w.makePlan().Waits["tsk-c"]; wait.For != protocol.WaitNetwork || wait.Holder != first {
		t.Errorf("the third task waits for %+v, expected the network that %s holds", wait, first)
	}
	for _, expected := range []protocol.AttemptID{first, second, third, first, second} {
		w.requireRunning(expected, isolated)
		w.exitChecks(expected, 0)
	}
	w.requireState("tsk-b", protocol.TaskSucceeded, "")
}

func TestReviewingAgentNeitherHoldsNorAwaitsTheNetwork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	reviewed := w.startReview("a", newReviewedTask(protocol.RunPolicy{}), record.ChecksPlanned{Agent: &protocol.Conformance{}})
	second, third := w.startConfinedReview("b", landlock, 1), w.startConfinedReview("c", landlock, 1)
	w.exitChecks(reviewed, 0)
	w.requireRunning(reviewed, second)
	w.exitChecks(second, 0)
	w.requireRunning(reviewed, third)
}

func TestWaitForTheNetworkDoesNotCountAgainstTimeouts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	holder := w.startReview("a", newReviewedTask(protocol.RunPolicy{Timeout: protocol.NoTimeout}), record.ChecksPlanned{})
	limit := protocol.Duration(time.Minute)
	waiter := w.startReview("b", newReviewedTask(protocol.RunPolicy{Timeout: limit, IdleTimeout: limit}), record.ChecksPlanned{})
	w.advanceTime(time.Hour)
	w.requireRunning(holder)
	w.exitScope(holder, 0)
	w.runUntilStable()
	if plan := w.advanceTime(time.Minute / 2); len(plan.IdleScopes) > 0 {
		t.Errorf("%v are idle, expected none", plan.IdleScopes)
	}
	w.requireRunning(waiter)
}

func TestNetworkIsNotHeldByALostScopeOrACheckThatCannotStart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	lost, delayed, last := w.startConfinedReview("a", landlock, 1), w.startConfinedReview("b", landlock, 1), w.startConfinedReview("c", landlock, 1)
	w.facts.Reports[getCheckActionID(w.attempts[delayed])] = Report{RetryAt: w.facts.Now.Add(time.Minute), Failure: "disk full"}
	w.loseHost(lost)
	if wait := w.runUntilStable().Waits["tsk-b"]; wait.For != protocol.WaitRepair {
		t.Errorf("the delayed task waits for %+v, expected %s", wait, protocol.WaitRepair)
	}
	w.requireRunning(last)
}

func TestLostHostOfANamespaceLeavesNothingUncertain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	id := w.submit(1, "task", newReviewedTask(protocol.RunPolicy{Confinement: ownNetwork, Retries: 1, IsForeground: true}))
	w.runUntilStable()
	first := w.getRunningAttempt().ID
	w.loseHost(first)
	w.runUntilStable()
	if actual, expected := w.attempts[first].Outcome, (protocol.Outcome{State: protocol.Failed, Cause: protocol.HostLost}); actual != expected || w.tasks[id].RetriesUsed != 1 {
		t.Fatalf("a worker with no result gave %v and used %d retries, expected %v and 1", actual, w.tasks[id].RetriesUsed, expected)
	}
	second := w.getRunningAttempt().ID
	w.submitWork(second)
	w.loseHost(second)
	w.runUntilStable()
	w.loseHost(second)
	w.advanceTime(checkRetryDelay)
	if scope := w.getRunningAttempt().FindRunningScope(); scope.Scope != "review-1.2" || scope.Check.Number != 1 {
		t.Fatalf("check %d runs in %s, expected check 1 again", scope.Check.Number, scope.Scope)
	}
	w.exitChecks(second, 0)
	w.requireState(id, protocol.TaskSucceeded, "")
}

func TestScopeMustHaveTheConfinementOfItsTask(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	attempt := w.attempts[w.startConfinedReview("checked", ownNetwork, 2)]
	w.exitScope(attempt.ID, 0)
	w.closeScopes(attempt.ID, false)
	attempt = w.attempts[attempt.ID]
	task := w.tasks[w.submit(1, "queued", newReviewedTask(protocol.RunPolicy{Confinement: ownNetwork}))]
	state := ledger.State{Assignment: w.assignments[task.AssignmentID]}
	w.loadTasks(&state, []protocol.TaskID{task.ID})
	for confinement, expected := range map[protocol.Confinement]error{ownNetwork: nil, {}: protocol.PolicyUnmet, sharedNetwork: protocol.PolicyUnmet, landlock: protocol.PolicyUnmet} {
		command, request := record.Command{Confinement: confinement}, task.FillRequest(protocol.ReserveRequest{Task: task.ID, AttemptID: task.Attempt})
		_, workerErr := state.ReserveTaskAttempt(w.getRunnerPrincipal(), request, command, "worker", ledger.Origin{}, nil)
		started := record.CheckStarted{Scope: attempt.GetCurrentReview().GetNextScopeID(), CheckKey: attempt.GetNextCheck()}
		_, checkErr := attempt.OpenCheckScope(uint64(len(attempt.Scopes)), started, command)
		if !errors.Is(workerErr, expected) || !errors.Is(checkErr, expected) {
			t.Errorf("%s gave %v for a worker and %v for a check, expected %v", confinement.Describe(), workerErr, checkErr, expected)
		}
	}
}
