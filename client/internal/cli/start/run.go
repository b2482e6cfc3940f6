package start

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/report"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/listing"
	"github.com/ace-authority/ace/client/runspec"
	"github.com/ace-authority/ace/client/submission"
)

func newRunCommand(s *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run --task FILE [flags] {--agent NAME | -- WORKER [ARG...]}",
		Short: "Run a worker, review its commit, and exit 0 only if it succeeded",
		Long: `Freeze the task and its context, start WORKER in a checkout of its own, show its
output, prove that nothing of it is left running, and have its commit reviewed.
Your working tree, index and branches are not touched. Commands run at the top
of the checkout, or in --workdir, wherever you start this one.

WORKER takes its context with "ace-assign piece", commits, and calls
"ace-assign submit". With --agent, the worker is that coding agent, which does
the same through ace-mcp. Without --review, run waits for "ace-assign review".

A candidate that passes only with its own changes to tests, or to how they run,
needs your approval: run lists those files, and exits with 1.

run submits the task and follows it; --detach only skips the following. Ctrl-C
cancels the task, unless it waits for a person. If run is killed, the task goes on.

A file .ace-run in the base commit can hold the usual flags, one on each line,
and a task file can hold its own as YAML front matter.`,
		Example: `  ace-assign run --agent claude --task task.md --context docs/ --review 'make test'
  ace-assign run --task task.md --context docs/ --review 'make test' -- ./worker.sh
  ace-assign run --assignment asg-k3v9q2m7xa --timeout 2h --review 'make test' -- ./worker.sh
  ace-assign run --detach --task tasks/ --jobs 3 --retries 1 --agent claude --review 'make test'
  ace-assign run --project web --detach --task task.md --after fix-login`,
	}
	flags := runspec.BindRunFlags(cmd.Flags())
	cmd.Args = func(*cobra.Command, []string) error { return flags.CheckRunUsage() }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		flags.Worker = args
		submitter, err := openSubmitter(ctx, s, flags.HasTask())
		if err != nil {
			return err
		}
		if !flags.IsDetached {
			prepareForFollowing(ctx, s, submitter)
		}
		tasks, err := submitter.Run(ctx, flags)
		if err != nil {
			return err
		}
		if flags.IsDetached {
			return printSubmitted(ctx, s, submitter.Reader, tasks...)
		}
		if len(tasks) > 1 {
			return followVariants(ctx, s, submitter.Reader, tasks)
		}
		return followTask(ctx, s, submitter, tasks[0], cmd.Flags().Changed("timeout"))
	}
	return cmd
}

func newRetryCommand(s *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use: "retry TASK [flags] [-- WORKER [ARG...]]", Short: "Go on from an attempt's work, and tell the worker what went wrong",
		Long: `Make a new attempt that starts from the snapshot or candidate of TASK's latest
attempt, or of the attempt that you name. The worker gets the same pieces, and one
more with the review's output. The worker and the flags are TASK's, unless you
give others. Tasks that TASK blocked are queued again with it.

With --base, its work is first moved onto that commit. The worker gets any conflict,
and the reason for which its last merge failed, as further pieces.`,
		Example: "  ace-assign retry fix-login --note 'keep the old flag working'\n  ace-assign retry fix-login --base main",
		Args: func(cmd *cobra.Command, args []string) error {
			if dashIndex := cmd.ArgsLenAtDash(); dashIndex != 1 && (dashIndex >= 0 || len(args) != 1) {
				return errors.New("name one attempt, and any other worker after --")
			}
			return nil
		},
	}
	flags := runspec.BindRetryFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		flags.Worker = args[1:]
		return resubmit(cmd, s, args[0], flags, (*submission.Submitter).Retry)
	}
	return cmd
}

// resubmit queues the task that name stands for again, by submit, and follows it unless flags has --detach.
func resubmit(cmd *cobra.Command, s *session.Session, name string, flags *runspec.Flags,
	submit func(*submission.Submitter, context.Context, string, *runspec.Flags) (submission.Submitted, error),
) error {
	ctx := cmd.Context()
	submitter, err := openSubmitter(ctx, s, false)
	if err != nil {
		return err
	}
	if !flags.IsDetached {
		prepareForFollowing(ctx, s, submitter)
	}
	task, err := submit(submitter, ctx, name, flags)
	if err != nil {
		return err
	}
	// The submission has the task's own environment. That of a dependency may still be lost.
	if err := s.RestoreEnvironment(context.WithoutCancel(ctx), submitter.Client, task.ID); err != nil {
		return err
	}
	if flags.IsDetached {
		return printSubmitted(ctx, s, submitter.Reader, task)
	}
	return followTask(ctx, s, submitter, task, cmd.Flags().Changed("timeout"))
}

// printSubmitted prints the attempt that each task starts with as queued, even if it has started since.
func printSubmitted(ctx context.Context, s *session.Session, c *client.Client, submitted ...submission.Submitted) error {
	// The tasks are queued, so an interrupt must not hide their ids.
	ctx = context.WithoutCancel(ctx)
	var list report.AttemptList
	for _, entry := range submitted {
		task, err := c.GetTask(ctx, entry.ID)
		if err != nil {
			return fmt.Errorf("the tasks are queued, but %s cannot be read: %w", entry.ID, err)
		}
		list.Tasks = append(list.Tasks, *task)
		list.Attempts = append(list.Attempts, report.ListItem{Attempt: listing.GetSubmittedAttempt(*task, entry.EarlierAttemptCount)})
	}
	queue, err := c.GetQueue(ctx)
	if err != nil {
		return fmt.Errorf("the tasks are queued, but the queue cannot be read: %w", err)
	}
	list.QueuePaused = queue.Paused
	return list.Print(s, false)
}
