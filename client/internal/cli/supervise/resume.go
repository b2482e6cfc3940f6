package supervise

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/recovery"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

func newResumeCommand(s *session.Session) *cobra.Command {
	var isDryRun bool
	cmd := &cobra.Command{
		Use: "resume [--assignment ID] [--dry-run]", Short: "After a crash, say what each attempt needs", Args: cobra.NoArgs,
		Long: `Report each attempt that holds a step, or every attempt of one assignment, as
adopt, restart-required or reconcile-required, and journal any new finding. An
unscoped attempt whose agent cannot be shown to run becomes uncertain. Nothing
is started or sent again.`,
		Example: "  ace-assign resume --dry-run\n  ace-assign resume --assignment fix-login --json",
		RunE:    func(cmd *cobra.Command, _ []string) error { return runResume(cmd.Context(), s, isDryRun) },
	}
	cmd.Flags().StringVar(&s.AssignmentName, "assignment", "", "report on the assignment with this `ID`")
	cmd.Flags().BoolVar(&isDryRun, "dry-run", false, "journal nothing")
	return cmd
}

func runResume(ctx context.Context, s *session.Session, isDryRun bool) error {
	c, err := s.Connect(ctx)
	if errors.Is(err, session.ErrNeverRun) && s.AssignmentName == "" {
		return s.PrintResult(recovery.Report{IsDryRun: isDryRun}, "no attempts yet")
	}
	if err != nil {
		return err
	}
	assignment, err := s.GetAssignment()
	if err != nil {
		return err
	}
	result, err := recovery.Inspect(ctx, c, assignment, isDryRun)
	if err != nil {
		return err
	}
	rows := [][]string{{"ATTEMPT", "TASK", "STATE", "DECISION", "LIVENESS", "REASON", "NEXT"}}
	for _, finding := range result.Attempts {
		rows = append(rows, []string{
			string(finding.AttemptID), cmp.Or(finding.TaskName, finding.TaskID), string(finding.State), string(finding.Decision), string(finding.Liveness), finding.Reason, getNextCommand(finding),
		})
	}
	return s.PrintTable(result, rows)
}

// getNextCommand returns the subcommand that the attempt needs, or "".
func getNextCommand(finding protocol.Recovery) string {
	switch command := statustext.GetPendingCommand(finding.WaitingFor, finding.Pending); {
	case command != "":
		return command
	case finding.Decision == protocol.RestartRequired && finding.Unscoped:
		return "attempt start"
	case finding.Decision == protocol.RestartRequired:
		return "retry"
	case finding.Decision == protocol.ReconcileRequired && finding.Unscoped:
		return "attempt finish"
	case finding.Decision == protocol.ReconcileRequired && !finding.State.Ended():
		return "attempt reconcile"
	case finding.WaitingFor == protocol.WaitReview:
		return "review"
	}
	return ""
}
