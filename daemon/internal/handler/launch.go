package handler

import (
	"errors"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/scope"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (h *Handler) routeLaunch() {
	route(h, protocol.RegisterAssignment, registerAssignment)
	route(h, protocol.ImportBase, importBase)
	route(h, protocol.ReserveAttempt, reserveAttempt)
	route(h, protocol.ObserveExecutionScope, observeScope)
	route(h, protocol.CheckoutFetch, fetchCheckout)
	route(h, protocol.RecordChild, replayFirst(func(c *call, request protocol.RecordChildRequest) (emptyResponse, error) {
		child, err := observeProcess(request.PID)
		if err != nil {
			return emptyResponse{}, err
		}
		return mutateWithoutReply(c, func(a *ledger.Attempt, principal ledger.Principal) (record.Events, error) {
			return a.RecordChild(principal, request, child)
		})
	}))
	route(h, protocol.BindChild, func(c *call, ref protocol.ScopeRef) (emptyResponse, error) {
		return mutateWithoutReply(c, func(a *ledger.Attempt, principal ledger.Principal) (record.Events, error) {
			return a.BindChild(principal, ref.Scope)
		})
	})
	route(h, protocol.ReleaseChild, func(c *call, ref protocol.ScopeRef) (emptyResponse, error) {
		return mutateWithoutReply(c, func(a *ledger.Attempt, principal ledger.Principal) (record.Events, error) {
			return a.ReleaseChild(principal, ref.Scope)
		})
	})
	route(h, protocol.AwaitRelease, awaitRelease)
}

func observeScope(c *call, ref protocol.ScopeRef) (response[protocol.ScopeObservation], error) {
	found, err := c.view.Attempt.FindScope(ref.Scope)
	if err != nil {
		return refuse[protocol.ScopeObservation](err)
	}
	observation := protocol.ScopeObservation{ScopeStatus: found.ScopeStatus, Native: found.Native, Child: found.Child}
	if !found.Closed {
		observation.NativeSocket = c.Scopes.Driver.GetSocketPath(c.getScopeRef(ref.Scope))
	}
	if observation.Location = []byte(found.Cell); found.Cell == "" && found.Plan != (record.Blob{}) {
		plan, _ := c.getPlan(found.Plan) // The location is only for display.
		observation.Location = []byte(plan.Checkout)
	}
	return respond(c, observation)
}

// getScopeRef names a scope that the call's attempt has.
func (c *call) getScopeRef(id protocol.ScopeID) scope.Ref {
	return scope.NewRef(c.view.Attempt.ID, c.view.Attempt.GetScope(id))
}

func awaitRelease(c *call, _ protocol.Empty) (response[protocol.Entry], error) {
	var released bool
	var refusal error
	view, err := c.Engine.Await(c.newDeadlineContext(), c.request, func(v engine.View) bool {
		released, refusal = v.Attempt.IsReleased(v.Principal)
		return released || refusal != nil
	})
	if !released {
		if err = errors.Join(refusal, err); refusal == nil && view.Attempt != nil {
			err = protocol.Errorf(protocol.Conflict, "the launcher did not release this scope within %s", c.wire.Spec.Deadline).WithNext("start another attempt")
		}
		return refuse[protocol.Entry](err)
	}
	var plan protocol.Plan
	if err := c.decodeBlob(view.Attempt.GetScope(view.Principal.Scope).Plan, &plan); err != nil {
		return refuse[protocol.Entry](err)
	}
	c.view = view
	return respond(c, plan.Entry)
}
