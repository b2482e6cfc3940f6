package ledger

import (
	"cmp"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// ListTaskIDs returns the tasks that a State needs for events to be checked or applied.
func ListTaskIDs(events record.Events) (ids []protocol.TaskID) {
	for _, event := range events {
		if taskEvent, isTaskEvent := event.(record.TaskEvent); isTaskEvent {
			ids = append(ids, taskEvent.GetTaskID())
		}
		switch e := event.(type) {
		case record.MergeBatchBuilt:
			ids = append(ids, (&MergeBatch{MergeBatchBuilt: e}).ListTaskIDs()...)
		case record.TaskSubmitted:
			if e.MergeCheck != nil {
				ids = append(ids, e.MergeCheck.Sources...)
			}
		}
	}
	return ids
}

// checkTaskEvent is the rule for an event about a task or the queue. It both allows the event and audits it.
func (s State) checkTaskEvent(event record.Event) error {
	switch e := event.(type) {
	case record.TaskSubmitted:
		return s.checkTaskSubmitted(e)
	case record.TaskBaseResolved:
		return s.checkTaskBaseResolved(e)
	case record.TaskAttemptStarted:
		return s.checkTaskAttemptStarted(e)
	case record.TaskRequeued:
		return s.checkTaskRequeued(e)
	case record.TaskSuspended:
		return s.checkTaskSuspended(e)
	case record.TaskResumed:
		return s.checkTaskResumed(e)
	case record.TaskCancelRequested:
		return s.checkTaskCancelRequested(e)
	case record.TaskEnded:
		return s.checkTaskEnded(e)
	case record.TaskNotified:
		return s.checkTaskNotified(e)
	case record.TaskRedacted:
		return s.checkTaskRedacted(e)
	case record.MergeRequested:
		return s.checkMergeRequested(e)
	case record.MergeBatchBuilt:
		return s.checkMergeBatchBuilt(e)
	case record.MergeBatchCommitted:
		return s.checkMergeBatchCommitted(e)
	case record.MergeAdopted:
		return s.checkMergeAdopted(e)
	case record.MergeBatchEnded:
		return s.checkMergeBatchEnded(e)
	case record.MergeEnded:
		return s.checkMergeEnded(e)
	case record.MergeQueueEmptied:
		return s.checkMergeQueueEmptied(e)
	case record.QueuePaused, record.QueueResumed, record.BackoffStarted, record.BackoffEnded:
		return nil
	}
	return errNoAuditRule
}

// AllowTaskEvents returns events if the rule of each allows it in s. No two of them may change the same task.
func (s State) AllowTaskEvents(events ...record.Event) (record.Events, error) {
	for _, event := range events {
		if err := s.checkTaskEvent(event); err != nil {
			return nil, err
		}
	}
	return events, nil
}

// findTask returns task id if it is in one of states.
func (s State) findTask(id protocol.TaskID, states ...protocol.TaskState) (*Task, error) {
	switch task := s.Tasks[id]; {
	case task == nil:
		return nil, NewMissingTaskError(id)
	case !slices.Contains(states, task.State):
		return nil, protocol.Errorf(protocol.Conflict, "task %s is %s, expected one of %v", id, task.State, states).WithNext(hint.ShowTask, id)
	default:
		return task, nil
	}
}

var (
	startedTaskStates = []protocol.TaskState{protocol.TaskRunning, protocol.TaskNeedsAnswer, protocol.TaskNeedsApproval}
	openTaskStates    = append([]protocol.TaskState{protocol.TaskQueued, protocol.TaskBlocked}, startedTaskStates...)
)

// CancelTask has no events if the task is being canceled. One that has succeeded is only withdrawn from merging.
func (s State) CancelTask(request protocol.CancelTaskRequest) (record.Events, error) {
	switch task := s.Tasks[request.Task]; {
	case task == nil:
	case task.canWithdraw(request.Cause):
		return s.AllowTaskEvents(record.MergeEnded{Task: task.ID, Cause: request.Cause})
	case task.State.IsEnded() || task.CancelCause != "":
		return nil, nil
	}
	return s.AllowTaskEvents(record.TaskCancelRequested(request))
}

// ReserveTaskAttempt decides on the next attempt of request.Task. feedback, unless nil, is appended to its pieces.
func (s State) ReserveTaskAttempt(principal Principal, request protocol.ReserveRequest, command record.Command, workerActor string, origin Origin, feedback *record.Revision) (record.Events, error) {
	started := record.TaskAttemptStarted{Task: request.Task, Attempt: request.AttemptID}
	if err := s.checkTaskAttemptStarted(started); err != nil {
		return nil, err
	}
	task := s.Tasks[request.Task]
	if request != task.FillRequest(request) {
		return nil, protocol.Errorf(protocol.Conflict, "task %s has changed since its launch began", task.ID).
			WithReason(protocol.StaleGeneration).WithNext("claim the action again")
	}
	origin.start = task.Start
	if task.IsRerun {
		// No worker's scope is reserved, so the caller has no plan.
		command.Confinement = task.Policy.Confinement
	}
	events, err := buildReservation(s.Assignment, task.Registration, principal, request, command, workerActor, origin, task.buildLink())
	if err != nil {
		return nil, err
	}
	if task.MergeCheck != nil {
		return record.Events{events[0], record.MergeAdopted{Head: task.MergeCheck.Head}, started}, nil
	}
	if task.IsRerun {
		adoption, err := origin.From.BuildAdoption()
		return record.Events{events[0], adoption, started}, err
	}
	if feedback != nil {
		events = append(events, record.PiecesAppended{Manifest: *feedback})
	}
	return append(events, started), nil
}

// FillRequest returns request with the fields that the task decides.
func (t *Task) FillRequest(request protocol.ReserveRequest) protocol.ReserveRequest {
	request.AssignmentID, request.DefinitionSHA256, request.Step = t.AssignmentID, t.Registration.Definition.SHA256, t.Policy.Step
	request.BaseHead, request.From, request.Goal = t.Base, t.From, t.getAttemptGoal()
	request.Mapping = cmp.Or(t.Policy.Mapping, request.Mapping)
	return request
}

// ListDependencyHeads returns the accepted commit of each dependency, in order, or nil unless all have succeeded.
// Of the variants of one task, one is enough.
func (t *Task) ListDependencyHeads(tasks map[protocol.TaskID]*Task) (heads []protocol.Commit) {
	for _, id := range t.After {
		if tasks[id].State == protocol.TaskSucceeded {
			heads = append(heads, tasks[id].Head)
		} else if !t.hasAlternative(tasks, tasks[id], func(state protocol.TaskState) bool { return state == protocol.TaskSucceeded }) {
			return nil
		}
	}
	return heads
}

// FindAwaitedDependency returns the first dependency that the task still waits for, or "".
func (t *Task) FindAwaitedDependency(tasks map[protocol.TaskID]*Task) protocol.TaskID {
	for _, id := range t.After {
		if !tasks[id].State.IsEnded() && tasks[id].State != protocol.TaskBlocked {
			return id
		}
	}
	return ""
}

// FindFailedDependency returns the first dependency that cannot succeed unless a person acts, or "".
func (t *Task) FindFailedDependency(tasks map[protocol.TaskID]*Task) protocol.TaskID {
	canSucceed := func(state protocol.TaskState) bool {
		return state != protocol.TaskFailed && state != protocol.TaskCanceled && state != protocol.TaskBlocked
	}
	for _, id := range t.After {
		if !canSucceed(tasks[id].State) && !t.hasAlternative(tasks, tasks[id], canSucceed) {
			return id
		}
	}
	return ""
}

// LoadTasks sets s.Tasks and s.TaskAttempts for a mutation that names ids. getTask returns nil for an unknown id.
func (s *State) LoadTasks(ids []protocol.TaskID, getTask func(protocol.TaskID) (*Task, error), getAttempt func(protocol.AttemptID) (*Attempt, error)) error {
	if len(ids) == 0 {
		return nil
	}
	s.Tasks, s.TaskAttempts = make(map[protocol.TaskID]*Task, len(ids)), map[protocol.AttemptID]*Attempt{}
	for _, id := range ids {
		task, err := getTask(id)
		if err != nil {
			return err
		}
		if task == nil {
			continue
		}
		if s.Tasks[id] = task; task.IsStarted {
			s.TaskAttempts[task.Attempt], err = getAttempt(task.Attempt)
		}
		for i := 0; err == nil && task.Base == "" && i < len(task.After); i++ {
			s.Tasks[task.After[i]], err = getTask(task.After[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// AllowUnchangedTaskEvents is AllowTaskEvents if each task in expected still has that generation.
func (s State) AllowUnchangedTaskEvents(expected map[protocol.TaskID]uint64, events record.Events) (record.Events, error) {
	for id, generation := range expected {
		if task := s.Tasks[id]; task == nil || task.Generation != generation {
			return nil, protocol.Errorf(protocol.Conflict, "generation %d of task %s is stale", generation, id).WithReason(protocol.StaleGeneration)
		}
	}
	return s.AllowTaskEvents(events...)
}
