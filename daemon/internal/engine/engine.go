// Package engine runs the ledger against the journal. It decides mutations one
// at a time, and returns no state, or refusal that depends on one,
// until that state is durable.
package engine

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/ace-authority/ace/daemon/internal/index"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// Config has the dependencies and callbacks of an Engine.
type Config struct {
	Mode      protocol.Mode
	IndexPath string
	// Self is the actor of the authority's own mutations.
	Self record.Actor
	// GetPrincipal derives a caller's roles, by the rule of the mode.
	GetPrincipal func(*ledger.Caller, ledger.Bindings, *ledger.Attempt) ledger.Principal
	// OnError receives failures of the background index writer.
	OnError func(error)
	// OnEnd is called for each attempt that a new mutation ends. It must not block.
	OnEnd func(protocol.State)
	// OnChange is called, if set, after each mutation that may affect scheduling. It must not block.
	OnChange func()
}

// Engine is safe for concurrent use.
type Engine struct {
	config  Config
	journal *journal.Journal
	index   *index.Index
	// writeBatch and startTimer are index.Write and time.AfterFunc. Tests replace them to force interleavings.
	writeBatch func(*index.Batch) error
	startTimer func(time.Duration, func())

	// flushMu is held while the index is written, and taken before mu.
	flushMu sync.Mutex
	pending snapshot
	closed  bool

	mu sync.Mutex
	// attempts has the active ones and those that the index does not have yet.
	attempts map[protocol.AttemptID]*cachedAttempt
	bindings map[int][]ledger.Binding
	// tasks has the active ones, those that they wait for, and those that the index does not have yet.
	tasks map[protocol.TaskID]*ledger.Task
	queue *ledger.Queue
	// recent has the changes since the last flush began, and writing those that it is writing.
	recent, writing *changes
	last            pendingPosition
	// flushScheduled is set while a flush timer is pending. An idle engine has no timer.
	flushScheduled bool
	// advanced is nil unless there is a waiter. It is closed by the next mutation.
	advanced chan struct{}
}

// pendingPosition is a mutation's position, which is known only once its ticket is done.
type pendingPosition struct {
	index.JournalPosition
	ticket *journal.Ticket
}

func (m pendingPosition) wait() (index.JournalPosition, error) {
	if m.ticket == nil {
		return m.JournalPosition, nil
	}
	commit, err := m.ticket.Wait()
	if err != nil {
		return index.JournalPosition{}, NewHaltedError(err)
	}
	return index.JournalPosition{Seq: m.Seq, Commit: commit}, nil
}

// NewHaltedError returns the refusal for an error of the journal's writer.
func NewHaltedError(err error) error {
	code := protocol.EvidenceUnavailable
	if errors.Is(err, journal.ErrOutcomeUnknown) {
		code = protocol.OutcomeUnknown
	}
	return protocol.Errorf(code, "the journal takes no more writes: %v", err).
		WithReason(protocol.JournalHalted).WithNext("remove the cause; writes then resume by themselves")
}

// Open loads the active attempts and replays what the index lacks. If that fails, it starts over with no index.
func Open(j *journal.Journal, config Config) (*Engine, error) {
	if e, err := open(j, config); err == nil {
		return e, nil
	}
	if err := os.RemoveAll(config.IndexPath); err != nil {
		return nil, err
	}
	return open(j, config)
}

// DropIndex deletes the index file, so that the next Open replays the whole journal.
func (e *Engine) DropIndex() error { return os.RemoveAll(e.config.IndexPath) }

func open(j *journal.Journal, config Config) (*Engine, error) {
	stateIndex, through, err := index.Open(config.IndexPath, j.ID(), func(position index.JournalPosition) bool { return hasPosition(j, position) })
	if err != nil {
		return nil, fmt.Errorf("open the index: %w", err)
	}
	e := &Engine{
		config: config, journal: j, index: stateIndex, last: pendingPosition{JournalPosition: through},
		writeBatch: stateIndex.Write, startTimer: func(delay time.Duration, callback func()) { time.AfterFunc(delay, callback) },
		attempts: map[protocol.AttemptID]*cachedAttempt{}, bindings: map[int][]ledger.Binding{}, recent: newChanges(), writing: newChanges(),
		tasks: map[protocol.TaskID]*ledger.Task{},
	}
	if err := e.replayJournal(through.Seq); err != nil {
		return nil, errors.Join(err, stateIndex.Close())
	}
	return e, nil
}

// hasPosition reports whether the journal has that commit at that position. After a restore from backup it may not.
func hasPosition(j *journal.Journal, position index.JournalPosition) (same bool) {
	if seq, commit := j.Head(); position.Seq >= seq {
		return position == index.JournalPosition{Seq: seq, Commit: commit}
	}
	_ = j.Scan(position.Seq-1, func(rec journal.Record) error {
		same = rec.Commit == position.Commit
		return errors.ErrUnsupported // Any error ends the scan.
	})
	return same
}

func (e *Engine) replayJournal(after journal.Seq) error {
	if err := e.loadActiveTasks(); err != nil {
		return err
	}
	active, err := e.index.ListActiveAttempts()
	if err != nil {
		return err
	}
	for _, id := range active {
		attempt, err := e.loadAttempt(id)
		if err != nil {
			return err
		}
		e.attempts[id] = attempt
		e.addBindings(attempt.state.Bindings)
	}
	err = e.journal.Scan(after, func(entry journal.Record) error {
		rec, err := record.Parse(entry.Data)
		if err != nil {
			return fmt.Errorf("record %d of the journal: %w", entry.Seq, err)
		}
		attempt, err := e.loadAttempt(rec.AttemptID)
		if err != nil {
			return err
		}
		before := ledger.State{Attempt: attempt.state}
		if before.Assignment, err = e.loadAssignment(rec.AssignmentID); err != nil {
			return err
		}
		if err := e.loadTasks(&before, ledger.ListTaskIDs(rec.Events)); err != nil {
			return err
		}
		e.setState(before, ledger.Apply(before, rec, uint64(entry.Seq)), rec, pendingPosition{JournalPosition: index.JournalPosition{Seq: entry.Seq, Commit: entry.Commit}})
		if e.recent.count >= maxUnindexed {
			return e.Flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return e.Flush()
}

// Close brings the index up to date. No mutation may be in progress.
func (e *Engine) Close() error {
	err := e.Flush()
	e.flushMu.Lock()
	defer e.flushMu.Unlock()
	e.closed = true
	return errors.Join(err, e.index.Close())
}
