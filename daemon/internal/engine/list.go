package engine

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
)

// Each list joins what is in memory with what is in the index, so that listing never writes the index.
// Both are read under mu: an entry leaves memory only under mu, and only after the index has it.

// newestEntries keeps the limit entries with the highest order, highest first, so that a long queue is not sorted for each of its pages.
type newestEntries[T any] struct {
	entries  []T
	getOrder func(T) uint64
	limit    int
}

// add ignores an entry whose order it has already.
func (n *newestEntries[T]) add(entry T) {
	order := n.getOrder(entry)
	index, isPresent := slices.BinarySearchFunc(n.entries, order, func(other T, order uint64) int { return cmp.Compare(order, n.getOrder(other)) })
	if !isPresent && index < n.limit {
		n.entries = slices.Insert(n.entries, index, entry)[:min(len(n.entries)+1, n.limit)]
	}
}

// addIndexed adds the entry of each of ids to newest.
func addIndexed[ID, T any](newest *newestEntries[T], ids []ID, get func(ID) (T, error)) error {
	for _, id := range ids {
		entry, err := get(id)
		if err != nil {
			return err
		}
		newest.add(entry)
	}
	return nil
}

// ListAttempts returns up to limit attempts that began before the cursor's sequence number, or at any time if that is zero.
func (e *Engine) ListAttempts(request protocol.ListRequest, limit int) ([]*ledger.Attempt, error) {
	before := cmp.Or(request.Cursor, math.MaxUint64)
	newest := &newestEntries[*ledger.Attempt]{getOrder: func(attempt *ledger.Attempt) uint64 { return attempt.FirstSeq }, limit: limit}
	err := e.readDurable(func() error {
		for _, attempt := range e.attempts {
			if state := attempt.state; state.FirstSeq < before && (!request.Active || state.IsActive()) && cmp.Or(request.AssignmentID, state.AssignmentID) == state.AssignmentID {
				newest.add(state)
			}
		}
		if request.Active {
			return nil
		}
		indexed, err := e.index.ListNewestAttempts(request.AssignmentID, before, limit)
		return cmp.Or(err, addIndexed(newest, indexed, e.getAttemptState))
	})
	return newest.entries, err
}

// ListTasks returns up to limit tasks whose number is less than the cursor, or any if that is zero, newest first.
// nameDigest, unless nil, selects those with one name. The checks of a merge queue are not listed.
func (e *Engine) ListTasks(request protocol.TaskListRequest, nameDigest *protocol.Digest, limit int) ([]*ledger.Task, error) {
	before := cmp.Or(request.Cursor, math.MaxUint64)
	newest := &newestEntries[*ledger.Task]{getOrder: func(task *ledger.Task) uint64 { return task.Number }, limit: limit}
	err := e.readDurable(func() error {
		for _, task := range e.tasks {
			if task.MergeCheck == nil && task.Number < before && (!request.Active || !task.State.IsEnded()) && (nameDigest == nil || *nameDigest == task.GetNameDigest()) {
				newest.add(task)
			}
		}
		if request.Active {
			return nil
		}
		indexed, err := e.index.ListNewestTasks(nameDigest, before, limit)
		return cmp.Or(err, addIndexed(newest, indexed, e.getTask))
	})
	return newest.entries, err
}

// FindIDs returns up to limit attempt ids that start with attemptPrefix, and as many task ids that start with taskPrefix.
func (e *Engine) FindIDs(attemptPrefix, taskPrefix string, limit int) (attempts []protocol.AttemptID, tasks []protocol.TaskID, err error) {
	err = e.readDurable(func() (err error) {
		if attempts, err = e.index.FindAttemptIDs(attemptPrefix, limit); err != nil {
			return err
		}
		tasks, err = e.index.FindTaskIDs(taskPrefix, limit)
		attempts, tasks = joinPrefixed(attempts, e.attempts, attemptPrefix, limit), joinPrefixed(tasks, e.tasks, taskPrefix, limit)
		return err
	})
	return attempts, tasks, err
}

func joinPrefixed[ID ~string, T any](ids []ID, inMemory map[ID]T, prefix string, limit int) []ID {
	for id := range inMemory {
		if strings.HasPrefix(string(id), prefix) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	return ids[:min(len(ids), limit)]
}
