// Package mcpcli is the ace-mcp command.
package mcpcli

import (
	"context"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/protocol"
)

// Main runs the command and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	started := false
	root := &cobra.Command{
		Use:   "ace-mcp",
		Short: "Connect a coding agent to the authority, and measure what its host passes on",
		Long: `ace-mcp gives a coding agent its task through the delivery gate, as MCP tools.
ace-assign run --agent sets that up. You need ace-mcp itself only to list and
measure hosts.

Exit codes: 0 done, 1 failed, 2 usage or bad input, 3 a failed control or other
policy, 5 refused by the authority, 130 interrupted.`,
		Example: "  ace-mcp agents\n  ace-mcp probe --agent codex",
		Version: protocol.Release, SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := cmd.ValidateRequiredFlags()
			started = err == nil
			return err
		},
	}
	root.AddCommand(agentsCommand(), probeCommand(), startCommand(), serveCommand(), compactedCommand(), relayCommand())
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = protocol.Invalid("%v", err).WithNext("see %s --help", cmd.CommandPath())
	}
	return output.NewPrinter("ace-mcp").ReportError(err)
}
