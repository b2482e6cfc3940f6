package ledger

import (
	"slices"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (d *draft) applyConnectionDenied(e record.ConnectionDenied) {
	scope := d.editScope(e.Scope)
	scope.Denied = appendCopy(scope.Denied, e.Denial.SHA256)
}

func (d *draft) applyConnectionOpened(e record.ConnectionOpened) {
	scope := d.editScope(e.Scope)
	scope.Contacted = appendCopy(scope.Contacted, e.Destination.SHA256)
}

// RecordDenial has no events for a duplicate denial or past protocol.MaxDenials.
func (a *Attempt) RecordDenial(principal Principal, denial record.Blob) (record.Events, error) {
	scope := a.GetScope(principal.Scope)
	return scope.recordDistinct(scope.Denied, protocol.MaxDenials, denial, func(isLast bool) record.Event {
		return record.ConnectionDenied{Scope: scope.Scope, Denial: denial, Last: isLast}
	})
}

// RecordConnection has no events for a duplicate destination or past protocol.MaxContactedHosts.
func (a *Attempt) RecordConnection(principal Principal, destination record.Blob) (record.Events, error) {
	scope := a.GetScope(principal.Scope)
	return scope.recordDistinct(scope.Contacted, protocol.MaxContactedHosts, destination, func(isLast bool) record.Event {
		return record.ConnectionOpened{Scope: scope.Scope, Destination: destination, Last: isLast}
	})
}

// recordDistinct has no events if recorded has the digest of text, or has limit entries, so that a worker cannot fill the journal.
func (s *Scope) recordDistinct(recorded []protocol.Digest, limit int, text record.Blob, buildEvent func(isLast bool) record.Event) (record.Events, error) {
	if s.Proof != "" {
		return nil, newSealedError(s)
	}
	if len(recorded) >= limit || slices.Contains(recorded, text.SHA256) {
		return nil, nil
	}
	return record.Events{buildEvent(len(recorded) == limit-1)}, nil
}

// getProxyPrincipal gives a cell's proxy its role only for the open scope in that cell. target may be nil.
func getProxyPrincipal(caller *Caller, target *Attempt) Principal {
	if target == nil {
		return Principal{Caller: caller, Role: protocol.Proxy}
	}
	if _, scope := FindCellHolder(slices.Values([]*Attempt{target}), caller.Cell); scope != nil && scope.Proof == "" {
		return Principal{Caller: caller, Role: protocol.Proxy, Scope: scope.Scope}
	}
	return Principal{Caller: caller}
}
