package ledger

import (
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// checkConfinement refuses a scope with command unless it has the confinement of task. A task with the zero value allows any.
func checkConfinement(task record.TaskLink, command record.Command) error {
	var zero protocol.Confinement
	switch {
	case command.Cell != "" && command.Confinement != zero:
		return protocol.Invalid("the scope in %s has %s, which only local mode has", command.Cell, command.Describe()).WithNext("leave both out")
	case task.Confinement != zero && command.Confinement != task.Confinement:
		return protocol.Errorf(protocol.PolicyUnmet, "task %s requires %s, but the scope's plan has %s", task.ID, task.Describe(), command.Describe()).
			WithNext("use the ace-runner of this release, or submit the task again")
	}
	return command.Validate()
}

// ReportOutsideChanges accepts one report from the worker's scope, between its sealing and its proof.
func (a *Attempt) ReportOutsideChanges(principal Principal, event record.OutsideChangesReported) (record.Events, error) {
	switch scope := a.GetScope(principal.Scope); {
	case scope.Scope != protocol.WorkerScope:
		return nil, protocol.Errorf(protocol.Conflict, "only the worker's outside changes are recorded, not those of scope %s", scope.Scope)
	case !scope.Sealed:
		return nil, protocol.Errorf(protocol.Conflict, "the worker may still make changes").WithNext("report its exit first")
	case scope.Proof != "":
		return nil, newSealedError(scope)
	case a.OutsideChanges != nil:
		return nil, protocol.Errorf(protocol.Conflict, "the outside changes of attempt %s are already recorded", a.ID)
	}
	return record.Events{event}, nil
}
