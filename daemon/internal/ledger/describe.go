package ledger

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// DescribeEvent returns a short text with the main fields of event, for the timeline.
func DescribeEvent(event record.Event) string {
	switch e := event.(type) {
	case record.AttemptReserved:
		text := fmt.Sprintf("step %s at %s, pieces: %d", e.Step, e.BaseHead.Short(), e.Registration.Manifest.Pieces)
		if compiled := e.Registration.CompiledContext; compiled != nil {
			text += fmt.Sprintf(", compiled from contract %.12s", compiled.Contract)
		}
		return text
	case record.AttemptStarted:
		return fmt.Sprintf("step %s at %s, unscoped", e.Step, e.BaseHead.Short())
	case record.RecoveryObserved:
		return fmt.Sprintf("%s, %s", e.Decision, e.Liveness)
	case record.PayloadsRedacted:
		return fmt.Sprintf("payloads: %d, commits: %d", len(e.Payloads), len(e.Commits))
	case record.ScopeReserved:
		if e.Isolation != "" {
			return fmt.Sprintf("%s at %s, %s", e.Scope, e.Head.Short(), e.Describe())
		}
		return fmt.Sprintf("%s at %s", e.Scope, e.Head.Short())
	case record.ParentBound:
		return string(e.Scope)
	case record.ServiceAdmitted:
		return string(e.Scope)
	case record.NativeBound:
		return fmt.Sprintf("%s, host pid %d", e.Scope, e.Native.Server.PID)
	case record.ChildRecorded:
		return fmt.Sprintf("%s, pid %d", e.Scope, e.Child.PID)
	case record.ChildBound:
		return string(e.Scope)
	case record.ChildReleased:
		return string(e.Scope)
	case record.ExitReported:
		return fmt.Sprintf("%s, %s", e.Scope, e.Exit)
	case record.ScopeSealed:
		return string(e.Scope)
	case record.ScopeProvedEmpty:
		return fmt.Sprintf("%s, %s", e.Scope, e.Proof)
	case record.SnapshotSaved:
		return e.Head.Short()
	case record.SetupFailed:
		return fmt.Sprintf("%s, %s", e.Scope, e.Exit)
	case record.ConnectionDenied:
		return describeConnection(e.Scope, e.Last)
	case record.ConnectionOpened:
		return describeConnection(e.Scope, e.Last)
	case record.OutsideChangesReported:
		return fmt.Sprintf("paths: %d", e.ChangeCount)
	case record.ScopeLost:
		return string(e.Scope)
	case record.ReservationReleased:
		return string(e.Scope)
	case record.ContextOpened:
		return string(e.Context)
	case record.HostRecognized:
		return e.String()
	case record.PieceDelivered:
		return string(e.Piece)
	case record.PieceAcknowledged:
		return string(e.Piece)
	case record.WorkBegun:
		return string(e.Context)
	case record.PiecesAppended:
		return fmt.Sprintf("pieces: %d", e.Manifest.Pieces)
	case record.CandidateSubmitted:
		return fmt.Sprintf("%s, generation %d", e.Head.Short(), e.CandidateGeneration)
	case record.ResultSubmitted:
		return fmt.Sprintf("%s, artifacts: %d", e.Verdict, len(e.Artifacts))
	case record.CandidateAdopted:
		return e.Candidate.Head.Short()
	case record.ChecksPlanned:
		if e.BaselineTree != "" {
			return fmt.Sprintf("%s, tree %.12s, baseline tree %.12s, changed check inputs: %d", e.ReviewID, e.CandidateTree, e.BaselineTree, e.ChangedInputCount)
		}
		return fmt.Sprintf("%s, tree %.12s", e.ReviewID, e.CandidateTree)
	case record.CheckStarted:
		if e.Target == protocol.ByAgent {
			return fmt.Sprintf("%s, the reviewing agent", e.Scope)
		}
		return fmt.Sprintf("%s, check %d on the %s", e.Scope, e.Number, e.Target)
	case record.FindingsSubmitted:
		return fmt.Sprintf("%s %s", e.Scope, e.Verdict)
	case record.ReviewAssigned:
		if e.Reviewer.PID == 0 {
			return fmt.Sprintf("%s of %s to its checks", e.ReviewID, e.Head.Short())
		}
		return fmt.Sprintf("%s of %s to pid %d", e.ReviewID, e.Head.Short(), e.Reviewer.PID)
	case record.ReviewRecorded:
		return fmt.Sprintf("%s %s", e.ReviewID, e.Verdict)
	case record.LaunchInterrupted:
		return string(e.Scope)
	case record.ServiceRequested:
		return fmt.Sprintf("%s: %s %s on %s", e.RequestID, e.Operation, e.Head.Short(), e.Target)
	case record.ServiceClaimed:
		return fmt.Sprintf("%s by pid %d", e.RequestID, e.Executor.PID)
	case record.ServiceCompleted:
		return fmt.Sprintf("%s %s", e.RequestID, e.State)
	case record.ExecutorExited:
		return fmt.Sprintf("%s, pid %d", e.RequestID, e.Executor.PID)
	case record.InspectionRequested:
		return fmt.Sprintf("%s by pid %d, for the %s of %s", e.RequestID, e.Executor.PID, e.By.Role, e.From)
	case record.SettlementClaimed:
		return fmt.Sprintf("%s, which is %s", e.RequestID, e.Selects)
	case record.NoEffectCompleted:
		return fmt.Sprintf("%s %s", e.RequestID, e.State)
	case record.TaskSubmitted:
		return fmt.Sprintf("%s, step %s of %s", e.ID, e.Policy.Step, e.AssignmentID)
	case record.TaskBaseResolved:
		return fmt.Sprintf("%s at %s", e.Task, e.Base.Short())
	case record.TaskAttemptStarted:
		return string(e.Task)
	case record.TaskRequeued:
		return fmt.Sprintf("%s, %s", e.Task, e.Reason)
	case record.TaskSuspended:
		return fmt.Sprintf("%s %s", e.Task, e.State)
	case record.TaskResumed:
		return string(e.Task)
	case record.TaskCancelRequested:
		return fmt.Sprintf("%s, %s", e.Task, e.Cause)
	case record.TaskEnded:
		return fmt.Sprintf("%s %s", e.Task, e.State)
	case record.TaskRedacted:
		return fmt.Sprintf("%s, payloads: %d", e.Task, len(e.Tombstone.Payloads))
	case record.TaskNotified:
		if e.HasFailed {
			return fmt.Sprintf("%s, and the command failed", e.Task)
		}
		return string(e.Task)
	case record.MergeRequested:
		return fmt.Sprintf("%s into %s", e.Task, e.Queue)
	case record.MergeBatchBuilt:
		return fmt.Sprintf("%s at %s, tasks: %d", e.Queue, e.Base.Short(), len(e.Entries))
	case record.MergeBatchCommitted:
		return fmt.Sprintf("%s, commits: %d", e.Queue, len(e.Commits))
	case record.MergeAdopted:
		return e.Head.Short()
	case record.MergeBatchEnded:
		return fmt.Sprintf("%s %s", e.Queue, e.Result)
	case record.MergeEnded:
		return fmt.Sprintf("%s %s", e.Task, cmp.Or(string(e.Cause), string(protocol.Merged)))
	case record.MergeQueueEmptied:
		return string(e.Queue)
	case record.BackoffStarted:
		return fmt.Sprintf("until %s", e.Until.Format(time.RFC3339))
	case record.InboxBound:
		return string(e.EventID)
	case record.InboxAnswered:
		return string(e.EventID)
	case record.StopRequested:
		return string(e.Cause)
	case record.AttemptEnded:
		if e.Cause != "" {
			return fmt.Sprintf("%s, %s", e.State, e.Cause)
		}
		return string(e.State)
	}
	return ""
}

func describeConnection(scope protocol.ScopeID, isLast bool) string {
	if isLast {
		return string(scope) + ", and no later one is recorded"
	}
	return string(scope)
}

// GetEventText returns the payload with the free text of event, or nil.
func GetEventText(event record.Event) *record.Blob {
	switch e := event.(type) {
	case record.NoteRecorded:
		return &e.Note
	case record.ReviewRecorded:
		return e.Note
	case record.FindingsSubmitted:
		return &e.Findings
	case record.ConnectionDenied:
		return &e.Denial
	case record.ConnectionOpened:
		return &e.Destination
	case record.ExpansionRequested:
		return &e.Request
	case record.ExpansionDeclined:
		return &e.Reason
	case record.InboxBound:
		return e.Question
	case record.InboxAnswered:
		return &e.Answer
	case record.PayloadsRedacted:
		return &e.Reason
	case record.TaskRedacted:
		return &e.Tombstone.Reason
	}
	return nil
}
