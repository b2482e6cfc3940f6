package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/ace-authority/ace/daemon/internal/index"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// The index follows the journal after flushDelay, or maxUnindexed mutations if
// those come sooner. That bounds memory, and the replay after a crash.
const (
	flushDelay   = time.Second
	maxUnindexed = 16384
	// maxFlushDelay bounds the delay, which doubles after each failed flush.
	maxFlushDelay = time.Minute
)

// changes accumulates the state that a sequence of mutations has changed.
type changes struct {
	count       int
	attempts    map[protocol.AttemptID]struct{}
	assignments map[protocol.AssignmentID]*ledger.Assignment
	tasks       map[protocol.TaskID]*ledger.Task
	// queue is nil if it has not changed.
	queue   *ledger.Queue
	replies map[string]pendingPosition
	// replyKeys keeps their order, in which the index takes them fastest.
	replyKeys []string
}

func newChanges() *changes {
	return &changes{
		tasks:    map[protocol.TaskID]*ledger.Task{},
		attempts: map[protocol.AttemptID]struct{}{}, assignments: map[protocol.AssignmentID]*ledger.Assignment{}, replies: map[string]pendingPosition{},
	}
}

func (c *changes) add(before, after ledger.State, rec *record.Record, position pendingPosition) {
	c.count++
	if after.Attempt != nil {
		c.attempts[after.Attempt.ID] = struct{}{}
	}
	if after.Assignment != before.Assignment {
		c.assignments[after.Assignment.ID] = after.Assignment
	}
	for id, task := range after.Tasks {
		if task != before.Tasks[id] {
			c.tasks[id] = task
		}
	}
	if after.Queue != before.Queue {
		c.queue = after.Queue
	}
	if rec.MutationID != "" {
		key := formatReplyKey(before.Attempt, rec.AssignmentID, rec.MutationID)
		c.replies[key], c.replyKeys = position, append(c.replyKeys, key)
	}
}

// formatReplyKey makes a mutation id unique within its attempt or, before there is one, its assignment.
func formatReplyKey(attempt *ledger.Attempt, assignment protocol.AssignmentID, id protocol.MutationID) string {
	if attempt != nil {
		return string(attempt.ID) + "/" + string(id)
	}
	return string(assignment) + ":" + string(id)
}

// scheduleFlush starts a timer for flushInBackground, unless one is pending. The caller holds mu.
func (e *Engine) scheduleFlush(delay time.Duration) {
	if e.flushScheduled {
		return
	}
	e.flushScheduled = true
	e.startTimer(delay, func() {
		e.mu.Lock()
		e.flushScheduled = false
		e.mu.Unlock()
		e.flushInBackground(min(2*delay, maxFlushDelay))
	})
}

// flushInBackground calls Flush. After a failure it schedules another in retryDelay,
// unless the journal has halted: the mutations to be indexed can then never become durable.
func (e *Engine) flushInBackground(retryDelay time.Duration) {
	err := e.Flush()
	if err == nil {
		return
	}
	e.config.OnError(err)
	if e.journal.Err() == nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.scheduleFlush(retryDelay)
	}
}

// Flush writes every mutation so far to the index.
func (e *Engine) Flush() error {
	e.flushMu.Lock()
	defer e.flushMu.Unlock()
	if e.closed {
		return nil
	}
	// The batch of a failed flush is written first, so that the index never skips a mutation.
	if err := e.writeIndex(); err != nil {
		return err
	}
	e.takeSnapshot()
	return e.writeIndex()
}

// takeSnapshot moves the recent changes to writing, and their attempts' current states to pending.
func (e *Engine) takeSnapshot() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.writing, e.recent = e.recent, newChanges()
	e.pending = snapshot{through: e.last}
	for id := range e.writing.attempts {
		e.pending.attempts = append(e.pending.attempts, *e.attempts[id])
	}
}

// snapshot is the attempts of Engine.writing as they were when it was set aside.
type snapshot struct {
	through  pendingPosition
	attempts []cachedAttempt
}

func (e *Engine) writeIndex() error {
	if e.writing.count == 0 {
		return nil
	}
	batch, err := e.pending.buildBatch(e.writing)
	if err != nil {
		return err
	}
	if err := e.writeBatch(batch); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, written := range e.pending.attempts {
		// An attempt that was mutated since the snapshot stays in memory: the index has only its older state.
		if id := written.state.ID; !written.state.IsActive() && e.attempts[id].state == written.state {
			delete(e.attempts, id)
		}
	}
	e.evictTasks()
	e.writing, e.pending = newChanges(), snapshot{}
	return nil
}

// buildBatch waits for the journal: the index must never be ahead of it.
func (s snapshot) buildBatch(changed *changes) (*index.Batch, error) {
	through, err := s.through.wait()
	if err != nil {
		return nil, err
	}
	batch := &index.Batch{Through: through, Assignments: slices.Collect(maps.Values(changed.assignments)), Tasks: slices.Collect(maps.Values(changed.tasks)), Queue: changed.queue}
	for _, attempt := range s.attempts {
		position, err := attempt.position.wait()
		if err != nil {
			return nil, err
		}
		batch.Attempts = append(batch.Attempts, index.Attempt{State: attempt.state, Commit: position.Commit})
	}
	batch.Replies = make([]index.Reply, len(changed.replyKeys))
	for i, key := range changed.replyKeys {
		position, err := changed.replies[key].wait()
		if err != nil {
			return nil, err
		}
		batch.Replies[i] = index.Reply{Key: key, JournalPosition: position}
	}
	return batch, nil
}
