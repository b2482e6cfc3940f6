package ledger

import (
	"cmp"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (d *draft) applyAttemptStarted(e record.AttemptStarted) {
	d.applyAttemptReserved(record.AttemptReserved{Registration: e.Registration, Step: e.Step, BaseHead: e.BaseHead, WorkerActor: e.WorkerActor, Launcher: d.record.Actor.Process})
	a := d.Attempt
	a.Unscoped, a.Agent, a.Outcome.State, a.Gate = true, e.Agent, protocol.Running, Gate{State: protocol.DeliveryPending}
	// The worker's scope is a placeholder with no process and no proof.
	a.Scopes = []Scope{{ScopeStatus: protocol.ScopeStatus{Scope: protocol.WorkerScope, Stage: protocol.StageUnscoped, Sealed: true, Closed: true}, Head: e.BaseHead}}
}

// StartAttempt decides on an unscoped attempt. assignment is nil if it is unknown, and then has no task.
func StartAttempt(assignment *Assignment, event record.AttemptStarted) (record.Events, error) {
	if assignment != nil {
		if err := assignment.checkStepFree(event.Step); err != nil {
			return nil, err
		}
		event.Registration = assignment.Registration
	}
	return record.Events{event}, nil
}

// IsRepeatedBy reports whether event requests this running unscoped attempt again. It ignores the base, which advances with the work.
func (a *Attempt) IsRepeatedBy(event record.AttemptStarted) bool {
	none := &protocol.AgentBinding{}
	return a.Unscoped && a.Outcome.State == protocol.Running && a.Step == event.Step && a.WorkerActor == event.WorkerActor &&
		*cmp.Or(a.Agent, none) == *cmp.Or(event.Agent, none)
}

// FinishUnscoped ends an attempt with its receipt's verdict. That also resolves an uncertain one.
func (a *Attempt) FinishUnscoped(project protocol.ProjectID, upload Upload) (record.Events, error) {
	receipt := upload.Receipt
	switch {
	case !a.Unscoped:
		return nil, protocol.Errorf(protocol.Conflict, "attempt %s has a scope, so only its worker submits a receipt", a.ID).WithNext("leave the receipt out")
	case !a.IsActive():
		return nil, a.newFinishedError()
	case protocol.NeedsReview(receipt.Operation):
		return nil, protocol.Errorf(protocol.Unauthorized, "an unscoped attempt cannot record the effect %s", receipt.Operation).WithNext(hint.UseRun)
	}
	request := protocol.ResultRequest{Head: receipt.Head, ReceiptSHA256: upload.Blob.SHA256}
	if err := a.checkReceipt(project, request, upload); err != nil {
		return nil, err
	}
	candidate := protocol.Candidate{Head: receipt.Head, CandidateGeneration: 1}
	return record.Events{record.CandidateSubmitted{Candidate: candidate}, a.buildResult(candidate, upload), buildUnscopedEnd(receipt.Verdict)}, nil
}

func buildUnscopedEnd(verdict protocol.Verdict) record.AttemptEnded {
	if verdict == protocol.VerdictSucceeded {
		return record.AttemptEnded{State: protocol.Succeeded}
	}
	return record.AttemptEnded{State: protocol.Failed, Cause: protocol.ResultFailed}
}

// checkScoped refuses an active attempt that has no scope.
func (a *Attempt) checkScoped() error {
	if a.Unscoped && a.IsActive() {
		return protocol.Errorf(protocol.Conflict, "attempt %s has no scope, so only a receipt ends it", a.ID).
			WithNext(hint.FinishUnscoped, a.ID)
	}
	return nil
}
