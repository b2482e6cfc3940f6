package ledger

import (
	"slices"

	"github.com/ace-authority/ace/protocol/record"
)

// Workload is everything that the scheduler can act on. Its State has ActiveTasks with their dependencies and attempts.
type Workload struct {
	State
	// ActiveTasks are in the order of their Position.
	ActiveTasks []*Task
	// ActiveAttempts also has those that belong to no task.
	ActiveAttempts []*Attempt
}

// AffectsScheduling reports whether the scheduler could derive other actions after events. Most of a worker's do not.
func AffectsScheduling(events record.Events) bool {
	return slices.ContainsFunc(events, func(event record.Event) bool {
		switch event.(type) {
		case record.AssignmentRegistered, record.ParentBound, record.ServiceAdmitted, record.NativeBound, record.ChildRecorded, record.ChildBound,
			record.PieceDelivered, record.PieceAcknowledged, record.NoteRecorded, record.ConnectionDenied, record.ConnectionOpened,
			record.OutsideChangesReported, record.RecoveryObserved:
			return false
		}
		return true
	})
}
