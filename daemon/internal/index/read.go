package index

import (
	"bytes"
	"encoding/binary"
	"math"
	"runtime/debug"

	"go.etcd.io/bbolt"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/protocol"
)

// view calls read with the bucket, unless nothing was ever written to it.
func (x *Index) view(name []byte, read func(*bbolt.Bucket) error) error {
	err := x.db.View(func(tx *bbolt.Tx) (err error) {
		defer recoverCorruption(&err, debug.SetPanicOnFault(true))
		if bucket := tx.Bucket(name); bucket != nil {
			return read(bucket)
		}
		return nil
	})
	return x.wrapError("read", err)
}

func get[T any](x *Index, name, key []byte) (value *T, err error) {
	err = x.view(name, func(bucket *bbolt.Bucket) error {
		data := bucket.Get(key)
		if data == nil {
			return nil
		}
		value = new(T)
		return protocol.Decode(data, value)
	})
	return value, err
}

// GetAttempt returns nil for an unknown id.
func (x *Index) GetAttempt(id protocol.AttemptID) (*Attempt, error) {
	return get[Attempt](x, attemptsBucket, []byte(id))
}

// GetAssignment returns nil for an unknown id.
func (x *Index) GetAssignment(id protocol.AssignmentID) (*ledger.Assignment, error) {
	return get[ledger.Assignment](x, assignmentsBucket, []byte(id))
}

// GetReplyPosition returns the zero JournalPosition for an unknown key.
func (x *Index) GetReplyPosition(key string) (position JournalPosition, err error) {
	err = x.view(repliesBucket, func(bucket *bbolt.Bucket) error {
		if data := bucket.Get([]byte(key)); data != nil {
			position = JournalPosition{journal.Seq(binary.BigEndian.Uint64(data)), journal.ObjectID(data[8:])}
		}
		return nil
	})
	return position, err
}

// GetTask returns nil for an unknown id.
func (x *Index) GetTask(id protocol.TaskID) (*ledger.Task, error) {
	return get[ledger.Task](x, tasksBucket, []byte(id))
}

// GetQueue returns nil if there has been no task.
func (x *Index) GetQueue() (*ledger.Queue, error) { return get[ledger.Queue](x, metaBucket, queueKey) }

// ListActiveAttempts returns the attempts of which something may still run.
func (x *Index) ListActiveAttempts() ([]protocol.AttemptID, error) {
	return listKeys[protocol.AttemptID](x, activeBucket, "", math.MaxInt)
}

// ListActiveTasks returns the tasks on which the scheduler may still act.
func (x *Index) ListActiveTasks() ([]protocol.TaskID, error) {
	return listKeys[protocol.TaskID](x, activeTasksBucket, "", math.MaxInt)
}

// FindAttemptIDs returns up to limit ids that start with prefix.
func (x *Index) FindAttemptIDs(prefix string, limit int) ([]protocol.AttemptID, error) {
	return listKeys[protocol.AttemptID](x, attemptsBucket, prefix, limit)
}

// FindTaskIDs returns up to limit ids that start with prefix.
func (x *Index) FindTaskIDs(prefix string, limit int) ([]protocol.TaskID, error) {
	return listKeys[protocol.TaskID](x, tasksBucket, prefix, limit)
}

func listKeys[ID ~string](x *Index, name []byte, prefix string, limit int) (ids []ID, err error) {
	err = x.view(name, func(bucket *bbolt.Bucket) error {
		cursor := bucket.Cursor()
		for key, _ := cursor.Seek([]byte(prefix)); key != nil && len(ids) < limit && bytes.HasPrefix(key, []byte(prefix)); key, _ = cursor.Next() {
			ids = append(ids, ID(key))
		}
		return nil
	})
	return ids, err
}

// ListNewestAttempts returns up to limit attempts that began before a sequence number: all of them, or those of one assignment.
func (x *Index) ListNewestAttempts(assignment protocol.AssignmentID, before uint64, limit int) ([]protocol.AttemptID, error) {
	return listNewest[protocol.AttemptID](x, orderBucket, string(assignment), before, limit)
}

// ListNewestTasks returns up to limit tasks whose number is less than before: all of them, or those whose name has the digest.
func (x *Index) ListNewestTasks(nameDigest *protocol.Digest, before uint64, limit int) ([]protocol.TaskID, error) {
	group := ""
	if nameDigest != nil {
		group = nameDigest.String()
	}
	return listNewest[protocol.TaskID](x, taskOrderBucket, group, before, limit)
}

func listNewest[ID ~string](x *Index, name []byte, group string, before uint64, limit int) (ids []ID, err error) {
	bound := encodeOrderKey(group, before)
	err = x.view(name, func(bucket *bbolt.Bucket) error {
		cursor := bucket.Cursor()
		step := cursor.Prev
		if key, _ := cursor.Seek(bound); key == nil {
			step = cursor.Last
		}
		for key, id := step(); len(ids) < limit && bytes.HasPrefix(key, bound[:len(bound)-8]); key, id = cursor.Prev() {
			ids = append(ids, ID(id))
		}
		return nil
	})
	return ids, err
}
