package mergequeue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

// Follower observes some tasks of a queue. It drives nothing.
type Follower struct {
	// Client must retry through an outage.
	Client *client.Client
	Queue  protocol.MergeQueueID
	Tasks  []protocol.TaskID
	// OnProgress receives a line for each batch, and for each task that is retried or held up.
	OnProgress func(line string)
	// RestoreEnvironment is called if a task may have lost its environment. It reports whether any task got one.
	RestoreEnvironment func(context.Context) bool

	// states has the latest state of each of Tasks.
	states     []protocol.Task
	isReported map[string]bool
}

// Follow returns the tasks once each has left the queue or needs a person. When ctx ends, it takes them out of the queue,
// and returns them with ctx's error. A retry that has started goes on, and so does a batch that has passed.
func (f *Follower) Follow(ctx context.Context) ([]protocol.Task, error) {
	f.states, f.isReported = make([]protocol.Task, len(f.Tasks)), map[string]bool{}
	err := f.awaitTasks(ctx, f.isProceeding)
	if ctx.Err() == nil {
		return f.states, err
	}
	err = f.awaitTasks(context.WithoutCancel(ctx), f.withdrawTask)
	return f.states, errors.Join(ctx.Err(), err)
}

// awaitTasks calls isAwaited for each task that is still in the queue, after each change, until it is false for all.
func (f *Follower) awaitTasks(ctx context.Context, isAwaited func(context.Context, *protocol.Task) bool) error {
	for seen, isDone := (protocol.Digest{}), false; ; {
		// The tasks' states fit together only if the queue has not changed while they were read.
		awaited := seen
		if isDone {
			awaited = protocol.Digest{}
		}
		queue, err := f.Client.GetMergeQueue(ctx, f.Queue, awaited)
		if err != nil || isDone && (queue.Version == seen || !slices.ContainsFunc(f.states, f.isInQueue)) {
			return err
		}
		if seen, isDone = queue.Version, true; queue.CheckAttempt != "" && len(queue.Tasks) > 0 {
			f.reportOnce("checking %s with %s as %s, in attempt %s", queue.Branch, statustext.FormatCount(len(queue.Tasks), "task"), queue.Head.Short(), queue.CheckAttempt)
		}
		// The last come first, so that no batch is built of them while the first are withdrawn.
		for index, id := range slices.Backward(f.Tasks) {
			if f.states[index].ID != "" && !f.isInQueue(f.states[index]) {
				continue
			}
			task, err := f.Client.GetTask(ctx, id)
			if err != nil {
				return err
			}
			if f.states[index] = *task; f.isInQueue(*task) && isAwaited(ctx, task) {
				isDone = false
			}
		}
	}
}

func (f *Follower) isInQueue(task protocol.Task) bool {
	return !task.IsSettled() && task.Merge != nil && task.Merge.Queue == f.Queue
}

func (f *Follower) reportOnce(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); !f.isReported[line] {
		f.isReported[line] = true
		f.OnProgress(line)
	}
}

// isProceeding reports whether task goes on without a person, and without another task.
func (f *Follower) isProceeding(ctx context.Context, task *protocol.Task) bool {
	if task.Merge.Cause != "" && !task.State.IsEnded() {
		f.reportOnce("task %s: %s; retry %d of %d starts from %s", task.Name, task.Merge.Cause.Describe(), task.RetriesUsed, task.Retries, task.Merge.Base.Short())
	}
	switch task.WaitingFor {
	case protocol.WaitDependency:
		return false
	case protocol.WaitResume:
		return f.RestoreEnvironment(ctx)
	case protocol.WaitRepair, protocol.WaitBackoff, protocol.WaitDrain:
		f.reportOnce("%s", statustext.ExplainTask(task))
	}
	return task.State != protocol.TaskNeedsAnswer && task.State != protocol.TaskNeedsApproval
}

// withdrawTask reports whether task has left the queue now, or is refused because its batch has passed.
func (f *Follower) withdrawTask(ctx context.Context, task *protocol.Task) bool {
	if !task.State.IsEnded() {
		return false
	}
	err := f.Client.CancelTask(ctx, task.ID, protocol.Interrupted)
	return err == nil || errors.Is(err, protocol.Conflict) && task.WaitingFor != protocol.WaitResume && task.WaitingFor != protocol.WaitRepair
}
