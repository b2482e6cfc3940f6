package start

import (
	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/runspec"
	"github.com/ace-authority/ace/client/submission"
)

// NewRerunCommand returns review rerun.
func NewRerunCommand(s *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use: "rerun TASK [flags]", Short: "Check the same candidate again, with no worker", Args: cobra.ExactArgs(1),
		Long: `Make a new attempt that takes the candidate of TASK's latest attempt, or of the
attempt that you name, and only runs its checks. The earlier attempt and its verdict
stay in the record. The flags are TASK's, unless you give others. On a server the
checks are the installed ones, as they are now.`,
		Example: "  ace-assign review rerun fix-login\n  ace-assign review rerun fix-login --review 'make test'",
	}
	flags := runspec.BindRerunFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return resubmit(cmd, s, args[0], flags, (*submission.Submitter).Rerun)
	}
	return cmd
}
