package candidate

import (
	"context"
	"slices"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

// FindLatestWork returns the status of the latest attempt of task that has a candidate or a snapshot, or nil.
func FindLatestWork(ctx context.Context, c *client.Client, task *protocol.Task) (*protocol.Status, error) {
	for _, id := range slices.Backward(task.Attempts) {
		if status, err := c.Attempt(id).GetStatus(ctx); err != nil || status.Head != "" || status.Snapshot != "" {
			return status, err
		}
	}
	return nil, nil
}

// CheckNotSuperseded returns Conflict if attempt did not succeed and its task has a later one, whose outcome wait reports.
func CheckNotSuperseded(ctx context.Context, attempt *client.Attempt) error {
	status, err := attempt.GetStatus(ctx)
	if err != nil || status.Task == "" || !status.State.Ended() || status.State == protocol.Succeeded {
		return err
	}
	task, err := attempt.Client.GetTask(ctx, status.Task)
	if err != nil || task.GetLatestAttemptID() == attempt.ID {
		return err
	}
	return protocol.Errorf(protocol.Conflict, "attempt %s did not succeed, and is superseded by attempt %s; %s", attempt.ID, task.GetLatestAttemptID(), statustext.ExplainTask(task)).
		WithNext("name the task %s for its latest work, or add --superseded for this attempt's", task.ID)
}
