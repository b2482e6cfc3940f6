package ledger

import (
	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (d *draft) applyAssignmentRegistered(e record.AssignmentRegistered) {
	assignment := d.editAssignment()
	assignment.Registration = e.Registration
	assignment.Bundles = appendUnique(assignment.Bundles, BundlePin{e.Definition.SHA256, e.Bundle.SHA256})
}

// RegisterAssignment returns the events that register a definition, or none if it is the current one. current is nil for a new assignment.
func RegisterAssignment(current *Assignment, registration record.Registration) (record.Events, error) {
	if current == nil {
		return record.Events{record.AssignmentRegistered{Registration: registration}}, nil
	}
	for _, pin := range current.Bundles {
		if pin.Definition == registration.Definition.SHA256 && pin.Bundle != registration.Bundle.SHA256 {
			return nil, protocol.Errorf(protocol.Conflict, "assignment %s has this definition with other bundle bytes", current.ID).
				WithNext("send the original bundle, whose SHA-256 is %s, or use another assignment id", pin.Bundle)
		}
	}
	if current.Definition.SHA256 == registration.Definition.SHA256 {
		return nil, nil
	}
	if len(current.Claims) > 0 {
		return nil, protocol.Errorf(protocol.Conflict, "the task or context of assignment %s cannot change while attempt %s is active",
			current.ID, current.Claims[0].Attempt).WithNext("wait for it, terminate it, or use another assignment id")
	}
	return record.Events{record.AssignmentRegistered{Registration: registration}}, nil
}

func (a *Assignment) checkStepFree(step protocol.Step) error {
	for _, claim := range a.Claims {
		if claim.Step.Overlaps(step) {
			return protocol.Errorf(protocol.Conflict, "attempt %s is active on step %s of assignment %s", claim.Attempt, claim.Step, a.ID).
				WithReason(protocol.StepHeld).WithNext(hint.ChooseAnotherStep)
		}
	}
	return nil
}

// CheckDefinition returns an error unless assignment exists, has a task, and has request.DefinitionSHA256.
func CheckDefinition(assignment *Assignment, request protocol.ReserveRequest) error {
	if assignment == nil {
		return NewMissingAssignmentError(request.AssignmentID)
	}
	if assignment.TaskID == "" {
		return protocol.Errorf(protocol.Missing, "assignment %s has no task", assignment.ID).WithNext(hint.GiveTask)
	}
	if assignment.Definition.SHA256 != request.DefinitionSHA256 {
		return protocol.Errorf(protocol.Conflict, "assignment %s now has another definition", assignment.ID).
			WithNext("register yours again, or use another assignment id")
	}
	return nil
}

// NewMissingAssignmentError returns the refusal for an unknown id.
func NewMissingAssignmentError(id protocol.AssignmentID) error {
	return protocol.Errorf(protocol.Missing, "there is no assignment %s", id).WithNext(hint.GiveTaskOrListAssignments)
}

// ToPublic returns the assignment's wire type.
func (a *Assignment) ToPublic() protocol.Assignment {
	return protocol.Assignment{
		AssignmentID: a.ID, TaskID: a.TaskID, DefinitionSHA256: a.Definition.SHA256, BundleSHA256: a.Bundle.SHA256,
		Pieces: a.Manifest.Pieces, ActiveAttempts: len(a.Claims),
	}
}
