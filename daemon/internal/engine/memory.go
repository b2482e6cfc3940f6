package engine

import (
	"slices"

	"github.com/ace-authority/ace/daemon/internal/index"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// cachedAttempt is an attempt in memory.
type cachedAttempt struct {
	state    *ledger.Attempt
	position pendingPosition
	// changed is nil unless there is a waiter. It is closed by the next mutation.
	changed chan struct{}
}

// loadAttempt returns an entry with a nil state for an unknown id. The caller holds mu, as for all methods in this file.
func (e *Engine) loadAttempt(id protocol.AttemptID) (*cachedAttempt, error) {
	if attempt := e.attempts[id]; attempt != nil {
		return attempt, nil
	}
	if id == "" {
		return &cachedAttempt{}, nil
	}
	stored, err := e.index.GetAttempt(id)
	if stored == nil || err != nil {
		return &cachedAttempt{}, err
	}
	return &cachedAttempt{state: stored.State, position: pendingPosition{JournalPosition: index.JournalPosition{Seq: journal.Seq(stored.State.LastSeq), Commit: stored.Commit}}}, nil
}

func (e *Engine) loadAssignment(id protocol.AssignmentID) (*ledger.Assignment, error) {
	for _, changed := range [...]*changes{e.recent, e.writing} {
		if assignment := changed.assignments[id]; assignment != nil {
			return assignment, nil
		}
	}
	return e.index.GetAssignment(id)
}

// setState makes after the current state.
func (e *Engine) setState(before, after ledger.State, rec *record.Record, position pendingPosition) {
	if e.last = position; e.advanced != nil {
		close(e.advanced)
		e.advanced = nil
	}
	e.recent.add(before, after, rec, position)
	for id, task := range after.Tasks {
		if task != before.Tasks[id] {
			e.tasks[id] = task
		}
	}
	e.queue = after.Queue
	if after.Attempt == nil {
		return
	}
	attempt := e.attempts[after.Attempt.ID]
	if attempt == nil {
		attempt = &cachedAttempt{}
		e.attempts[after.Attempt.ID] = attempt
	}
	if attempt.changed != nil {
		close(attempt.changed)
	}
	*attempt = cachedAttempt{state: after.Attempt, position: position}

	if before.Attempt != nil {
		e.addBindings(after.Attempt.Bindings[len(before.Attempt.Bindings):])
	}
	if !after.Attempt.IsActive() {
		e.removeBindings(after.Attempt)
	}
}

func (e *Engine) addBindings(bindings []ledger.Binding) {
	for _, binding := range bindings {
		e.bindings[binding.Process.PID] = append(e.bindings[binding.Process.PID], binding)
	}
}

func (e *Engine) removeBindings(attempt *ledger.Attempt) {
	for _, binding := range attempt.Bindings {
		pid := binding.Process.PID
		e.bindings[pid] = slices.DeleteFunc(e.bindings[pid], func(b ledger.Binding) bool { return b.Attempt == attempt.ID })
		if len(e.bindings[pid]) == 0 {
			delete(e.bindings, pid)
		}
	}
}

func (e *Engine) getBindings(pid int) []ledger.Binding { return e.bindings[pid] }
