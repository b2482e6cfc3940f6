// Package index keeps what can be derived from the journal, so that neither
// start-up nor memory grows with history. Deleting it loses nothing.
package index

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"

	"go.etcd.io/bbolt"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/protocol"
)

// layout changes whenever the stored types, or the state that a replay gives, do. An index of another layout is rebuilt.
const layout = 13

var (
	metaBucket        = []byte("meta")
	attemptsBucket    = []byte("attempts")
	assignmentsBucket = []byte("assignments")
	activeBucket      = []byte("active")
	// orderBucket maps an assignment id, or none, and a first sequence number to an attempt.
	orderBucket       = []byte("order")
	tasksBucket       = []byte("tasks")
	activeTasksBucket = []byte("active tasks")
	// taskOrderBucket maps the digest of a task's name, or nothing, and its number to the task.
	taskOrderBucket = []byte("task order")
	queueKey        = []byte("queue")
	repliesBucket   = []byte("replies")
	metaKey         = []byte("position")
)

// JournalPosition is where a mutation is in the journal.
type JournalPosition struct {
	Seq    journal.Seq
	Commit journal.ObjectID
}

// Attempt is an attempt's state and the commit that holds its last mutation.
type Attempt struct {
	State  *ledger.Attempt
	Commit journal.ObjectID
}

// Reply locates the record with the first reply to a mutation id.
type Reply struct {
	Key string
	JournalPosition
}

// Batch is everything that changed up to one position.
type Batch struct {
	Through     JournalPosition
	Attempts    []Attempt
	Assignments []*ledger.Assignment
	Tasks       []*ledger.Task
	// Queue is nil if it has not changed.
	Queue   *ledger.Queue
	Replies []Reply
}

type meta struct {
	Layout  int
	Journal journal.ObjectID
	Through JournalPosition
}

// Index is safe for concurrent use.
type Index struct {
	db      *bbolt.DB
	path    string
	journal journal.ObjectID
}

// Open returns the index at path and the position up to which it is complete. It replaces the index with
// an empty one if it is unreadable, has another layout or journal, or if hasPosition rejects its position.
func Open(path string, journalID journal.ObjectID, hasPosition func(JournalPosition) bool) (*Index, JournalPosition, error) {
	index := &Index{path: path, journal: journalID}
	if err := index.open(path); err == nil {
		stored, err := get[meta](index, metaBucket, metaKey)
		if err == nil && (stored == nil || stored.Layout == layout && stored.Journal == journalID && hasPosition(stored.Through)) {
			if stored == nil {
				return index, JournalPosition{}, nil
			}
			return index, stored.Through, nil
		}
		_ = index.Close()
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, JournalPosition{}, err
	}
	return index, JournalPosition{}, index.open(path)
}

// open refuses a truncated file, on which bbolt would panic or fault, now or later.
func (x *Index) open(path string) (err error) {
	defer recoverCorruption(&err, debug.SetPanicOnFault(true))
	if x.db, err = bbolt.Open(path, 0o600, &bbolt.Options{FreelistType: bbolt.FreelistMapType}); err != nil {
		return err
	}
	var size int64
	_ = x.db.View(func(tx *bbolt.Tx) error { size = tx.Size(); return nil })
	if info, err := os.Stat(path); err == nil && info.Size() < size {
		return errors.Join(fmt.Errorf("%s is truncated", path), x.Close())
	}
	return nil
}

// recoverCorruption is deferred wherever bbolt reads pages, as it panics or faults on one that is damaged.
func recoverCorruption(err *error, panicOnFault bool) {
	debug.SetPanicOnFault(panicOnFault)
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the index is damaged: %v", cause)
	}
}

// Close releases the file.
func (x *Index) Close() error { return x.db.Close() }

// Write applies a batch atomically. Everything in it must already be durable in the journal.
func (x *Index) Write(batch *Batch) error {
	err := x.db.Update(func(tx *bbolt.Tx) (err error) {
		defer recoverCorruption(&err, debug.SetPanicOnFault(true))
		w := writer{tx: tx}
		for _, attempt := range batch.Attempts {
			state, id := attempt.State, []byte(attempt.State.ID)
			w.encode(attemptsBucket, id, attempt)
			w.put(orderBucket, encodeOrderKey("", state.FirstSeq), id)
			w.put(orderBucket, encodeOrderKey(string(state.AssignmentID), state.FirstSeq), id)
			w.setMember(activeBucket, id, state.IsActive())
		}
		for _, task := range batch.Tasks {
			id := []byte(task.ID)
			w.encode(tasksBucket, id, task)
			if w.setMember(activeTasksBucket, id, task.IsActive()); task.MergeCheck == nil {
				w.put(taskOrderBucket, encodeOrderKey("", task.Number), id)
				w.put(taskOrderBucket, encodeOrderKey(task.GetNameDigest().String(), task.Number), id)
			}
		}
		if batch.Queue != nil {
			w.encode(metaBucket, queueKey, batch.Queue)
		}
		for _, assignment := range batch.Assignments {
			w.encode(assignmentsBucket, []byte(assignment.ID), assignment)
		}
		for _, reply := range batch.Replies {
			position := binary.BigEndian.AppendUint64(make([]byte, 0, 8+len(reply.Commit)), uint64(reply.Seq))
			w.put(repliesBucket, []byte(reply.Key), append(position, reply.Commit[:]...))
		}
		w.encode(metaBucket, metaKey, meta{layout, x.journal, batch.Through})
		return w.err
	})
	return x.wrapError("write", err)
}

// wrapError returns err, which the access named by verb gave, as a refusal. It returns nil for nil.
func (x *Index) wrapError(verb string, err error) error {
	if err == nil {
		return nil
	}
	return protocol.Errorf(protocol.EvidenceUnavailable, "%s the index %s: %v", verb, x.path, err).
		WithNext("check the disk and its free space, or run ace-assign journal rebuild-index")
}

func encodeOrderKey(group string, seq uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte(group+"\x00"), seq)
}

// writer keeps the first error, which then fails the transaction.
type writer struct {
	tx  *bbolt.Tx
	err error
}

func (w *writer) put(name, key, value []byte) {
	bucket := w.tx.Bucket(name)
	if bucket == nil && w.err == nil {
		bucket, w.err = w.tx.CreateBucket(name)
	}
	if w.err == nil {
		w.err = bucket.Put(key, value)
	}
}

func (w *writer) encode(name, key []byte, value any) {
	data, err := protocol.Encode(value)
	if err != nil {
		w.err = fmt.Errorf("encode %s: %w", key, err)
	}
	w.put(name, key, data)
}

// setMember adds key to the set in the named bucket, or removes it.
func (w *writer) setMember(name, key []byte, isMember bool) {
	if isMember {
		w.put(name, key, nil)
	} else if bucket := w.tx.Bucket(name); bucket != nil {
		w.err = errors.Join(w.err, bucket.Delete(key))
	}
}
