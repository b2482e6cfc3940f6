package ledger

import (
	"fmt"
	"slices"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (d *draft) editCurrentReview() *Review {
	d.Attempt.Reviews = slices.Clone(d.Attempt.Reviews)
	return d.Attempt.GetCurrentReview()
}

func (d *draft) applyCheckStarted(e record.CheckStarted) {
	review := d.editCurrentReview()
	review.Runs = appendCopy(review.Runs, e)
}

// findRun returns the CheckStarted of scope id if that is the review's latest, or nil. r may be nil.
func (r *Review) findRun(id protocol.ScopeID) *record.CheckStarted {
	if r == nil || len(r.Runs) == 0 || r.Runs[len(r.Runs)-1].Scope != id {
		return nil
	}
	return &r.Runs[len(r.Runs)-1]
}

// getCheckedCommit returns the commit on which a step of the review runs.
func (r *Review) getCheckedCommit(key protocol.CheckKey) protocol.Commit {
	if key.Target == protocol.OnBaseline {
		return r.Plan.BaselineHead
	}
	return r.Head
}

// GetNextScopeID returns the id for the review's next scope. The first has the review's own id.
func (r *Review) GetNextScopeID() protocol.ScopeID {
	if len(r.Runs) == 0 {
		return protocol.ScopeID(r.ReviewID)
	}
	return protocol.ScopeID(fmt.Sprintf("%s.%d", r.ReviewID, len(r.Runs)+1))
}

// HasOpenScope reports whether any of the attempt's scopes is not closed.
func (a *Attempt) HasOpenScope() bool {
	return slices.ContainsFunc(a.Scopes, func(scope Scope) bool { return !scope.Closed })
}

// CanPlanChecks reports whether only a verdict is missing, no person has taken the review, and no checks have concluded.
func (a *Attempt) CanPlanChecks() bool {
	if a.Task.ID == "" || a.getWait() != protocol.WaitReview || a.HasOpenScope() || len(a.Reviews) >= protocol.MaxReviews {
		return false
	}
	review := a.GetCurrentReview()
	return review == nil || review.IsCheck && (review.Plan == nil || a.EvaluateChecks(review).State == protocol.CheckStatePending)
}

// PlanChecks starts a review whose verdict follows from plan. It replaces any that is unfinished.
func (a *Attempt) PlanChecks(plan record.ChecksPlanned) (record.Events, error) {
	if !a.CanPlanChecks() || plan.ReviewID != GetReviewID(uint64(len(a.Reviews))+1) {
		return nil, protocol.Errorf(protocol.Conflict, "attempt %s does not need the checks of %s", a.ID, plan.ReviewID)
	}
	return record.Events{record.ReviewAssigned{ReviewID: plan.ReviewID, Candidate: a.GetCurrentCandidate(), IsCheck: true}, plan}, validatePlan(plan)
}

func validatePlan(plan record.ChecksPlanned) error {
	if plan.CommandCount < 0 || plan.CommandCount > protocol.MaxChecks || plan.CommandCount == 0 && plan.Agent == nil {
		return protocol.Invalid("a review has 1 to %d commands or a reviewing agent, got %d commands", protocol.MaxChecks, plan.CommandCount)
	}
	return nil
}

func (a *Attempt) checkChecksPlanned(plan record.ChecksPlanned) error {
	review, err := a.findUndecidedReview(plan.ReviewID)
	if err != nil {
		return err
	}
	if !review.IsCheck || review.Plan != nil {
		return protocol.Errorf(protocol.Conflict, "%s belongs to a person, or has its checks already", plan.ReviewID)
	}
	return validatePlan(plan)
}

// GetNextCheck returns the step that is to start now, or the zero value.
func (a *Attempt) GetNextCheck() protocol.CheckKey {
	if review := a.GetCurrentReview(); review != nil && review.Plan != nil && a.getWait() == protocol.WaitReview && !a.HasOpenScope() {
		return a.EvaluateChecks(review).Next
	}
	return protocol.CheckKey{}
}

// OpenCheckScope reserves the scope for the next step of the review. scopeCount is how many scopes the attempt had
// when the action was derived, so that one action opens one scope.
func (a *Attempt) OpenCheckScope(scopeCount uint64, started record.CheckStarted, command record.Command) (record.Events, error) {
	review := a.GetCurrentReview()
	if next := a.GetNextCheck(); next.Target == "" || next != started.CheckKey || scopeCount != uint64(len(a.Scopes)) || started.Scope != review.GetNextScopeID() {
		return nil, protocol.Errorf(protocol.Conflict, "check %d on the %.40s is not the next step of attempt %s", started.Number, started.Target, a.ID).WithNext("claim the action again")
	}
	if err := checkConfinement(a.Task, command); err != nil {
		return nil, err
	}
	return record.Events{started, record.ScopeReserved{Scope: started.Scope, Head: review.getCheckedCommit(started.CheckKey), Command: command}}, nil
}

// SubmitFindings accepts one verdict from the reviewing agent, once it has acknowledged the task and the diff.
func (a *Attempt) SubmitFindings(event record.FindingsSubmitted) (record.Events, error) {
	switch scope := a.GetScope(event.Scope); {
	case scope.Gate == nil || scope.Sealed:
		return nil, newSealedError(scope)
	case scope.Findings != nil:
		return nil, protocol.Errorf(protocol.Conflict, "scope %s has its verdict already, which is %s", scope.Scope, scope.Findings.Verdict)
	case event.Verdict == protocol.Rejected && event.Findings.Bytes == 0:
		return nil, protocol.Invalid("a rejection needs findings").WithNext("say what is wrong, and where")
	default:
		return record.Events{event}, scope.Gate.checkOpen()
	}
}

// GetCheckVerdict returns the verdict that the checks give without a person, if that is yet to be recorded.
func (a *Attempt) GetCheckVerdict() *protocol.RecordReviewRequest {
	review := a.GetCurrentReview()
	if review == nil || review.Plan == nil || review.Verdict != "" {
		return nil
	}
	verdict := a.EvaluateChecks(review).getVerdict()
	if verdict == "" || verdict == protocol.Approved && a.Task.IsVariant {
		return nil
	}
	return &protocol.RecordReviewRequest{ReviewID: review.ReviewID, Head: review.Head, Verdict: verdict}
}

// RecordCheckVerdict has no events unless GetCheckVerdict gives one.
func (a *Attempt) RecordCheckVerdict() (record.Events, error) {
	if request := a.GetCheckVerdict(); request != nil {
		return a.RecordReview(*request, nil)
	}
	return nil, nil
}

// FindChecks returns the latest review of a candidate generation that has checks, or nil. A person's review may follow it.
func (a *Attempt) FindChecks(generation int) *Review {
	for i, review := range slices.Backward(a.Reviews) {
		if review.CandidateGeneration == generation && review.Plan != nil {
			return &a.Reviews[i]
		}
	}
	return nil
}

// FindCurrentChecks is FindChecks for the current candidate.
func (a *Attempt) FindCurrentChecks() *Review { return a.FindChecks(len(a.Candidates) - 1) }

// RunsReviewCommand reports whether a review's shell command runs in the scope.
func (s *Scope) RunsReviewCommand() bool { return s.getRole() == protocol.ReviewCommand }

// FindReviewFiles returns the archive of held-out files for the checkout of scope, or nil.
func (a *Attempt) FindReviewFiles(scope *Scope) *record.Blob {
	if review := a.GetCurrentReview(); scope.RunsReviewCommand() && review.findRun(scope.Scope) != nil {
		return review.Plan.ReviewFiles
	}
	return nil
}
