// Package admin has the commands for the daemon, the journal and the disk.
package admin

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/client/internal/cli/report"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/daemonctl"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/roleproxy"
)

// NewCommands returns the group's commands. authorityCommands, from other groups, become subcommands of authority.
func NewCommands(s *session.Session, authorityCommands ...*cobra.Command) []*cobra.Command {
	authority := session.NewGroupCommand("authority", "Look after the daemon, and launch explicitly",
		append([]*cobra.Command{newStatusCommand(s), newStopCommand(s), newServeCommand(s)}, authorityCommands...)...)
	return []*cobra.Command{authority, newJournalCommand(s), newGCCommand(s), newDoctorCommand(s), newRelayCommand(s)}
}

func newStatusCommand(s *session.Session) *cobra.Command {
	cmd := &cobra.Command{
		Use: "status [TASK]", Short: "Describe the daemon and its journal, or an attempt", Args: s.ParseTargetArgument(session.NoOperands),
		Example: `  git -C "$(ace-assign authority status --json | jq -r .journal_repository)" log ace/execution`,
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		c, err := s.Connect(ctx)
		if err != nil {
			return err
		}
		if s.HasTarget() {
			return s.RunOnTarget(ctx, c, func(target *session.Target) error { return report.DescribeTarget(ctx, s, target, false) })
		}
		info, err := c.GetAuthorityInfo(ctx)
		if err != nil {
			return err
		}
		if info.Halted != "" {
			s.PrintMessage("the journal takes no more writes: " + info.Halted)
			err = output.ExitFailed
		}
		return errors.Join(s.PrintResult(info, "%s authority %s, pid %d, journal %s", info.Mode, info.Release, info.PID, info.JournalRepository), err)
	}
	s.BindTargetFlags(cmd)
	return cmd
}

func newStopCommand(s *session.Session) *cobra.Command {
	return &cobra.Command{
		Use: "stop", Short: "Stop the daemon; workers keep running, and the runner or the next command starts a new one", Args: cobra.NoArgs,
		Example: "  ace-assign authority stop",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := s.OpenClient(cmd.Context())
			if err != nil {
				return err
			}
			wasRunning, err := daemonctl.Stop(cmd.Context(), c)
			if err != nil {
				return err
			}
			text := "no daemon is running"
			if wasRunning {
				text = "the daemon has stopped"
			}
			return s.PrintResult(struct {
				IsStopped bool `json:"stopped"`
			}{wasRunning}, "%s", text)
		},
	}
}

func newServeCommand(s *session.Session) *cobra.Command {
	var authorityID, metricsAddress string
	cmd := &cobra.Command{
		Use: "serve [--authority ID]", Short: "Run the daemon in the foreground, until it is signalled", Args: cobra.NoArgs,
		Example: "  ace-assign authority serve",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if s.IsProtected || cmd.Flags().Changed("authority") {
				return serveInstalled(cmd.Context(), s, authorityID)
			}
			if s.IsInsideScope() {
				return client.ErrInsideScope
			}
			gitDir, err := git.Git{}.CommonDir(cmd.Context())
			if err != nil {
				return err
			}
			return daemonctl.ExecSibling("ace-authorityd", "--local", gitDir, "--metrics", metricsAddress)
		},
	}
	cmd.Flags().StringVar(&authorityID, "authority", "", "serve the installed authority with this `ID`, and not the repository's")
	cmd.Flags().StringVar(&metricsAddress, "metrics", "", "in local mode, serve Prometheus at this loopback `ADDRESS`")
	cmd.MarkFlagsMutuallyExclusive("metrics", "authority")
	return cmd
}

func serveInstalled(ctx context.Context, s *session.Session, authorityID string) error {
	installed, err := s.FindInstallation(authorityID)
	if err != nil {
		return err
	}
	exitCode, err := daemonctl.ServeInstalled(ctx, installed)
	if err != nil {
		return err
	}
	return output.ExitCode(exitCode)
}

// newRelayCommand returns what a role proxy's child runs.
func newRelayCommand(s *session.Session) *cobra.Command {
	return &cobra.Command{
		Use: roleproxy.RelayCommand, Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			installed, err := s.FindInstallation("")
			if err != nil {
				return err
			}
			authority, err := client.Protected(installed)
			if err != nil {
				return err
			}
			return roleproxy.Relay(context.WithoutCancel(cmd.Context()), authority)
		},
	}
}
