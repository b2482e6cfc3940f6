package listing

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

// TaskFilter selects tasks. The zero value selects all.
type TaskFilter struct {
	// Limit, unless zero, bounds the tasks that have ended.
	Limit  int
	Since  time.Time
	States []protocol.TaskState
}

func (f TaskFilter) matches(task protocol.Task) bool {
	return !task.CreatedAt.Before(f.Since) && (f.States == nil || slices.Contains(f.States, task.State))
}

// ListTasks returns the tasks that match filter, in submission order. hasMore is set if filter.Limit left some out.
func ListTasks(ctx context.Context, c *client.Client, filter TaskFilter) (tasks []protocol.Task, hasMore bool, err error) {
	// Active tasks are read first, so one that ends meanwhile is seen twice and not missed.
	active, err := client.Collect(c.ListTasks(ctx, protocol.TaskListRequest{Active: true}))
	if err != nil {
		return nil, false, err
	}
	isListed := map[protocol.TaskID]bool{}
	if filter.States == nil || slices.ContainsFunc(filter.States, protocol.TaskState.IsEnded) {
		endedCount := 0
		for task, err := range c.ListTasks(ctx, protocol.TaskListRequest{}) {
			if err != nil {
				return nil, false, err
			}
			if task.CreatedAt.Before(filter.Since) {
				break
			}
			if task.State.IsEnded() && filter.matches(task) {
				if hasMore = filter.Limit > 0 && endedCount == filter.Limit; hasMore {
					break
				}
				endedCount++
			}
			tasks, isListed[task.ID] = append(tasks, task), true
		}
	}
	// The remaining active tasks are older than all of those.
	tasks = append(tasks, slices.DeleteFunc(active, func(task protocol.Task) bool { return isListed[task.ID] })...)
	tasks = slices.DeleteFunc(tasks, func(task protocol.Task) bool { return !filter.matches(task) })
	slices.Reverse(tasks)
	return tasks, hasMore, nil
}

// ResolveName is Client.ResolveName that also tries the NFC and NFD forms of name, since a task keeps the bytes of its file's name.
func ResolveName(ctx context.Context, c *client.Client, name string) (protocol.Resolution, error) {
	return resolveNormalized(ctx, c.ResolveName, name)
}

// ResolveNameOrVariants is ResolveName for Client.ResolveNameOrVariants.
func ResolveNameOrVariants(ctx context.Context, c *client.Client, name string) (protocol.Resolution, error) {
	return resolveNormalized(ctx, c.ResolveNameOrVariants, name)
}

func resolveNormalized(ctx context.Context, resolve func(context.Context, string) (protocol.Resolution, error), name string) (protocol.Resolution, error) {
	resolution, err := resolve(ctx, name)
	for _, form := range []norm.Form{norm.NFC, norm.NFD} {
		if errors.Is(err, protocol.Missing) && !form.IsNormalString(name) {
			if normalized, normalizedErr := resolve(ctx, form.String(name)); !errors.Is(normalizedErr, protocol.Missing) {
				return normalized, normalizedErr
			}
		}
	}
	return resolution, err
}

// ListNamedTask returns the task that name stands for, or its variants, as far as they match filter. It returns Missing for an attempt that has no task.
func ListNamedTask(ctx context.Context, c *client.Client, name string, filter TaskFilter) ([]protocol.Task, error) {
	resolution, err := ResolveNameOrVariants(ctx, c, name)
	if err != nil {
		return nil, err
	}
	if resolution.Task == "" {
		return nil, protocol.Errorf(protocol.Missing, "attempt %s belongs to no task", resolution.AttemptID).WithNext("see ace-assign status %s", resolution.AttemptID)
	}
	tasks, err := GetTasks(ctx, c, resolution.ListTaskIDs())
	return slices.DeleteFunc(tasks, func(task protocol.Task) bool { return !filter.matches(task) }), err
}

// GetTasks returns the tasks with the given ids, in that order.
func GetTasks(ctx context.Context, c *client.Client, ids []protocol.TaskID) (tasks []protocol.Task, err error) {
	for _, id := range ids {
		task, err := c.GetTask(ctx, id)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, *task)
	}
	return tasks, nil
}
