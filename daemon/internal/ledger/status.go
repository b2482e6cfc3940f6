package ledger

import (
	"slices"

	"github.com/ace-authority/ace/protocol"
)

// GetSummary returns the attempt's entry in attempt_list.
func (a *Attempt) GetSummary() protocol.Summary {
	summary := protocol.Summary{
		AttemptID: a.ID, AssignmentID: a.AssignmentID, Task: a.Task.ID, TaskID: a.Registration.TaskID, Step: a.Step, Mapping: a.Mapping, Snapshot: a.Snapshot, Outcome: a.Outcome,
		Delivery: a.Gate.State, WaitingFor: a.getWait(), CreatedAt: a.CreatedAt, FinishedAt: a.FinishedAt,
		IsMergeCheck: a.Task.IsMergeCheck, Unscoped: a.Unscoped, StartedBy: protocol.Person{UID: a.StartedBy},
	}
	if current := a.GetCurrentCandidate(); current.CandidateGeneration > 0 {
		summary.Head = current.Head
	}
	return summary
}

func (a *Attempt) getWait() protocol.Wait {
	if a.Outcome.State.Ended() {
		return ""
	}
	if a.Unscoped {
		return protocol.WaitReceipt
	}
	if len(a.Scopes) == 0 { // The audit applies a reservation's events one at a time.
		return protocol.WaitLaunch
	}
	reviewing := false
	for _, scope := range a.Scopes {
		if scope.Sealed && !scope.Closed {
			return protocol.WaitClose
		}
		reviewing = reviewing || !scope.Sealed
	}
	_, decided := a.deriveOutcome()
	switch worker := a.Scopes[0]; {
	case worker.Sealed && decided && !reviewing:
		return a.getFinalWait()
	case worker.Sealed:
		return protocol.WaitReview
	case worker.Stage != protocol.StageReleased:
		return protocol.WaitLaunch
	case len(a.ListOpenQuestions()) > 0:
		return protocol.WaitAnswer
	case a.Gate.State != protocol.DeliveryRunning:
		return protocol.WaitDelivery
	}
	return protocol.WaitWorker
}

// SelectCandidate checks a candidate generation from a request, where zero means the latest.
func (a *Attempt) SelectCandidate(generation int) (int, error) {
	latest := len(a.Candidates) - 1
	switch {
	case generation < 0 || generation > latest:
		return 0, protocol.Errorf(protocol.Missing, "attempt %s has no candidate generation %d", a.ID, generation).WithNext("the latest is %d", latest)
	case generation == 0:
		return latest, nil
	}
	return generation, nil
}

// GetStatus describes the attempt with one candidate generation, its result and its review.
func (a *Attempt) GetStatus(generation int) protocol.Status {
	status := protocol.Status{
		Summary: a.GetSummary(), WorkerActor: a.WorkerActor, BaseHead: a.BaseHead, RetryOf: a.RetryOf, StartHead: a.Scopes[0].Head, AuthorityGeneration: a.Generation,
		Pieces: a.Gate.Pieces, PiecesAcknowledged: a.Gate.Acked, ResultCandidateGeneration: generation,
		ContextID: a.Gate.Context, Host: a.Host, CompiledContext: a.Registration.CompiledContext, Expansion: a.Gate.Expansion.State, WorkerScope: a.Scopes[0].ScopeStatus,
		RecoveryMode: protocol.RecoverFromGit, Agent: a.Agent, Goal: a.Goal, ForgeQueue: a.Task.ForgeQueue, Pending: a.getPending(), OriginHead: a.Task.Origin, Deadline: a.GetDeadline(),
	}
	if a.Registration.TaskID == "" {
		status.RecoveryMode = protocol.LocalOnly
	}
	if a.OutsideChanges != nil {
		status.OutsideChangeCount = a.OutsideChanges.ChangeCount
	}
	candidate := a.Candidates[generation]
	if generation > 0 {
		status.Head = candidate.Head
	}
	if candidate.Result != nil {
		status.SubmittedResult = new(ToPublicResult(candidate.Result))
	}
	for _, event := range a.Inbox {
		if person := toPerson(event.AnsweredBy); person != nil && !slices.Contains(status.AnsweredBy, *person) {
			status.AnsweredBy = append(status.AnsweredBy, *person)
		}
	}
	status.StoppedBy = toPerson(a.StoppedBy)
	review := a.FindReview(generation)
	if review == nil {
		return status
	}
	status.Review = new(review.ToPublic())
	status.Review.DecidedBy = toPerson(review.DecidedBy)
	scopes := a.ListReviewScopes(review)
	if checks := a.FindChecks(generation); checks != nil {
		progress := a.EvaluateChecks(checks)
		if status.Checks = &progress.CheckSummary; checks == review || len(scopes) == 0 {
			if scopes = a.ListReviewScopes(checks); progress.DecidingScope != nil {
				scopes = []*Scope{progress.DecidingScope}
			}
		}
	}
	if len(scopes) > 0 {
		status.ReviewScope = &scopes[len(scopes)-1].ScopeStatus
	}
	return status
}

// toPerson returns nil for a nil uid. The handler adds the name.
func toPerson(uid *uint32) *protocol.Person {
	if uid == nil {
		return nil
	}
	return &protocol.Person{UID: *uid}
}
