package ledger

import (
	"errors"
	"slices"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// errNoApplyRule is the panic value for an event type that applyEvent does not list.
var errNoApplyRule = errors.New("this release cannot apply that type of event")

// draft is the next state. Its Attempt is a shallow copy, so an event clones any slice that it changes.
type draft struct {
	State
	record *record.Record
	// editedTasks has the copies that editTask has made.
	editedTasks map[protocol.TaskID]*Task
}

// Apply returns the state after rec, which has the sequence number seq. It leaves before as it was.
func Apply(before State, rec *record.Record, seq uint64) State {
	next := draft{State: before, record: rec}
	if before.Attempt != nil {
		attempt := *before.Attempt
		if isStaleRecord(rec, &attempt) {
			attempt.StaleRecords = appendCopy(attempt.StaleRecords, StaleRecord{Seq: seq, Previous: attempt.LastSeq})
		}
		next.Attempt = &attempt
	}
	for _, event := range rec.Events {
		next.applyEvent(event)
	}
	if attempt := next.Attempt; attempt != nil {
		if attempt.Generation++; attempt.Generation == 1 {
			attempt.FirstSeq = seq
		}
		attempt.UsedBytes, attempt.UpdatedAt = attempt.UsedBytes+countQuotaBytes(rec), rec.Time
		if before.Attempt == nil || before.Attempt.getWait() != attempt.getWait() {
			attempt.WaitingSince = rec.Time
		}
		// The id of the mutation that created the attempt is scoped to its assignment.
		if attempt.LastSeq = seq; before.Attempt != nil {
			attempt.GreatestMutation = max(attempt.GreatestMutation, rec.MutationID)
		}
	}
	return next.State
}

func (d *draft) editAssignment() *Assignment {
	assignment := Assignment{ID: d.record.AssignmentID}
	if d.Assignment != nil {
		assignment = *d.Assignment
	}
	d.Assignment = &assignment
	return d.Assignment
}

func (d *draft) editScope(id protocol.ScopeID) *Scope {
	d.Attempt.Scopes = slices.Clone(d.Attempt.Scopes)
	return d.Attempt.GetScope(id)
}

// appendCopy is append, but never writes to the backing array of list, which an earlier state may share.
func appendCopy[T any](list []T, item T) []T { return append(slices.Clip(list), item) }

// appendUnique is appendCopy, unless list already contains item.
func appendUnique[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return appendCopy(list, item)
}

// applyEvent changes the draft as event requires. It assumes that the event's rule allowed it.
func (d *draft) applyEvent(event record.Event) {
	switch e := event.(type) {
	case record.AssignmentRegistered:
		d.applyAssignmentRegistered(e)
	case record.AttemptReserved:
		d.applyAttemptReserved(e)
	case record.AttemptStarted:
		d.applyAttemptStarted(e)
	case record.StopRequested:
		d.applyStopRequested(e)
	case record.AttemptEnded:
		d.applyAttemptEnded(e)
	case record.NoteRecorded:
		// It appears only in the timeline.
	case record.RecoveryObserved:
		d.Attempt.Observed = &protocol.JournaledObservation{Observation: protocol.Observation(e), Time: d.record.Time}
	case record.PayloadsRedacted:
		d.applyPayloadsRedacted(e)

	case record.ScopeReserved:
		d.applyScopeReserved(e)
	case record.ParentBound:
		d.editScope(e.Scope).Stage = protocol.StageParentBound
	case record.ServiceAdmitted:
		d.editScope(e.Scope).Stage = protocol.StageAdmitted
	case record.NativeBound:
		d.applyNativeBound(e)
	case record.ChildRecorded:
		d.applyChildRecorded(e)
	case record.ChildBound:
		d.applyChildBound(e)
	case record.ChildReleased:
		d.applyChildReleased(e)
	case record.LaunchInterrupted:
		d.editScope(e.Scope).IsInterrupted = true
	case record.SetupFailed:
		scope := d.editScope(e.Scope)
		scope.SetupFailed, scope.SetupExit = true, e.Exit
	case record.ConnectionDenied:
		d.applyConnectionDenied(e)
	case record.ConnectionOpened:
		d.applyConnectionOpened(e)
	case record.OutsideChangesReported:
		d.Attempt.OutsideChanges = &e
	case record.ExitReported:
		d.editScope(e.Scope).Exit = &e.Exit
	case record.ScopeSealed:
		d.applyScopeSealed(e)
	case record.SnapshotSaved:
		d.Attempt.Snapshot, d.Attempt.SnapshotBundle = e.Head, &e.Bundle
	case record.ScopeProvedEmpty:
		d.applyScopeProvedEmpty(e)
	case record.ScopeLost:
		d.applyScopeLost(e)
	case record.ReservationReleased:
		d.editScope(e.Scope).Closed = true

	case record.ContextOpened:
		d.applyContextOpened(e)
	case record.HostRecognized:
		d.editActiveGate().Recognized = true
	case record.PieceDelivered:
		gate := d.editActiveGate()
		gate.State, gate.PendingDelivery = protocol.Delivering, &e
	case record.PieceAcknowledged:
		d.applyPieceAcknowledged()
	case record.WorkBegun:
		d.editActiveGate().State = protocol.DeliveryRunning
	case record.PiecesAppended:
		d.applyPiecesAppended(e)
	case record.ExpansionRequested:
		d.Attempt.Gate.Expansion = Expansion{State: protocol.ExpansionRequested, Request: &e.Request, RequestCount: d.Attempt.Gate.Expansion.RequestCount + 1}
	case record.ExpansionDeclined:
		d.applyExpansionDeclined(e)

	case record.CandidateSubmitted:
		d.Attempt.Candidates = appendCopy(d.Attempt.Candidates, Candidate{Head: e.Head, Bundle: e.Bundle, Diff: e.Diff})
	case record.ResultSubmitted:
		d.applyResultSubmitted(e)
	case record.ReviewAssigned:
		d.applyReviewAssigned(e)
	case record.ReviewRecorded:
		d.applyReviewRecorded(e)
	case record.ChecksPlanned:
		d.editCurrentReview().Plan = &e
	case record.CheckStarted:
		d.applyCheckStarted(e)
	case record.FindingsSubmitted:
		d.editScope(e.Scope).Findings = &e
	case record.CandidateAdopted:
		d.applyCandidateAdopted(e)

	case record.InboxBound:
		d.Attempt.Inbox = appendCopy(d.Attempt.Inbox, InboxEvent{InboxBound: e, BoundAt: d.record.Time})
	case record.InboxAnswered:
		d.applyInboxAnswered(e)

	case record.ServiceRequested:
		d.applyServiceRequested(e)
	case record.ServiceClaimed:
		d.applyServiceClaimed(e)
	case record.ServiceCompleted:
		d.applyServiceCompleted(e)
	case record.ExecutorExited:
		d.applyExecutorExited(e)
	case record.InspectionRequested:
		d.editEffect(e.RequestID, func(effect *Effect) { effect.Executor, effect.Busy, effect.Conclusive = e.Executor, true, e.Conclusive })
	case record.SettlementClaimed:
		d.editEffect(e.RequestID, func(effect *Effect) { effect.Challenge = e.Challenge.Challenge })
	case record.NoEffectCompleted:
		d.applyServiceCompleted(record.ServiceCompleted(e))

	case record.TaskSubmitted:
		d.applyTaskSubmitted(e)
	case record.TaskBaseResolved:
		d.applyTaskBaseResolved(e)
	case record.TaskAttemptStarted:
		d.applyTaskAttemptStarted(e)
	case record.TaskRequeued:
		d.applyTaskRequeued(e)
	case record.TaskSuspended:
		d.editTask(e.Task).setOutcome(e.TaskOutcome, d.record.Time)
	case record.TaskResumed:
		d.applyTaskResumed(e)
	case record.TaskCancelRequested:
		task := d.editTask(e.Task)
		task.CancelCause, task.CanceledBy = e.Cause, d.record.Actor.FindPersonUID()
	case record.TaskEnded:
		d.applyTaskEnded(e)
	case record.TaskNotified:
		d.applyTaskNotified(e)
	case record.TaskRedacted:
		d.editTask(e.Task).RedactionReason = &e.Tombstone.Reason

	case record.MergeRequested:
		d.applyMergeRequested(e)
	case record.MergeBatchBuilt:
		d.applyMergeBatchBuilt(e)
	case record.MergeBatchCommitted:
		d.applyMergeBatchCommitted(e)
	case record.MergeAdopted:
		d.applyMergeAdopted(e)
	case record.MergeBatchEnded:
		d.applyMergeBatchEnded(e)
	case record.MergeEnded:
		d.applyMergeEnded(e)
	case record.MergeQueueEmptied:
		d.applyMergeQueueEmptied(e)

	case record.QueuePaused:
		d.editQueue().IsPaused = true
	case record.QueueResumed:
		d.editQueue().IsPaused = false
	case record.BackoffStarted:
		d.applyBackoffStarted(e)
	case record.BackoffEnded:
		d.applyBackoffEnded(e)
	default:
		panic(errNoApplyRule)
	}
}

// NeedsAssignment reports whether applying events to an existing attempt
// needs its assignment in the State. Most do not, which saves reading it.
func NeedsAssignment(events record.Events) bool {
	return slices.ContainsFunc(events, func(event record.Event) bool {
		_, isEnd := event.(record.AttemptEnded)
		return isEnd || isEffectEvent(event)
	})
}
