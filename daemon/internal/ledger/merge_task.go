package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// TaskMerge is a task's latest merge.
type TaskMerge struct {
	// State is empty if there is none.
	State protocol.MergeState
	Terms record.MergeTerms
	// Head is the candidate that was queued.
	Head protocol.Commit
	// End is the latest MergeEnded, which was for the candidate of EndAttempt. Both outlast a retry, whose worker is told of it.
	End        record.MergeEnded
	EndAttempt protocol.AttemptID
	// IsEndOutdated is set once another candidate has succeeded, or the task has started again without its work.
	IsEndOutdated bool
	// IsRetryDue is set from a failure that a retry follows until the task is queued again.
	IsRetryDue bool
	// CheckSources has those of every End.
	CheckSources []protocol.TaskID
	// Commit is a commit of a branch that has the candidate, or empty.
	Commit protocol.Commit
	// Accepted is set while the queue's retry of an accepted candidate is in progress.
	Accepted *AcceptedWork
	// EarlierHead and EarlierCommit are Head and Commit of the latest candidate that was merged before a retry.
	EarlierHead, EarlierCommit protocol.Commit
}

// AcceptedWork is an attempt that has succeeded, with its task's fields of those names at the time.
type AcceptedWork struct {
	Attempt      protocol.AttemptID
	Base, Origin protocol.Commit
	BaseHeads    []protocol.Commit
}

// IsQueuedIn reports whether the task is a member of the queue.
func (t *Task) IsQueuedIn(id protocol.MergeQueueID) bool {
	return t.Merge.State == protocol.MergeQueued && t.Merge.Terms.Queue == id
}

// IsMerging reports whether the task is in a merge queue, or will enter one unless it fails.
func (t *Task) IsMerging() bool {
	return t.Merge.State == protocol.MergeQueued || t.Merge.State == protocol.MergePending
}

// FindMergeFailure returns why the candidate of attempt id has left the merge queue unmerged, or nil.
func (t *Task) FindMergeFailure(id protocol.AttemptID) *record.MergeEnded {
	if t.Merge.End.Cause == "" || t.Merge.EndAttempt != id {
		return nil
	}
	return &t.Merge.End
}

// getAttemptGoal returns the goal that keeps an attempt open. A merge into a repository follows the attempt's end.
func (t *Task) getAttemptGoal() protocol.Goal {
	if t.MergeTerms != nil && !t.MergeTerms.IsForge {
		return ""
	}
	return t.Policy.Goal
}

// resetMerge is for a submission.
func (t *Task) resetMerge() {
	if t.From == "" {
		t.Merge.IsEndOutdated, t.Conflicts = true, nil
	}
	if t.Merge.Accepted = nil; t.Merge.Commit != "" {
		t.Merge.EarlierHead, t.Merge.EarlierCommit = t.Merge.Head, t.Merge.Commit
	}
	if t.Merge.State, t.Merge.Head, t.Merge.Commit = "", "", ""; t.MergeTerms != nil {
		t.Merge.State, t.Merge.Terms = protocol.MergePending, *t.MergeTerms
	}
}

// advanceMerge is for the task's end. A pending merge enters its queue in the same record, so no crash can lose it.
func (t *Task) advanceMerge() {
	if t.State == protocol.TaskSucceeded {
		t.Merge.IsEndOutdated, t.Conflicts = t.Merge.EndAttempt != t.Attempt, nil
	}
	switch t.Merge.Accepted = nil; {
	// A supervisor has merged the pull request after it had left the queue. The runner records the forge's commit.
	case t.Merge.State == protocol.Unmerged && t.Merge.Terms.IsForge && t.State == protocol.TaskSucceeded:
		t.Merge.State, t.Merge.Head, t.Merge.End = protocol.MergeQueued, t.Head, record.MergeEnded{}
	case !t.IsMerging():
	case t.State == protocol.TaskSucceeded:
		t.Merge.State, t.Merge.Head = protocol.MergeQueued, t.Head
	default:
		t.Merge.State, t.Merge.IsRetryDue = protocol.Unmerged, false
	}
}

func (d *draft) applyMergeRequested(e record.MergeRequested) {
	task := d.editTask(e.Task)
	task.Merge.State, task.Merge.Terms, task.Merge.Head, task.Merge.End = protocol.MergeQueued, e.MergeTerms, e.Head, record.MergeEnded{}
	task.EnvironmentID = cmp.Or(e.EnvironmentID, task.EnvironmentID)
	d.editQueue().MergeEventCount++
	if task.State == protocol.TaskNeedsApproval {
		task.TaskOutcome = record.TaskOutcome{State: protocol.TaskRunning}
	}
}

func (s State) checkMergeRequested(e record.MergeRequested) error {
	task := s.Tasks[e.Task]
	switch {
	case task == nil || task.MergeCheck != nil:
		return NewMissingTaskError(e.Task)
	case task.Merge.IsRetryDue:
		return protocol.Errorf(protocol.Conflict, "task %s is about to be retried", e.Task).WithNext("wait for it")
	case !e.IsForge && (task.State != protocol.TaskSucceeded || task.Head != e.Head):
		return protocol.Errorf(protocol.Conflict, "task %s is %s, and only one that has succeeded can be merged", e.Task, task.State).WithNext(hint.ShowTask, e.Task)
	case !e.IsForge:
		return nil
	}
	attempt := s.TaskAttempts[task.Attempt]
	if task.MergeTerms == nil || *task.MergeTerms != e.MergeTerms || !task.IsStarted || attempt.Outcome.State.Ended() || !attempt.IsAccepted() ||
		attempt.HasOpenScope() || attempt.GetCurrentCandidate().Head != e.Head {
		return protocol.Errorf(protocol.Conflict, "task %s has no open attempt whose accepted candidate is for that forge", e.Task).WithNext(hint.ShowTask, e.Task)
	}
	return nil
}

// IsCandidateFailure reports whether a task that is unmerged for cause needs a change of its candidate.
func IsCandidateFailure(cause protocol.Cause) bool {
	return slices.Contains([]protocol.Cause{protocol.MergeConflict, protocol.MergeCheckFailed, protocol.ProtectedChanged, protocol.InputsChanged}, cause)
}

// hasMergeRetry reports whether a retry follows a failed merge. A compiled context holds only for the base that it was compiled at.
func (t *Task) hasMergeRetry() bool {
	return t.RetriesUsed < t.Policy.Retries && len(t.Attempts) < protocol.MaxTaskAttempts && t.Registration.CompiledContext == nil
}

// MayStartWorker reports whether the task can get a worker without being submitted again.
func (t *Task) MayStartWorker() bool {
	return !t.State.IsEnded() || t.State == protocol.TaskSucceeded && t.Merge.State != protocol.Merged && t.hasMergeRetry()
}

func (d *draft) applyMergeEnded(e record.MergeEnded) {
	task := d.editTask(e.Task)
	wasMerging := task.IsMerging()
	d.editQueue().MergeEventCount++
	task.Merge.End, task.Merge.EndAttempt, task.Merge.IsEndOutdated, task.Merge.IsRetryDue = e, task.Attempt, false, false
	for _, id := range e.CheckSources {
		task.Merge.CheckSources = appendUnique(task.Merge.CheckSources, id)
	}
	task.addOptionPayloads(e.Error)
	if id := task.Merge.Terms.Queue; e.IsContained && len(d.Queue.GetMergeQueue(id).Suspects) > 0 {
		d.editMergeQueue(id, func(q *MergeQueue) { q.MergedTasks = appendCopy(q.MergedTasks, e.Task) })
	}
	outcome := record.TaskOutcome{State: protocol.TaskMerged, Head: task.Merge.Head}
	switch {
	case e.Cause == "":
		task.Merge.State, task.Merge.Commit = protocol.Merged, e.Commit
	case IsCandidateFailure(e.Cause) && task.hasMergeRetry():
		task.Merge.State, task.Merge.IsRetryDue = protocol.MergePending, true
		return
	default:
		task.Merge.State, outcome.State, outcome.Cause = protocol.Unmerged, task.State, e.Cause
	}
	// A task that has not ended gets its notice when it does.
	if task.MergeTerms != nil && task.State.IsEnded() && wasMerging {
		task.addNotice(outcome, d.record.Time)
	}
}

func (s State) checkMergeEnded(e record.MergeEnded) error {
	task := s.Tasks[e.Task]
	isWithdrawal := e.Cause == protocol.Terminated || e.Cause == protocol.Interrupted
	if task == nil || task.Merge.State != protocol.MergeQueued && (!isWithdrawal || !task.canWithdraw(e.Cause)) {
		return newStaleMergeError("task %s is in no merge queue", e.Task)
	}
	if batch := s.Queue.GetMergeQueue(task.Merge.Terms.Queue).Batch; isWithdrawal && batch.HasPassed() && slices.Contains(batch.ListMembers(s.Tasks), task) {
		return protocol.Errorf(protocol.Conflict, "task %s has passed the checks of its merge, and the branch may have moved already", e.Task).WithNext(hint.FinishMerge)
	}
	if e.Cause != "" || e.IsContained && !task.Merge.Terms.IsForge {
		return nil
	}
	if task.Merge.Terms.IsForge {
		if !s.TaskAttempts[task.Attempt].hasMergedPullRequest() {
			return protocol.Errorf(protocol.Conflict, "attempt %s has not merged its pull request", task.Attempt)
		}
		return nil
	}
	if batch := s.Queue.GetMergeQueue(task.Merge.Terms.Queue).Batch; batch.HasPassed() {
		if index := slices.Index(batch.ListTaskIDs(), e.Task); index >= 0 && batch.Entries[index].Head == task.Merge.Head && batch.Commits[index] == e.Commit {
			return nil
		}
	}
	return protocol.Errorf(protocol.Conflict, "commit %s is not that of task %s in a batch that has passed its checks", e.Commit.Short(), e.Task)
}

// canWithdraw reports whether cancelling the task, which has ended, for cause changes its merge. Terminating one that is
// in no queue marks it, so that a merge of all tasks leaves it out.
func (t *Task) canWithdraw(cause protocol.Cause) bool {
	if t.IsMerging() {
		return t.State.IsEnded()
	}
	isMarked := t.Merge.State == protocol.Unmerged && t.Merge.End.Cause == cause
	return cause == protocol.Terminated && t.State == protocol.TaskSucceeded && t.Merge.State != protocol.Merged && t.MergeCheck == nil && !isMarked
}

// requeueForMerge is the part of a TaskRequeued that changes the task's base.
func (t *Task) requeueForMerge(e record.TaskRequeued) {
	if accepted := t.Merge.Accepted; e.Reason == record.RequeueRestore {
		t.Policy.Base, t.Base, t.BaseHeads, t.IsRebased, t.IsRerun = accepted.Origin, accepted.Base, accepted.BaseHeads, false, true
		t.Merge.State, t.Merge.EndAttempt, t.Merge.Accepted, t.Conflicts = protocol.Unmerged, e.Attempt, nil, nil
	} else if e.Base != "" {
		if t.State == protocol.TaskSucceeded {
			t.Merge.Accepted = &AcceptedWork{Attempt: t.Attempt, Base: t.Base, Origin: t.Policy.Base, BaseHeads: t.BaseHeads}
		}
		t.Policy.Base, t.Base, t.IsRebased, t.IsRerun, t.Merge.IsRetryDue, t.FinishedAt = e.Base, "", true, false, false, time.Time{}
	}
}

// checkMergeRetry is the rule for a TaskRequeued that has a Base.
func (s State) checkMergeRetry(e record.TaskRequeued) error {
	task := s.Tasks[e.Task]
	if task == nil || !task.Merge.IsRetryDue || task.CancelCause != "" || s.TaskAttempts[task.Attempt].IsActive() || e.Reason != record.RequeueRetry ||
		e.Base != task.Merge.End.Base || e.From != task.Attempt || slices.Contains(task.Attempts, e.Attempt) {
		return protocol.Errorf(protocol.Conflict, "task %s is not to be retried on %s", e.Task, e.Base.Short())
	}
	return nil
}

// ListMergeOrder returns the members of queue id that can be merged now: in the order of submission, dependencies first.
// awaited has, for each other member, the dependency that is still to enter the queue.
func (w *Workload) ListMergeOrder(id protocol.MergeQueueID) (ordered []*Task, awaited map[protocol.TaskID]protocol.TaskID) {
	members := slices.DeleteFunc(slices.Clone(w.ActiveTasks), func(task *Task) bool { return !task.IsQueuedIn(id) })
	slices.SortFunc(members, func(a, b *Task) int { return cmp.Compare(a.Number, b.Number) })
	isVisited, awaited := map[protocol.TaskID]bool{}, map[protocol.TaskID]protocol.TaskID{}
	var visit func(*Task)
	visit = func(task *Task) {
		if isVisited[task.ID] {
			return
		}
		isVisited[task.ID] = true
		for _, dependencyID := range task.After {
			dependency := w.Tasks[dependencyID]
			if dependency == nil || !dependency.IsMerging() || dependency.Merge.Terms.Queue != id {
				continue
			}
			if dependency.IsQueuedIn(id) {
				visit(dependency)
			}
			if !dependency.IsQueuedIn(id) || awaited[dependencyID] != "" {
				awaited[task.ID] = dependencyID
			}
		}
		if awaited[task.ID] == "" {
			ordered = append(ordered, task)
		}
	}
	for _, task := range members {
		visit(task)
	}
	return ordered, awaited
}

// SelectBatch returns those of ordered, a result of ListMergeOrder, that the next batch is made of.
// While there are suspects, that is their first half. A forge merges one pull request at a time.
func (q MergeQueue) SelectBatch(ordered []*Task) []*Task {
	size := cmp.Or(q.SizeLimit, protocol.MaxMergeBatch)
	// A suspect's dependency may have entered the queue since, so the batch is always a prefix of ordered.
	for index, task := range slices.Backward(ordered[:min(len(ordered), 2*protocol.MaxMergeBatch)]) {
		if slices.Contains(q.Suspects, task.ID) {
			size = max((index+1)/2, 1)
			break
		}
	}
	if len(ordered) > 0 && ordered[0].Merge.Terms.IsForge {
		size = 1
	}
	return ordered[:min(len(ordered), size)]
}
