package ledger

import (
	"cmp"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (d *draft) applyStopRequested(e record.StopRequested) {
	// A runner that fails a launch has a role that people have too.
	if d.Attempt.StopCause = e.Cause; e.Cause == protocol.Terminated || e.Cause == protocol.Interrupted {
		d.Attempt.StoppedBy = cmp.Or(e.CanceledBy, d.record.Actor.FindPersonUID())
	}
}

func (d *draft) applyScopeSealed(e record.ScopeSealed) {
	scope := d.editScope(e.Scope)
	scope.Sealed, scope.SealedAt, scope.IsSealedBeforeExit = true, d.record.Time, scope.Exit == nil || scope.Exit.Stopped
}

func (d *draft) applyScopeProvedEmpty(e record.ScopeProvedEmpty) {
	scope := d.editScope(e.Scope)
	scope.Proof, scope.ServiceFailed, scope.Log, scope.Lost = e.Proof, e.ServiceFailed, &e.Log, false
}

func (d *draft) applyScopeLost(e record.ScopeLost) {
	scope := d.editScope(e.Scope)
	scope.Lost, scope.Log = true, &e.Log
}

// ReportExit records the exit status and seals the scope, so that its remaining processes are stopped even if the launcher has died.
func (a *Attempt) ReportExit(principal Principal, exit protocol.Exit) (record.Events, error) {
	scope := a.GetScope(principal.Scope)
	if scope.Exit != nil || scope.Proof != "" {
		return nil, protocol.Errorf(protocol.Conflict, "the end of scope %s is already recorded", scope.Scope)
	}
	return append(record.Events{record.ExitReported{Scope: scope.Scope, Exit: exit}}, sealScopes(*scope)...), nil
}

func sealScopes(scopes ...Scope) record.Events {
	var events record.Events
	for _, scope := range scopes {
		if !scope.Sealed {
			events = append(events, record.ScopeSealed{Scope: scope.Scope})
		}
	}
	return events
}

// CloseScope seals one scope.
func (a *Attempt) CloseScope(id protocol.ScopeID) (record.Events, error) {
	scope, err := a.FindScope(id)
	if err != nil {
		return nil, err
	}
	return sealScopes(*scope), nil
}

// Terminate seals every scope. It has no events if the attempt has ended or already has a StopCause.
func (a *Attempt) Terminate(cause protocol.Cause) (record.Events, error) {
	return a.RequestStop(record.StopRequested{Cause: cause})
}

// RequestStop is Terminate with a given event.
func (a *Attempt) RequestStop(event record.StopRequested) (record.Events, error) {
	if a.StopCause != "" || a.Outcome.State.Ended() {
		return nil, nil
	}
	if err := a.checkScoped(); err != nil {
		return nil, err
	}
	return append(record.Events{event}, sealScopes(a.Scopes...)...), nil
}

// ProveEmpty records closure as the proof that scope id is empty. The scope must be sealed, or it could gain a process.
func (a *Attempt) ProveEmpty(id protocol.ScopeID, closure record.Closure, log record.Blob) (record.Events, error) {
	scope := a.GetScope(id)
	var isValid bool
	switch bound := scope.Native != (protocol.Native{}); closure.Proof {
	case protocol.ProofRebooted:
		isValid = true
	case protocol.ProofCgroupEmpty:
		isValid = scope.Cell != ""
	case protocol.ProofNoChildren:
		isValid = scope.Cell == "" && bound
	case protocol.ProofNamespaceEnded:
		isValid = scope.Isolation == protocol.IsolationNamespaces && bound
	case protocol.ProofNeverBound:
		// A service that was admitted may have been started, whether or not it was bound.
		isValid = scope.Cell == "" && !bound || scope.Stage == protocol.StageReserved
	}
	if !isValid || !scope.Sealed || scope.Lost && closure.Proof != protocol.ProofRebooted || scope.Proof != "" {
		return nil, protocol.Errorf(protocol.Conflict, "the proof %s is not valid for the state of scope %s", closure.Proof, id)
	}
	return record.Events{record.ScopeProvedEmpty{Scope: id, Closure: closure, Log: log}}, nil
}

// ReleaseReservation closes scope id, which must have been proved empty.
func (a *Attempt) ReleaseReservation(id protocol.ScopeID) (record.Events, error) {
	if scope := a.GetScope(id); scope.Proof == "" || scope.Closed {
		return nil, protocol.Errorf(protocol.Conflict, "scope %s has no proof, or is already released", id)
	}
	return record.Events{record.ReservationReleased{Scope: id}}, nil
}

// MarkScopeLost ends the attempt as uncertain, because scope id cannot be proved empty. The attempt still claims its step.
func (a *Attempt) MarkScopeLost(id protocol.ScopeID, cause protocol.Cause, log record.Blob) (record.Events, error) {
	if scope := a.GetScope(id); scope.Proof != "" || scope.Lost {
		return nil, protocol.Errorf(protocol.Conflict, "scope %s is already proved empty or lost", id)
	}
	events := append(sealScopes(a.Scopes...), record.ScopeLost{Scope: id, Log: log})
	if !a.Outcome.State.Ended() {
		events = append(events, record.AttemptEnded{State: protocol.Uncertain, Cause: cause})
	}
	return events, nil
}
