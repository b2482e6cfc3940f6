package submission

import (
	"context"

	"github.com/ace-authority/ace/client/internal/listing"
	"github.com/ace-authority/ace/client/runspec"
	"github.com/ace-authority/ace/protocol"
)

// Rerun queues a task again, to check the candidate of the attempt or task that name stands for with no worker. The task
// keeps its stored options, under those of flags. If it waits for an approval, the authority stops that attempt.
// It returns protocol.Conflict if the task is otherwise in progress or has no candidate, and the errors of [Submitter.Retry].
func (s *Submitter) Rerun(ctx context.Context, name string, flags *runspec.Flags) (none Submitted, err error) {
	reader := s.getReader()
	target, err := listing.ResolveName(ctx, reader, name)
	if err != nil {
		return none, err
	}
	if target.Task == "" || !target.IsStarted {
		return none, protocol.Errorf(protocol.Conflict, "attempt %s has not started, or belongs to no task", target.AttemptID).WithNext("name a task that has a candidate")
	}
	task, err := reader.GetTask(ctx, target.Task)
	if err != nil {
		return none, err
	}
	isAwaitingVerdict := task.State == protocol.TaskNeedsApproval && task.WaitingFor == protocol.WaitReview && target.AttemptID == task.GetLatestAttemptID()
	if !task.State.IsEnded() && !isAwaitingVerdict {
		return none, protocol.Errorf(protocol.Conflict, "task %s is still %s", task.ID, task.State).WithNext("wait for it, or terminate it first")
	}
	stored, err := reader.FetchTaskSpec(ctx, task.ID)
	if err != nil {
		return none, err
	}
	e := &entry{request: protocol.TaskRequest{ID: task.ID, IsRetry: true, IsRerun: true, From: target.AttemptID}, earlierAttemptCount: len(task.Attempts)}
	e.Assignment = task.AssignmentID
	if e.Spec, err = s.newResolver().ResolveRerun(ctx, flags, stored); err != nil {
		return none, err
	}
	return s.submitEntry(ctx, e)
}
