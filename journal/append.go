package journal

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/ace-authority/ace/journal/internal/layout"
	"github.com/ace-authority/ace/journal/internal/object"
	"github.com/ace-authority/ace/journal/internal/wal"
)

const (
	maxEntrySize     = 64 << 20
	maxEntryPayloads = 8192

	// A batch that has reached either bound takes no more entries.
	maxBatchEntries = 1024
	maxBatchBytes   = 4 << 20

	// Estimates that spare a frame from being grown.
	itemOverhead   = 56
	entryOverhead  = itemOverhead + 72
	commitOverhead = 3072
)

// Entry is one record and the payloads that become durable with it.
type Entry struct {
	// Data is one readable JSON record.
	Data []byte
	// Summary is one line for the commit message.
	Summary  string
	Payloads []*Payload
	// Purge has earlier payloads that are no longer to be kept. Scrub erases them.
	Purge []ObjectID
}

// Ticket stands for a batch of appended entries, which share one commit.
type Ticket struct {
	journal *Journal
	first   Seq
	entries []Entry
	size    int

	done   chan struct{}
	commit ObjectID
	err    error
}

// Append gives e the next sequence number, without any I/O. The entry is written
// when someone waits for it or for a later one; e.Data must not change until then.
func (j *Journal) Append(e Entry) (Seq, *Ticket, error) {
	if len(e.Data) > maxEntrySize || len(e.Payloads) > maxEntryPayloads {
		return 0, nil, fmt.Errorf("an entry of %d bytes and %d payloads exceeds the limit of %d and %d; split it",
			len(e.Data), len(e.Payloads), maxEntrySize, maxEntryPayloads)
	}
	e.Payloads = slices.Clone(e.Payloads)

	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.refusal(); err != nil {
		return 0, nil, err
	}
	for i, p := range e.Payloads {
		if p == nil || p.journal != j || p.discarded {
			return 0, nil, fmt.Errorf("payload %d is not staged in this journal; stage it again", i)
		}
	}
	j.appended++
	ticket := j.openBatch()
	ticket.entries = append(ticket.entries, e)
	ticket.size += entryOverhead + len(e.Data) + len(e.Summary)
	for _, p := range e.Payloads {
		p.appended = true
		ticket.size += itemOverhead + len(p.content)
	}
	return j.appended, ticket, nil
}

// refusal says why the journal takes no writes. The caller holds mu.
func (j *Journal) refusal() error {
	if j.closed {
		return ErrClosed
	}
	return j.halted
}

func (j *Journal) openBatch() *Ticket {
	if n := len(j.queue); n > 0 {
		if last := j.queue[n-1]; len(last.entries) < maxBatchEntries && last.size < maxBatchBytes {
			return last
		}
	}
	ticket := &Ticket{journal: j, first: j.appended, done: make(chan struct{})}
	j.queue = append(j.queue, ticket)
	return ticket
}

// Wait returns the commit that holds the entry, once that is durable. An error
// wraps ErrOutcomeUnknown if the write may have landed; otherwise it has not.
func (t *Ticket) Wait() (ObjectID, error) {
	j := t.journal
	for !t.finished() {
		select {
		case <-t.done:
		case j.turn <- struct{}{}:
			// The first waiter to find the log free writes for all the others, once those that are ready have joined.
			runtime.Gosched()
			backlogged := !t.finished() && !j.writeOldestBatch()
			<-j.turn
			if backlogged {
				j.relieveBacklog(t)
			}
		}
	}
	return t.commit, t.err
}

func (t *Ticket) finished() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// writeOldestBatch finishes the first ticket in the queue, unless too much is
// unpublished. The caller holds the turn.
func (j *Journal) writeOldestBatch() bool {
	j.mu.Lock()
	t, parent, halted := j.queue[0], j.durable.commit, j.halted
	if halted == nil && j.pendingBytes >= maxPendingBytes {
		j.mu.Unlock()
		return false
	}
	j.queue = slices.Delete(j.queue, 0, 1)
	j.mu.Unlock()

	if t.err = halted; halted == nil {
		frame, started := j.encodeBatch(t, parent), time.Now()
		if err := j.log.Write(frame); err != nil {
			// A failed sync cannot be retried: the kernel may have dropped the pages.
			t.err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, j.halt(fmt.Errorf("%w; check the disk and its free space", err)))
		} else {
			t.commit = frame.Commit()
			j.addPending(frame)
			if j.options.OnSync != nil {
				j.options.OnSync(len(t.entries), time.Since(started))
			}
		}
	}
	t.entries = nil
	close(t.done)
	return true
}

func (j *Journal) encodeBatch(t *Ticket, parent ObjectID) wal.Frame {
	frame := wal.NewFrame(t.size + commitOverhead)
	seq := uint64(t.first) - 1
	add := func(role wal.Role, kind object.Kind, content []byte) ObjectID {
		id := object.Hash(kind, content)
		frame = frame.Add(role, seq, id, kind, content)
		return id
	}
	addTree := func(content []byte) ObjectID { return add(wal.Structure, object.Tree, content) }

	summaries := make([]string, len(t.entries))
	for i, e := range t.entries {
		seq++
		summaries[i] = e.Summary
		j.entries.Add(add(wal.Entry, object.Blob, e.Data), addTree)
		for _, p := range e.Payloads {
			if p.staged != "" {
				frame = frame.AddStaged(seq, p.ID, p.staged)
			} else {
				frame = frame.Add(wal.Payload, seq, p.ID, object.Blob, p.content)
			}
		}
		for _, id := range e.Purge {
			add(wal.Structure, object.Blob, tombstone(id))
			frame = frame.AddPurge(seq, id)
		}
	}
	commit := layout.Commit{Tree: j.entries.Root(addTree), Parent: parent, First: uint64(t.first), Last: seq}
	id := add(wal.Structure, object.Commit, commit.Encode(time.Now().Unix(), summaries))
	frame.Seal(j.salt, commit.First, len(t.entries), id)
	return frame
}
