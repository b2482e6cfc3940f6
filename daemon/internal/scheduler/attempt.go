package scheduler

import (
	"slices"
	"time"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

const (
	// pollInterval separates the looks at a fact of which no event tells: a launcher's death, or the end of a drain.
	pollInterval = time.Second
	// startupGrace lets a worker that waited out an outage reach the new daemon before any deadline is enforced.
	startupGrace = 2 * time.Second
)

// planOpenAttempt is for a task whose attempt has not ended.
func (p *planner) planOpenAttempt(task *ledger.Task, attempt *ledger.Attempt) {
	if cause := task.CancelCause; cause != "" && attempt.StopCause == "" {
		p.mutateAttempt("cancel_attempt", attempt, func(a *ledger.Attempt) (record.Events, error) {
			return a.RequestStop(record.StopRequested{Cause: cause, CanceledBy: task.CanceledBy})
		})
		return
	}
	if attempt.HasOpenScope() {
		p.planOpenScopes(task, attempt)
		return
	}
	switch wait := attempt.GetSummary().WaitingFor; {
	case wait == protocol.WaitFinish:
		p.mutateAttempt("finish_task_attempt", attempt, (*ledger.Attempt).FinishIfDecided)
	case wait == protocol.WaitReview:
		p.planReview(task, attempt)
	case task.Merge.State == protocol.MergeQueued:
	case task.FindMergeFailure(attempt.ID) != nil:
		p.planUnmergedDelivery(task, attempt, task.FindMergeFailure(attempt.ID))
	// A request that the worker left unresolved is inspected first. Once the task waits for manual requests, whoever makes them settles them.
	case task.Cause == protocol.NotDelivered || attempt.Goal == protocol.GoalManual && (wait == protocol.WaitEffect || task.State == protocol.TaskNeedsApproval):
		p.awaitApproval(task, attempt, "")
	case wait == protocol.WaitExecutor:
	case p.ensureRunning(task) && p.ensureCleanedUp(task, attempt):
		p.offer(task, Offer{ActionID: protocol.ActionID{Kind: protocol.DeliverCandidate, Task: task.ID, AttemptID: attempt.ID}})
	}
}

func (p *planner) planOpenScopes(task *ledger.Task, attempt *ledger.Attempt) {
	for _, scope := range attempt.Scopes {
		switch {
		case scope.Sealed || scope.Stage == protocol.StageReleased:
		case p.IsAlive(scope.Launcher):
			p.isDue(p.Now.Add(pollInterval))
		default:
			p.mutateAttempt("interrupt_launch", attempt, func(a *ledger.Attempt) (record.Events, error) { return a.InterruptLaunch(scope.Scope) })
		}
	}
	if expansion := attempt.Gate.Expansion; expansion.State == protocol.ExpansionRequested && !attempt.Scopes[0].Sealed {
		p.offer(task, Offer{ActionID: protocol.ActionID{Kind: protocol.ExpandContext, Task: task.ID, AttemptID: attempt.ID, Ordinal: expansion.RequestCount}})
	}
	if scope := attempt.FindRunningScope(); scope != nil && p.isDue(p.StartedAt.Add(startupGrace)) {
		p.planDeadlines(attempt, scope)
	}
}

func (p *planner) planDeadlines(attempt *ledger.Attempt, scope *ledger.Scope) {
	stop := func(cause protocol.Cause) {
		p.mutateAttempt("enforce_deadline", attempt, func(a *ledger.Attempt) (record.Events, error) { return a.StopScope(scope.Scope, cause) })
	}
	limits, askedAt, deadline := attempt.Task, attempt.GetLatestQuestionTime(), attempt.GetDeadline()
	switch {
	case scope.Scope == protocol.WorkerScope && !askedAt.IsZero() && p.IsAwaitingAnswer(attempt.ID):
		if limits.QuestionTimeout > 0 && p.isDue(askedAt.Add(time.Duration(limits.QuestionTimeout))) {
			stop(protocol.Unanswered)
		}
	case !deadline.IsZero() && p.isDue(deadline):
		stop(protocol.TimedOut)
	case limits.IdleTimeout > 0:
		// What a scope printed before this daemon started has no time.
		lastActivity := slices.MaxFunc([]time.Time{attempt.UpdatedAt, p.StartedAt, p.GetLastActivity(attempt.ID, scope)}, time.Time.Compare)
		if p.isDue(lastActivity.Add(time.Duration(limits.IdleTimeout))) {
			p.IdleScopes = append(p.IdleScopes, ScopeRef{attempt.ID, scope.Scope})
		}
	}
}

// ensureRunning reports whether the task is running. If it needed an approval, it is resumed.
func (p *planner) ensureRunning(task *ledger.Task) bool {
	if task.State == protocol.TaskNeedsApproval {
		p.mutateTask("resume_task", task, record.TaskResumed{Task: task.ID})
	}
	return task.State == protocol.TaskRunning
}

func (p *planner) awaitApproval(task *ledger.Task, attempt *ledger.Attempt, cause protocol.Cause) {
	if task.State == protocol.TaskRunning && p.ensureCleanedUp(task, attempt) {
		outcome := record.TaskOutcome{State: protocol.TaskNeedsApproval, Cause: cause, Head: attempt.GetSummary().Head}
		p.mutateTask("suspend_task", task, record.TaskSuspended{Task: task.ID, TaskOutcome: outcome})
	}
}

// ensureCleanedUp reports whether a runner has dealt with the attempt's checkouts, and otherwise asks for that.
// A task does not wait for its environment only for this: gc can remove the checkouts too.
func (p *planner) ensureCleanedUp(task *ledger.Task, attempt *ledger.Attempt) bool {
	id := protocol.ActionID{Kind: protocol.CleanupCheckouts, Task: task.ID, AttemptID: attempt.ID, Ordinal: uint64(len(attempt.Scopes))}
	hasLostEnvironment := !p.hasEnvironment(task) && !p.IsRunnerReturning
	if _, isReported := p.Reports[id]; isReported || p.Mode != protocol.Local || task.State == protocol.TaskNeedsAnswer || hasLostEnvironment {
		return true
	}
	p.offer(task, Offer{ActionID: id})
	return false
}
