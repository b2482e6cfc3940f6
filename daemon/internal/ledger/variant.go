package ledger

import (
	"slices"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// GetVariantNumber counts from 1. It is 0 for a task that is no variant.
func (t *Task) GetVariantNumber() int { return slices.Index(t.Variants, t.ID) + 1 }

// IsAccepted reports whether the attempt has an approval, and has succeeded or still can. a may be nil.
func (a *Attempt) IsAccepted() bool {
	if a == nil || a.Outcome.State.Ended() {
		return a != nil && a.Outcome.State == protocol.Succeeded
	}
	review := a.GetCurrentReview()
	return review != nil && review.Verdict == protocol.Approved && a.StopCause == ""
}

// Pick approves a variant whose checks have passed. s must have the variants of its task.
func (s State) Pick(request protocol.PickRequest) (record.Events, error) {
	a := s.Attempt
	review := a.GetCurrentReview()
	if !a.Task.IsVariant || review == nil || review.Plan == nil {
		return nil, protocol.Errorf(protocol.Conflict, "attempt %s is not a variant that has passed its checks", a.ID).WithNext("wait for its checks, or pick another")
	}
	return s.CancelOtherVariants(a.RecordReview(protocol.RecordReviewRequest{ReviewID: review.ReviewID, Head: request.Head, Verdict: protocol.Approved}, nil))
}

// CancelOtherVariants adds to events, if they approve a variant, the cancellation of the others. So at most one succeeds.
// s must have the variants of the attempt's task.
func (s State) CancelOtherVariants(events record.Events, err error) (record.Events, error) {
	if err != nil || !s.Attempt.Task.IsVariant || !slices.ContainsFunc(events, isApproval) {
		return events, err
	}
	task := s.Tasks[s.Attempt.Task.ID]
	for _, id := range task.Variants {
		switch other := s.Tasks[id]; {
		case other == task && task.CancelCause != "":
			return nil, protocol.Errorf(protocol.Conflict, "task %s is being canceled (%s)", id, task.CancelCause)
		case other == task:
		case other.HasSucceeded || other.IsStarted && s.TaskAttempts[other.Attempt].IsAccepted():
			return nil, protocol.Errorf(protocol.Conflict, "variant %d, task %s, has been picked already", other.GetVariantNumber(), id).WithNext("fetch this candidate instead, or terminate it")
		case !other.State.IsEnded() && other.CancelCause == "":
			events = append(events, record.TaskCancelRequested{TaskRef: protocol.TaskRef{Task: id}, Cause: protocol.NotPicked})
		}
	}
	return events, nil
}

func isApproval(event record.Event) bool {
	recorded, _ := event.(record.ReviewRecorded)
	return recorded.Verdict == protocol.Approved
}

// hasAlternative reports whether another variant of dependency is also among t.After, and has a state for which matches is true.
func (t *Task) hasAlternative(tasks map[protocol.TaskID]*Task, dependency *Task, matches func(protocol.TaskState) bool) bool {
	return slices.ContainsFunc(dependency.Variants, func(id protocol.TaskID) bool {
		return id != dependency.ID && slices.Contains(t.After, id) && matches(tasks[id].State)
	})
}
