package scheduler

import (
	"encoding/base32"
	"fmt"
	"slices"
	"strings"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// maxInterruptions bounds the requeues of a task whose every launch, or worker, is interrupted.
const maxInterruptions = 20

// planEndedAttempt is for a task whose attempt has ended.
func (p *planner) planEndedAttempt(task *ledger.Task, attempt *ledger.Attempt) {
	if !p.ensureCleanedUp(task, attempt) {
		return
	}
	switch cause := attempt.Outcome.Cause; {
	case attempt.Outcome.State == protocol.Succeeded:
		p.endTask(task, attempt, protocol.TaskSucceeded)
	case attempt.Outcome.State == protocol.Uncertain:
		p.endTask(task, attempt, protocol.TaskFailed)
	case task.CancelCause != "" || cause == protocol.Terminated || cause == protocol.Interrupted:
		p.endTask(task, attempt, protocol.TaskCanceled)
	case len(task.Attempts) >= protocol.MaxTaskAttempts:
		p.endTask(task, attempt, protocol.TaskFailed)
	case task.Merge.IsRetryDue:
		p.planMergeRetry(task)
	case attempt.NeedsAnswer():
		if task.State == protocol.TaskRunning {
			outcome := record.TaskOutcome{State: protocol.TaskNeedsAnswer, Cause: cause, Head: attempt.GetSummary().Head}
			p.mutateTask("suspend_task", task, record.TaskSuspended{Task: task.ID, TaskOutcome: outcome})
		}
	case cause == protocol.Unanswered:
		p.mutateTask("requeue_task", task, buildRequeue(task, attempt, record.RequeueAnswered))
	case wasInterrupted(attempt) && task.InterruptionCount < maxInterruptions:
		p.mutateTask("requeue_task", task, buildRequeue(task, attempt, record.RequeueInterrupted))
	case isQuickFailure(attempt) && !task.Policy.IsForeground && task.BackoffCount < maxBackoffRequeues:
		p.quickFailures = append(p.quickFailures, task)
	default:
		p.retryOrFail(task, attempt)
	}
}

func (p *planner) retryOrFail(task *ledger.Task, attempt *ledger.Attempt) {
	if isWorthRetrying(attempt) && !task.IsRerun && task.RetriesUsed < task.Policy.Retries {
		p.mutateTask("requeue_task", task, buildRequeue(task, attempt, record.RequeueRetry))
	} else if accepted := task.Merge.Accepted; accepted != nil {
		event := buildRequeue(task, attempt, record.RequeueRestore)
		event.From = accepted.Attempt
		p.mutateTask("requeue_task", task, event)
	} else {
		p.endTask(task, attempt, protocol.TaskFailed)
	}
}

func (p *planner) endTask(task *ledger.Task, attempt *ledger.Attempt, state protocol.TaskState) {
	outcome := record.TaskOutcome{State: state, Cause: attempt.Outcome.Cause, Head: attempt.GetSummary().Head}
	if state == protocol.TaskCanceled && task.CancelCause != "" {
		outcome.Cause = task.CancelCause
	}
	p.mutateTask("end_task", task, record.TaskEnded{Task: task.ID, TaskOutcome: outcome, Answers: attempt.ListAnswers()})
}

// buildRequeue continues from attempt, unless that did nothing. The next worker then gets the feedback that this one missed.
func buildRequeue(task *ledger.Task, attempt *ledger.Attempt, reason record.RequeueReason) record.TaskRequeued {
	event := record.TaskRequeued{Task: task.ID, Reason: reason, Attempt: DeriveAttemptID(task), From: attempt.ID, Answers: attempt.ListAnswers()}
	if reason == record.RequeueBackoff || reason == record.RequeueInterrupted && !hasWork(attempt) {
		event.From = task.From
	}
	return event
}

// DeriveAttemptID returns the id for the next attempt of task. It differs for each generation of the task.
func DeriveAttemptID(task *ledger.Task) protocol.AttemptID {
	digest := protocol.Sum(fmt.Appendf(nil, "%s/%d", task.ID, task.Generation))
	return protocol.AttemptID(protocol.AttemptIDPrefix + strings.ToLower(base32.StdEncoding.EncodeToString(digest[:])[:10]))
}

func hasWork(attempt *ledger.Attempt) bool {
	return attempt.Snapshot != "" || len(attempt.Candidates) > 1
}

// wasInterrupted reports whether the attempt failed because a process of the authority, or the machine, stopped under it.
func wasInterrupted(attempt *ledger.Attempt) bool {
	worker := attempt.Scopes[0]
	switch attempt.Outcome.Cause {
	case protocol.Rebooted:
		return true
	case protocol.LaunchFailed:
		return worker.IsInterrupted
	case protocol.NoResult:
		return worker.Stage != protocol.StageReleased || worker.Exit != nil && worker.Exit.Stopped || worker.Proof == protocol.ProofRebooted
	}
	return false
}

// isWorthRetrying reports whether another worker, told what went wrong, could do better.
func isWorthRetrying(attempt *ledger.Attempt) bool {
	cause := attempt.Outcome.Cause
	return cause == protocol.SetupFailed && !attempt.Scopes[0].SetupFailed || slices.Contains([]protocol.Cause{
		protocol.ReviewRejected, protocol.NoChanges, protocol.NoResult, protocol.ResultFailed, protocol.ResultOutdated, protocol.TimedOut, protocol.Idle, protocol.HostLost,
	}, cause)
}
