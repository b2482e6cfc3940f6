package handler

import (
	"context"
	"errors"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/scheduler"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// tasksPerPage is more than fit in a frame.
const tasksPerPage = 64

func (h *Handler) routeTasks() {
	route(h, protocol.SubmitTasks, submitTasks)
	route(h, protocol.TaskStatus, getTaskStatus)
	route(h, protocol.TaskList, listTasks)
	route(h, protocol.TaskSpecFetch, fetchTaskSpec)
	route(h, protocol.ResolveName, resolveName)
	route(h, protocol.PieceFetch, fetchPiece)
	route(h, protocol.ProvideEnvironment, provideEnvironment)
	route(h, protocol.QueueStatus, getQueueStatus)
	route(h, protocol.CancelTask, func(c *call, request protocol.CancelTaskRequest) (emptyResponse, error) {
		return c.mutateTasks(func(state ledger.State) (record.Events, error) { return state.CancelTask(request) }, request.Task)
	})
	route(h, protocol.PauseQueue, func(c *call, _ protocol.Empty) (emptyResponse, error) {
		return c.mutateTasks(func(state ledger.State) (record.Events, error) { return state.Queue.Pause(), nil })
	})
	route(h, protocol.ResumeQueue, func(c *call, _ protocol.Empty) (emptyResponse, error) {
		return c.mutateTasks(func(state ledger.State) (record.Events, error) { return state.Queue.Resume(), nil })
	})
}

// mutateTasks journals the call's decision on the queue and on the tasks with the given ids.
func (c *call) mutateTasks(decide func(ledger.State) (record.Events, error), ids ...protocol.TaskID) (emptyResponse, error) {
	outcome, err := engine.Mutate(c.Engine, &engine.Mutation[protocol.Empty]{
		Request: c.request, Tasks: ids, Payloads: c.staged,
		Decide: func(state ledger.State, _ ledger.Principal) (record.Events, error) { return decide(state) },
	})
	return emptyResponse{Outcome: outcome}, err
}

// awaitEvaluation holds a call for up to protocol.PollTimeout while isDone is false.
func (c *call) awaitEvaluation(isDone func(*scheduler.Evaluation) bool) (*scheduler.Evaluation, error) {
	evaluation, err := c.Scheduler.Await(c.newWaitContext(protocol.PollTimeout), isDone)
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return evaluation, err
}

func getTaskStatus(c *call, request protocol.TaskStatusRequest) (response[protocol.Task], error) {
	var public protocol.Task
	var readErr error
	_, err := c.awaitEvaluation(func(evaluation *scheduler.Evaluation) bool {
		task := evaluation.Tasks[request.Task]
		if task == nil {
			task, readErr = c.Engine.GetTask(request.Task)
		}
		if readErr == nil {
			public, readErr = c.describeTask(evaluation, task)
		}
		return readErr != nil || public.Generation != request.Generation || public.WaitingFor != request.WaitingFor
	})
	if err := errors.Join(err, readErr); err != nil {
		return refuse[protocol.Task](err)
	}
	return respond(c, public)
}

func listTasks(c *call, request protocol.TaskListRequest) (response[protocol.TaskPage], error) {
	tasks, err := c.Engine.ListTasks(request, nil, tasksPerPage+1)
	if err != nil {
		return refuse[protocol.TaskPage](err)
	}
	evaluation, err := c.Scheduler.Evaluate()
	if err != nil {
		return refuse[protocol.TaskPage](err)
	}
	var page pager[protocol.Task]
	for _, task := range tasks {
		public, err := c.describeTask(evaluation, task)
		if err != nil {
			return refuse[protocol.TaskPage](err)
		}
		if !page.add(public, task.Number+1) {
			break
		}
	}
	return respond(c, page.Page)
}

func fetchTaskSpec(c *call, ref protocol.TaskRef) (emptyResponse, error) {
	task, err := c.Engine.GetTask(ref.Task)
	if err != nil {
		return emptyResponse{}, err
	}
	source, err := c.streamBlob(task.Spec, 0)
	if err != nil {
		return emptyResponse{}, err
	}
	return respond(c, protocol.Empty{}, source)
}

func getQueueStatus(c *call, request protocol.QueueRequest) (response[protocol.Queue], error) {
	evaluation, err := c.awaitEvaluation(func(evaluation *scheduler.Evaluation) bool { return !request.UntilIdle || evaluation.IsIdle })
	if err != nil {
		return refuse[protocol.Queue](err)
	}
	queue := protocol.Queue{IsIdle: evaluation.IsIdle}
	for _, task := range evaluation.ActiveTasks {
		if task.MergeCheck != nil {
			continue
		}
		switch task.State {
		case protocol.TaskQueued:
			queue.Queued++
		case protocol.TaskRunning:
			queue.Running++
		}
	}
	if state := evaluation.Queue; state.IsPaused {
		queue.Paused = "ace-assign queue pause was run"
	} else if evaluation.Now.Before(state.BackoffUntil) {
		queue.Paused, queue.BackoffUntil = describeBackoff(evaluation), state.BackoffUntil
	}
	return respond(c, queue)
}

// listTaskAttempts returns the attempts of task, oldest first.
func (h *Handler) listTaskAttempts(task *ledger.Task) (attempts []*ledger.Attempt, err error) {
	for _, id := range task.Attempts {
		view, err := h.Engine.GetView(engine.NewInternalRequest(id))
		if err != nil {
			return nil, err
		}
		attempts = append(attempts, view.Attempt)
	}
	return attempts, nil
}
