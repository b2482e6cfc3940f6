package ledger

import (
	"errors"
	"fmt"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (d *draft) applyServiceCompleted(e record.ServiceCompleted) {
	d.editEffect(e.RequestID, func(effect *Effect) {
		dispatch := effect.State == protocol.ServiceDispatched
		if dispatch {
			effect.OutcomeAt = d.record.Time
		}
		// An executor whose dispatch did not succeed goes on to inspect the target.
		effect.Busy, effect.Conclusive, effect.Challenge = dispatch && !e.State.Resolved(), false, protocol.Digest{}
		effect.State, effect.PullNumber, effect.Outcomes = e.State, e.PullNumber, appendCopy(effect.Outcomes, e)
	})
}

func (s State) checkServiceCompleted(e record.ServiceCompleted, actor protocol.Process) error {
	effect, err := s.Attempt.findAssignedEffect(e.RequestID, actor)
	switch {
	case err != nil:
		return err
	case e.State != protocol.ServiceSucceeded && e.State != protocol.ServiceFailed && e.State != protocol.ServiceUncertain:
		return protocol.Invalid("%.40q is not the outcome of a dispatch or an inspection", e.State)
	case effect.State == protocol.ServiceUncertain && e.State == protocol.ServiceFailed:
		return protocol.Invalid("an uncertain effect is never recorded as failed").WithNext("settle it with %s", protocol.CompleteNoEffect.Name)
	case effect.State == protocol.ServiceDispatched && e.Challenge == protocol.Digest{}:
		return nil
	}
	return effect.checkChallenge(e.Challenge)
}

func (s State) checkNoEffectCompleted(e record.NoEffectCompleted, actor protocol.Process) error {
	effect, err := s.Attempt.findAssignedEffect(e.RequestID, actor)
	switch {
	case err != nil:
		return err
	case e.State != protocol.ServiceSettled || e.PullNumber != 0 || e.Log.Bytes == 0:
		return protocol.Invalid("complete_no_effect needs a receipt in the state %s, with no pull request and a nonempty log", protocol.ServiceSettled)
	case !effect.GetSettlementContext().Conclusive:
		return protocol.Errorf(protocol.Conflict, "request %s is %s, and no operator has asked that its absence settle it", e.RequestID, effect.State).
			WithNext(hint.SettleService)
	}
	return effect.checkChallenge(e.Challenge)
}

// CompleteService returns the event for receipt, which must match the request's binding and event.Log.
func (a *Attempt) CompleteService(principal Principal, noEffect bool, event record.ServiceCompleted, receipt *protocol.ServiceReceipt) (record.Events, error) {
	effect, err := a.findAssignedEffect(event.RequestID, principal.GetProcess())
	if err != nil {
		return nil, err
	}
	if receipt.ServiceBinding != effect.ServiceBinding || receipt.Log != event.Log.Part {
		return nil, protocol.Invalid("the receipt is about another attempt, candidate, target, input or log than request %s", event.RequestID)
	}
	if event.State, event.Challenge = receipt.State, receipt.Challenge; receipt.State == protocol.ServiceSucceeded && protocol.IsDelivery(effect.Operation) {
		if receipt.Pull == nil || receipt.Pull.Number < 1 || effect.Operation == protocol.PullMerge && (!receipt.Pull.Merged || receipt.Pull.Head != effect.Head) {
			return nil, protocol.Invalid("the receipt does not show the pull request in the state that request %s requires", event.RequestID)
		}
		event.PullNumber = receipt.Pull.Number
	}
	if noEffect {
		return a.allowEffectEvent(principal.GetProcess(), record.NoEffectCompleted(event))
	}
	return a.allowEffectEvent(principal.GetProcess(), event)
}

// findAssignedEffect returns request id if executor is currently working on it.
func (a *Attempt) findAssignedEffect(id protocol.RequestID, executor protocol.Process) (*Effect, error) {
	if effect := a.GetEffect(id); effect != nil && effect.Busy && effect.Executor == executor {
		return effect, nil
	}
	return nil, protocol.Errorf(protocol.Conflict, "request %s is not assigned to the executor with pid %d", id, executor.PID).WithNext("read its status")
}

func (e *Effect) checkChallenge(challenge protocol.Digest) error {
	if challenge != e.Challenge || challenge == (protocol.Digest{}) {
		return protocol.Errorf(protocol.Conflict, "the receipt does not answer the current challenge of request %s", e.RequestID).
			WithNext("call %s, and inspect the target again", protocol.ClaimServiceSettlement.Name)
	}
	return nil
}

// GetSettlementContext returns the settlement state that service_status gives to the executor.
func (e *Effect) GetSettlementContext() *protocol.SettlementContext {
	context := &protocol.SettlementContext{Dispatched: e.Dispatched, Conclusive: e.Conclusive || e.State == protocol.ServiceFailed}
	if e.Challenge != (protocol.Digest{}) {
		context.Challenge = &e.Challenge
	}
	return context
}

func (d *draft) applyExecutorExited(e record.ExecutorExited) {
	d.editEffect(e.RequestID, func(effect *Effect) {
		if effect.Busy, effect.Conclusive, effect.Challenge = false, false, (protocol.Digest{}); effect.State == protocol.ServiceDispatched {
			effect.State, effect.OutcomeAt = protocol.ServiceUncertain, d.record.Time
		}
	})
}

func (s State) checkExecutorExited(e record.ExecutorExited) error {
	return discardValue(s.Attempt.findAssignedEffect(e.RequestID, e.Executor))
}

// RecordExecutorExit has no events if executor had completed its request before it exited.
func (a *Attempt) RecordExecutorExit(executor protocol.Process) (record.Events, error) {
	if effect := a.FindEffectByExecutor(executor); effect != nil && effect.Busy {
		return record.Events{record.ExecutorExited{ServiceRef: protocol.ServiceRef{RequestID: effect.RequestID}, Executor: executor}}, nil
	}
	return nil, nil
}

func (s State) checkInspectionRequested(e record.InspectionRequested) error {
	switch effect, byWorker := s.Attempt.GetEffect(e.RequestID), e.By.Role == protocol.Worker.String(); {
	case effect.Busy || effect.State.Resolved():
		return errors.New("the request is resolved, or an executor has it")
	case e.UID != effect.ExecutorUID:
		return protocol.Errorf(protocol.PolicyUnmet, "only uid %d, which was given request %s, may settle it", effect.ExecutorUID, e.RequestID).WithNext("restore its receiver")
	case byWorker && (e.Conclusive || len(effect.Outcomes) >= protocol.MaxWorkerInspections):
		return protocol.Errorf(protocol.Unauthorized, "only an operator can settle request %s now", e.RequestID).WithNext(hint.AskSupervisorToSettle)
	}
	return nil
}

// RequestInspection has no events if the request is resolved, or an executor has it.
func (a *Attempt) RequestInspection(event record.InspectionRequested) (record.Events, error) {
	if effect := a.GetEffect(event.RequestID); effect.Busy || effect.State.Resolved() {
		return nil, nil
	}
	return a.allowEffectEvent(protocol.Process{}, event)
}

func (s State) checkSettlementClaimed(e record.SettlementClaimed, actor protocol.Process) error {
	effect, err := s.Attempt.findAssignedEffect(e.RequestID, actor)
	if err == nil && (effect.State == protocol.ServiceDispatched || e.Selects != effect.State || e.Outcomes != len(effect.Outcomes)) {
		err = protocol.Errorf(protocol.Conflict, "request %s has no failed or uncertain outcome to settle", e.RequestID).WithNext("call %s first", protocol.CompleteService.Name)
	}
	return err
}

// ClaimSettlement derives a challenge from nonce that is valid only for this request and its current number of outcomes.
func (a *Attempt) ClaimSettlement(principal Principal, ref protocol.ServiceRef, nonce string) (record.Events, error) {
	effect, err := a.findAssignedEffect(ref.RequestID, principal.GetProcess())
	if err != nil {
		return nil, err
	}
	challenge := protocol.Sum(fmt.Appendf(nil, "ace.settlement/v1\n%s\n%s\n%d\n%s", a.ID, ref.RequestID, len(effect.Outcomes), nonce))
	return a.allowEffectEvent(principal.GetProcess(), record.SettlementClaimed{ServiceRef: ref, Challenge: protocol.Challenge{Challenge: challenge}, Selects: effect.State, Outcomes: len(effect.Outcomes)})
}
