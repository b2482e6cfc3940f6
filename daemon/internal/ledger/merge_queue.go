package ledger

import (
	"maps"
	"reflect"
	"slices"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// MergeQueue is the state of one branch's queue, apart from its members: those are the tasks whose Merge names it.
type MergeQueue struct {
	// Batch is nil between two batches.
	Batch *MergeBatch
	// Suspects are the unmerged tasks of the last batch that failed, in its order.
	Suspects []protocol.TaskID
	// MergedTasks are the latest that were merged while a failure was being bisected. Their checks also apply to the batches that follow.
	MergedTasks []protocol.TaskID
	// RejectionCount counts the tasks that have failed alone, and MergedCount those that were merged since the latest.
	RejectionCount, MergedCount int
	// SizeLimit, unless zero, bounds a batch. It keeps the cost linear if most tasks fail, as they do on a broken branch.
	SizeLimit int
}

// MergeBatch is a sequence of merges onto one head of the branch.
type MergeBatch struct {
	record.MergeBatchBuilt
	// Commits and Checks are those of record.MergeBatchCommitted. Commits is empty before that.
	Commits []protocol.Commit
	Checks  []record.TaskSubmitted
	// PassedCount counts the Checks that have succeeded. IsChecking is set once the next has been submitted.
	PassedCount int
	IsChecking  bool
	// Failure is the outcome of that next check, if it has ended without success.
	Failure *record.TaskOutcome
	// FailedAttempt is the attempt of that check, if it had one.
	FailedAttempt protocol.AttemptID
}

// GetHead returns the commit that the branch is to get, or "" if the batch has no commits yet.
func (b *MergeBatch) GetHead() protocol.Commit {
	if len(b.Commits) == 0 {
		return ""
	}
	return b.Commits[len(b.Commits)-1]
}

// HasPassed reports whether the branch may move to the batch's head. b may be nil.
func (b *MergeBatch) HasPassed() bool {
	return b != nil && len(b.Commits) > 0 && b.PassedCount == len(b.Checks)
}

// GetPendingCheck returns the first of Checks that has not succeeded, or nil. b may be nil.
func (b *MergeBatch) GetPendingCheck() *record.TaskSubmitted {
	if b == nil || b.PassedCount == len(b.Checks) {
		return nil
	}
	return &b.Checks[b.PassedCount]
}

// ListTaskIDs returns the tasks of the batch, in order.
func (b *MergeBatch) ListTaskIDs() (ids []protocol.TaskID) {
	for _, entry := range b.Entries {
		ids = append(ids, entry.Task)
	}
	return ids
}

// ListMembers returns those of the batch's tasks that are still queued with the same candidate. tasks may lack others.
func (b *MergeBatch) ListMembers(tasks map[protocol.TaskID]*Task) (members []*Task) {
	for _, entry := range b.Entries {
		if task := tasks[entry.Task]; task != nil && task.IsQueuedIn(b.Queue) && task.Merge.Head == entry.Head {
			members = append(members, task)
		}
	}
	return members
}

// IsCurrent reports whether each task of the batch is still queued as it was. tasks may lack those that are not active.
func (b *MergeBatch) IsCurrent(tasks map[protocol.TaskID]*Task) bool {
	return !slices.ContainsFunc(b.Entries, func(entry protocol.MergeEntry) bool {
		task := tasks[entry.Task]
		return task == nil || !task.IsQueuedIn(b.Queue) || task.Merge.Head != entry.Head || task.Merge.Terms.IsSquash != entry.IsSquash
	})
}

// GetMergeQueue returns the zero value for a queue that has had no batch. q may be nil.
func (q *Queue) GetMergeQueue(id protocol.MergeQueueID) MergeQueue {
	if q == nil {
		return MergeQueue{}
	}
	return q.Merges[id]
}

// FindBatch returns the batch that ref names, or a Conflict if that is not the current one of its queue.
func (q *Queue) FindBatch(ref protocol.BatchRef) (*MergeBatch, error) {
	if batch := q.GetMergeQueue(ref.Queue).Batch; batch != nil && batch.Draft == ref.Draft {
		return batch, nil
	}
	return nil, newStaleMergeError("batch %s is not the current one of merge queue %.40s", ref.Draft.Short(), ref.Queue)
}

func newStaleMergeError(format string, args ...any) error {
	return protocol.Errorf(protocol.Conflict, format, args...).WithReason(protocol.StaleGeneration).WithNext("read the merge queue again")
}

// editMergeQueue calls edit with a copy of the queue and of its batch.
func (d *draft) editMergeQueue(id protocol.MergeQueueID, edit func(*MergeQueue)) {
	queue := d.editQueue()
	edited, merges := queue.Merges[id], map[protocol.MergeQueueID]MergeQueue{}
	if edited.Batch != nil {
		edited.Batch = new(*edited.Batch)
	}
	edit(&edited)
	maps.Copy(merges, queue.Merges)
	merges[id], queue.Merges = edited, merges
	queue.MergeEventCount++
}

func (d *draft) applyMergeQueueEmptied(e record.MergeQueueEmptied) {
	queue := d.editQueue()
	queue.Merges = maps.Clone(queue.Merges)
	delete(queue.Merges, e.Queue)
}

func (s State) checkMergeQueueEmptied(e record.MergeQueueEmptied) error {
	if s.Queue.GetMergeQueue(e.Queue).Batch != nil {
		return newStaleMergeError("merge queue %s has a batch", e.Queue)
	}
	return nil
}

func (d *draft) applyMergeBatchBuilt(e record.MergeBatchBuilt) {
	d.editMergeQueue(e.Queue, func(q *MergeQueue) { q.Batch = &MergeBatch{MergeBatchBuilt: e} })
}

func (s State) checkMergeBatchBuilt(e record.MergeBatchBuilt) error {
	built := &MergeBatch{MergeBatchBuilt: e}
	switch earlier, ids := s.Queue.GetMergeQueue(e.Queue).Batch, built.ListTaskIDs(); {
	case len(ids) == 0 || len(ids) > protocol.MaxMergeBatch || len(slices.Compact(slices.Sorted(slices.Values(ids)))) != len(ids):
		return protocol.Invalid("a batch has 1 to %d distinct tasks, got %d", protocol.MaxMergeBatch, len(ids))
	case earlier != nil && earlier.GetHead() != "" || !built.IsCurrent(s.Tasks):
		return newStaleMergeError("merge queue %s has another batch, or a task has left it", e.Queue)
	}
	return nil
}

func (d *draft) applyMergeBatchCommitted(e record.MergeBatchCommitted) {
	d.editMergeQueue(e.Queue, func(q *MergeQueue) { q.Batch.Commits, q.Batch.Checks = e.Commits, e.Checks })
}

func (s State) checkMergeBatchCommitted(e record.MergeBatchCommitted) error {
	batch, err := s.Queue.FindBatch(e.BatchRef)
	if err != nil {
		return err
	}
	if batch.GetHead() != "" || len(e.Commits) != len(batch.Entries) {
		return newStaleMergeError("batch %s has its commits already, or does not have %d entries", e.Draft.Short(), len(e.Commits))
	}
	for _, check := range e.Checks {
		if c := check.MergeCheck; c == nil || c.BatchRef != e.BatchRef || c.Head != e.Commits[len(e.Commits)-1] || check.Base != batch.Base || !check.IsRerun {
			return protocol.Invalid("task %s does not check the head of batch %s against its base", check.ID, e.Draft.Short())
		}
	}
	return nil
}

// checkMergeCheckSubmitted allows only the next check of the current batch.
func (s State) checkMergeCheckSubmitted(e record.TaskSubmitted) error {
	batch, err := s.Queue.FindBatch(e.MergeCheck.BatchRef)
	if err == nil && (batch.IsChecking || s.Tasks[e.ID] != nil || !reflect.DeepEqual(batch.GetPendingCheck(), &e)) {
		return newStaleMergeError("task %s is not the next check of batch %s", e.ID, batch.Draft.Short())
	}
	return err
}

func (d *draft) applyMergeCheckSubmitted(check *Task) {
	check.Submitter, check.Submitters = check.MergeCheck.Requester, []uint32{check.MergeCheck.Requester}
	d.editMergeQueue(check.MergeCheck.Queue, func(q *MergeQueue) { q.Batch.IsChecking = true })
	for _, id := range check.MergeCheck.Sources {
		source := d.editTask(id)
		source.MergeChecks = appendCopy(source.MergeChecks, check.ID)
	}
}

// IsAwaitedCheck reports whether the batch of check, which has a MergeCheck, still waits for its outcome.
func (q *Queue) IsAwaitedCheck(check *Task) bool {
	pending := q.GetMergeQueue(check.MergeCheck.Queue).Batch.GetPendingCheck()
	return pending != nil && pending.ID == check.ID
}

func (d *draft) applyMergeCheckEnded(check *Task) {
	if !d.Queue.IsAwaitedCheck(check) {
		return
	}
	d.editMergeQueue(check.MergeCheck.Queue, func(q *MergeQueue) {
		if check.State == protocol.TaskSucceeded {
			q.Batch.PassedCount, q.Batch.IsChecking = q.Batch.PassedCount+1, false
		} else {
			q.Batch.Failure, q.Batch.FailedAttempt = new(check.TaskOutcome), check.GetLatestAttemptID()
		}
	})
}

func (d *draft) applyMergeAdopted(e record.MergeAdopted) {
	d.skipWorker(d.Attempt.Gate.Revisions, Candidate{Head: e.Head})
}

func (s State) checkMergeAdopted(e record.MergeAdopted) error {
	if task := s.Tasks[s.Attempt.Task.ID]; task == nil || task.MergeCheck == nil || task.MergeCheck.Head != e.Head || len(s.Attempt.Scopes) > 0 {
		return protocol.Errorf(protocol.Conflict, "attempt %s is not a new check of commit %s", s.Attempt.ID, e.Head.Short())
	}
	return nil
}

func (d *draft) applyMergeBatchEnded(e record.MergeBatchEnded) {
	d.editMergeQueue(e.Queue, func(q *MergeQueue) {
		ids, carried := q.Batch.ListTaskIDs(), q.Batch.Carried
		switch q.Batch = nil; {
		case e.Result == record.BatchMerged:
			q.recordMerge(ids, carried)
		case e.Result == record.BatchFailed && len(ids) > 1:
			q.Suspects = ids
		case e.Result == record.BatchFailed:
			// One bad task says nothing of the others, so only a second one limits the batches.
			if q.RejectionCount++; q.RejectionCount > 1 {
				q.SizeLimit = max(q.MergedCount, 1)
			}
			q.Suspects, q.MergedCount = nil, 0
		}
	})
}

func (q *MergeQueue) recordMerge(ids, carried []protocol.TaskID) {
	if len(q.Suspects) == 0 && (q.SizeLimit == 0 || q.SizeLimit >= protocol.MaxMergeBatch) {
		*q = MergeQueue{}
		return
	}
	q.Suspects = slices.DeleteFunc(slices.Clone(q.Suspects), func(id protocol.TaskID) bool { return slices.Contains(ids, id) })
	q.MergedTasks, q.MergedCount, q.SizeLimit = slices.Concat(q.MergedTasks, ids, carried), q.MergedCount+len(ids), min(2*q.SizeLimit, protocol.MaxMergeBatch)
	q.MergedTasks = q.MergedTasks[max(len(q.MergedTasks)-protocol.MaxMergeBatch, 0):]
}

func (s State) checkMergeBatchEnded(e record.MergeBatchEnded) error {
	batch, err := s.Queue.FindBatch(e.BatchRef)
	if err == nil && e.Result != record.BatchAbandoned && (e.Result != record.BatchMerged || !batch.HasPassed()) && (e.Result != record.BatchFailed || batch.Failure == nil) {
		return protocol.Errorf(protocol.Conflict, "the checks of batch %s do not give the result %.40q", e.Draft.Short(), e.Result)
	}
	return err
}

// isPassedMerge reports whether candidate is a merge of the attempt's current one with its forge's base, and has passed
// its checks: in the current batch, or in an earlier one that pushed it.
func (s State) isPassedMerge(candidate protocol.Candidate) bool {
	current, queue := s.Attempt.GetCurrentCandidate(), s.Attempt.Task.ForgeQueue
	if queue == "" || candidate.CandidateGeneration != current.CandidateGeneration {
		return false
	}
	if s.Attempt.findEffect(func(e Effect) bool { return e.Operation == protocol.PullUpdate && e.Candidate == candidate }) != nil {
		return true
	}
	batch := s.Queue.GetMergeQueue(queue).Batch
	return batch.HasPassed() && batch.GetHead() == candidate.Head && batch.Entries[0].Task == s.Attempt.Task.ID && batch.Entries[0].Head == current.Head
}

// AllowMergeEvents is AllowTaskEvents for events of which each depends on those before it.
func (s State) AllowMergeEvents(events record.Events) (record.Events, error) {
	for _, event := range events {
		if err := s.checkTaskEvent(event); err != nil {
			return nil, err
		}
		s = Apply(s, &record.Record{Events: record.Events{event}}, 0)
	}
	return events, nil
}
