package supervise

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/report"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/listing"
	"github.com/ace-authority/ace/client/internal/mergequeue"
	"github.com/ace-authority/ace/protocol"
)

func newTasksCommand(s *session.Session) *cobra.Command {
	var filter listing.TaskFilter
	var isWatching bool
	cmd := &cobra.Command{
		Use: "tasks [TASK]", Short: "List the tasks, with what each waits for", Args: s.ParseTargetArgument(session.NoOperands),
		Long:    "List every task that has not ended, and the newest others, in the order of their\nsubmission. Those that have succeeded are compared with the current branch, to show\nwhich you have merged by hand, and which would conflict.",
		Example: "  ace-assign tasks\n  ace-assign tasks --state needs_answer,needs_approval\n  ace-assign tasks fix-login --json",
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		if filter.Limit < 0 {
			return protocol.Invalid("--limit must not be negative, got %d", filter.Limit).WithNext("use 0 to list all")
		}
		c, err := s.Connect(ctx)
		if errors.Is(err, session.ErrNeverRun) && s.TargetName == "" {
			defer printProjectHint(s)
			return s.PrintResult(report.TaskList{}, "no tasks yet; start one with ace-assign run")
		}
		if err != nil {
			return err
		}
		if err := s.DropRoot(); err != nil {
			return err
		}
		return printOrWatch(ctx, s, c, isWatching, func() error {
			list, err := readTaskList(ctx, s, c, filter)
			if err != nil {
				return err
			}
			return list.Print(s, isWatching && s.CanRedraw())
		})
	}
	bindWatchFlag(cmd, &isWatching)
	cmd.Flags().IntVar(&filter.Limit, "limit", defaultListLimit, "list at most `N` ended tasks, the newest, in addition to every task that has not ended; 0 lists all")
	cmd.Flags().Func("state", "list those in one of these `STATES`, such as queued,running", newStatesParser(&filter.States, protocol.TaskStates))
	return cmd
}

// readTaskList returns the tasks that match filter: all, or only the one that s.TargetName stands for.
func readTaskList(ctx context.Context, s *session.Session, c *client.Client, filter listing.TaskFilter) (list report.TaskList, err error) {
	// Only the repository shows which of these two states a task is in.
	states := filter.States
	if slices.ContainsFunc(states, protocol.TaskState.HasSucceeded) {
		filter.States = append(slices.Clone(states), protocol.TaskSucceeded, protocol.TaskMerged)
	}
	if s.TargetName == "" {
		list.Tasks, list.HasMore, err = listing.ListTasks(ctx, c, filter)
	} else {
		list.Tasks, err = listing.ListNamedTask(ctx, c, s.TargetName, filter)
	}
	if err != nil {
		return list, err
	}
	if err := mergequeue.Preview(ctx, c, git.Git{}, list.Tasks); err != nil && ctx.Err() == nil {
		s.PrintMessagef("warning: the tasks could not be compared with the current branch: %v", err)
	}
	list.Tasks = slices.DeleteFunc(list.Tasks, func(task protocol.Task) bool { return states != nil && !slices.Contains(states, task.State) })
	queue, err := c.GetQueue(ctx)
	list.QueuePaused = queue.Paused
	return list, err
}
