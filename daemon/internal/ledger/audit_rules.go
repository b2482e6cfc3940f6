package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// errNoAuditRule fails the audit of an event type that checkEvent does not list.
var errNoAuditRule = errors.New("this release has no audit rule for that type of event")

// checkEvent returns an error unless the ledger's rule for event allows it in state.
// What the daemon observed outside the record, such as a nonce or a live process, is not checked.
func (au *Audit) checkEvent(state State, event record.Event, rec *record.Record) error {
	a := state.Attempt
	_, isAnswer := event.(record.InboxAnswered)
	if _, isRedaction := event.(record.PayloadsRedacted); a != nil && !a.IsActive() && !isRedaction && !isAnswer {
		return a.newFinishedError()
	}
	actor := Principal{Caller: &Caller{Lineage: []protocol.Process{rec.Actor.Process}}}
	requireEvent := func(events record.Events, err error) error {
		if err == nil && !slices.ContainsFunc(events, func(produced record.Event) bool { return reflect.DeepEqual(produced, event) }) {
			return errors.New("its rule gives other events, or none, in the state before it")
		}
		return err
	}
	switch e := event.(type) {
	case record.AssignmentRegistered:
		return requireEvent(RegisterAssignment(state.Assignment, e.Registration))
	case record.AttemptReserved:
		return errors.Join(checkAbsent(a), state.Assignment.checkStepFree(e.Step), checkTaskLink(state, e, rec))
	case record.AttemptStarted:
		return errors.Join(checkAbsent(a), discardValue(StartAttempt(state.Assignment, e)))

	case record.ScopeReserved:
		if a.GetScope(e.Scope) != nil {
			return errors.New("the scope exists")
		}
		if review := a.GetCurrentReview(); review.findRun(e.Scope) != nil {
			if expected := review.getCheckedCommit(review.findRun(e.Scope).CheckKey); e.Head != expected {
				return fmt.Errorf("its head is %s, expected %s", e.Head.Short(), expected.Short())
			}
		} else if e.Scope != protocol.WorkerScope {
			if err := requireEvent(a.OpenReviewScope(actor, protocol.ReviewID(e.Scope), e.Command)); err != nil {
				return err
			}
		}
		return cmp.Or(checkConfinement(a.Task, e.Command), CheckCellFree(maps.Values(au.active), e.Cell))
	case record.ParentBound:
		return discardValue(a.BindParent(e.Scope, e.Parent))
	case record.ServiceAdmitted:
		return discardValue(a.AdmitService(e.Scope))
	case record.NativeBound:
		return discardValue(a.BindNative(e.Scope, e.Native))
	case record.ChildRecorded:
		return discardValue(a.advanceStageAsLauncher(actor, e.Scope, protocol.StageNativeBound, e))
	case record.ChildBound:
		return discardValue(a.BindChild(actor, e.Scope))
	case record.ChildReleased:
		return discardValue(a.ReleaseChild(actor, e.Scope))
	case record.ConnectionDenied:
		return requireEvent(a.RecordDenial(Principal{Scope: e.Scope}, e.Denial))
	case record.ConnectionOpened:
		return requireEvent(a.RecordConnection(Principal{Scope: e.Scope}, e.Destination))
	case record.OutsideChangesReported:
		return discardValue(a.ReportOutsideChanges(Principal{Scope: protocol.WorkerScope}, e))
	case record.SetupFailed:
		return discardValue(a.FailSetup(Principal{Scope: e.Scope}, e.Exit))
	case record.ExitReported:
		return discardValue(a.ReportExit(Principal{Scope: e.Scope}, e.Exit))
	case record.SnapshotSaved:
		return discardValue(a.SaveSnapshot(Principal{Scope: protocol.WorkerScope}, e))
	case record.ScopeSealed:
		return requireEvent(a.CloseScope(e.Scope))
	case record.ScopeProvedEmpty:
		return discardValue(a.ProveEmpty(e.Scope, e.Closure, e.Log))
	case record.ScopeLost:
		if !a.GetScope(e.Scope).Sealed {
			return fmt.Errorf("scope %s is not sealed", e.Scope)
		}
		return discardValue(a.MarkScopeLost(e.Scope, "", e.Log))
	case record.ReservationReleased:
		return discardValue(a.ReleaseReservation(e.Scope))

	case record.ContextOpened:
		if expected := formatContextID(rec.Generation); e.Context != expected {
			return fmt.Errorf("its context_id is %.40q, expected %s", e.Context, expected)
		}
		return nil
	case record.HostRecognized:
		return discardValue(a.OpenHostContext(e.HostIdentity))
	case record.PieceDelivered:
		if _, _, found := a.GetActiveGate().FindNextPiece(); !found || e.Bundle != a.Registration.Bundle.SHA256 || e.Context != a.GetActiveGate().Context {
			return fmt.Errorf("piece_id %s is not pending in %s of the attempt's bundle", e.Piece, a.GetActiveGate().Context)
		}
		return nil
	case record.PieceAcknowledged:
		if delivery := a.GetActiveGate().PendingDelivery; delivery == nil || delivery.PieceBinding != e.PieceBinding {
			return fmt.Errorf("acknowledged piece_id %s, which is not the last one delivered", e.Piece)
		}
		return nil
	case record.WorkBegun:
		return requireEvent(a.BeginWork())
	case record.PiecesAppended:
		return discardValue(a.AppendPieces(actor, len(a.Gate.Revisions), e))
	case record.ExpansionRequested:
		return discardValue(a.RequestExpansion(e.Request))
	case record.ExpansionDeclined:
		return discardValue(a.DeclineExpansion(actor, e.Reason))

	case record.CandidateSubmitted:
		if !a.Unscoped {
			return discardValue(a.SubmitCandidate(protocol.CandidateRequest{Head: e.Head, CandidateGeneration: e.CandidateGeneration - 1}, e.Bundle, e.Diff))
		}
		if len(a.Candidates) != 1 || e.CandidateGeneration != 1 {
			return errors.New("an unscoped attempt has only candidate generation 1")
		}
		return nil
	case record.ResultSubmitted:
		if a.Candidates[len(a.Candidates)-1].Result != nil {
			return errors.New("the current candidate already has a result")
		}
		if expected := GetResultID(e.CandidateGeneration); e.ResultID != expected || e.Revisions != len(a.Gate.Revisions) {
			return fmt.Errorf("it is %.40q with %d manifest revisions, expected %s with %d", e.ResultID, e.Revisions, expected, len(a.Gate.Revisions))
		}
		return errors.Join(a.checkCurrentCandidate(e.Candidate), a.checkVerdictAllowed(e.Verdict))
	case record.ReviewAssigned:
		events, err := a.AssignReview(actor, protocol.AssignReviewRequest{Candidate: e.Candidate, Reassign: true}, Reviewer{Process: e.Reviewer, isCheck: e.IsCheck})
		if err == nil && events[0].(record.ReviewAssigned).ReviewID != e.ReviewID {
			return fmt.Errorf("its review_id %.40q does not follow the attempt's %d reviews", e.ReviewID, len(a.Reviews))
		}
		return err
	case record.ReviewRecorded:
		return discardValue(a.RecordReview(e.RecordReviewRequest, e.Note))
	case record.ChecksPlanned:
		return a.checkChecksPlanned(e)
	case record.CheckStarted:
		if (e.Manifest != nil) != (e.Target == protocol.ByAgent) {
			return errors.New("exactly the reviewing agent has a manifest")
		}
		return discardValue(a.OpenCheckScope(uint64(len(a.Scopes)), e, record.Command{Confinement: a.Task.Confinement}))
	case record.FindingsSubmitted:
		return discardValue(a.SubmitFindings(e))
	case record.CandidateAdopted:
		from := au.attempts[a.RetryOf]
		if from == nil || len(a.Scopes) > 0 {
			return errors.New("the attempt has a worker, or continues no other")
		}
		adoption, err := from.BuildAdoption()
		return requireEvent(record.Events{adoption}, errors.Join(err, from.CheckContinuable(a.AssignmentID, a.BaseHead)))

	case record.LaunchInterrupted:
		return requireEvent(a.InterruptLaunch(e.Scope))
	case record.TaskSubmitted:
		return errors.Join(state.checkTaskSubmitted(e), au.checkDependencies(e, rec))
	case record.TaskAttemptStarted:
		if a == nil || a.ID != e.Attempt || a.Task.ID != e.Task {
			return errors.New("its record does not reserve that attempt for that task")
		}
		return state.checkTaskAttemptStarted(e)
	case record.InboxBound:
		return requireEvent(a.BindInbox(e))
	case record.InboxAnswered:
		return requireEvent(a.AnswerInbox(e))

	case record.NoteRecorded, record.RecoveryObserved:
		// These are allowed in any active attempt.
		if a == nil {
			return errors.New("the record's attempt does not exist")
		}
		return nil
	case record.StopRequested:
		return requireEvent(a.RequestStop(e))
	case record.AttemptEnded:
		return a.checkEnd(e)
	case record.PayloadsRedacted:
		return a.CheckRedactable()
	}
	if isEffectEvent(event) {
		return state.checkEffectEvent(event, rec.Actor.Process)
	}
	return state.checkTaskEvent(event)
}

func discardValue[T any](_ T, err error) error { return err }

// checkAbsent refuses to create an attempt that exists.
func checkAbsent(attempt *Attempt) error {
	if attempt != nil {
		return fmt.Errorf("attempt %s already exists", attempt.ID)
	}
	return nil
}

// checkEnd returns an error unless end is the outcome that the active attempt's record gives.
func (a *Attempt) checkEnd(end record.AttemptEnded) error {
	var derived record.Events
	var err error
	switch result := a.Candidates[len(a.Candidates)-1].Result; {
	case a.Unscoped && result != nil:
		derived = record.Events{buildUnscopedEnd(result.Verdict)}
	case a.Unscoped:
		derived = record.Events{record.AttemptEnded{State: protocol.Uncertain, Cause: protocol.AgentLost}}
	case end.State == protocol.Uncertain && slices.ContainsFunc(a.Scopes, func(scope Scope) bool { return scope.Lost }):
		return nil
	case a.Outcome.State == protocol.Uncertain:
		derived, err = a.EndAfterReboot()
	default:
		derived, err = a.Finish(protocol.FinishRequest{})
	}
	if err == nil && !slices.Contains(derived, record.Event(end)) {
		err = fmt.Errorf("the record does not give the state %s", end.State)
	}
	return err
}

// checkDependencies requires each dependency to be an earlier task, or one of the same record.
func (au *Audit) checkDependencies(event record.TaskSubmitted, rec *record.Record) error {
	for _, id := range event.After {
		isSubmitted := func(other record.Event) bool {
			submitted, _ := other.(record.TaskSubmitted)
			return submitted.ID == id
		}
		if au.tasks[id] == nil && !slices.ContainsFunc(rec.Events, isSubmitted) {
			return NewMissingTaskError(id)
		}
	}
	return nil
}

// checkTaskLink requires the attempt of a task to have that task's terms, and to start in the same record.
func checkTaskLink(state State, event record.AttemptReserved, rec *record.Record) error {
	if event.Task.ID == "" {
		return nil
	}
	task := state.Tasks[event.Task.ID]
	if task == nil || event.Task != task.buildLink() || event.BaseHead != task.Base || event.Step != task.Policy.Step || event.Goal != task.getAttemptGoal() ||
		event.Registration.Definition != task.Registration.Definition {
		return fmt.Errorf("attempt %s does not start task %s on that task's terms", rec.AttemptID, event.Task.ID)
	}
	return nil
}
