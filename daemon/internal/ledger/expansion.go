package ledger

import (
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (d *draft) applyExpansionDeclined(e record.ExpansionDeclined) {
	expansion := &d.Attempt.Gate.Expansion
	expansion.State, expansion.Refusal = protocol.ExpansionDeclined, &e.Reason
}

// RequestExpansion allows one granted request for an attempt, after the first context has arrived.
func (a *Attempt) RequestExpansion(request record.Blob) (record.Events, error) {
	switch state := a.Gate.Expansion.State; {
	case a.Registration.CompiledContext == nil:
		return nil, protocol.Errorf(protocol.Conflict, "this attempt's context was not compiled from a contract, so it cannot be expanded").
			WithNext("work with the pieces you have")
	case state == protocol.ExpansionRequested || state == protocol.ExpansionGranted:
		return nil, protocol.Errorf(protocol.Conflict, "an attempt has one expansion, and this one's is %s", state).
			WithNext("work with the pieces you have, or submit a failed result")
	}
	if err := a.Gate.checkOpen(); err != nil {
		return nil, err
	}
	return record.Events{record.ExpansionRequested{Request: request}}, nil
}

// DeclineExpansion answers the open request with no pieces.
func (a *Attempt) DeclineExpansion(principal Principal, reason record.Blob) (record.Events, error) {
	if err := a.checkLauncher(principal); err != nil {
		return nil, err
	}
	if a.Gate.Expansion.State != protocol.ExpansionRequested {
		return nil, newNoExpansionError()
	}
	return record.Events{record.ExpansionDeclined{Reason: reason}}, nil
}

func newNoExpansionError() error {
	return protocol.Errorf(protocol.Conflict, "the worker has no open request for an expansion").WithNext("read the attempt's status")
}
