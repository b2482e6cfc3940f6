package supervise

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/report"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/listing"
	"github.com/ace-authority/ace/deploy/config"
)

func newStatusCommand(s *session.Session) *cobra.Command {
	var filter listing.AttemptFilter
	var isWatching bool
	cmd := &cobra.Command{
		Use: "status [TASK]", Short: "List the attempts, or describe one", Args: s.ParseTargetArgument(session.NoOperands),
		Example: "  ace-assign status\n  ace-assign status fix-login --json\n  ace-assign status --by zoe --since 2027-01-01 --json",
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, flags := cmd.Context(), cmd.Flags()
		// An audit needs every match.
		if !flags.Changed("limit") && (flags.Changed("by") || flags.Changed("since")) {
			filter.Limit = 0
		}
		c, err := s.Connect(ctx)
		if errors.Is(err, session.ErrNeverRun) && s.TargetName == "" && s.AssignmentName == "" {
			defer printProjectHint(s)
			return s.PrintResult(report.AttemptList{}, "no attempts yet; start one with ace-assign run")
		}
		if err != nil {
			return err
		}
		if filter.Assignment, err = s.GetAssignment(); err != nil {
			return err
		}
		return printOrWatch(ctx, s, c, isWatching, func() error {
			if s.HasTarget() {
				return s.RunOnTarget(ctx, c, func(target *session.Target) error { return report.DescribeTarget(ctx, s, target, false) })
			}
			return printAttempts(ctx, s, c, filter, isWatching && s.CanRedraw())
		})
	}
	bindWatchFlag(cmd, &isWatching)
	s.BindTargetFlags(cmd)
	bindAttemptFilterFlags(cmd.Flags(), &filter)
	return cmd
}

// printProjectHint is for a user who may have omitted --project on a machine that has projects.
func printProjectHint(s *session.Session) {
	if _, err := os.Stat(config.InstalledPath); err == nil && !s.IsJSON {
		s.PrintMessage("that is this repository's local mode; for a project of this host, add --project NAME")
	}
}

func printAttempts(ctx context.Context, s *session.Session, c *client.Client, filter listing.AttemptFilter, isLimitedToScreen bool) error {
	attempts, hasMore, err := listing.ListAttempts(ctx, c, filter)
	if err != nil {
		return err
	}
	info, err := c.GetAuthorityInfo(ctx)
	if err != nil {
		return err
	}
	list := report.AttemptList{HasMore: hasMore, JournalRepository: info.JournalRepository, Slots: info.Slots, IsDraining: info.Draining}
	retained := report.ListRetained(s)
	for _, attempt := range attempts {
		list.Attempts = append(list.Attempts, report.ListItem{Attempt: attempt, Retention: retained.Find(attempt.Summary)})
	}
	if slices.ContainsFunc(attempts, func(attempt listing.Attempt) bool { return attempt.State == listing.StateQueued }) {
		queue, err := c.GetQueue(ctx)
		if err != nil {
			return err
		}
		list.QueuePaused = queue.Paused
	}
	return list.Print(s, isLimitedToScreen)
}

func newShowCommand(s *session.Session) *cobra.Command {
	return s.BindTarget(&cobra.Command{
		Use: "show [TASK]", Short: "Describe an attempt, with its timeline", Args: s.ParseTargetArgument(session.NoOperands),
		Example: "  ace-assign show fix-login",
	}, func(ctx context.Context, target *session.Target, _ []string) error {
		return report.DescribeTarget(ctx, s, target, true)
	})
}

func newAttemptStatusCommand(s *session.Session) *cobra.Command {
	return s.BindTarget(&cobra.Command{
		Use: "status [TASK]", Short: "Describe one attempt", Args: s.ParseTargetArgument(session.NoOperands),
		Example: "  ace-assign attempt status att-5m2xq7c4ab --json",
	}, func(ctx context.Context, target *session.Target, _ []string) error {
		return report.DescribeTarget(ctx, s, target, false)
	})
}
