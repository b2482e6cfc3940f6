package start

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/report"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/mergequeue"
	"github.com/ace-authority/ace/client/submission"
	"github.com/ace-authority/ace/protocol"
)

type mergeFlags struct {
	isAll, isSquash bool
	branch          string
}

func newMergeCommand(s *session.Session) *cobra.Command {
	var flags mergeFlags
	cmd := &cobra.Command{
		Use: "merge {TASK... | --all} [flags]", Short: "Merge accepted tasks into a branch, if their checks pass on the result",
		Long: `Merge the tasks in the order of their submission, dependencies first, run their
checks on the resulting commit, and only then move the branch to it. A task that
conflicts or fails there stays unmerged, and does not hold up the others.
The exit code is 0 only if all were merged.

A branch that is checked out moves with its working tree. Uncommitted changes are
never touched. Ctrl-C takes the tasks out of the queue.`,
		Example: "  ace-assign merge --all\n  ace-assign merge fix-login add-cache --into release --squash",
		Args: func(cmd *cobra.Command, args []string) error {
			if flags.isAll == (len(args) > 0) {
				return errors.New("name the tasks to merge, or else give --all")
			}
			if cmd.Flags().Changed("into") && flags.branch == "" {
				return errors.New("--into is empty")
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&flags.isAll, "all", false, "merge every task that has succeeded and is not merged")
	cmd.Flags().StringVar(&flags.branch, "into", "", "the `BRANCH` to merge into (default: the current one)")
	cmd.Flags().BoolVar(&flags.isSquash, "squash", false, "make one ordinary commit for each task, in place of a merge commit")
	cmd.RunE = func(cmd *cobra.Command, names []string) error { return runMerge(cmd.Context(), s, flags, names) }
	return cmd
}

func runMerge(ctx context.Context, s *session.Session, flags mergeFlags, names []string) error {
	submitter, err := openSubmitter(ctx, s, false)
	if err != nil {
		return err
	}
	selection, err := mergequeue.NewSelection(ctx, submitter.Reader, git.Git{}, flags.branch)
	if err == nil && flags.isAll {
		err = selection.AddAll(ctx)
	} else if err == nil {
		err = selection.AddNamed(ctx, names)
	}
	if err != nil {
		return err
	}
	result := report.MergeResult{Branch: selection.Target.Branch, Skipped: selection.Skipped}
	if len(selection.Tasks) == 0 {
		return result.Print(s)
	}
	var environment protocol.Environment
	if !s.IsProtected {
		if environment, err = submission.ReadEnvironment(); err != nil {
			return err
		}
	}
	prepareForFollowing(ctx, s, submitter)
	follower := &mergequeue.Follower{Client: submitter.Reader, Tasks: selection.ListTaskIDs(), OnProgress: s.PrintMessage}
	request := protocol.MergeRequest{Tasks: follower.Tasks, Target: &selection.Target, IsSquash: flags.isSquash}
	// An interruption during the call would leave the tasks in the queue.
	if follower.Queue, err = submitter.Client.RequestMerge(context.WithoutCancel(ctx), request, environment); err != nil {
		return err
	}
	follower.RestoreEnvironment = func(ctx context.Context) bool {
		taskCount, _ := s.ProvideEnvironment(ctx, submitter.Client, "") // After a failure, the task's reason says what to do.
		return taskCount > 0
	}
	stopServing := serveMergeQueue(ctx, s, submitter.Client, follower.Queue)
	result.Tasks, err = follower.Follow(ctx)
	if stopServing(); err != nil && ctx.Err() == nil {
		return protocol.Errorf(protocol.OutcomeUnknown, "the tasks may still be merged: %v", err).WithNext("see ace-assign tasks, or run ace-assign merge again")
	}
	result.Tasks = slices.DeleteFunc(result.Tasks, func(task protocol.Task) bool { return task.ID == "" })
	return cmp.Or(err, result.Print(s))
}

// serveMergeQueue takes the steps of a server's queue that need this clone, until stop is called. In local mode the runner does.
func serveMergeQueue(ctx context.Context, s *session.Session, c *client.Client, id protocol.MergeQueueID) (stop func()) {
	// After Ctrl-C, a batch that has passed still needs its move.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var serving sync.WaitGroup
	if s.IsProtected {
		performer := &mergequeue.Performer{Client: c, Queue: id, OpenRepository: func(context.Context) (git.Git, error) { return git.Git{}, nil }}
		serving.Go(func() { performer.Serve(ctx, func(err error) { s.PrintMessagef("waiting: %v", err) }) })
	}
	return func() {
		cancel()
		serving.Wait()
	}
}
