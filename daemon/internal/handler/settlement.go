package handler

import (
	"github.com/ace-authority/ace/daemon/internal/dispatch"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func completeService(noEffect bool) handlerFunc[protocol.ServiceRef, protocol.Service] {
	return func(c *call, ref protocol.ServiceRef) (serviceResponse, error) {
		data, err := c.readPart()
		if err != nil {
			return serviceResponse{}, err
		}
		event := record.ServiceCompleted{ServiceRef: ref}
		receipt, err := protocol.ParseServiceReceipt(data)
		if err == nil {
			event.Receipt, err = c.stageBytes(data)
		}
		if err == nil {
			event.Log, _, err = c.stagePart()
		}
		if err != nil {
			return serviceResponse{}, err
		}
		return mutate(c, func(a *ledger.Attempt, principal ledger.Principal) (record.Events, error) {
			return a.CompleteService(principal, noEffect, event, receipt)
		}, func(a *ledger.Attempt) protocol.Service { return a.GetEffect(ref.RequestID).Service })
	}
}

func claimSettlement(c *call, ref protocol.ServiceRef) (response[protocol.Challenge], error) {
	nonce := protocol.NewNonce()
	return mutate(c, func(a *ledger.Attempt, principal ledger.Principal) (record.Events, error) {
		return a.ClaimSettlement(principal, ref, nonce)
	},
		func(a *ledger.Attempt) protocol.Challenge {
			return protocol.Challenge{Challenge: a.GetEffect(ref.RequestID).Challenge}
		})
}

// settleService journals on the attempt that made the request, which is still active. Any attempt of the assignment may call it.
func settleService(c *call, request protocol.SettleRequest) (serviceResponse, error) {
	principal := c.view.Principal
	if principal.Role == protocol.Worker {
		if err := c.view.Attempt.Admit(c.wire.Spec, principal, 0); err != nil {
			return serviceResponse{}, err
		}
	}
	owner, err := c.findRequestOwner(request.RequestID, false)
	if err != nil {
		return serviceResponse{}, err
	}
	effect := owner.GetEffect(request.RequestID)
	if effect.Busy || effect.State.Resolved() {
		return respond(c, effect.Service)
	}
	// checkWorkerMutation has checked the quota of the worker's own attempt, but the record counts against owner's.
	if principal.Role == protocol.Worker {
		if err := owner.CheckQuota(0); err != nil {
			return serviceResponse{}, err
		}
	}
	order, err := c.buildOrder(dispatch.Inspect, owner.AssignmentID, owner.Registration)
	if order.Binding = effect.ServiceBinding; err == nil {
		err = c.decodeBlob(effect.Input, &order.Input)
	}
	if err != nil {
		return serviceResponse{}, err
	}
	session, err := c.Executors.StartSession(c.newDeadlineContext(), principal.UID, order)
	if err != nil {
		return serviceResponse{}, err
	}
	defer session.Close()
	roles := (principal.Role & c.wire.Spec.Roles).Names()
	// A fetch changes nothing on the forge, so it is safe to repeat whatever became of it.
	isConclusive := request.Conclude || effect.Operation == protocol.ForgeFetch && principal.Role != protocol.Worker
	event := record.InspectionRequested{
		ServiceClaimed: record.ServiceClaimed{ServiceRef: request.ServiceRef, Executor: session.Process, UID: session.UID},
		From:           c.view.Attempt.ID, Conclusive: isConclusive,
		By: record.Actor{Role: roles[len(roles)-1], UID: principal.UID, LoginUID: principal.LoginUID, Process: principal.GetProcess()},
	}
	var events record.Events
	if err := c.Engine.MutateInternal(c.wire.Op, owner.ID, func(a *ledger.Attempt) (_ record.Events, err error) {
		events, err = a.RequestInspection(event)
		return events, err
	}); err != nil {
		return serviceResponse{}, err
	}
	if len(events) > 0 {
		c.watchExecutor(c.wire.ServerContext(), owner.ID, session.Process)
		session.Permit(request.RequestID)
	}
	if owner, err = c.findRequestOwner(request.RequestID, false); err != nil {
		return serviceResponse{}, err
	}
	return respond(c, owner.GetEffect(request.RequestID).Service)
}
