package follow

import (
	"context"
	"slices"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

// isFinal reports whether following task ends in its current state.
func isFinal(task *protocol.Task) bool {
	return task.IsSettled() || task.State.IsEnded() && task.Goal != protocol.GoalMerge || task.State == protocol.TaskBlocked || task.Error != nil || isHeld(task)
}

// isHeld reports whether the task's checks have left a decision to a person, which the user did not ask to wait for.
func isHeld(task *protocol.Task) bool {
	return task.WaitingFor == protocol.WaitReview && (task.Cause == protocol.InputsChanged || task.Cause == protocol.AwaitingPick)
}

// isUndelivered reports whether the task's latest candidate has failed in the merge queue of its --deliver merge.
func isUndelivered(task *protocol.Task) bool {
	return task.Goal == protocol.GoalMerge && task.Merge != nil && task.Merge.State == protocol.Unmerged && (task.State == protocol.TaskSucceeded || task.Cause == protocol.NotDelivered)
}

// GetError returns the error of a task at which following ended, or nil if status, its last attempt's, says it all. status may be nil.
func GetError(task *protocol.Task, status *protocol.Status) error {
	switch {
	case task.State == protocol.TaskBlocked:
		return failure.Errorf("%s", statustext.ExplainTask(task)).WithNext("%s", statustext.FormatBlockedAdvice(task))
	case task.Error != nil:
		// An error with one of these codes is the authority's refusal of the runner's call, and no fault in the command line.
		refusal := *task.Error
		refusal.FromAuthority = slices.Contains([]protocol.Code{protocol.InvalidInput, protocol.Conflict, protocol.Missing, protocol.Unauthorized}, refusal.Code)
		return &refusal
	case task.WaitingFor == protocol.WaitClone && task.Goal == protocol.GoalMerge:
		return failure.Errorf("%s", statustext.ExplainTask(task))
	case isUndelivered(task) && status != nil:
		return failure.Errorf("%s", statustext.ExplainTask(task)).WithNext("%s", statustext.FormatMergeAdvice(task, statustext.GetProject(status)))
	case status != nil && isHeld(task) && task.Cause == protocol.AwaitingPick:
		return failure.Errorf("%s", statustext.ExplainTask(task)).WithNext("ace-assign pick %s", statustext.FormatSelector(status))
	case status != nil && isHeld(task):
		return failure.Errorf("%s", statustext.ExplainTask(task)).
			WithNext("read ace-assign diff %s, and run ace-assign review approve %[1]s, or review reject; --allow-change GLOB allows such a change beforehand", statustext.FormatSelector(status))
	case status != nil && task.Cause == protocol.ReviewError:
		return failure.Errorf("%s", statustext.ExplainTask(task)).WithNext("remove the cause, and run ace-assign review rerun %s", statustext.FormatSelector(status))
	case status == nil || status.State == protocol.Succeeded && !task.State.HasSucceeded():
		return failure.Errorf("%s", statustext.ExplainTask(task))
	case status.Cause == protocol.LaunchFailed && task.State == protocol.TaskFailed:
		return failure.Errorf("%s", task.Reason)
	}
	return nil
}

// WaitUntil returns the task once isDone accepts it, or once it has ended, is blocked or held, or has an Error.
func (o *Observer) WaitUntil(ctx context.Context, isDone func(*protocol.Task) bool) (*protocol.Task, error) {
	return o.awaitTask(ctx, func(task *protocol.Task) bool { return isFinal(task) || isDone(task) })
}

// WaitForEnd is WaitUntil with no other condition. It calls restoreEnvironment first, and whenever the task has lost its
// environment. status is that of the attempt with the task's outcome, or nil. If the wait fails, task is the last one read, or nil.
func (o *Observer) WaitForEnd(ctx context.Context, restoreEnvironment func(context.Context) error) (task *protocol.Task, status *protocol.Status, err error) {
	// A dependency may have lost its environment, which the task's own state does not show.
	if err := restoreEnvironment(ctx); err != nil {
		return nil, nil, err
	}
	var lastSeen *protocol.Task
	task, err = o.WaitUntil(ctx, func(task *protocol.Task) bool {
		if lastSeen = task; task.WaitingFor == protocol.WaitResume {
			_ = restoreEnvironment(ctx) // After a failure, the next poll tries again.
		}
		return task.WaitingFor == protocol.WaitClone
	})
	if err != nil {
		return lastSeen, nil, err
	}
	// The outcome of an earlier attempt is not that of a task whose next attempt never started.
	if len(task.Attempts) == 0 || task.NextAttempt != "" {
		return task, nil, nil
	}
	if status, err = o.Client.Attempt(task.GetLatestAttemptID()).GetStatus(ctx); err != nil {
		return nil, nil, err
	}
	return task, status, nil
}

// Cancel cancels the task, and returns it once it has ended or only an unsettled effect keeps it open.
func (o *Observer) Cancel(ctx context.Context) (*protocol.Task, error) {
	if err := o.Client.CancelTask(ctx, o.Task, protocol.Terminated); err != nil {
		return nil, err
	}
	return o.awaitTask(ctx, func(task *protocol.Task) bool { return task.WaitingFor == protocol.WaitSettlement })
}

// WaitForAttemptEnd waits for an attempt that belongs to no task, and finishes it, since its launcher may have gone.
func WaitForAttemptEnd(ctx context.Context, attempt *client.Attempt) (*protocol.Status, error) {
	for {
		status, err := attempt.AwaitStatus(ctx, func(s *protocol.Status) bool { return s.WaitingFor == protocol.WaitFinish })
		if err == nil {
			status, err = attempt.WaitAndFinish(ctx)
		}
		if err != nil || status.State.Ended() {
			return status, err
		}
	}
}
