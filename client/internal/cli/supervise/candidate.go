package supervise

import (
	"bytes"
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/candidate"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/statustext"
)

// bindCommitAction makes cmd call action with the commit that its flags select, as the repository's owner.
// checkAttempt, unless nil, can refuse an attempt that the user named without selecting one of its commits.
func bindCommitAction(s *session.Session, cmd *cobra.Command, checkAttempt func(context.Context, *client.Attempt) error, action func(context.Context, *candidate.Commit) error) *cobra.Command {
	var selector candidate.Selector
	cmd.Args = s.ParseTargetArgument(session.NoOperands)
	cmd.Flags().IntVar(&selector.Generation, "candidate-generation", 0, "an earlier candidate, by its generation `N`")
	cmd.Flags().BoolVar(&selector.IsSnapshot, "snapshot", false, "what the worker left without submitting it (default, if there is no candidate)")
	cmd.MarkFlagsMutuallyExclusive("candidate-generation", "snapshot")
	return s.BindTarget(cmd, func(ctx context.Context, target *session.Target, _ []string) error {
		err := target.CheckStarted(ctx)
		switch {
		case err != nil:
		case target.NamedTask != "" && !target.IsPending:
			err = selectAttemptWithWork(ctx, s, target)
		case checkAttempt != nil && selector == candidate.Selector{}:
			err = checkAttempt(ctx, target.Attempt)
		}
		if err != nil {
			return err
		}
		if err := s.DropRoot(); err != nil {
			return err
		}
		commit, err := candidate.Find(ctx, target.Attempt, selector)
		switch {
		case err != nil:
			return err
		case commit.IsSnapshot && commit.HasSnapshot:
			s.PrintMessage("this is a snapshot: nobody submitted or reviewed it")
		case commit.HasSnapshot:
			s.PrintMessage("note: the worker also left work that it did not submit; --snapshot selects that")
		}
		return action(ctx, commit)
	})
}

// selectAttemptWithWork sets target.ID to its task's latest attempt that has a candidate or a snapshot, if any has.
func selectAttemptWithWork(ctx context.Context, s *session.Session, target *session.Target) error {
	task, err := target.GetTask(ctx)
	if err != nil {
		return err
	}
	status, err := candidate.FindLatestWork(ctx, target.Client, task)
	if err != nil || status == nil {
		return err
	}
	if target.ID = status.AttemptID; target.ID != task.GetLatestAttemptID() {
		s.PrintMessagef("attempt %s has no candidate or snapshot; using the earlier attempt %s: %s", task.GetLatestAttemptID(), target.ID, statustext.ExplainAttempt(status))
	}
	return nil
}

func newCandidateCommand(s *session.Session) *cobra.Command {
	var branch string
	var isSupersededAllowed bool
	fetch := bindCommitAction(s, &cobra.Command{
		Use: "fetch [TASK]", Short: "Bring an attempt's commit into your repository as a new branch",
		Long: `Bring an attempt's commit into your repository as a new branch, whatever the
attempt's state. No existing branch is moved, and nothing is checked out.

An attempt that did not succeed is refused once its task has a later attempt,
unless you add --superseded, --snapshot or --candidate-generation.`,
		Example: "  ace-assign candidate fetch fix-login --branch fix-login && git merge fix-login",
	}, func(ctx context.Context, attempt *client.Attempt) error {
		if isSupersededAllowed {
			return nil
		}
		return candidate.CheckNotSuperseded(ctx, attempt)
	}, func(ctx context.Context, commit *candidate.Commit) error {
		branch := cmp.Or(branch, commit.GetDefaultBranch())
		if err := commit.CreateBranch(ctx, git.Git{}, branch); err != nil {
			return err
		}
		return s.PrintResult(struct {
			*candidate.Commit
			Branch string `json:"branch"`
		}{commit, branch}, "branch %s is at %s; the attempt's state is %s", branch, commit.Head.Short(), commit.State)
	})
	fetch.Flags().StringVar(&branch, "branch", "", "the branch's `NAME` (default: ace/ATTEMPT, or ace/ATTEMPT-snapshot)")
	fetch.Flags().BoolVar(&isSupersededAllowed, "superseded", false, "accept an attempt that did not succeed, although its task has a later one")
	return session.NewGroupCommand("candidate", "Get the commit that an attempt produced", fetch)
}

func newDiffCommand(s *session.Session) *cobra.Command {
	var isStat bool
	cmd := bindCommitAction(s, &cobra.Command{
		Use: "diff [TASK]", Short: "Show what an attempt changed, without touching your repository",
		Long: `Show the change from an attempt's base to its candidate or, if it has none, to
its snapshot. The base includes the task's dependencies. Nothing is added to your
repository.`,
		Example: "  ace-assign diff fix-login --stat",
	}, nil, func(ctx context.Context, commit *candidate.Commit) error {
		patch, err := commit.Diff(ctx, git.Git{}, isStat)
		if err != nil {
			return err
		}
		if !s.IsJSON {
			return s.PrintContent(bytes.NewReader(patch))
		}
		return s.PrintJSON(struct {
			*candidate.Commit
			Patch string `json:"patch"`
		}{commit, string(patch)})
	})
	cmd.Flags().BoolVar(&isStat, "stat", false, "list the changed files only")
	return cmd
}
