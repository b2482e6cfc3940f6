package ledger

import (
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (d *draft) applyScopeReserved(e record.ScopeReserved) {
	status := protocol.ScopeStatus{Scope: e.Scope, Stage: protocol.StageReserved, Confinement: e.Confinement}
	launcher := d.record.Actor.Process
	if e.Scope == protocol.WorkerScope {
		launcher = d.Attempt.Launcher
	}
	scope := Scope{ScopeStatus: status, Head: e.Head, Plan: e.Plan, Wrapper: e.Wrapper, Cell: e.Cell, Launcher: launcher}
	if run := d.Attempt.GetCurrentReview().findRun(e.Scope); run != nil {
		if scope.Check = run.CheckKey; run.Manifest != nil {
			scope.Gate = &Gate{State: protocol.DeliveryPending, Revisions: []record.Revision{*run.Manifest}, Pieces: run.Manifest.Pieces}
		}
	}
	d.Attempt.Scopes = appendCopy(d.Attempt.Scopes, scope)
}

func (d *draft) applyNativeBound(e record.NativeBound) {
	scope := d.editScope(e.Scope)
	scope.Stage, scope.Native = protocol.StageNativeBound, e.Native
	d.addBinding(e.Native.Server, protocol.Host, e.Scope)
}

func (d *draft) applyChildRecorded(e record.ChildRecorded) {
	scope := d.editScope(e.Scope)
	scope.Stage, scope.Child = protocol.StageChildRecorded, e.Child
	d.addBinding(e.Child, scope.getRole(), e.Scope)
}

func (d *draft) applyChildBound(e record.ChildBound) {
	d.editScope(e.Scope).Stage = protocol.StageBound
	d.Attempt.Outcome.State = protocol.Running
}

func (d *draft) applyChildReleased(e record.ChildReleased) {
	scope := d.editScope(e.Scope)
	scope.Stage, scope.ReleasedAt = protocol.StageReleased, d.record.Time
}

func (d *draft) addBinding(process protocol.Process, role protocol.Role, scope protocol.ScopeID) {
	d.Attempt.Bindings = appendCopy(d.Attempt.Bindings, Binding{process, d.Attempt.ID, role, scope})
}

// FindScope is GetScope, but returns protocol.Missing for an unknown id.
func (a *Attempt) FindScope(id protocol.ScopeID) (*Scope, error) {
	if scope := a.GetScope(id); scope != nil {
		return scope, nil
	}
	return nil, protocol.Errorf(protocol.Missing, "attempt %s has no scope %s", a.ID, id).WithNext("read its status")
}

func newSealedError(scope *Scope) error {
	return protocol.Errorf(protocol.Conflict, "scope %s is sealed: its command has ended or is being stopped", scope.Scope).WithReason(protocol.ScopeSealed)
}

// advanceStage returns event if scope id is unsealed and at the stage from, so that each stage happens once.
func (a *Attempt) advanceStage(id protocol.ScopeID, from protocol.Stage, event record.Event) (record.Events, error) {
	switch scope, err := a.FindScope(id); {
	case err != nil:
		return nil, err
	case scope.Sealed:
		return nil, newSealedError(scope)
	case scope.Stage != from:
		return nil, protocol.Errorf(protocol.Conflict, "%s follows the stage %s, but scope %s is at %s", record.GetEventName(event), from, id, scope.Stage).
			WithNext("take each stage once, in order")
	}
	return record.Events{event}, nil
}

// BindParent is the first stage of a launch.
func (a *Attempt) BindParent(id protocol.ScopeID, parent record.Parent) (record.Events, error) {
	return a.advanceStage(id, protocol.StageReserved, record.ParentBound{Scope: id, Parent: parent})
}

// AdmitService follows BindParent. Only the caller that gets this event may start the slot host.
func (a *Attempt) AdmitService(id protocol.ScopeID) (record.Events, error) {
	return a.advanceStage(id, protocol.StageParentBound, record.ServiceAdmitted{Scope: id})
}

// BindNative follows AdmitService.
func (a *Attempt) BindNative(id protocol.ScopeID, native protocol.Native) (record.Events, error) {
	return a.advanceStage(id, protocol.StageAdmitted, record.NativeBound{Scope: id, Native: native})
}

// RecordChild records the scope's first process. child is the kernel's data on request.PID.
func (a *Attempt) RecordChild(principal Principal, request protocol.RecordChildRequest, child *Caller) (record.Events, error) {
	events, err := a.advanceStageAsLauncher(principal, request.Scope, protocol.StageNativeBound, record.ChildRecorded{Scope: request.Scope, TabID: request.TabID, PaneID: request.PaneID, Child: child.GetProcess()})
	if err == nil && (len(child.Lineage) < 2 || child.Lineage[1] != a.GetScope(request.Scope).Native.Server) {
		return nil, protocol.Errorf(protocol.Conflict, "pid %d is not a child of the scope's host", request.PID).
			WithNext("pass the shell_pid that pane.process_info gave")
	}
	return events, err
}

// BindChild follows RecordChild.
func (a *Attempt) BindChild(principal Principal, id protocol.ScopeID) (record.Events, error) {
	return a.advanceStageAsLauncher(principal, id, protocol.StageChildRecorded, record.ChildBound{Scope: id})
}

// ReleaseChild follows BindChild.
func (a *Attempt) ReleaseChild(principal Principal, id protocol.ScopeID) (record.Events, error) {
	return a.advanceStageAsLauncher(principal, id, protocol.StageBound, record.ChildReleased{Scope: id})
}

func (a *Attempt) advanceStageAsLauncher(principal Principal, id protocol.ScopeID, from protocol.Stage, event record.Event) (record.Events, error) {
	if scope := a.GetScope(id); scope != nil && scope.Launcher != principal.GetProcess() {
		return nil, a.newOtherLauncherError(scope.Launcher)
	}
	return a.advanceStage(id, from, event)
}

// IsReleased reports whether the caller, which must be its scope's gate, may execute now.
func (a *Attempt) IsReleased(principal Principal) (bool, error) {
	scope := a.GetScope(principal.Scope)
	switch {
	case scope.Sealed:
		return false, newSealedError(scope)
	case scope.Child != protocol.Process{} && scope.Child != principal.GetProcess():
		return false, protocol.Errorf(protocol.Unauthorized, "only the recorded gate, pid %d, is released", scope.Child.PID)
	}
	return scope.Stage == protocol.StageReleased, nil
}

// FailSetup records the failure and seals the scope. Any process of the scope may report it, because it can only prevent success.
func (a *Attempt) FailSetup(principal Principal, exit protocol.Exit) (record.Events, error) {
	scope := a.GetScope(principal.Scope)
	if scope.Sealed {
		return nil, newSealedError(scope)
	}
	return record.Events{record.SetupFailed{Scope: scope.Scope, Exit: exit}, record.ScopeSealed{Scope: scope.Scope}}, nil
}
