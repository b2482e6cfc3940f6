// Package review assigns a review to a process, and records a person's verdict.
package review

import (
	"context"
	"errors"
	"strings"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/candidate"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

// Assign binds the review of the current candidate to pid, and revokes the previous reviewer.
func Assign(ctx context.Context, attempt *client.Attempt, pid int, options ...client.MutationOption) (protocol.Review, error) {
	status, err := attempt.GetStatus(ctx)
	if err != nil {
		return protocol.Review{}, err
	}
	request := protocol.AssignReviewRequest{Candidate: candidate.GetCurrent(status), PID: pid, Reassign: true}
	return attempt.AssignReview(ctx, request, options...)
}

// Decision is a person's verdict on an attempt's current candidate.
type Decision struct {
	Verdict protocol.ReviewVerdict
	// HeadPrefix must be a prefix of the candidate's commit id.
	HeadPrefix string
	Note       string
	// IsPick chooses among variants. It is an approval only where the task asks for one in any case.
	IsPick bool
}

// Reviewer is the identity under which a Decision is recorded. The zero value is this process, with the attempt's client.
type Reviewer struct {
	// IsApprover selects decide_review, which is for the members' socket.
	IsApprover bool
	// Client, if set, calls as the process PID.
	Client *client.Client
	PID    int
}

// Record journals decision, and finishes the attempt if its worker has ended. It returns the attempt's status after that.
func Record(ctx context.Context, attempt *client.Attempt, reviewer Reviewer, decision Decision) (protocol.Review, *protocol.Status, error) {
	status, err := attempt.GetStatus(ctx)
	if err != nil {
		return protocol.Review{}, nil, err
	}
	if !strings.HasPrefix(string(status.Head), decision.HeadPrefix) {
		return protocol.Review{}, nil, protocol.Errorf(protocol.Conflict, "the current candidate is %q, not %s", status.Head, decision.HeadPrefix).WithNext("review that one")
	}
	review, err := reviewer.recordVerdict(ctx, attempt, status, decision)
	if err != nil {
		return review, nil, err
	}
	finished, err := attempt.WaitAndFinish(ctx)
	if !errors.Is(err, protocol.Unauthorized) {
		return review, finished, err
	}
	// A separate reviewer may not finish the attempt, and may not read it once it has been finished.
	if current, err := attempt.GetStatus(ctx); err == nil {
		return review, current, nil
	}
	status.Review = &review
	return review, status, nil
}

func (r Reviewer) recordVerdict(ctx context.Context, attempt *client.Attempt, status *protocol.Status, decision Decision) (protocol.Review, error) {
	if decision.IsPick {
		if err := checkPickable(ctx, attempt.Client, status); err != nil {
			return protocol.Review{}, err
		}
		if status.Checks != nil && !status.Checks.RequiresApproval {
			return attempt.Pick(ctx, protocol.PickRequest{Head: status.Head})
		}
	}
	if r.IsApprover {
		return attempt.DecideReview(ctx, protocol.DecideReviewRequest{Head: candidate.GetCurrent(status).Head, Verdict: decision.Verdict}, decision.Note)
	}
	// The note is checked first, so that a bad one does not leave the review assigned.
	if err := protocol.RecordReview.CheckUpload([]protocol.Part{{Bytes: int64(len(decision.Note))}}); err != nil {
		return protocol.Review{}, err
	}
	asReviewer := attempt
	if r.Client != nil {
		asReviewer = attempt.WithClient(r.Client)
	}
	recordReview := func(review protocol.Review) (protocol.Review, error) {
		return asReviewer.RecordReview(ctx, protocol.RecordReviewRequest{ReviewID: review.ReviewID, Head: review.Head, Verdict: decision.Verdict}, decision.Note)
	}
	if status.Review != nil && !status.State.Ended() {
		if review, err := recordReview(*status.Review); !errors.Is(err, protocol.Unauthorized) {
			return review, err
		}
	}
	review, err := attempt.AssignReview(ctx, protocol.AssignReviewRequest{Candidate: candidate.GetCurrent(status), PID: r.PID})
	if err != nil {
		return review, err
	}
	return recordReview(review)
}

// checkPickable refuses an attempt that is no variant, or that waits for more than a choice.
func checkPickable(ctx context.Context, c *client.Client, status *protocol.Status) error {
	task := &protocol.Task{}
	if status.Task != "" {
		var err error
		if task, err = c.GetTask(ctx, status.Task); err != nil {
			return err
		}
	}
	switch checks := status.Checks; {
	case len(task.Variants) == 0:
		return protocol.Errorf(protocol.Conflict, "attempt %s is not a variant of a --best-of", status.AttemptID).WithNext("to accept it, use ace-assign review approve")
	case status.WaitingFor != protocol.WaitReview || checks != nil && checks.State != protocol.CheckStatePassed && checks.State != protocol.CheckStateInputsChanged:
		return protocol.Errorf(protocol.Conflict, "%s", statustext.ExplainTask(task)).WithNext("pick a variant that is in the state needs_approval")
	case checks != nil && checks.State == protocol.CheckStateInputsChanged:
		return protocol.Errorf(protocol.Conflict, "%s", statustext.ExplainTask(task)).WithNext("if those changes are right, pick it with ace-assign review approve %s", statustext.FormatSelector(status))
	}
	return nil
}
