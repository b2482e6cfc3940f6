package submission

import (
	"context"
	"path/filepath"

	"github.com/ace-authority/ace/client/internal/listing"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/client/runspec"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// Retry goes on from the attempt or the task that name stands for, with its stored options under those of flags.
// A task that has ended, or needs an answer, is queued again. An attempt that has no task, or whose task is still in
// progress, gets a new task. It returns protocol.Missing for an unknown name, protocol.Conflict if what name stands
// for has not ended, and the errors of [Submitter.Run].
func (s *Submitter) Retry(ctx context.Context, name string, flags *runspec.Flags) (none Submitted, err error) {
	target, err := listing.ResolveName(ctx, s.getReader(), name)
	if err != nil {
		return none, err
	}
	e := &entry{request: protocol.TaskRequest{ID: protocol.NewTaskID(), Note: flags.Note, IsRebased: flags.HasBase()}}
	if target.Task == "" {
		err = s.resolveAttemptRetry(ctx, e, target.AttemptID, flags)
	} else {
		err = s.resolveTaskRetry(ctx, e, target, flags)
	}
	if err != nil {
		return none, err
	}
	return s.submitEntry(ctx, e)
}

func (s *Submitter) submitEntry(ctx context.Context, e *entry) (Submitted, error) {
	b := s.newBatch()
	b.entries = []*entry{e}
	submitted, err := b.submit(ctx)
	if err != nil {
		return Submitted{}, err
	}
	return submitted[0], nil
}

func (s *Submitter) resolveAttemptRetry(ctx context.Context, e *entry, id protocol.AttemptID, flags *runspec.Flags) error {
	status, err := s.getEndedAttempt(ctx, id)
	if err != nil {
		return err
	}
	terms, _, err := fetchTerms(ctx, s.getReader().Attempt(id))
	if err != nil {
		return err
	}
	e.Assignment, e.request.From = status.AssignmentID, id
	e.Spec, err = s.newResolver().ResolveAttemptRetry(ctx, flags, status, &terms)
	return err
}

func (s *Submitter) resolveTaskRetry(ctx context.Context, e *entry, target protocol.Resolution, flags *runspec.Flags) error {
	task, err := s.getReader().GetTask(ctx, target.Task)
	if err != nil {
		return err
	}
	if e.Assignment, e.request.From = task.AssignmentID, task.GetLatestAttemptID(); target.IsAttempt && target.IsStarted {
		e.request.From = target.AttemptID
	}
	if e.request.From != "" {
		if _, err := s.getEndedAttempt(ctx, e.request.From); err != nil {
			return err
		}
	}
	switch {
	case task.State.IsEnded() || task.State == protocol.TaskNeedsAnswer:
		e.request.ID, e.request.IsRetry, e.earlierAttemptCount = task.ID, true, len(task.Attempts)
	case task.State == protocol.TaskBlocked:
		return protocol.Errorf(protocol.Conflict, "task %s is blocked: %s", task.ID, task.Reason).WithNext("retry its dependency, or terminate it first")
	case !target.IsAttempt || !target.IsStarted:
		return protocol.Errorf(protocol.Conflict, "task %s is still %s", task.ID, task.State).WithNext("wait for it, or terminate it first")
	}
	stored, err := s.getReader().FetchTaskSpec(ctx, task.ID)
	if err != nil {
		return err
	}
	if e.Spec, err = s.newResolver().ResolveTaskRetry(ctx, flags, stored); err != nil || len(flags.Worker) > 0 {
		return err
	}
	return s.checkMovedWorker(ctx, stored, &e.Spec)
}

// checkMovedWorker refuses a retry whose worker was an uncommitted file of another working tree than that of spec, if
// the latter has no replacement. The error names the path in stored, which is the one that the user gave.
func (s *Submitter) checkMovedWorker(ctx context.Context, stored, spec *protocol.RunSpec) error {
	if stored.Worktree == spec.Worktree || len(stored.Worker) == 0 || spec.Agent != "" || len(spec.Worker) == 0 {
		return nil
	}
	relative, isInside := prepare.Within(stored.Worktree, stored.Worker[0])
	if !filepath.IsAbs(stored.Worker[0]) || !isInside || linuxsec.Exists(spec.Worker[0]) || s.isCommittedExecutable(ctx, spec.Base, relative) {
		return nil
	}
	return protocol.Invalid("the worker %s cannot be run: it is not in the base commit, and %s is not a working tree of this repository now", stored.Worker[0], stored.Worktree).
		WithNext("give the worker again after --, or put it at %s in this working tree", relative)
}

func (s *Submitter) getEndedAttempt(ctx context.Context, id protocol.AttemptID) (*protocol.Status, error) {
	status, err := s.getReader().Attempt(id).GetStatus(ctx)
	if err == nil && !status.State.Ended() {
		return nil, protocol.Errorf(protocol.Conflict, "attempt %s is still waiting for %s", id, status.WaitingFor).WithNext("reject or terminate it first")
	}
	return status, err
}
