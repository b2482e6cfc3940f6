// Package cli assembles the ace-assign command from the groups in its sub-packages.
package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/internal/cli/admin"
	"github.com/ace-authority/ace/client/internal/cli/effects"
	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/cli/start"
	"github.com/ace-authority/ace/client/internal/cli/supervise"
	"github.com/ace-authority/ace/client/internal/cli/worker"
	"github.com/ace-authority/ace/client/internal/daemonctl"
	"github.com/ace-authority/ace/protocol"
)

// Main runs the command and returns its exit code.
func Main(args []string) int {
	if os.Getenv("PATH") == "" {
		_ = os.Setenv("PATH", daemonctl.DefaultPath)
	}
	signals := slices.DeleteFunc([]os.Signal{syscall.SIGINT, syscall.SIGHUP}, signal.Ignored) // as under nohup
	ctx, stop := signal.NotifyContext(context.Background(), append(signals, syscall.SIGTERM)...)
	defer stop()
	// The first signal starts an orderly stop, and a second ends the process.
	context.AfterFunc(ctx, stop)

	s := session.New(output.NewPrinter("ace-assign"))
	root, isParsed := newRootCommand(s), false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
			return err
		}
		isParsed = true
		return s.SelectMode(cmd)
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !isParsed {
		s.IsJSON = s.IsJSON || slices.Contains(args[:slices.Index(append(args, "--"), "--")], "--json")
		err = protocol.Invalid("%v", err).WithNext("see %s --help", cmd.CommandPath())
	}
	return s.ReportError(err)
}

func newRootCommand(s *session.Session) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "ace-assign",
		Short: "Run a worker under the authority and get a verified result",
		Long: `ace-assign runs a worker in a checkout of its own, makes sure that its
instructions arrived, proves that nothing of it still runs, has its commit
reviewed, and records each step in a git journal.

TASK is a task's name, or the id of a task or an attempt, or a prefix of an id.

Exit codes: 0 done, 1 failed, 2 usage or bad input, 3 configuration or policy,
5 refused by the authority, 6 outcome unknown, 130 interrupted.`,
		Example: `  ace-assign run --task task.md --context docs/ --review 'make test' -- ./worker.sh
  ace-assign tasks`,
		Version: protocol.Release, SilenceErrors: true, SilenceUsage: true,
	}
	s.BindGlobalFlags(root)
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Start work:", start.NewCommands(s)},
		{"Inside a worker:", worker.NewCommands(s)},
		{"Supervise:", supervise.NewCommands(s, start.NewAttemptStartCommand(s), start.NewRerunCommand(s))},
		{"Outside effects and questions:", effects.NewCommands(s)},
		{"Administer:", admin.NewCommands(s, start.NewLaunchCommand(s), supervise.NewTerminateCommand(s, "authority terminate"))},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	return root
}
