package handler

import (
	"slices"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// routeSlots sets the handlers of the operations of protected slots. No caller has the resident role in local mode.
func (h *Handler) routeSlots() {
	route(h, protocol.LaunchPreflight, runPreflight)
	route(h, protocol.ReportReadiness, func(c *call, readiness protocol.Readiness) (emptyResponse, error) {
		return emptyResponse{}, h.Slots.Systemd.AcceptReadiness(c.newWorkContext(), c.request.Caller.Cell, c.request.Caller.GetProcess().PID, readiness)
	})
	route(h, protocol.LocateScope, locateScope)
	route(h, protocol.ShareSecrets, shareSecrets)
}

func runPreflight(c *call, request protocol.PreflightRequest) (response[protocol.Preflight], error) {
	slots := c.listCallerSlots(request.Mapping)
	if len(slots) == 0 {
		return refuse[protocol.Preflight](newNoSlotError(request.Mapping))
	}
	if err := c.checkNotDraining(); err != nil {
		return refuse[protocol.Preflight](err)
	}
	isFree := func(slot config.Slot) bool {
		return ledger.CheckCellFree(slices.Values(c.Engine.ListActiveAttempts()), record.Cell(slot.Worker.Service.Name)) == nil
	}
	var free int
	for waitCtx := c.newWaitContext(protocol.PollTimeout); ; {
		released := c.Scopes.WatchRelease()
		if free = slices.IndexFunc(slots, isFree); free >= 0 || !request.Wait || !awaitEvent(waitCtx, released) {
			break
		}
	}
	slot := slots[max(free, 0)]
	if err := c.checkCell(record.Cell(slot.Worker.Service.Name)); err != nil {
		return refuse[protocol.Preflight](err)
	}
	return respond(c, protocol.Preflight{Mapping: slot.Mapping, Free: free >= 0})
}

func locateScope(c *call, _ protocol.Empty) (response[protocol.Location], error) {
	if attempt, held := ledger.FindCellHolder(slices.Values(c.Engine.ListActiveAttempts()), c.request.Caller.Cell); attempt != nil {
		view, err := c.Engine.Await(c.newDeadlineContext(), engine.NewInternalRequest(attempt.ID), func(v engine.View) bool {
			scope := v.Attempt.GetScope(held.Scope)
			return scope.Sealed || scope.Native != protocol.Native{}
		})
		if err != nil {
			return refuse[protocol.Location](err)
		}
		if c.view.Principal.Role == protocol.Proxy || slices.Contains(c.request.Caller.Lineage, view.Attempt.GetScope(held.Scope).Native.Server) {
			return respond(c, protocol.Location{AssignmentID: attempt.AssignmentID, AttemptID: attempt.ID, Scope: held.Scope})
		}
	}
	return refuse[protocol.Location](protocol.Errorf(protocol.Unauthorized, "this process belongs to no attempt").WithNext("start workers with ace-assign run"))
}
