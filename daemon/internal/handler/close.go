package handler

import (
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (h *Handler) routeClosing() {
	route(h, protocol.AppendOutput, appendOutput)
	route(h, protocol.ReadOutput, readOutput)
	route(h, protocol.CloseExecutionScope, func(c *call, ref protocol.ScopeRef) (emptyResponse, error) {
		return mutateWithoutReply(c, func(a *ledger.Attempt, _ ledger.Principal) (record.Events, error) { return a.CloseScope(ref.Scope) })
	})
	route(h, protocol.TerminateAttempt, func(c *call, request protocol.TerminateRequest) (emptyResponse, error) {
		return mutateWithoutReply(c, func(a *ledger.Attempt, _ ledger.Principal) (record.Events, error) { return a.Terminate(request.Cause) })
	})
	route(h, protocol.FinishAttempt, func(c *call, request protocol.FinishRequest) (response[protocol.Outcome], error) {
		return mutate(c, func(a *ledger.Attempt, _ ledger.Principal) (record.Events, error) { return a.Finish(request) },
			func(a *ledger.Attempt) protocol.Outcome { return a.Outcome })
	})
}

func newClosedScopeError(id protocol.ScopeID) error {
	return protocol.Errorf(protocol.Conflict, "scope %s is closed", id).WithReason(protocol.ScopeSealed)
}
