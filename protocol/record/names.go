package record

import (
	"maps"
	"reflect"
	"slices"
)

// eventsByName has the zero value of every type of event, under the name that the journal gives it.
var eventsByName = map[string]Event{
	"assignment_registered": AssignmentRegistered{},
	"attempt_reserved":      AttemptReserved{},
	"attempt_started":       AttemptStarted{},
	"stop_requested":        StopRequested{},
	"attempt_ended":         AttemptEnded{},
	"note_recorded":         NoteRecorded{},
	"recovery_observed":     RecoveryObserved{},
	"payloads_redacted":     PayloadsRedacted{},

	"scope_reserved":           ScopeReserved{},
	"parent_bound":             ParentBound{},
	"service_admitted":         ServiceAdmitted{},
	"native_bound":             NativeBound{},
	"child_recorded":           ChildRecorded{},
	"child_bound":              ChildBound{},
	"child_released":           ChildReleased{},
	"launch_interrupted":       LaunchInterrupted{},
	"setup_failed":             SetupFailed{},
	"connection_denied":        ConnectionDenied{},
	"connection_opened":        ConnectionOpened{},
	"outside_changes_reported": OutsideChangesReported{},
	"exit_reported":            ExitReported{},
	"scope_sealed":             ScopeSealed{},
	"snapshot_saved":           SnapshotSaved{},
	"scope_proved_empty":       ScopeProvedEmpty{},
	"scope_lost":               ScopeLost{},
	"reservation_released":     ReservationReleased{},

	"context_opened":      ContextOpened{},
	"host_recognized":     HostRecognized{},
	"piece_delivered":     PieceDelivered{},
	"piece_acknowledged":  PieceAcknowledged{},
	"work_begun":          WorkBegun{},
	"pieces_appended":     PiecesAppended{},
	"expansion_requested": ExpansionRequested{},
	"expansion_declined":  ExpansionDeclined{},

	"candidate_submitted": CandidateSubmitted{},
	"result_submitted":    ResultSubmitted{},
	"review_assigned":     ReviewAssigned{},
	"review_recorded":     ReviewRecorded{},
	"checks_planned":      ChecksPlanned{},
	"check_started":       CheckStarted{},
	"findings_submitted":  FindingsSubmitted{},
	"candidate_adopted":   CandidateAdopted{},

	"inbox_bound":    InboxBound{},
	"inbox_answered": InboxAnswered{},

	"service_requested":    ServiceRequested{},
	"service_claimed":      ServiceClaimed{},
	"service_completed":    ServiceCompleted{},
	"executor_exited":      ExecutorExited{},
	"inspection_requested": InspectionRequested{},
	"settlement_claimed":   SettlementClaimed{},
	"no_effect_completed":  NoEffectCompleted{},

	"task_submitted":        TaskSubmitted{},
	"task_base_resolved":    TaskBaseResolved{},
	"task_attempt_started":  TaskAttemptStarted{},
	"task_requeued":         TaskRequeued{},
	"task_suspended":        TaskSuspended{},
	"task_resumed":          TaskResumed{},
	"task_cancel_requested": TaskCancelRequested{},
	"task_ended":            TaskEnded{},
	"task_notified":         TaskNotified{},
	"task_redacted":         TaskRedacted{},

	"merge_requested":       MergeRequested{},
	"merge_batch_built":     MergeBatchBuilt{},
	"merge_batch_committed": MergeBatchCommitted{},
	"merge_adopted":         MergeAdopted{},
	"merge_batch_ended":     MergeBatchEnded{},
	"merge_ended":           MergeEnded{},
	"merge_queue_emptied":   MergeQueueEmptied{},

	"queue_paused":    QueuePaused{},
	"queue_resumed":   QueueResumed{},
	"backoff_started": BackoffStarted{},
	"backoff_ended":   BackoffEnded{},
}

// eventNames is the inverse of eventsByName.
var eventNames = func() map[reflect.Type]string {
	names := make(map[reflect.Type]string, len(eventsByName))
	for name, event := range eventsByName {
		names[reflect.TypeOf(event)] = name
	}
	return names
}()

// GetEventName returns the journal's name for the type of event, such as "attempt_ended".
func GetEventName(event Event) string { return eventNames[reflect.TypeOf(event)] }

// ListEventTypes returns the zero value of every type of event, in the order of their names.
func ListEventTypes() (events Events) {
	for _, name := range slices.Sorted(maps.Keys(eventsByName)) {
		events = append(events, eventsByName[name])
	}
	return events
}

func (AssignmentRegistered) isEvent()   {}
func (AttemptReserved) isEvent()        {}
func (AttemptStarted) isEvent()         {}
func (StopRequested) isEvent()          {}
func (AttemptEnded) isEvent()           {}
func (NoteRecorded) isEvent()           {}
func (RecoveryObserved) isEvent()       {}
func (PayloadsRedacted) isEvent()       {}
func (ScopeReserved) isEvent()          {}
func (ParentBound) isEvent()            {}
func (ServiceAdmitted) isEvent()        {}
func (NativeBound) isEvent()            {}
func (ChildRecorded) isEvent()          {}
func (ChildBound) isEvent()             {}
func (ChildReleased) isEvent()          {}
func (LaunchInterrupted) isEvent()      {}
func (SetupFailed) isEvent()            {}
func (ConnectionDenied) isEvent()       {}
func (ConnectionOpened) isEvent()       {}
func (OutsideChangesReported) isEvent() {}
func (ExitReported) isEvent()           {}
func (ScopeSealed) isEvent()            {}
func (SnapshotSaved) isEvent()          {}
func (ScopeProvedEmpty) isEvent()       {}
func (ScopeLost) isEvent()              {}
func (ReservationReleased) isEvent()    {}
func (ContextOpened) isEvent()          {}
func (HostRecognized) isEvent()         {}
func (PieceDelivered) isEvent()         {}
func (PieceAcknowledged) isEvent()      {}
func (WorkBegun) isEvent()              {}
func (PiecesAppended) isEvent()         {}
func (ExpansionRequested) isEvent()     {}
func (ExpansionDeclined) isEvent()      {}
func (CandidateSubmitted) isEvent()     {}
func (ResultSubmitted) isEvent()        {}
func (ReviewAssigned) isEvent()         {}
func (ReviewRecorded) isEvent()         {}
func (ChecksPlanned) isEvent()          {}
func (CheckStarted) isEvent()           {}
func (FindingsSubmitted) isEvent()      {}
func (CandidateAdopted) isEvent()       {}
func (InboxBound) isEvent()             {}
func (InboxAnswered) isEvent()          {}
func (ServiceRequested) isEvent()       {}
func (ServiceClaimed) isEvent()         {}
func (ServiceCompleted) isEvent()       {}
func (ExecutorExited) isEvent()         {}
func (InspectionRequested) isEvent()    {}
func (SettlementClaimed) isEvent()      {}
func (NoEffectCompleted) isEvent()      {}
func (TaskSubmitted) isEvent()          {}
func (TaskBaseResolved) isEvent()       {}
func (TaskAttemptStarted) isEvent()     {}
func (TaskRequeued) isEvent()           {}
func (TaskSuspended) isEvent()          {}
func (TaskResumed) isEvent()            {}
func (TaskCancelRequested) isEvent()    {}
func (TaskEnded) isEvent()              {}
func (TaskNotified) isEvent()           {}
func (TaskRedacted) isEvent()           {}
func (MergeRequested) isEvent()         {}
func (MergeBatchBuilt) isEvent()        {}
func (MergeBatchCommitted) isEvent()    {}
func (MergeAdopted) isEvent()           {}
func (MergeBatchEnded) isEvent()        {}
func (MergeEnded) isEvent()             {}
func (MergeQueueEmptied) isEvent()      {}
func (QueuePaused) isEvent()            {}
func (QueueResumed) isEvent()           {}
func (BackoffStarted) isEvent()         {}
func (BackoffEnded) isEvent()           {}
