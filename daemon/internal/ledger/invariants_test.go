package ledger_test

import (
	"reflect"
	"slices"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// findViolation returns the invariant that next violates after history, or "". It reads only events, never the ledger's state.
func findViolation(history record.Events, next record.Event) string {
	if scope := getEventScope(next); scope != "" {
		return findStageViolation(history, next, scope)
	}
	if _, ended := findLastEvent[record.AttemptEnded](history); ended >= 0 {
		return "the attempt has ended"
	}
	switch e := next.(type) {
	case record.PieceAcknowledged:
		delivery, delivered := findLastEvent[record.PieceDelivered](history)
		opened, context := findLastEvent[record.ContextOpened](history)
		if _, acked := findLastEvent[record.PieceAcknowledged](history); delivered < max(acked, context) || delivery.PieceBinding != e.PieceBinding || e.Context != opened.Context {
			return "no delivery in this context awaits it"
		}
	case record.WorkBegun:
		if !isEveryPieceAcknowledged(history) {
			return "a piece is not acknowledged"
		}
	case record.CandidateSubmitted:
		if !isGateOpen(history) || !isWorkerRunning(history) {
			return "the gate is closed or the worker is not running"
		}
	case record.ResultSubmitted:
		_, candidate := findLastEvent[record.CandidateSubmitted](history)
		if _, result := findLastEvent[record.ResultSubmitted](history); result > candidate {
			return "the candidate has its result"
		}
		if !isWorkerRunning(history) || e.Verdict == protocol.VerdictSucceeded && !isGateOpen(history) {
			return "the gate is closed or the worker is not running"
		}
	case record.ReviewAssigned:
		_, candidate := findLastEvent[record.CandidateSubmitted](history)
		if verdict, recorded := findLastEvent[record.ReviewRecorded](history); recorded > candidate && verdict.Verdict == protocol.Rejected {
			return "the candidate was rejected"
		}
	case record.ReviewRecorded:
		return findVerdictViolation(history, e)
	case record.AttemptEnded:
		return findEndViolation(history, e)
	}
	return ""
}

func getEventScope(event record.Event) protocol.ScopeID {
	if field := reflect.ValueOf(event).FieldByName("Scope"); field.IsValid() {
		return protocol.ScopeID(field.String())
	}
	return ""
}

// listScopeEventNames lists the names of a scope's events.
func listScopeEventNames(history record.Events, scope protocol.ScopeID) (names []string) {
	for _, event := range history {
		if getEventScope(event) == scope {
			names = append(names, record.GetEventName(event))
		}
	}
	return names
}

var launchStages = []string{"scope_reserved", "parent_bound", "service_admitted", "native_bound", "child_recorded", "child_bound", "child_released"}

func findStageViolation(history record.Events, next record.Event, scope protocol.ScopeID) string {
	name, done := record.GetEventName(next), listScopeEventNames(history, scope)
	switch stage := slices.Index(launchStages, name); {
	case slices.Contains(done, name):
		return "it happens twice"
	case stage > 0 && (!slices.Contains(done, launchStages[stage-1]) || slices.Contains(done, "scope_sealed")):
		return "it is out of order, or in a sealed scope"
	case name == "scope_proved_empty" && (!slices.Contains(done, "scope_sealed") || slices.Contains(done, "scope_lost")):
		return "the scope is open or lost"
	case name == "scope_proved_empty" && (next.(record.ScopeProvedEmpty).Proof == protocol.ProofNeverBound) == slices.Contains(done, "native_bound"):
		return "the proof is of the wrong kind"
	case name == "reservation_released" && !slices.Contains(done, "scope_proved_empty"):
		return "there is no proof"
	}
	return ""
}

func isWorkerRunning(history record.Events) bool {
	done := listScopeEventNames(history, protocol.WorkerScope)
	return slices.Contains(done, "child_released") && !slices.Contains(done, "scope_sealed")
}

func isEveryPieceAcknowledged(history record.Events) bool {
	reserved, _ := findLastEvent[record.AttemptReserved](history)
	pieces := reserved.Registration.Manifest.Pieces
	for _, revision := range listEvents[record.PiecesAppended](history) {
		pieces += revision.Manifest.Pieces
	}
	_, context := findLastEvent[record.ContextOpened](history)
	acked := map[protocol.PieceID]bool{}
	for _, ack := range listEvents[record.PieceAcknowledged](history[context:]) {
		acked[ack.Piece] = true
	}
	return len(acked) == pieces
}

func isGateOpen(history record.Events) bool {
	_, begun := findLastEvent[record.WorkBegun](history)
	_, context := findLastEvent[record.ContextOpened](history)
	_, appended := findLastEvent[record.PiecesAppended](history)
	return begun > max(context, appended)
}

func findVerdictViolation(history record.Events, verdict record.ReviewRecorded) string {
	candidate, submitted := findLastEvent[record.CandidateSubmitted](history)
	review, assigned := findLastEvent[record.ReviewAssigned](history)
	if _, recorded := findLastEvent[record.ReviewRecorded](history); assigned < max(submitted, recorded) || verdict.ReviewID != review.ReviewID || verdict.Head != candidate.Head {
		return "that review is void, revoked, decided, or of another commit"
	}
	scope := protocol.ScopeID(verdict.ReviewID)
	done := listScopeEventNames(history, scope)
	if len(done) == 0 {
		return ""
	}
	exit, exited := findLastEvent(history, func(e record.ExitReported) bool { return e.Scope == scope })
	_, sealed := findLastEvent(history, func(e record.ScopeSealed) bool { return e.Scope == scope })
	if exited < 0 || sealed < exited || !slices.Contains(done, "child_released") || !slices.Contains(done, "scope_proved_empty") ||
		(exit.Exit.Code == 0) != (verdict.Verdict == protocol.Approved) {
		return "it is not the exit status of a command that ran to its end"
	}
	return ""
}

func findEndViolation(history record.Events, end record.AttemptEnded) string {
	for _, scope := range listEvents[record.ScopeReserved](history) {
		if end.State != protocol.Uncertain && !slices.Contains(listScopeEventNames(history, scope.Scope), "scope_proved_empty") {
			return "a scope is not proved empty"
		}
	}
	if end.State != protocol.Succeeded {
		return ""
	}
	_, candidate := findLastEvent[record.CandidateSubmitted](history)
	_, appended := findLastEvent[record.PiecesAppended](history)
	_, assigned := findLastEvent[record.ReviewAssigned](history)
	result, submitted := findLastEvent[record.ResultSubmitted](history)
	verdict, recorded := findLastEvent[record.ReviewRecorded](history)
	switch _, stopped := findLastEvent[record.StopRequested](history); {
	case stopped >= 0:
		return "it was stopped"
	case candidate < 0 || submitted < max(candidate, appended) || result.Verdict != protocol.VerdictSucceeded:
		return "the last candidate has no succeeded result that follows every piece"
	case recorded < max(candidate, assigned) || verdict.Verdict != protocol.Approved:
		return "the last candidate is not approved"
	}
	return ""
}
