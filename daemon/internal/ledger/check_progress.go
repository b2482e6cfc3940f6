package ledger

import (
	"cmp"

	"github.com/ace-authority/ace/protocol"
)

// maxCheckInterruptions bounds the runs of one step that are interrupted. The step then counts as an error.
const maxCheckInterruptions = 20

// CheckProgress is how far the checks of a review have come.
type CheckProgress struct {
	protocol.CheckSummary
	// Next is the step that runs or is due, while State is pending. ErrorCount counts its runs that gave no verdict.
	Next       protocol.CheckKey
	ErrorCount int
	// DecidingScope is the one whose result gave State, if that is neither pending nor passed.
	DecidingScope *Scope
	// hasFailure is set once a check has failed on the candidate, also while others are pending.
	hasFailure bool
}

// EvaluateChecks derives the progress of review, which must have a Plan.
//
// Every command runs on the candidate, so that a retry learns of all failures. If all pass, they run on the baseline tree
// until one fails. The reviewing agent comes last, and its veto also applies to a candidate that a person would get.
func (a *Attempt) EvaluateChecks(review *Review) CheckProgress {
	plan := review.Plan
	progress := CheckProgress{CheckSummary: protocol.CheckSummary{State: protocol.CheckStatePending, Count: plan.CommandCount, RequiresApproval: plan.RequiresApproval}}
	if plan.Agent != nil {
		progress.Count++
	}
	// firstScopes has the first scope that ended a step in each state.
	firstScopes := map[protocol.CheckState]*Scope{}
	isBlocked := func() bool {
		return firstScopes[protocol.CheckStateFailed] != nil || firstScopes[protocol.CheckStateError] != nil
	}
	// evaluateStep returns false if the step is pending.
	evaluateStep := func(key protocol.CheckKey) bool {
		state, scope, errorCount := a.evaluateStep(review, key)
		switch {
		case state == protocol.CheckStatePending:
			progress.Next, progress.ErrorCount = key, errorCount
			return false
		case state == protocol.CheckStatePassed && key.Target != protocol.OnBaseline:
			progress.PassedCount++
		case state == protocol.CheckStateFailed && key.Target == protocol.OnBaseline:
			state = protocol.CheckStateInputsChanged
		}
		firstScopes[state], progress.hasFailure = cmp.Or(firstScopes[state], scope), progress.hasFailure || state == protocol.CheckStateFailed
		return true
	}
	for number := 1; number <= plan.CommandCount; number++ {
		if !evaluateStep(protocol.CheckKey{Number: number, Target: protocol.OnCandidate}) {
			return progress
		}
	}
	for number := 1; number <= plan.CommandCount && plan.BaselineHead != "" && !isBlocked() && firstScopes[protocol.CheckStateInputsChanged] == nil; number++ {
		if !evaluateStep(protocol.CheckKey{Number: number, Target: protocol.OnBaseline}) {
			return progress
		}
	}
	if plan.Agent != nil && !isBlocked() && !evaluateStep(protocol.CheckKey{Target: protocol.ByAgent}) {
		return progress
	}
	for _, progress.State = range []protocol.CheckState{protocol.CheckStateFailed, protocol.CheckStateError, protocol.CheckStateInputsChanged} {
		if progress.DecidingScope = firstScopes[progress.State]; progress.DecidingScope != nil {
			return progress
		}
	}
	progress.State = protocol.CheckStatePassed
	return progress
}

// evaluateStep returns the state of one step and its latest scope. The step is pending while it has a try left.
func (a *Attempt) evaluateStep(review *Review, key protocol.CheckKey) (_ protocol.CheckState, scope *Scope, errorCount int) {
	interruptionCount := 0
	for _, run := range review.Runs {
		if run.CheckKey != key {
			continue
		}
		scope = a.GetScope(run.Scope)
		switch state := a.GetRunState(scope); state {
		case protocol.CheckStateError:
			errorCount++
		case protocol.CheckStateInterrupted:
			interruptionCount++
		default:
			return state, scope, errorCount
		}
	}
	if errorCount >= protocol.MaxCheckTries || interruptionCount >= maxCheckInterruptions {
		return protocol.CheckStateError, scope, errorCount
	}
	return protocol.CheckStatePending, scope, errorCount
}

// GetRunState returns what the scope of one check gave. scope is nil between a CheckStarted and its ScopeReserved.
func (a *Attempt) GetRunState(scope *Scope) protocol.CheckState {
	switch {
	case scope == nil || !scope.Closed:
		return protocol.CheckStatePending
	case scope.Findings != nil && scope.Findings.Verdict == protocol.Approved:
		return protocol.CheckStatePassed
	case scope.Findings != nil:
		return protocol.CheckStateFailed
	case scope.IsInterrupted || scope.Proof == protocol.ProofRebooted:
		return protocol.CheckStateInterrupted
	case scope.SetupFailed && scope.SetupExit.IsExternalFailure():
		return protocol.CheckStateError
	case scope.SetupFailed:
		return protocol.CheckStateFailed
	case scope.IsSealedBeforeExit && a.StopCause != "":
		return protocol.CheckStateInterrupted
	case scope.IsSealedBeforeExit || scope.Stage != protocol.StageReleased || scope.Check.Target == protocol.ByAgent:
		return protocol.CheckStateError
	case scope.Exit.Success() && !scope.ServiceFailed:
		return protocol.CheckStatePassed
	// A command that ran on the candidate and is missing from the baseline tree is one of the candidate's changes.
	case scope.Exit.Success() || scope.Exit.IsExternalFailure() || scope.Exit.IsCommandUnusable() && scope.Check.Target != protocol.OnBaseline:
		return protocol.CheckStateError
	}
	return protocol.CheckStateFailed
}

// getVerdict returns the verdict that needs no person, or "".
func (p CheckProgress) getVerdict() protocol.ReviewVerdict {
	switch {
	case p.State == protocol.CheckStateFailed:
		return protocol.Rejected
	case p.State == protocol.CheckStatePassed && !p.RequiresApproval:
		return protocol.Approved
	}
	return ""
}

// hasPassedOnCandidate reports whether a person's approval is all that can still be missing.
func (p CheckProgress) hasPassedOnCandidate() bool {
	return p.State == protocol.CheckStatePassed || p.State == protocol.CheckStateInputsChanged
}

// ListReviewScopes returns the scopes of review, oldest first.
func (a *Attempt) ListReviewScopes(review *Review) (scopes []*Scope) {
	if scope := a.GetScope(protocol.ScopeID(review.ReviewID)); scope != nil {
		scopes = append(scopes, scope)
	}
	for _, run := range review.Runs[min(1, len(review.Runs)):] {
		if scope := a.GetScope(run.Scope); scope != nil {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}
