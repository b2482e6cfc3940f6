package ledger

import (
	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// OpenHostContext is OpenContext for a coding agent, whose identity must be covered by the attempt's measured limits.
func (a *Attempt) OpenHostContext(host protocol.HostIdentity) (record.Events, error) {
	switch measured := a.GetActiveAgent(); {
	case measured == nil:
		return nil, protocol.Errorf(protocol.PolicyUnmet, "this attempt was launched for a program that reads its own pieces, so no host is registered for it").
			WithReason(protocol.UnregisteredHost).WithNext(hint.LaunchWithAgent)
	case !measured.Covers(host):
		registered := protocol.HostIdentity{Name: measured.Name, Version: measured.Versions.String(), Model: measured.Model}
		return nil, protocol.Errorf(protocol.PolicyUnmet, "%s is not registered: this attempt's limits were measured on %s", host, registered).
			WithReason(protocol.UnregisteredHost).WithNext("%s", hint.FormatMeasureAgent(measured.Agent, host.Model))
	}
	events, err := a.OpenContext()
	return append(events, record.HostRecognized{HostIdentity: host}), err
}

// CheckReader refuses pieces to a model's worker, except in the context of a recognized host.
func (a *Attempt) CheckReader(context protocol.ContextID) error {
	switch agent, gate := a.GetActiveAgent(), a.GetActiveGate(); {
	case agent == nil:
		return nil
	case context == "":
		return protocol.Errorf(protocol.PolicyUnmet, "this attempt's pieces go to %s through ace-mcp, and no other way", agent.Agent).
			WithNext("call the next_piece tool")
	case context != gate.Context || !gate.Recognized:
		return protocol.Errorf(protocol.Conflict, "%.40s is not an open context of a registered host", context).
			WithReason(protocol.ContextVoid).WithNext("call %s with the host's identity", protocol.OpenContext.Name)
	}
	return nil
}
