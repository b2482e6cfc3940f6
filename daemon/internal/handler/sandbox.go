package handler

import (
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// routeSandboxReports sets the handlers of the reports on what a scope did outside its checkout.
func (h *Handler) routeSandboxReports() {
	route(h, protocol.ReportDenial, withText((*ledger.Attempt).RecordDenial))
	route(h, protocol.ReportConnection, withText((*ledger.Attempt).RecordConnection))
	route(h, protocol.ReportOutsideChanges, reportOutsideChanges)
}

// isMaskedReport reports whether the call is one of those reports from a local slot host, which has masked the secrets in it.
func (c *call) isMaskedReport() bool {
	spec := c.wire.Spec
	return c.Slots == nil && (spec == protocol.ReportDenial.Spec || spec == protocol.ReportConnection.Spec || spec == protocol.ReportOutsideChanges.Spec)
}

func reportOutsideChanges(c *call, _ protocol.Empty) (emptyResponse, error) {
	var changes protocol.OutsideChanges
	if err := c.readDocument("list of outside changes", &changes); err != nil {
		return emptyResponse{}, err
	}
	if err := changes.Validate(); err != nil {
		return emptyResponse{}, err
	}
	blob, err := c.stageDocument(changes)
	if err != nil {
		return emptyResponse{}, err
	}
	return mutateWithoutReply(c, func(a *ledger.Attempt, principal ledger.Principal) (record.Events, error) {
		return a.ReportOutsideChanges(principal, record.OutsideChangesReported{Changes: blob, ChangeCount: changes.CountChanges()})
	})
}
