// Package listing collects the attempts, tasks and open questions that a filter selects.
package listing

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

// StateQueued is the state of an attempt that has not started.
const StateQueued protocol.State = "queued"

// AttemptStates lists the states that an Attempt can have.
var AttemptStates = []protocol.State{StateQueued, protocol.Reserved, protocol.Running, protocol.Succeeded, protocol.Failed, protocol.Stopped, protocol.Uncertain}

// Attempt is an attempt that has started, or the next one of a task.
type Attempt struct {
	protocol.Summary
	// Failure says why a task could not be started.
	Failure string `json:"failure,omitzero"`
	// Reason says what a queued task waits for.
	Reason string `json:"reason,omitzero"`
	// IsBlocked is set if its task is blocked. State is StateQueued then.
	IsBlocked bool `json:"-"`
}

// GetPendingAttempt returns the attempt that task has not started.
func GetPendingAttempt(task *protocol.Task) Attempt {
	attempt := Attempt{Summary: protocol.Summary{
		AttemptID: cmp.Or(task.NextAttempt, task.ID.GetFirstAttemptID()), AssignmentID: task.AssignmentID, Task: task.ID, TaskID: task.AssignmentTaskID, TaskName: task.Name,
		Step: task.Step, Delivery: protocol.DeliveryPending, StartedBy: task.SubmittedBy, CreatedAt: task.CreatedAt, FinishedAt: task.FinishedAt,
	}}
	switch task.State {
	case protocol.TaskFailed:
		attempt.State, attempt.Cause, attempt.Failure = protocol.Failed, protocol.LaunchFailed, task.Reason
	case protocol.TaskCanceled:
		attempt.State, attempt.Cause = protocol.Stopped, cmp.Or(task.Cause, protocol.Terminated)
	default:
		attempt.State, attempt.WaitingFor, attempt.Reason = StateQueued, cmp.Or(task.WaitingFor, protocol.WaitDependency), task.Reason
		attempt.IsBlocked = task.State == protocol.TaskBlocked
	}
	return attempt
}

// AttemptFilter selects attempts. The zero value selects all.
type AttemptFilter struct {
	Assignment protocol.AssignmentID
	// Limit, unless zero, bounds the attempts that have started.
	Limit  int
	UID    *uint32
	Since  time.Time
	States []protocol.State
}

func (f AttemptFilter) matches(summary protocol.Summary) bool {
	return !summary.CreatedAt.Before(f.Since) && (f.UID == nil || *f.UID == summary.StartedBy.UID) &&
		(f.States == nil || slices.Contains(f.States, summary.State)) && (f.Assignment == "" || f.Assignment == summary.AssignmentID)
}

// isActiveOnly reports whether no attempt that has ended can match, so that history need not be read.
func (f AttemptFilter) isActiveOnly() bool {
	return f.States != nil && !slices.ContainsFunc(f.States, func(state protocol.State) bool { return state != StateQueued && state.Ended() })
}

// ListAttempts returns the pending attempts that match filter and then the started ones, each newest first.
// hasMore is set if filter.Limit left some out.
func ListAttempts(ctx context.Context, c *client.Client, filter AttemptFilter) (attempts []Attempt, hasMore bool, err error) {
	// Tasks are read first, so one that starts meanwhile is seen twice and not missed.
	pending, err := listPendingAttempts(ctx, c, filter)
	if err != nil {
		return nil, false, err
	}
	isStarted := map[protocol.AttemptID]bool{}
	for summary, err := range c.ListAttempts(ctx, protocol.ListRequest{AssignmentID: filter.Assignment, Active: filter.isActiveOnly()}) {
		if err != nil {
			return nil, false, err
		}
		if isStarted[summary.AttemptID] = true; summary.CreatedAt.Before(filter.Since) {
			break
		}
		if !filter.matches(summary) {
			continue
		}
		if hasMore = filter.Limit > 0 && len(attempts) == filter.Limit; hasMore {
			break
		}
		attempts = append(attempts, Attempt{Summary: summary})
	}
	pending = slices.DeleteFunc(pending, func(attempt Attempt) bool { return isStarted[attempt.AttemptID] || !filter.matches(attempt.Summary) })
	return append(pending, attempts...), hasMore, nil
}

// listPendingAttempts returns those of queued and blocked tasks, and of the newest detached tasks that failed before any attempt.
func listPendingAttempts(ctx context.Context, c *client.Client, filter AttemptFilter) (attempts []Attempt, err error) {
	taskFilter := TaskFilter{Limit: filter.Limit, Since: filter.Since}
	if filter.States != nil && !slices.Contains(filter.States, protocol.Failed) {
		taskFilter.States = []protocol.TaskState{protocol.TaskQueued, protocol.TaskBlocked}
	}
	tasks, _, err := ListTasks(ctx, c, taskFilter)
	for _, task := range slices.Backward(tasks) {
		if task.State == protocol.TaskQueued || task.State == protocol.TaskBlocked || task.State == protocol.TaskFailed && len(task.Attempts) == 0 && !task.IsForeground {
			attempts = append(attempts, GetPendingAttempt(&task))
		}
	}
	return attempts, err
}

// GetSubmittedAttempt returns task's attempt at index, the first of its latest submission, as it was before it started.
func GetSubmittedAttempt(task protocol.Task, index int) Attempt {
	if index < len(task.Attempts) {
		task.State, task.NextAttempt, task.WaitingFor, task.Reason, task.FinishedAt = protocol.TaskQueued, task.Attempts[index], protocol.WaitTurn, "", time.Time{}
	}
	return GetPendingAttempt(&task)
}
