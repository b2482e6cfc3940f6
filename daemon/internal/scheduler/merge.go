package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// MergeStep is what a merge queue needs from the repository or the forge that has its branch.
type MergeStep struct {
	Kind protocol.MergeStep
	// Tasks are those of the batch or, for protocol.PrepareBatch, those that the next one is made of.
	Tasks []*ledger.Task
}

// planMergeQueues plans each queue that has a member or a state.
func (p *planner) planMergeQueues() {
	ids := slices.Collect(maps.Keys(p.Queue.Merges))
	for _, task := range p.ActiveTasks {
		if id := task.Merge.Terms.Queue; task.Merge.State == protocol.MergeQueued && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	for _, id := range ids {
		p.planMergeQueue(id)
	}
}

func (p *planner) planMergeQueue(id protocol.MergeQueueID) {
	queue := p.Queue.GetMergeQueue(id)
	ordered, awaited := p.ListMergeOrder(id)
	wait := Wait{For: protocol.WaitMerge}
	switch batch := queue.Batch; {
	case batch == nil && len(ordered) == 0:
		if _, hasState := p.Queue.Merges[id]; hasState {
			p.Mutations = append(p.Mutations, Mutation{Operation: "empty_merge_queue", Events: record.Events{record.MergeQueueEmptied{Queue: id}}})
		}
	// The branch may have moved already, so a batch that has passed goes on without a task that has left it.
	case batch.HasPassed() && len(batch.ListMembers(p.Tasks)) > 0:
		wait = p.planMergeStep(id, MergeStep{Kind: protocol.MoveBranch, Tasks: batch.ListMembers(p.Tasks)})
	case batch != nil && (len(ordered) == 0 || !batch.IsCurrent(p.Tasks)):
		p.endBatch(batch, record.BatchAbandoned, nil)
	case batch == nil || batch.GetHead() == "":
		wait = p.planMergeStep(id, MergeStep{Kind: protocol.PrepareBatch, Tasks: queue.SelectBatch(ordered)})
	case batch.Failure != nil:
		p.planFailedBatch(batch)
	case !batch.IsChecking:
		p.Mutations = append(p.Mutations, Mutation{Operation: "submit_merge_check", Events: record.Events{*batch.GetPendingCheck()}})
	default:
		// The members show what only a person can remove.
		if checkWait := p.Waits[batch.GetPendingCheck().ID]; checkWait.For == protocol.WaitResume || checkWait.For == protocol.WaitRepair {
			wait = checkWait
		}
	}
	for _, task := range ordered {
		p.Waits[task.ID] = wait
	}
	for task, dependency := range awaited {
		p.Waits[task] = Wait{For: protocol.WaitDependency, Dependency: dependency}
	}
}

// planMergeStep offers step to a runner, if one can reach the branch. It returns what the queue's members wait for.
func (p *planner) planMergeStep(id protocol.MergeQueueID, step MergeStep) Wait {
	p.MergeSteps[id] = step
	task := step.Tasks[0]
	if p.Mode == protocol.Protected && !task.Merge.Terms.IsForge {
		return Wait{For: protocol.WaitClone}
	}
	for claimed := range p.Claims {
		if claimed.Queue == id {
			return Wait{For: protocol.WaitMerge}
		}
	}
	delete(p.Waits, task.ID)
	p.offer(task, Offer{ActionID: protocol.ActionID{Kind: protocol.AdvanceMerge, Task: task.ID, Queue: id, Ordinal: p.Queue.MergeEventCount}})
	return cmp.Or(p.Waits[task.ID], Wait{For: protocol.WaitMerge})
}

// planFailedBatch bisects a batch of several tasks, unless its checks failed for a cause that no task can have.
func (p *planner) planFailedBatch(batch *ledger.MergeBatch) {
	end := record.MergeEnded{Base: batch.Base, CheckAttempt: batch.FailedAttempt, Involved: batch.Involved, CheckSources: batch.GetPendingCheck().MergeCheck.Sources}
	switch cause := batch.Failure.Cause; cause {
	case protocol.ReviewRejected, protocol.SetupFailed, protocol.TimedOut, protocol.Idle:
		end.Cause = protocol.MergeCheckFailed
	case protocol.InputsChanged, protocol.ReviewError:
		end.Cause = cause
	default:
		p.endBatch(batch, record.BatchAbandoned, &record.MergeEnded{Cause: protocol.MergeError, Base: batch.Base, CheckAttempt: batch.FailedAttempt, Error: batch.Failure.Error})
		return
	}
	if len(batch.Entries) > 1 {
		p.endBatch(batch, record.BatchFailed, nil)
	} else {
		p.endBatch(batch, record.BatchFailed, &end)
	}
}

// endBatch also takes each of the batch's tasks out of the queue with end, unless that is nil.
func (p *planner) endBatch(batch *ledger.MergeBatch, result record.BatchResult, end *record.MergeEnded) {
	mutation := Mutation{Operation: "end_merge_batch", Generations: map[protocol.TaskID]uint64{}}
	for i := 0; end != nil && i < len(batch.Entries); i++ {
		end.Task = batch.Entries[i].Task
		mutation.Events, mutation.Generations[end.Task] = append(mutation.Events, *end), p.Tasks[end.Task].Generation
	}
	mutation.Events = append(mutation.Events, record.MergeBatchEnded{BatchRef: batch.BatchRef, Result: result})
	p.Mutations = append(p.Mutations, mutation)
}

// planMergeRetry queues a task again on the head of the branch into which it could not be merged.
func (p *planner) planMergeRetry(task *ledger.Task) {
	event := buildRequeue(task, p.TaskAttempts[task.Attempt], record.RequeueRetry)
	event.Base = task.Merge.End.Base
	p.mutateTask("requeue_task", task, event)
}

// planUnmergedDelivery is for an attempt whose pull request has left the merge queue with failure.
func (p *planner) planUnmergedDelivery(task *ledger.Task, attempt *ledger.Attempt, failure *record.MergeEnded) {
	if ledger.IsCandidateFailure(failure.Cause) && attempt.FindUnresolvedEffect() == nil {
		p.mutateAttempt("finish_task_attempt", attempt, func(a *ledger.Attempt) (record.Events, error) { return a.Finish(protocol.FinishRequest{}) })
	} else if task.State == protocol.TaskRunning {
		outcome := record.TaskOutcome{State: protocol.TaskNeedsApproval, Cause: protocol.NotDelivered, Head: task.Merge.Head, Error: failure.Error}
		p.mutateTask("suspend_task", task, record.TaskSuspended{Task: task.ID, TaskOutcome: outcome})
	}
}
