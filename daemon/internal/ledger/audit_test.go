package ledger

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// auditedJournal feeds the records of one attempt to an Audit.
type auditedJournal struct {
	*testing.T
	audit   Audit
	records []*record.Record
}

// newAuditedJournal starts with a reserved attempt, as record 2, that has one piece.
func newAuditedJournal(t *testing.T) *auditedJournal {
	j := &auditedJournal{T: t}
	registration := record.Registration{TaskID: "task", Manifest: record.Revision{Pieces: 1}}
	j.requireRecord(&record.Record{AssignmentID: "assignment", Events: record.Events{record.AssignmentRegistered{Registration: registration}}})
	j.requireRecord(j.buildRecord(record.AttemptReserved{Registration: registration}, record.ContextOpened{Context: formatContextID(1)}, record.ScopeReserved{Scope: protocol.WorkerScope}))
	return j
}

// buildRecord returns the record that correctly follows the attempt's last one.
func (j *auditedJournal) buildRecord(events ...record.Event) *record.Record {
	rec := &record.Record{AssignmentID: "assignment", AttemptID: "attempt", Generation: 1, Events: events}
	if attempt := j.audit.attempts["attempt"]; attempt != nil {
		rec.Generation, rec.Previous = attempt.Generation+1, attempt.LastSeq
	}
	return rec
}

func (j *auditedJournal) requireRecord(rec *record.Record) {
	j.Helper()
	if err := j.audit.CheckRecord(rec); err != nil {
		j.Fatalf("record %d: %v", j.audit.seq, err)
	}
	j.records = append(j.records, rec)
}

// endAttempt makes the attempt inactive with record 3, at generation 2.
func (j *auditedJournal) endAttempt() {
	const scope = protocol.WorkerScope
	j.requireRecord(j.buildRecord(record.StopRequested{Cause: protocol.Terminated}, record.ScopeSealed{Scope: scope}, record.ScopeProvedEmpty{Scope: scope, Closure: record.Closure{Proof: protocol.ProofNeverBound}},
		record.ReservationReleased{Scope: scope}, record.AttemptEnded{State: protocol.Stopped, Cause: protocol.Terminated}))
}

func TestAuditRefusesEventThatItsRuleWouldNotProduce(t *testing.T) {
	const scope = protocol.WorkerScope
	for _, events := range []record.Events{
		{record.AssignmentRegistered{Registration: record.Registration{Definition: record.Blob{Part: protocol.Part{SHA256: protocol.Digest{1}}}}}},
		{record.AttemptReserved{Step: "020"}},
		{record.ScopeReserved{Scope: "review-1"}},
		{record.ScopeSealed{Scope: scope}, record.ScopeSealed{Scope: scope}},
		{record.ScopeSealed{Scope: scope}, record.SetupFailed{Scope: scope}},
		{record.ExitReported{Scope: scope}, record.ExitReported{Scope: scope}},
		{record.ScopeLost{Scope: scope}},
		{record.SnapshotSaved{}},
		{record.ConnectionDenied{Scope: scope}, record.ConnectionDenied{Scope: scope}},
		{record.ConnectionOpened{Scope: scope}, record.ConnectionOpened{Scope: scope}},
		{record.OutsideChangesReported{}},
		{record.ScopeSealed{Scope: scope}, record.OutsideChangesReported{}, record.OutsideChangesReported{}},
		{record.ContextOpened{Context: "context-9"}},
		{record.HostRecognized{}},
		{record.PieceDelivered{PieceBinding: record.PieceBinding{Context: "context-9"}}},
		{record.ScopeSealed{Scope: scope}, record.PiecesAppended{}},
		{record.ExpansionRequested{}},
		{record.ExpansionDeclined{}},
		{record.ResultSubmitted{ResultID: "result-0", Revisions: 1}, record.ResultSubmitted{ResultID: "result-0", Revisions: 1}},
		{record.ResultSubmitted{ResultID: "result-0", Revisions: 7}},
		{record.ResultSubmitted{ResultID: "result-0", Revisions: 1, Verdict: protocol.VerdictSucceeded}},
		{record.AttemptEnded{State: protocol.Uncertain}},
		{record.ReviewAssigned{ReviewID: "review-1"}},
		{record.StopRequested{Cause: protocol.Terminated}, record.StopRequested{Cause: protocol.TimedOut}},
		{record.PayloadsRedacted{}},
	} {
		j, name := newAuditedJournal(t), record.GetEventName(events[len(events)-1])
		if err := j.audit.CheckRecord(j.buildRecord(events...)); err == nil || !strings.HasPrefix(err.Error(), name+" is not allowed") {
			t.Errorf("%+v gave %v, expected a refusal of %s", events, err, name)
		}
	}
	for _, event := range []record.Event{record.NoteRecorded{}, record.RecoveryObserved{}} {
		j := newAuditedJournal(t)
		j.endAttempt()
		if err := j.audit.CheckRecord(j.buildRecord(event)); err == nil || !strings.Contains(err.Error(), "has ended") {
			t.Errorf("%s after the end gave %v, expected a refusal", record.GetEventName(event), err)
		}
	}
}

func TestAuditRefusesMutationOfUnreleasedWorker(t *testing.T) {
	j := newAuditedJournal(t)
	rec := j.buildRecord(record.NoteRecorded{})
	rec.Operation, rec.Actor.Role = protocol.RecordNote.Name, protocol.Worker.String()
	if err := j.audit.CheckRecord(rec); err == nil || !strings.Contains(err.Error(), "has not been released") {
		t.Errorf("the record gave %v, expected a refusal", err)
	}
}

// redaction describes a record after endAttempt. The first is record 4.
type redaction struct {
	previous, generation uint64
	// name is the mutation id, and names the payload and the commit.
	name string
}

func (j *auditedJournal) buildRedaction(r redaction) *record.Record {
	rec := j.buildRecord(record.PayloadsRedacted{Payloads: []record.Blob{{ID: r.name}}, Commits: []protocol.Commit{protocol.Commit(r.name)}})
	rec.Previous, rec.Generation, rec.MutationID = r.previous, r.generation, protocol.MutationID(r.name)
	return rec
}

func TestRedactionsDecidedOnStaleStateAreAppliedAndNamed(t *testing.T) {
	for _, test := range []struct {
		name             string
		redactions       []redaction
		expectedStale    []uint64
		expectedRedacted string
	}{
		{"no stale record", []redaction{{3, 3, "a"}, {4, 4, "b"}}, nil, "[a b]"},
		{"repeated generation", []redaction{{3, 3, "a"}, {3, 3, "b"}, {5, 4, "c"}}, []uint64{5}, "[a b c]"},
		{"several skipped records", []redaction{{3, 3, "a"}, {4, 4, "b"}, {5, 5, "c"}, {4, 4, "d"}}, []uint64{7}, "[a b c d]"},
		{"index rebuilt afterwards", []redaction{{3, 3, "a"}, {3, 3, "b"}, {5, 5, "c"}, {6, 6, "d"}}, []uint64{5}, "[a b c d]"},
		{"rebuilt between two", []redaction{{3, 3, "a"}, {3, 3, "b"}, {5, 4, "c"}, {5, 4, "d"}, {7, 6, "e"}, {8, 8, "f"}}, []uint64{5, 7}, "[a b c d e f]"},
		{"retry is the stale record", []redaction{{3, 3, "a"}, {3, 3, "a"}}, []uint64{5}, "[a]"},
		{"retry after the stale record", []redaction{{3, 3, "b"}, {3, 3, "a"}, {5, 4, "b"}}, []uint64{5}, "[b a]"},
	} {
		t.Run(test.name, func(t *testing.T) {
			j := newAuditedJournal(t)
			j.endAttempt()
			for _, r := range test.redactions {
				j.requireRecord(j.buildRedaction(r))
			}
			j.requireRecord(j.buildRecord(record.PayloadsRedacted{}))

			var stale []uint64
			for _, rec := range j.audit.StaleRecords {
				stale = append(stale, rec.Sequence)
			}
			attempt := j.audit.attempts["attempt"]
			if !slices.Equal(stale, test.expectedStale) || fmt.Sprint(attempt.RedactedPayloads) != test.expectedRedacted || fmt.Sprint(attempt.RedactedCommits) != test.expectedRedacted {
				t.Errorf("stale records %v, payloads %v and commits %v; expected %v and %s", stale, attempt.RedactedPayloads, attempt.RedactedCommits, test.expectedStale, test.expectedRedacted)
			}
			for seq := attempt.LastSeq; seq > attempt.FirstSeq; seq-- {
				if previous := attempt.FindPreviousSeq(seq, j.records[seq-1]); previous != seq-1 {
					t.Errorf("record %d follows record %d, expected %d", seq, previous, seq-1)
				}
			}
		})
	}
}

func TestAuditRefusesBrokenChainThatStaleStateCannotExplain(t *testing.T) {
	for name, redactions := range map[string][]redaction{
		"predecessor from before the end": {{3, 3, "a"}, {2, 2, "b"}},
		"predecessor in the future":       {{3, 3, "a"}, {9, 4, "b"}},
		"no predecessor":                  {{3, 3, "a"}, {0, 1, "b"}},
		"generation repeated alone":       {{3, 3, "a"}, {4, 3, "b"}},
		"generation skipped":              {{3, 4, "a"}},
		"generation past any replay":      {{3, 3, "a"}, {3, 3, "b"}, {5, 6, "c"}},
		"stale with another generation":   {{3, 3, "a"}, {3, 4, "b"}},
		"mutation id repeated":            {{3, 3, "a"}, {4, 4, "a"}},
		"mutation id that was not lost":   {{3, 3, "a"}, {4, 4, "b"}, {4, 4, "a"}},
	} {
		j, last := newAuditedJournal(t), len(redactions)-1
		j.endAttempt()
		for _, r := range redactions[:last] {
			j.requireRecord(j.buildRedaction(r))
		}
		if j.audit.CheckRecord(j.buildRedaction(redactions[last])) == nil {
			t.Errorf("%s: the record passed", name)
		}
	}
	j := newAuditedJournal(t)
	first, fork := j.buildRecord(record.NoteRecorded{}), j.buildRecord(record.NoteRecorded{})
	if j.requireRecord(first); j.audit.CheckRecord(fork) == nil {
		t.Error("a fork in the records of an active attempt passed")
	}
}
