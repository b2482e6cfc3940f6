package supervise

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/report"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/review"
	"github.com/ace-authority/ace/protocol"
)

func newReviewCommand(s *session.Session, rerun *cobra.Command) *cobra.Command {
	return session.NewGroupCommand("review", "Assign a review, give its verdict, or run its checks again", newAssignReviewCommand(s),
		newVerdictCommand(s, "approve", protocol.Approved, "Accept the current candidate", "--head 4f2a9c1"),
		newVerdictCommand(s, "reject", protocol.Rejected, "Turn the current candidate down, for good", "--note 'it deletes the failing test'"), rerun)
}

func newAssignReviewCommand(s *session.Session) *cobra.Command {
	var pid int
	cmd := s.BindAttempt(&cobra.Command{
		Use: "assign [TASK] [--pid PID]", Short: "Bind the review to a process, and revoke the last reviewer", Args: s.ParseTargetArgument(session.NoOperands),
		Long: `Bind the review of the current candidate to a process, by default the shell that
runs this command. Only that process and those below it can then give the
verdict. Unless it is above this command or the attempt's run, it has no other
role until the attempt ends.`,
		Example: "  ace-assign review assign fix-login --pid 4242",
	}, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
		var position protocol.Position
		assigned, err := review.Assign(ctx, attempt, cmp.Or(pid, os.Getppid()), client.WithPosition(&position))
		if err != nil {
			return err
		}
		return s.PrintResult(session.AddPosition(assigned, position), "%s of %s is assigned to pid %d", assigned.ReviewID, assigned.Head.Short(), assigned.ReviewerPID)
	})
	cmd.Flags().IntVar(&pid, "pid", 0, "the reviewer's `PID`")
	return cmd
}

func newVerdictCommand(s *session.Session, name string, verdict protocol.ReviewVerdict, short, exampleFlags string) *cobra.Command {
	decision := review.Decision{Verdict: verdict}
	cmd := s.BindAttempt(&cobra.Command{
		Use: name + " [TASK]", Short: short, Args: s.ParseTargetArgument(session.NoOperands),
		Long: short + `, and finish the attempt if its worker has ended.
If no running process holds the review, this command takes it. It does not replace
checks that are due.`,
		Example: "  ace-assign review " + name + " fix-login " + exampleFlags,
	}, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
		return recordDecision(ctx, s, attempt, decision, string(verdict))
	})
	cmd.Flags().StringVar(&decision.HeadPrefix, "head", "", "refuse unless the candidate is the `COMMIT` that you looked at")
	cmd.Flags().StringVar(&decision.Note, "note", "", "your reasons, as `TEXT` that is kept as evidence")
	return cmd
}

// recordDecision prints the attempt's status after decision, in a line that starts with verb.
func recordDecision(ctx context.Context, s *session.Session, attempt *client.Attempt, decision review.Decision, verb string) error {
	reviewer := review.Reviewer{IsApprover: s.IsMemberClient(attempt.Client)}
	if s.IsProtected && !reviewer.IsApprover && !s.IsInsideScope() {
		proxy, err := s.OpenRole(protocol.Reviewer)
		if err != nil {
			return err
		}
		reviewer.Client, reviewer.PID = proxy.Client, proxy.PID
	}
	recorded, status, err := review.Record(ctx, attempt, reviewer, decision)
	if err != nil {
		return err
	}
	return report.PrintStatus(ctx, s, attempt.Client, status, verb+" "+recorded.Head.Short()+"; ")
}

func newPickCommand(s *session.Session) *cobra.Command {
	decision := review.Decision{Verdict: protocol.Approved, IsPick: true}
	cmd := s.BindAttempt(&cobra.Command{
		Use: "pick [TASK]", Short: "Choose one variant of a --best-of, and cancel the others", Args: s.ParseTargetArgument(session.NoOperands),
		Long: `Accept a variant whose checks have passed. The others are canceled, and keep their
candidates. Tasks that depend on the task start from this one.`,
		Example: "  ace-assign tasks fix-login\n  ace-assign pick fix-login/2",
	}, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
		return recordDecision(ctx, s, attempt, decision, "picked")
	})
	cmd.Flags().StringVar(&decision.HeadPrefix, "head", "", "refuse unless the candidate is the `COMMIT` that you looked at")
	return cmd
}
