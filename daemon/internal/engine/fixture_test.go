package engine

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/ace-authority/ace/daemon/internal/index"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

var (
	errInjected = errors.New("injected index failure")
	operator    = &ledger.Caller{Lineage: []protocol.Process{{PID: 10, StartedAt: "linux:boot:1"}}}
)

// fixture is an engine on a real journal and index, whose timers fire only when the test says so.
type fixture struct {
	*testing.T
	engine    *Engine
	journal   *journal.Journal
	indexPath string
	// onIndexWrite, if set, replaces each index write. It may call write, which performs it.
	onIndexWrite func(write func() error) error
	timers       []pendingTimer
	// backgroundErrors has what Config.OnError received.
	backgroundErrors []error
}

type pendingTimer struct {
	delay    time.Duration
	callback func()
}

func newFixture(t *testing.T) *fixture {
	dir := t.TempDir()
	f := &fixture{T: t, indexPath: filepath.Join(dir, "index")}
	var err error
	f.journal, err = journal.Open(filepath.Join(dir, "journal.git"), journal.Options{Mode: string(protocol.Local)})
	f.requireNoError(err)
	f.openEngine()
	t.Cleanup(func() {
		f.onIndexWrite = nil
		f.requireNoError(errors.Join(f.engine.Close(), f.journal.Close()))
	})
	return f
}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) openEngine() {
	e, err := Open(f.journal, Config{
		Mode: protocol.Local, IndexPath: f.indexPath, Self: record.Actor{Role: record.AuthorityRole}, GetPrincipal: ledger.GetLocalPrincipal,
		OnError: func(err error) { f.backgroundErrors = append(f.backgroundErrors, err) }, OnEnd: func(protocol.State) {},
	})
	f.requireNoError(err)
	e.startTimer = func(delay time.Duration, callback func()) { f.timers = append(f.timers, pendingTimer{delay, callback}) }
	e.writeBatch = func(batch *index.Batch) error {
		if f.onIndexWrite == nil {
			return e.index.Write(batch)
		}
		return f.onIndexWrite(func() error { return e.index.Write(batch) })
	}
	f.engine, f.timers = e, nil
}

// fireTimer runs the one pending timer, and returns its delay.
func (f *fixture) fireTimer() time.Duration {
	f.Helper()
	if len(f.timers) != 1 {
		f.Fatalf("%d flush timers are pending, expected 1", len(f.timers))
	}
	timer := f.timers[0]
	f.timers = nil
	timer.callback()
	return timer.delay
}

// buildMutation returns the operator's mutation of attempt id, which journals event.
func buildMutation(spec *protocol.Spec, id protocol.AttemptID, mutationID protocol.MutationID, generation uint64, events ...record.Event) *Mutation[protocol.Empty] {
	return &Mutation[protocol.Empty]{
		Request: Request{Request: &protocol.Request{Op: spec.Name, AttemptID: id, MutationID: mutationID, ExpectedGeneration: generation}, Spec: spec, Caller: operator},
		Decide:  func(ledger.State, ledger.Principal) (record.Events, error) { return events, nil },
	}
}

// buildEndEvents returns what the ledger records when an unscoped attempt becomes uncertain or fails.
func buildEndEvents(state protocol.State) record.Events {
	if state == protocol.Uncertain {
		return record.Events{record.AttemptEnded{State: state, Cause: protocol.AgentLost}}
	}
	candidate := protocol.Candidate{CandidateGeneration: 1}
	return record.Events{
		record.CandidateSubmitted{Candidate: candidate},
		record.ResultSubmitted{ResultID: ledger.GetResultID(1), Candidate: candidate, Verdict: protocol.VerdictFailed},
		record.AttemptEnded{State: state, Cause: protocol.ResultFailed},
	}
}

func buildStart(assignment protocol.AssignmentID, id protocol.AttemptID, mutationID protocol.MutationID) *Mutation[protocol.Empty] {
	m := buildMutation(protocol.StartAttempt.Spec, "", mutationID, 0)
	m.Assignment, m.NewAttempt = assignment, id
	m.Decide = func(state ledger.State, _ ledger.Principal) (record.Events, error) {
		return ledger.StartAttempt(state.Assignment, record.AttemptStarted{Step: protocol.DefaultStep})
	}
	return m
}

func buildRedaction(id protocol.AttemptID, mutationID protocol.MutationID) *Mutation[protocol.Empty] {
	return buildMutation(protocol.RedactEvidence.Spec, id, mutationID, 0, record.PayloadsRedacted{Payloads: []record.Blob{{ID: string(mutationID)}}})
}

func (f *fixture) mutate(m *Mutation[protocol.Empty]) {
	f.Helper()
	_, err := Mutate(f.engine, m)
	f.requireNoError(err)
}

// createEndedAttempt leaves the attempt with the id "attempt" at generation 2.
func (f *fixture) createEndedAttempt() {
	f.mutate(buildStart("assignment", "attempt", "start"))
	f.mutate(buildMutation(protocol.FinishUnscoped.Spec, "attempt", "end", 1, buildEndEvents(protocol.Failed)...))
}

func (f *fixture) getAttempt(id protocol.AttemptID) *ledger.Attempt {
	f.Helper()
	view, err := f.engine.GetView(NewInternalRequest(id))
	f.requireNoError(err)
	return view.Attempt
}

// auditJournal fails the test unless the journal passes the audit with no stale record.
func (f *fixture) auditJournal() {
	f.Helper()
	var audit ledger.Audit
	f.requireNoError(f.journal.Scan(0, func(entry journal.Record) error {
		rec, err := record.Parse(entry.Data)
		if err != nil {
			return err
		}
		return audit.CheckRecord(rec)
	}))
	if len(audit.StaleRecords) > 0 {
		f.Fatalf("the journal has stale records: %+v", audit.StaleRecords)
	}
}
