package ledger

import (
	"slices"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (d *draft) applyAttemptEnded(e record.AttemptEnded) {
	d.Attempt.Outcome, d.Attempt.FinishedAt = protocol.Outcome(e), d.record.Time
	if !d.Attempt.IsActive() {
		assignment := d.editAssignment()
		assignment.Claims = slices.DeleteFunc(slices.Clone(assignment.Claims), func(c Claim) bool { return c.Attempt == d.Attempt.ID })
	}
}

// Finish derives the terminal state from the record. No caller can choose it.
func (a *Attempt) Finish(request protocol.FinishRequest) (record.Events, error) {
	if err := a.checkScoped(); err != nil {
		return nil, err
	}
	current, result := a.GetCurrentCandidate(), a.Candidates[len(a.Candidates)-1].Result
	if request.Head != "" && request.Head != current.Head || request.CandidateGeneration != 0 && request.CandidateGeneration != current.CandidateGeneration ||
		request.ResultID != "" && (result == nil || request.ResultID != result.ResultID) {
		return nil, protocol.Errorf(protocol.Conflict, "that is not the result of the current candidate, which is %s with generation %d", current.Head.Short(), current.CandidateGeneration).
			WithNext("read the attempt's status")
	}
	for _, scope := range a.Scopes {
		if !scope.Closed {
			return nil, protocol.Errorf(protocol.Conflict, "scope %s has not been proved empty", scope.Scope).
				WithNext("wait for its command to end, or terminate the attempt")
		}
	}
	outcome, decided := a.deriveOutcome()
	if !decided {
		return nil, protocol.Errorf(protocol.Conflict, "candidate %s has no accepted review", a.GetCurrentCandidate().Head.Short()).
			WithReason(protocol.AwaitingReview).WithNext(hint.DecideReview)
	}
	if effect := a.FindUnresolvedEffect(); effect != nil {
		return nil, newUnsettledError(effect.Service)
	}
	if outcome.State == protocol.Succeeded && a.Goal != protocol.GoalManual && a.isGoalPending() {
		outcome = protocol.Outcome{State: protocol.Failed, Cause: protocol.NotDelivered}
	}
	return record.Events{record.AttemptEnded(outcome)}, nil
}

// FinishIfDecided is Finish if the attempt's wait is protocol.WaitFinish, and otherwise has no events.
func (a *Attempt) FinishIfDecided() (record.Events, error) {
	if a.getWait() != protocol.WaitFinish {
		return nil, nil
	}
	return a.Finish(protocol.FinishRequest{})
}

// deriveOutcome returns the outcome that applies once all scopes are empty. decided is false if it depends on a pending review.
func (a *Attempt) deriveOutcome() (outcome protocol.Outcome, decided bool) {
	failed := func(cause protocol.Cause) (protocol.Outcome, bool) {
		return protocol.Outcome{State: protocol.Failed, Cause: cause}, true
	}
	resultFault, review := a.findResultFault(), a.GetCurrentReview()
	hasCheckState := func(state protocol.CheckState) bool {
		return review != nil && review.Plan != nil && a.EvaluateChecks(review).State == state
	}
	switch {
	case a.StopCause == protocol.LaunchFailed:
		return failed(protocol.LaunchFailed)
	case a.StopCause != "":
		return protocol.Outcome{State: protocol.Stopped, Cause: a.StopCause}, true
	case a.hasSetupFailed():
		return failed(protocol.SetupFailed)
	case resultFault != "":
		return failed(resultFault)
	case hasCheckState(protocol.CheckStateError):
		return failed(protocol.ReviewError)
	case a.Task.IsMergeCheck && hasCheckState(protocol.CheckStateInputsChanged):
		return failed(protocol.InputsChanged)
	case review == nil || review.Verdict == "":
		return protocol.Outcome{}, false
	case review.Verdict != protocol.Approved:
		return failed(protocol.ReviewRejected)
	}
	return protocol.Outcome{State: protocol.Succeeded}, true
}

// findResultFault returns why what the worker has submitted cannot succeed, or "".
func (a *Attempt) findResultFault() protocol.Cause {
	switch result := a.Candidates[len(a.Candidates)-1].Result; {
	case a.Task.IsMergeCheck:
	case result == nil && a.Scopes[0].Proof == protocol.ProofRebooted && a.Scopes[0].Exit == nil:
		return protocol.Rebooted
	case result == nil && a.Scopes[0].Proof == protocol.ProofNamespaceEnded && a.Scopes[0].Exit == nil:
		return protocol.HostLost
	case result == nil:
		return protocol.NoResult
	case result.Verdict != protocol.VerdictSucceeded:
		return protocol.ResultFailed
	case result.Revisions != len(a.Gate.Revisions):
		return protocol.ResultOutdated
	case a.isEmptyRefused():
		return protocol.NoChanges
	}
	return ""
}

// isEmptyRefused reports whether the candidate changes nothing, although its task must.
func (a *Attempt) isEmptyRefused() bool {
	diff := a.Candidates[len(a.Candidates)-1].Diff
	return diff != nil && diff.FileCount == 0 && a.Task.ID != "" && !a.Task.AllowsEmpty
}

// hasSetupFailed reports whether the set-up command failed in the worker's scope, or on the candidate in the current review.
func (a *Attempt) hasSetupFailed() bool {
	review := a.GetCurrentReview()
	return a.Scopes[0].SetupFailed || review != nil && slices.ContainsFunc(a.ListReviewScopes(review), func(scope *Scope) bool {
		return scope.SetupFailed && (review.Plan == nil || scope.Check.Target == protocol.OnCandidate && !scope.SetupExit.IsExternalFailure())
	})
}
