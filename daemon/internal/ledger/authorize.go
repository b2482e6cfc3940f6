package ledger

import (
	"cmp"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
)

// Authorize refuses a caller that has none of the operation's roles.
func Authorize(spec *protocol.Spec, principal Principal) error {
	if principal.Role.Has(spec.Roles) {
		return nil
	}
	refusal := protocol.Errorf(protocol.Unauthorized, "%s is for the role %s; here this process has the role %s", spec.Name, spec.Roles, principal.Role)
	switch {
	case spec.Roles.Has(protocol.Reviewer) && !principal.Role.Has(protocol.Worker|protocol.ReviewCommand|protocol.ReviewingAgent):
		return refusal.WithNext("call from the process that the current review is assigned to, or assign it again")
	case principal.Roles.Has(protocol.Launcher) && spec.Roles.Has(protocol.Launcher):
		return refusal.WithNext("only the process that launched an attempt is its launcher; act as a supervisor")
	case principal.Roles.Has(protocol.Observer):
		return refusal.WithNext("ask an administrator to do it, or to add you to a group that has that role")
	case principal.Roles != 0:
		return refusal.WithNext("act as an account that has that role")
	case principal.Role.Has(protocol.Supervisor):
		return refusal.WithNext("call from inside the attempt's scope")
	}
	return refusal.WithNext("a worker or reviewer acts only in its own attempt; ask from outside it")
}

// Admit makes the checks that every fresh mutation of an existing attempt shares.
func (a *Attempt) Admit(spec *protocol.Spec, principal Principal, expectedGeneration uint64) error {
	if a.Outcome.State.Ended() && !spec.AfterEnd {
		return a.newFinishedError()
	}
	if principal.Role == protocol.Worker || principal.Role == protocol.ReviewingAgent {
		switch scope := a.GetScope(cmp.Or(principal.Scope, protocol.WorkerScope)); {
		case scope.Sealed:
			return newSealedError(scope)
		case scope.Stage != protocol.StageReleased:
			return protocol.Errorf(protocol.Conflict, "the worker has not been released").WithNext("wait at the gate")
		}
	}
	if spec.Guard == protocol.ByGeneration && expectedGeneration != a.Generation && (!spec.Urgent || expectedGeneration != protocol.AnyGeneration) {
		return protocol.Errorf(protocol.Conflict, "generation %d is stale: attempt %s is at %d", expectedGeneration, a.ID, a.Generation).
			WithReason(protocol.StaleGeneration).WithNext("read its status and decide again")
	}
	return nil
}

func (a *Attempt) newFinishedError() error {
	refusal := protocol.Errorf(protocol.Conflict, "attempt %s has ended as %s", a.ID, a.Outcome.State).WithReason(protocol.AttemptFinished)
	if a.IsActive() {
		return refusal.WithNext(hint.ShowRecovery)
	}
	return refusal.WithNext(hint.StartAnotherAttempt, a.AssignmentID)
}

// checkLauncher refuses any process other than the one that reserved the attempt. Any runner may act on the attempt of a task.
func (a *Attempt) checkLauncher(principal Principal) error {
	if a.Task.ID == "" && principal.GetProcess() != a.Launcher {
		return a.newOtherLauncherError(a.Launcher)
	}
	return nil
}

func (a *Attempt) newOtherLauncherError(launcher protocol.Process) error {
	return protocol.Errorf(protocol.Unauthorized, "attempt %s was launched by another process, pid %d", a.ID, launcher.PID).
		WithNext("if that has died, terminate the attempt and start another")
}

// IsLaunchedBy reports whether process reserved the attempt or any of its scopes.
func (a *Attempt) IsLaunchedBy(process protocol.Process) bool {
	return a.Launcher == process || slices.ContainsFunc(a.Scopes, func(scope Scope) bool { return scope.Launcher == process })
}
