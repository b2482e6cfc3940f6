package ledger

import (
	"slices"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// ProcessLiveness is the observed liveness of an attempt's recorded processes.
type ProcessLiveness struct {
	// IsLauncherAlive is also set for the attempt of a task, which the scheduler drives.
	IsLauncherAlive bool
	// Worker is that of the scope's first process, or of an unscoped attempt's agent.
	Worker protocol.Liveness
}

// findOrphanedScope returns an unreleased, unsealed scope if the launcher has died, or else nil.
func (a *Attempt) findOrphanedScope(processes ProcessLiveness) *Scope {
	i := slices.IndexFunc(a.Scopes, func(s Scope) bool { return !s.Sealed && s.Stage != protocol.StageReleased })
	if i < 0 || processes.IsLauncherAlive {
		return nil
	}
	return &a.Scopes[i]
}

// DecideRecovery returns the recovery decision for the attempt, with its reason.
func (a *Attempt) DecideRecovery(processes ProcessLiveness) protocol.Recovery {
	decide := func(decision protocol.Decision, liveness protocol.Liveness, reason string) protocol.Recovery {
		return protocol.Recovery{Summary: a.GetSummary(), Observation: protocol.Observation{Decision: decision, Liveness: liveness}, Reason: reason, LastObservation: a.Observed, Pending: a.getPending()}
	}
	liveness := processes.Worker
	if a.Scopes[0].Proof != "" {
		liveness = protocol.Exited
	} else if !a.Unscoped && liveness != protocol.Live {
		liveness = protocol.LivenessUnknown // Its descendants may still run.
	}
	switch state := a.Outcome.State; {
	case state == protocol.Succeeded:
		return decide(protocol.Adopt, liveness, "it has succeeded")
	case !a.IsActive():
		return decide(protocol.RestartRequired, liveness, "it ended without success")
	case a.FindUnresolvedEffect() != nil && !a.FindUnresolvedEffect().Busy:
		return decide(protocol.ReconcileRequired, liveness, "an outside effect has failed or is uncertain, and is never sent again")
	case a.Unscoped && (state == protocol.Uncertain || liveness != protocol.Live):
		return decide(protocol.ReconcileRequired, liveness, "its agent cannot be shown to be running, so only a receipt ends it")
	case state == protocol.Uncertain:
		return decide(protocol.ReconcileRequired, protocol.LivenessUnknown, "a scope cannot be proved empty before the machine restarts")
	case a.findOrphanedScope(processes) != nil:
		return decide(protocol.ReconcileRequired, liveness, "its launcher died before releasing a scope")
	case a.getWait() == protocol.WaitEffect && a.Goal != protocol.GoalManual && !processes.IsLauncherAlive:
		return decide(protocol.ReconcileRequired, liveness, "its candidate is accepted, and its launcher has gone without delivering it")
	case a.getWait() == protocol.WaitFinish && !processes.IsLauncherAlive:
		return decide(protocol.ReconcileRequired, liveness, "its outcome is decided, and its launcher died before recording that")
	}
	return decide(protocol.Adopt, liveness, "it waits for "+string(a.getWait()))
}

// Reconcile records the recovery decision if it has changed, and ends an unscoped attempt as uncertain unless its agent is live.
// It never starts a process or repeats a request.
func (a *Attempt) Reconcile(request protocol.ReconcileRequest, processes ProcessLiveness) (events record.Events, err error) {
	if !a.IsActive() {
		return nil, nil
	}
	found := a.DecideRecovery(processes).Observation
	if a.Observed == nil || a.Observed.Observation != found {
		events = record.Events{record.RecoveryObserved(found)}
	}
	var more record.Events
	switch scope := a.findOrphanedScope(processes); {
	case a.Outcome.State.Ended():
	case a.Unscoped && found.Decision == protocol.ReconcileRequired:
		more = record.Events{record.AttemptEnded{State: protocol.Uncertain, Cause: protocol.AgentLost}}
	case request.Abort && scope != nil:
		more, err = a.Abort(scope.Scope)
	}
	return append(events, more...), err
}

// Abort seals a scope that will not be launched. For the worker's scope, it terminates the attempt.
func (a *Attempt) Abort(id protocol.ScopeID) (record.Events, error) {
	if id == protocol.WorkerScope {
		return a.Terminate(protocol.LaunchFailed)
	}
	return a.CloseScope(id)
}

// InterruptLaunch is Abort for a launch that another try could complete. It has no events if the scope is released or sealed.
func (a *Attempt) InterruptLaunch(id protocol.ScopeID) (record.Events, error) {
	if scope := a.GetScope(id); scope.Sealed || scope.Stage == protocol.StageReleased {
		return nil, nil
	}
	events, err := a.Abort(id)
	return append(record.Events{record.LaunchInterrupted{Scope: id}}, events...), err
}

// FailLaunch aborts the scope that principal reserved and has not released, if there is one. note says why.
func (a *Attempt) FailLaunch(principal Principal, note record.Blob) (record.Events, error) {
	for _, scope := range a.Scopes {
		if scope.Launcher == principal.GetProcess() && !scope.Sealed && scope.Stage != protocol.StageReleased {
			events, err := a.Abort(scope.Scope)
			return append(record.Events{record.NoteRecorded{Note: note}}, events...), err
		}
	}
	return nil, nil
}

// EndAfterReboot ends the attempt if every scope is closed and no review or settlement is pending.
func (a *Attempt) EndAfterReboot() (record.Events, error) {
	switch {
	case a.Unscoped || a.FindUnresolvedEffect() != nil || slices.ContainsFunc(a.Scopes, func(s Scope) bool { return !s.Closed }):
		return nil, nil
	case a.Outcome.State == protocol.Uncertain:
		return record.Events{record.AttemptEnded{State: protocol.Failed, Cause: protocol.Rebooted}}, nil
	}
	return a.FinishIfDecided()
}
