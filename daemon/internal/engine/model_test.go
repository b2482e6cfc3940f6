package engine

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

const (
	modelSeedCount = 16
	modelStepCount = 150
)

// model is what the engine must report, computed without the ledger, the journal or the index.
type model struct {
	*fixture
	random   *rand.Rand
	attempts []*modelAttempt
	// committed has each journaled mutation, for exact retries.
	committed []committedMutation
	idCount   int
	// trace lists the steps so far. It is printed on failure.
	trace []string
	// interleavedEvictions counts the redactions of an attempt during an index write that holds it as inactive.
	interleavedEvictions int
}

type modelAttempt struct {
	id         protocol.AttemptID
	assignment protocol.AssignmentID
	state      protocol.State
	generation uint64
	lastSeq    uint64
	redacted   []string
}

func (a *modelAttempt) isActive() bool { return a.state != protocol.Failed }

type committedMutation struct {
	mutation *Mutation[protocol.Empty]
	position protocol.Position
}

// TestEngineMatchesModelUnderInterleavings is deterministic: a subtest's name is the seed that replays it.
func TestEngineMatchesModelUnderInterleavings(t *testing.T) {
	for seed := range uint64(modelSeedCount) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			m := &model{fixture: newFixture(t), random: rand.New(rand.NewPCG(seed, 0))}
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("steps: %q", m.trace)
				}
			})
			m.onIndexWrite = m.interleaveIndexWrite
			m.startAttempt()
			for range modelStepCount {
				m.runRandomStep()
			}
			m.checkFinalState()
		})
	}
}

func (m *model) logStep(format string, args ...any) {
	m.trace = append(m.trace, fmt.Sprintf(format, args...))
}

func (m *model) runRandomStep() {
	switch choice := m.random.IntN(20); {
	case choice < 12:
		m.runRandomRequest()
	case choice < 14:
		m.logStep("flush")
		m.allowInjectedError(m.engine.Flush())
	case choice < 17 && len(m.timers) > 0:
		m.logStep("timer")
		m.fireTimer()
	case choice < 19:
		m.listAttempts()
	default:
		m.restartEngine()
	}
	if unindexed := m.engine.recent.count + m.engine.writing.count; unindexed > 0 && len(m.timers) != 1 {
		m.Fatalf("%d mutations are not indexed, and %d flush timers are pending", unindexed, len(m.timers))
	}
}

// runRandomRequest takes a step that does not wait for a flush, and so can run during one.
func (m *model) runRandomRequest() {
	// Recent attempts are the ones that a flush is likely to hold.
	attempt := m.attempts[max(0, len(m.attempts)-1-int(m.random.ExpFloat64()))]
	switch choice := m.random.IntN(12); {
	case choice < 1:
		m.startAttempt()
	case choice < 3:
		m.retryMutation()
	case choice < 5:
		m.checkAttempt(attempt)
	case choice < 7 || choice < 9 && attempt.isActive():
		m.recordNote(attempt)
	case attempt.isActive():
		m.endAttempt(attempt)
	default:
		m.redactPayload(attempt)
	}
}

// interleaveIndexWrite runs requests before and after write. One write in four fails, either lost or applied.
func (m *model) interleaveIndexWrite(write func() error) error {
	runRequests := func() {
		for range m.random.IntN(3) {
			m.runRandomRequest()
		}
	}
	m.logStep("index write begins")
	runRequests()
	fault := m.random.IntN(8)
	if fault != 0 {
		m.requireNoError(write())
	}
	runRequests()
	m.logStep("index write ends, applied: %t, failed: %t", fault != 0, fault <= 1)
	if fault <= 1 {
		return errInjected
	}
	return nil
}

func (m *model) allowInjectedError(err error) {
	m.Helper()
	if !errors.Is(err, errInjected) {
		m.requireNoError(err)
	}
}

// newMutationID returns unique ids in no order, so that the engine has to search for some.
func (m *model) newMutationID() protocol.MutationID {
	m.idCount++
	return protocol.MutationID(fmt.Sprintf("m%d-%d", m.random.IntN(10), m.idCount))
}

// applyMutation runs mutation, which must fail with expectedErr if that is set, and reports whether it was journaled.
func (m *model) applyMutation(attempt *modelAttempt, mutation *Mutation[protocol.Empty], expectedErr error) bool {
	m.Helper()
	m.logStep("%s %s", mutation.Op, attempt.id)
	outcome, err := Mutate(m.engine, mutation)
	if !errors.Is(err, expectedErr) {
		m.Fatalf("%s of %s returned %v, expected %v", mutation.Op, attempt.id, err, expectedErr)
	}
	if err == nil {
		m.committed = append(m.committed, committedMutation{mutation, outcome.Position})
		attempt.generation, attempt.lastSeq = attempt.generation+1, uint64(len(m.committed))
		if outcome.Replayed || outcome.Generation != attempt.generation {
			m.Fatalf("%s of %s returned %+v, expected generation %d", mutation.Op, attempt.id, outcome.Position, attempt.generation)
		}
	}
	return err == nil
}

func (m *model) startAttempt() {
	attempt := &modelAttempt{
		id: protocol.AttemptID(fmt.Sprint("attempt-", len(m.attempts))), assignment: protocol.AssignmentID(fmt.Sprint("assignment-", m.random.IntN(3))), state: protocol.Running,
	}
	var expectedErr error
	if slices.ContainsFunc(m.attempts, func(other *modelAttempt) bool { return other.assignment == attempt.assignment && other.isActive() }) {
		expectedErr = protocol.Conflict
	}
	if m.applyMutation(attempt, buildStart(attempt.assignment, attempt.id, m.newMutationID()), expectedErr) {
		m.attempts = append(m.attempts, attempt)
	}
}

func (m *model) recordNote(attempt *modelAttempt) {
	generation, expectedErr := attempt.generation, error(nil)
	if attempt.state != protocol.Running {
		expectedErr = protocol.AttemptFinished
	} else if m.random.IntN(4) == 0 {
		generation, expectedErr = generation-1, protocol.StaleGeneration
	}
	m.applyMutation(attempt, buildMutation(protocol.RecordNote.Spec, attempt.id, m.newMutationID(), generation, record.NoteRecorded{}), expectedErr)
}

// endAttempt sometimes goes through the state uncertain, which has ended but is still active.
func (m *model) endAttempt(attempt *modelAttempt) {
	state := protocol.Failed
	if attempt.state == protocol.Running && m.random.IntN(4) == 0 {
		state = protocol.Uncertain
	}
	m.applyMutation(attempt, buildMutation(protocol.FinishUnscoped.Spec, attempt.id, m.newMutationID(), attempt.generation, buildEndEvents(state)...), nil)
	attempt.state = state
}

func (m *model) redactPayload(attempt *modelAttempt) {
	if slices.ContainsFunc(m.engine.pending.attempts, func(written cachedAttempt) bool { return written.state.ID == attempt.id && !written.state.IsActive() }) {
		m.interleavedEvictions++
	}
	id := m.newMutationID()
	m.applyMutation(attempt, buildRedaction(attempt.id, id), nil)
	attempt.redacted = append(attempt.redacted, string(id))
}

func (m *model) retryMutation() {
	first := m.committed[max(0, len(m.committed)-1-int(4*m.random.ExpFloat64()))]
	m.logStep("retry %s", first.mutation.MutationID)
	expected := first.position
	expected.Replayed = true
	if outcome, err := Mutate(m.engine, first.mutation); err != nil || outcome.Position != expected {
		m.Fatalf("the retry of %s returned %+v and %v, expected %+v", first.mutation.MutationID, outcome.Position, err, expected)
	}
}

func (m *model) checkAttempt(expected *modelAttempt) {
	m.Helper()
	m.logStep("read %s", expected.id)
	m.compareAttempt(m.getAttempt(expected.id), expected)
}

func (m *model) compareAttempt(attempt *ledger.Attempt, expected *modelAttempt) {
	m.Helper()
	actual := modelAttempt{attempt.ID, attempt.AssignmentID, attempt.Outcome.State, attempt.Generation, attempt.LastSeq, attempt.RedactedPayloads}
	if fmt.Sprint(actual) != fmt.Sprint(*expected) {
		m.Fatalf("the engine has %+v, expected %+v", actual, *expected)
	}
}

// listAttempts expects every attempt, newest first, and no write to the index.
func (m *model) listAttempts() {
	m.logStep("list")
	unindexedCount := m.engine.recent.count
	listed, err := m.engine.ListAttempts(protocol.ListRequest{}, 1000)
	if m.requireNoError(err); len(listed) != len(m.attempts) || m.engine.recent.count != unindexedCount {
		m.Fatalf("%d attempts were listed with %d unindexed mutations, expected %d with %d", len(listed), m.engine.recent.count, len(m.attempts), unindexedCount)
	}
	for i, attempt := range listed {
		m.compareAttempt(attempt, m.attempts[len(listed)-1-i])
	}
}

// restartEngine stops the engine cleanly, as a crash does, or with its index deleted.
func (m *model) restartEngine() {
	switch m.random.IntN(3) {
	case 0:
		m.logStep("clean restart")
		m.allowInjectedError(m.engine.Close())
	case 1:
		m.logStep("crash")
		m.requireNoError(m.engine.index.Close())
	default:
		m.logStep("index rebuild")
		m.requireNoError(errors.Join(m.engine.DropIndex(), m.engine.index.Close()))
	}
	m.openEngine()
}

// checkFinalState lets the timers alone bring the index up to date, and then compares everything.
func (m *model) checkFinalState() {
	m.onIndexWrite = nil
	for len(m.timers) > 0 {
		m.fireTimer()
	}
	activeCount := 0
	for _, attempt := range m.attempts {
		if m.checkAttempt(attempt); attempt.isActive() {
			activeCount++
		}
		stored, err := m.engine.index.GetAttempt(attempt.id)
		m.requireNoError(err)
		m.compareAttempt(stored.State, attempt)
	}
	if len(m.engine.attempts) != activeCount || len(m.engine.ListActiveAttempts()) != activeCount {
		m.Errorf("%d attempts are in memory and %d are active, expected %d", len(m.engine.attempts), len(m.engine.ListActiveAttempts()), activeCount)
	}
	if head, _ := m.journal.Head(); int(head) != len(m.committed) {
		m.Errorf("the journal has %d records, expected %d", head, len(m.committed))
	}
	for _, err := range m.backgroundErrors {
		m.allowInjectedError(err)
	}
	if m.auditJournal(); m.interleavedEvictions == 0 {
		m.Error("this seed never mutated an inactive attempt during its index write")
	}
}
