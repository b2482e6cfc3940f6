package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (e *Engine) loadActiveTasks() error {
	queue, err := e.index.GetQueue()
	if err != nil {
		return err
	}
	e.queue = cmp.Or(queue, &ledger.Queue{})
	ids, err := e.index.ListActiveTasks()
	for i := 0; err == nil && i < len(ids); i++ {
		e.tasks[ids[i]], err = e.index.GetTask(ids[i])
	}
	return err
}

// getTask returns nil for an unknown id. The caller holds mu.
func (e *Engine) getTask(id protocol.TaskID) (*ledger.Task, error) {
	if task := e.tasks[id]; task != nil {
		return task, nil
	}
	return e.index.GetTask(id)
}

// getAttemptState returns nil for an unknown id. The caller holds mu.
func (e *Engine) getAttemptState(id protocol.AttemptID) (*ledger.Attempt, error) {
	attempt, err := e.loadAttempt(id)
	return attempt.state, err
}

// loadTasks gives state the queue and the tasks with the given ids. The caller holds mu.
func (e *Engine) loadTasks(state *ledger.State, ids []protocol.TaskID) error {
	state.Queue = e.queue
	return state.LoadTasks(ids, e.getTask, e.getAttemptState)
}

// evictTasks drops the tasks that are not active, that none waits for, and whose latest state the index has.
// The caller holds mu, and has just written e.writing.
func (e *Engine) evictTasks() {
	isAwaited := map[protocol.TaskID]bool{}
	for _, task := range e.tasks {
		for i := 0; task.Base == "" && task.IsActive() && i < len(task.After); i++ {
			isAwaited[task.After[i]] = true
		}
	}
	maps.DeleteFunc(e.tasks, func(id protocol.TaskID, task *ledger.Task) bool {
		return !task.IsActive() && !isAwaited[id] && e.recent.tasks[id] == nil
	})
}

// readDurable calls read under mu, and returns once all that it could see is durable.
func (e *Engine) readDurable(read func() error) error {
	e.mu.Lock()
	err := read()
	last := e.last
	e.mu.Unlock()
	_, waitErr := last.wait()
	return cmp.Or(waitErr, err)
}

// GetWorkload returns the durable state of all active tasks and attempts.
func (e *Engine) GetWorkload() (*ledger.Workload, error) {
	workload := new(ledger.Workload)
	err := e.readDurable(func() error {
		var ids []protocol.TaskID
		for id, task := range e.tasks {
			if task.IsActive() {
				ids, workload.ActiveTasks = append(ids, id), append(workload.ActiveTasks, task)
			}
		}
		workload.ActiveAttempts = slices.Collect(e.yieldActiveAttempts)
		if err := e.loadTasks(&workload.State, ids); err != nil {
			return err
		}
		maps.Copy(e.tasks, workload.Tasks) // The dependencies stay in memory for the next call.
		return nil
	})
	slices.SortFunc(workload.ActiveTasks, func(a, b *ledger.Task) int { return cmp.Compare(a.Position, b.Position) })
	return workload, err
}

// GetTask returns the durable state of a task, or a protocol.Missing refusal.
func (e *Engine) GetTask(id protocol.TaskID) (task *ledger.Task, err error) {
	err = e.readDurable(func() error {
		task, err = e.getTask(id)
		return err
	})
	if err == nil && task == nil {
		return nil, ledger.NewMissingTaskError(id)
	}
	return task, err
}

// MutateTasks journals task events of the authority's own, if their rules allow them.
// expected, unless nil, has the generation that each of their tasks must still have.
func (e *Engine) MutateTasks(operation string, events record.Events, expected map[protocol.TaskID]uint64, payloads ...*journal.Payload) error {
	_, err := Mutate(e, &Mutation[protocol.Empty]{
		Request: Request{Request: &protocol.Request{Op: operation}}, Tasks: ledger.ListTaskIDs(events), Payloads: payloads,
		Decide: func(state ledger.State, _ ledger.Principal) (record.Events, error) {
			return state.AllowUnchangedTaskEvents(expected, events)
		},
	})
	return err
}

// GetQueue returns the durable state that all tasks share.
func (e *Engine) GetQueue() (queue *ledger.Queue, err error) {
	err = e.readDurable(func() error {
		queue = e.queue
		return nil
	})
	return queue, err
}
