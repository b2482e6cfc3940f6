package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func TestAttemptMutatedDuringIndexWriteIsNotEvicted(t *testing.T) {
	f := newFixture(t)
	f.createEndedAttempt()
	f.onIndexWrite = func(write func() error) error {
		f.onIndexWrite = nil
		f.mutate(buildRedaction("attempt", "first"))
		return write()
	}
	f.requireNoError(f.engine.Flush())
	f.mutate(buildRedaction("attempt", "second"))
	f.requireNoError(f.engine.Flush())
	if actual := f.getAttempt("attempt").RedactedPayloads; !slices.Equal(actual, []string{"first", "second"}) {
		t.Errorf("RedactedPayloads is %q, expected first and second", actual)
	}
	if count := len(f.engine.attempts); count != 0 {
		t.Errorf("%d inactive attempts are in memory after a flush, expected 0", count)
	}
	f.auditJournal()
}

func TestFailedFlushIsRetriedWithBackoffUntilItSucceeds(t *testing.T) {
	f := newFixture(t)
	f.createEndedAttempt()
	f.onIndexWrite = func(func() error) error { return errInjected }
	for i, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 60, 60} {
		if delay := f.fireTimer(); delay != seconds*time.Second || len(f.backgroundErrors) != i+1 {
			t.Fatalf("flush %d had the delay %s and left %d errors, expected %s and %d", i, delay, len(f.backgroundErrors), seconds*time.Second, i+1)
		}
		f.mutate(buildRedaction("attempt", protocol.MutationID(fmt.Sprint("redaction-", i))))
	}
	f.onIndexWrite = nil
	f.fireTimer()
	if stored, err := f.engine.index.GetAttempt("attempt"); err != nil || stored.State.Generation != 10 || len(f.timers) != 0 {
		t.Errorf("the index has %+v and %v with %d pending timers, expected generation 10 and no timer", stored, err, len(f.timers))
	}
}

func TestConcurrentMutationsAndFlushesKeepEveryRecord(t *testing.T) {
	const writerCount, redactionCount = 4, 40
	f := newFixture(t)
	f.createEndedAttempt()
	ctx, cancel := context.WithCancel(t.Context())
	var writers, reader sync.WaitGroup
	reader.Go(func() {
		for ctx.Err() == nil {
			if err := f.engine.Flush(); err != nil {
				t.Error(err)
			}
		}
	})
	for writer := range writerCount {
		writers.Go(func() {
			for i := range redactionCount {
				if _, err := Mutate(f.engine, buildRedaction("attempt", protocol.MutationID(fmt.Sprint(writer, "-", i)))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	cancel()
	reader.Wait()
	if count := len(f.getAttempt("attempt").RedactedPayloads); count != writerCount*redactionCount {
		t.Errorf("%d payloads are redacted, expected %d", count, writerCount*redactionCount)
	}
	f.auditJournal()
}

func TestNotJournaledOperationCannotJournal(t *testing.T) {
	f := newFixture(t)
	f.mutate(buildStart("assignment", "attempt", "start"))
	for _, spec := range protocol.Operations {
		if spec.Guard != protocol.NotJournaled {
			continue
		}
		// The copy admits the operator, so that only the guard can refuse.
		permitted := *spec
		permitted.Roles = protocol.Supervisor
		_, mutateErr := Mutate(f.engine, buildMutation(&permitted, "attempt", "", 0, record.NoteRecorded{}))
		actErr := f.engine.MutateInternal(spec.Name, "attempt", func(*ledger.Attempt) (record.Events, error) { return record.Events{record.NoteRecorded{}}, nil })
		for _, err := range []error{mutateErr, actErr} {
			if err == nil || !strings.Contains(err.Error(), "marked NotJournaled") {
				t.Errorf("journaling %s returned %v, expected a refusal that names NotJournaled", spec.Name, err)
			}
		}
	}
	if head, _ := f.journal.Head(); head != 1 {
		t.Errorf("the journal has %d records, expected 1", head)
	}
}

func TestRejectedEntryIsNotReportedAsHaltedJournal(t *testing.T) {
	f := newFixture(t)
	f.createEndedAttempt()
	discarded, err := f.journal.Stage(strings.NewReader("x"), 1)
	f.requireNoError(err)
	discarded.Discard()
	m := buildRedaction("attempt", "redaction")
	m.Payloads = []*journal.Payload{discarded}
	if _, err := Mutate(f.engine, m); err == nil || errors.Is(err, protocol.JournalHalted) {
		t.Errorf("a discarded payload gave %v, expected an error without the reason %s", err, protocol.JournalHalted)
	}
	if generation := f.getAttempt("attempt").Generation; generation != 2 {
		t.Errorf("the generation is %d, expected 2", generation)
	}
}

func TestMutationIDWithOtherInputIsRefused(t *testing.T) {
	f := newFixture(t)
	f.createEndedAttempt()
	m := buildRedaction("attempt", "redaction")
	f.mutate(m)
	m.Body = []byte("other")
	if _, err := Mutate(f.engine, m); !errors.Is(err, protocol.MutationReused) {
		t.Errorf("the second call returned %v, expected %s", err, protocol.MutationReused)
	}
}

func TestAwaitSeesMutationAfterItsFirstRead(t *testing.T) {
	f := newFixture(t)
	f.mutate(buildStart("assignment", "attempt", "start"))
	view, err := f.engine.Await(t.Context(), NewInternalRequest("attempt"), func(view View) bool {
		if view.Generation == 1 {
			f.requireNoError(f.engine.Flush())
			f.mutate(buildMutation(protocol.RecordNote.Spec, "attempt", "note", 1, record.NoteRecorded{}))
		}
		return view.Generation == 2
	})
	if err != nil || view.Generation != 2 {
		t.Errorf("Await returned generation %d and %v, expected 2", view.Generation, err)
	}
}
