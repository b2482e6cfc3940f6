// Package worker has the commands that run inside a scope.
package worker

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/launcher"
	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/protocol"
)

// NewCommands returns the group's commands.
func NewCommands(s *session.Session) []*cobra.Command {
	return []*cobra.Command{
		newPieceCommand(s), newBeginCommand(s), newSubmitCommand(s), newSubmitCandidateCommand(s), newSubmitResultCommand(s),
		newNoteCommand(s), newAskCommand(s), newInboxBindCommand(s), newSetupFailedCommand(s), newSetupDoneCommand(),
	}
}

func newNoteCommand(s *session.Session) *cobra.Command {
	var mutation session.Mutation
	cmd := s.BindAttempt(&cobra.Command{
		Use: "note [TASK] TEXT", Short: "Add text to the attempt's timeline", Args: s.ParseTargetArgument(session.OneOperand),
		Example: `  ace-assign note 'the parser is done; starting on the tests'`,
	}, func(ctx context.Context, attempt *client.Attempt, operands []string) error {
		if err := attempt.RecordNote(ctx, operands[0], mutation.ListOptions()...); err != nil {
			return err
		}
		return s.PrintResult(session.AddPosition(protocol.Empty{}, mutation.Position), "noted, at generation %d", mutation.Position.Generation)
	})
	mutation.BindFlags(cmd)
	return cmd
}

// newSetupFailedCommand returns what a wrapper runs in place of its command.
func newSetupFailedCommand(s *session.Session) *cobra.Command {
	var exit protocol.Exit
	cmd := s.BindAttempt(&cobra.Command{Use: launcher.SetupFailedCommand, Hidden: true}, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
		if err := attempt.ReportSetupFailure(ctx, exit); err != nil {
			return err
		}
		return output.ExitCode(exit.Code)
	})
	cmd.Flags().IntVar(&exit.Code, "status", 1, "the set-up's exit status")
	return cmd
}

// newSetupDoneCommand returns what a wrapper runs between the set-up and the worker.
func newSetupDoneCommand() *cobra.Command {
	return &cobra.Command{Use: launcher.SetupDoneCommand, Hidden: true, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		base := protocol.Commit(os.Getenv(protocol.EnvBaseHead))
		if err := base.Check(protocol.EnvBaseHead); err != nil {
			return err
		}
		checkout, options := git.LocateCheckout(cmd.Context(), base).Dir, workspace.Options{Start: base}
		if os.Getenv(protocol.EnvMapping) == "" {
			options.Siblings = launcher.ListSiblings(checkout)
		}
		return workspace.RecordBaseline(cmd.Context(), checkout, options)
	}}
}
