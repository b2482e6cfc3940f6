package ledger_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// readVersion1Journal is a journal in the first format. Users have such journals, so the file is never regenerated.
func readVersion1Journal(t *testing.T) [][]byte {
	t.Helper()
	data, err := os.ReadFile("testdata/version1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(bytes.Lines(data))
}

// replica is the state that replaying records gives.
type replica struct {
	assignments map[protocol.AssignmentID]*ledger.Assignment
	attempts    map[protocol.AttemptID]*ledger.Attempt
	order       []protocol.AttemptID
	records     uint64
}

func newReplica() *replica {
	return &replica{assignments: map[protocol.AssignmentID]*ledger.Assignment{}, attempts: map[protocol.AttemptID]*ledger.Attempt{}}
}

func (r *replica) replay(line []byte) (*record.Record, error) {
	rec, err := record.Parse(line)
	if err != nil {
		return nil, err
	}
	r.records++
	after := ledger.Apply(ledger.State{Assignment: r.assignments[rec.AssignmentID], Attempt: r.attempts[rec.AttemptID]}, rec, r.records)
	r.assignments[rec.AssignmentID] = after.Assignment
	if after.Attempt != nil {
		if r.attempts[rec.AttemptID] = after.Attempt; after.Attempt.Generation == 1 {
			r.order = append(r.order, rec.AttemptID)
		}
	}
	return rec, nil
}

func TestVersion1JournalsAlwaysReplay(t *testing.T) {
	r := newReplica()
	for i, line := range readVersion1Journal(t) {
		rec, err := r.replay(line)
		if err != nil {
			t.Fatalf("record %d: %v", i+1, err)
		}
		if attempt := r.attempts[rec.AttemptID]; attempt != nil && attempt.Generation != rec.Generation {
			t.Fatalf("record %d has generation %d, and replays to %d", i+1, rec.Generation, attempt.Generation)
		}
		// An identical encoding shows that no field was dropped or misread.
		if again, err := rec.Encode(); err != nil || !bytes.Equal(again, line) {
			t.Errorf("record %d was\n%sand is written as\n%s%v", i+1, line, again, err)
		}
	}
	var actual []string
	for _, id := range r.order {
		a := r.attempts[id]
		s := a.GetStatus(a.GetCurrentCandidate().CandidateGeneration)
		actual = append(actual, fmt.Sprintf("%s %v, %s %d/%d, candidate %d, proof %q, expansion %q, evidence %d, claims %d",
			s.AssignmentID, s.Outcome, s.Delivery, s.PiecesAcknowledged, s.Pieces, s.ResultCandidateGeneration, s.WorkerScope.Proof, s.Expansion,
			len(a.ListEvidence(ledger.Principal{Role: protocol.Supervisor})), len(r.assignments[s.AssignmentID].Claims)))
	}
	expected := []string{
		`greet {succeeded }, running 2/2, candidate 1, proof "no_children", expansion "", evidence 7, claims 0`,
		`greet {stopped timed_out}, pending 0/2, candidate 0, proof "no_children", expansion "", evidence 3, claims 0`,
		`greet {failed review_rejected}, running 2/2, candidate 1, proof "no_children", expansion "", evidence 6, claims 0`,
		`lost {uncertain host_lost}, pending 0/1, candidate 0, proof "", expansion "", evidence 3, claims 1`,
		`open {running }, delivering 1/2, candidate 0, proof "", expansion "granted", evidence 4, claims 1`,
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("the journal replays to\n%s\nexpected\n%s", strings.Join(actual, "\n"), strings.Join(expected, "\n"))
	}
}

func TestVersion1JournalPassesTheAudit(t *testing.T) {
	var audit ledger.Audit
	for i, line := range readVersion1Journal(t) {
		rec, err := record.Parse(line)
		if err == nil {
			err = audit.CheckRecord(rec)
		}
		if err != nil {
			t.Fatalf("record %d: %v", i+1, err)
		}
	}
}
