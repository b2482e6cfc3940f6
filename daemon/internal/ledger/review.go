package ledger

import (
	"fmt"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (d *draft) applyReviewAssigned(e record.ReviewAssigned) {
	d.Attempt.Reviews = appendCopy(d.Attempt.Reviews, Review{ReviewAssigned: e})
	if e.Separate {
		d.addBinding(e.Reviewer, protocol.Reviewer, "")
	}
}

func (d *draft) applyReviewRecorded(e record.ReviewRecorded) {
	review := d.editCurrentReview()
	// A reviewer's process also records the exit status of a command that it was given a scope for.
	if review.Verdict, review.Note = e.Verdict, e.Note; review.Plan != nil || d.Attempt.GetScope(protocol.ScopeID(review.ReviewID)) == nil {
		review.DecidedBy = d.record.Actor.FindPersonUID()
	}
}

// Reviewer is what the daemon observed for an assign_review.
type Reviewer struct {
	Process protocol.Process
	// IsInScope is set if it is in the scope of any attempt.
	IsInScope bool
	// IsLauncherOrAncestor is set if it is the attempt's launcher or an ancestor of that, which must keep its other roles.
	IsLauncherOrAncestor bool
	// ExitedReviewer is an earlier reviewer that was seen to have exited.
	ExitedReviewer protocol.Process
	// HasChecks is set if checks apply to the attempt. MustAwaitChecks is set if this reviewer may not replace them.
	HasChecks, MustAwaitChecks bool
	// isCheck is set by the audit of a review that checks give.
	isCheck bool
}

// checkPersonMayReview refuses a person whose verdict would replace checks that must pass, or that have not.
func (a *Attempt) checkPersonMayReview(request protocol.AssignReviewRequest, reviewer Reviewer) error {
	progress := CheckProgress{CheckSummary: protocol.CheckSummary{State: protocol.CheckStatePending}}
	if checks := a.FindCurrentChecks(); checks != nil {
		progress = a.EvaluateChecks(checks)
	}
	switch last := a.GetCurrentReview(); {
	case a.Task.IsMergeCheck && !reviewer.isCheck:
		return protocol.Errorf(protocol.Conflict, "attempt %s checks a merge, and only its checks give the verdict", a.ID).WithNext("wait for it, or terminate it")
	case progress.hasPassedOnCandidate() || reviewer.isCheck:
		return nil
	case progress.hasFailure || progress.State == protocol.CheckStateError && last.IsCheck:
		return protocol.Errorf(protocol.Conflict, "a check of candidate %s has not passed, which no person can overrule", request.Head.Short()).WithNext(hint.RerunChecks)
	case !reviewer.HasChecks:
	case reviewer.MustAwaitChecks || progress.RequiresApproval:
		return protocol.Errorf(protocol.Conflict, "candidate %s must pass its checks before a person's verdict", request.Head.Short()).WithNext("wait for them, or terminate the attempt")
	case !request.Reassign && (last == nil || last.IsCheck):
		return protocol.Errorf(protocol.Conflict, "the checks of candidate %s are still running, or have not started", request.Head.Short()).WithNext(hint.TakeOverReview)
	}
	return nil
}

// AssignReview decides who reviews the current candidate.
func (a *Attempt) AssignReview(principal Principal, request protocol.AssignReviewRequest, reviewer Reviewer) (record.Events, error) {
	if err := a.checkReviewable(); err != nil {
		return nil, err
	}
	if err := a.checkCurrentCandidate(request.Candidate); err != nil {
		return nil, err
	}
	switch last := a.GetCurrentReview(); {
	case reviewer.IsInScope:
		return nil, protocol.Errorf(protocol.Unauthorized, "pid %d runs inside a scope, so it cannot be a reviewer", reviewer.Process.PID).
			WithNext("name a process outside every worker")
	case len(a.Reviews) >= protocol.MaxReviews:
		return nil, protocol.Invalid("an attempt has at most %d reviews", protocol.MaxReviews).WithNext("start another attempt")
	case last == nil:
	case last.Verdict == protocol.Rejected:
		return nil, protocol.Errorf(protocol.Conflict, "candidate %s was rejected, and that is final", last.Head.Short()).
			WithNext("only a new candidate gets another review")
	case !request.Reassign && last.Verdict != "":
		return nil, protocol.Errorf(protocol.Conflict, "candidate %s is already approved", last.Head.Short()).
			WithNext(hint.WithdrawApproval)
	case !request.Reassign && !last.IsCheck && last.Reviewer != reviewer.ExitedReviewer:
		return nil, protocol.Errorf(protocol.Conflict, "the review is assigned to pid %d, which is still running", last.Reviewer.PID).
			WithNext(hint.TakeOverReview)
	}
	if err := a.checkPersonMayReview(request, reviewer); err != nil {
		return nil, err
	}
	event := record.ReviewAssigned{
		ReviewID: GetReviewID(uint64(len(a.Reviews)) + 1), Candidate: request.Candidate,
		Reviewer: reviewer.Process, Separate: !reviewer.IsLauncherOrAncestor && !slices.Contains(principal.Lineage, reviewer.Process),
	}
	return append(record.Events{event}, sealScopes(a.Scopes[1:]...)...), nil
}

func (a *Attempt) checkReviewable() error {
	switch {
	case a.StopCause != "":
		return protocol.Errorf(protocol.Conflict, "attempt %s is being stopped (%s)", a.ID, a.StopCause).WithNext("start another attempt")
	case a.GetCurrentCandidate().CandidateGeneration == 0:
		return protocol.Errorf(protocol.Conflict, "attempt %s has no candidate to review", a.ID).WithNext("wait for the worker to submit one")
	}
	return nil
}

// findUndecidedReview returns the current review if it is the one named and has no verdict.
func (a *Attempt) findUndecidedReview(id protocol.ReviewID) (*Review, error) {
	if err := a.checkReviewable(); err != nil {
		return nil, err
	}
	switch review := a.GetCurrentReview(); {
	case review == nil || review.ReviewID != id:
		return nil, protocol.Errorf(protocol.Conflict, "%s is not the current review: it was reassigned, or a new candidate voided it", id).
			WithNext("read the attempt's status")
	case review.Verdict != "":
		return nil, protocol.Errorf(protocol.Conflict, "%s is already %s", id, review.Verdict)
	default:
		return review, nil
	}
}

// OpenReviewScope starts the one scope of a review, on its candidate.
func (a *Attempt) OpenReviewScope(principal Principal, id protocol.ReviewID, command record.Command) (record.Events, error) {
	if err := a.checkLauncher(principal); err != nil {
		return nil, err
	}
	review, err := a.findUndecidedReview(id)
	if err != nil {
		return nil, err
	}
	if a.GetScope(protocol.ScopeID(id)) != nil || review.Plan != nil {
		return nil, protocol.Errorf(protocol.Conflict, "%s already has its scope", id).WithNext("assign a new review to run the command again")
	}
	if err := checkConfinement(a.Task, command); err != nil {
		return nil, err
	}
	return record.Events{record.ScopeReserved{Scope: protocol.ScopeID(id), Head: review.Head, Command: command}}, nil
}

// RecordReview decides on a verdict. Where commands ran, only their exit statuses can be the verdict.
func (a *Attempt) RecordReview(request protocol.RecordReviewRequest, note *record.Blob) (record.Events, error) {
	review, err := a.findUndecidedReview(request.ReviewID)
	if err != nil {
		return nil, err
	}
	if request.Head != review.Head {
		return nil, protocol.Errorf(protocol.Conflict, "%s is for commit %s, but the request has %s", review.ReviewID, review.Head.Short(), request.Head.Short()).
			WithNext("review the current candidate")
	}
	switch scope := a.GetScope(protocol.ScopeID(review.ReviewID)); {
	case review.Plan != nil:
		if progress := a.EvaluateChecks(review); progress.getVerdict() != request.Verdict {
			return nil, protocol.Errorf(protocol.Conflict, "the checks of %s, in the state %s, do not make the candidate %s by themselves", review.ReviewID, progress.State, request.Verdict).
				WithNext(hint.DecideReview)
		}
	case scope == nil:
	case scope.Proof == "":
		return nil, protocol.Errorf(protocol.Conflict, "the command of %s is still running", review.ReviewID).
			WithNext(hint.TakeOverReview)
	case scope.IsSealedBeforeExit || scope.Stage != protocol.StageReleased:
		return nil, protocol.Errorf(protocol.Conflict, "the command of %s did not run to its end", review.ReviewID).
			WithNext(hint.StartNewReview)
	case scope.Exit.Success() && scope.ServiceFailed:
		return nil, protocol.Errorf(protocol.Conflict, "the host of %s reported success, but systemd saw it fail", review.ReviewID).
			WithNext(hint.StartNewReview)
	case scope.Exit.Success() != (request.Verdict == protocol.Approved):
		return nil, protocol.Errorf(protocol.Conflict, "the command of %s ended with %s, so the candidate cannot be %s", review.ReviewID, scope.Exit, request.Verdict)
	}
	return record.Events{record.ReviewRecorded{RecordReviewRequest: request, Note: note}}, nil
}

// DecideReview assigns the review to the caller and records its verdict, in one mutation.
func (a *Attempt) DecideReview(principal Principal, request protocol.DecideReviewRequest, reviewer Reviewer, note *record.Blob) (record.Events, error) {
	candidate := protocol.Candidate{Head: request.Head, CandidateGeneration: a.GetCurrentCandidate().CandidateGeneration}
	events, err := a.AssignReview(principal, protocol.AssignReviewRequest{Candidate: candidate}, reviewer)
	if err != nil {
		return nil, err
	}
	verdict := protocol.RecordReviewRequest{ReviewID: events[0].(record.ReviewAssigned).ReviewID, Head: request.Head, Verdict: request.Verdict}
	return append(events, record.ReviewRecorded{RecordReviewRequest: verdict, Note: note}), nil
}

// ToPublic returns the review's wire type.
func (r *Review) ToPublic() protocol.Review {
	return protocol.Review{ReviewID: r.ReviewID, Candidate: r.Candidate, ReviewerPID: r.Reviewer.PID, Verdict: r.Verdict}
}

// GetReviewID returns the id of an attempt's review with the given number, counted from 1.
func GetReviewID(number uint64) protocol.ReviewID {
	return protocol.ReviewID(fmt.Sprintf("review-%d", number))
}
