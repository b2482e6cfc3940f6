package start

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/internal/cli/report"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/tmux"
	"github.com/ace-authority/ace/protocol"
)

// NewAttemptStartCommand returns the subcommand start of attempt.
func NewAttemptStartCommand(s *session.Session) *cobra.Command {
	var request protocol.StartRequest
	var taskFile string
	cmd := &cobra.Command{
		Use: "start --assignment ID [flags]", Short: "Record an attempt by an agent that you started yourself", Args: cobra.NoArgs,
		Long: `Take a step of an assignment, at HEAD, for an agent that works in your own
checkout. The attempt has no scope, no delivery and no review, so its result is
marked unscoped and authorizes nothing. Inside tmux it is bound to the agent's
process. The same start again gives the same attempt.`,
		Example: "  ace-assign attempt start --assignment fix-login --step 010 --task task.md",
		RunE:    func(cmd *cobra.Command, _ []string) error { return startUnscoped(cmd.Context(), s, request, taskFile) },
	}
	cmd.Flags().StringVar((*string)(&request.AssignmentID), "assignment", "", "the assignment's `ID`")
	cmd.Flags().StringVar((*string)(&request.Step), "step", string(protocol.DefaultStep), "the `STEP` to take")
	cmd.Flags().StringVar(&taskFile, "task", "", "the `FILE` with its task; an assignment that has none is local_only")
	cmd.Flags().IntVar(&request.AgentPID, "pid", 0, "bind it to this ancestor `PID` (default: the agent in the tmux pane, if any)")
	_ = cmd.MarkFlagRequired("assignment")
	return cmd
}

func startUnscoped(ctx context.Context, s *session.Session, request protocol.StartRequest, taskFile string) error {
	if s.IsProtected {
		return protocol.Invalid("attempt start is for local mode, and --project or --mapping selects protected mode").WithNext("leave that out, or use ace-assign run")
	}
	submitter, err := openSubmitter(ctx, s, true)
	if err != nil {
		return err
	}
	if request.BaseHead, err = (git.Git{}).Commit(ctx, "HEAD"); err != nil {
		return err
	}
	if err := request.Validate(); err != nil {
		return err
	}
	if taskFile != "" {
		if _, err := submitter.RegisterFile(ctx, request.AssignmentID, request.BaseHead, taskFile); err != nil {
			return err
		}
	}
	if pane, isInside := tmux.Enclosing(); isInside && request.AgentPID == 0 {
		request.AgentPID, request.Pane, request.PanePID = pane.AgentPID, pane.Number, pane.PID
	}
	reservation, err := submitter.Client.StartAttempt(ctx, request)
	if err != nil {
		return err
	}
	status, err := submitter.Client.Attempt(reservation.AttemptID).GetStatus(ctx)
	if err != nil {
		return err
	}
	return report.PrintOutcome(ctx, s, submitter.Client, status)
}
