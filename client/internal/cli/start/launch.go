package start

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/launcher"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/protocol"
)

type launchFlags struct {
	assignment                 protocol.AssignmentID
	step                       protocol.Step
	base                       protocol.Commit
	mutation                   protocol.MutationID
	definitionPath, bundlePath string
	isDryRun                   bool
}

// NewLaunchCommand returns the subcommand launch of authority.
func NewLaunchCommand(s *session.Session) *cobra.Command {
	var flags launchFlags
	cmd := &cobra.Command{
		Use: "launch --mapping MAPPING [flags]", Short: "Launch one prepared assignment in a protected slot, and return once it is released",
		Long: `Launch one prepared assignment in a protected slot, and return once its worker is
released. A supervisor follows it with status, review and finish. If the
authority lacks the base, run this in the repository. The same --mutation gives
the same attempt again, and launches nothing.`,
		Example: `  sudo ace-assign authority launch --mapping web-1 --dry-run
  sudo ace-assign authority launch --mapping web-1 --assignment fix-login --definition job/definition.json \
    --prepared-bundle job/prepared.bundle --step 010 --base-head "$(git rev-parse HEAD)" --mutation night-7`,
		Args: func(cmd *cobra.Command, args []string) error {
			for _, name := range []string{"mapping", "assignment", "definition", "prepared-bundle", "base-head", "mutation"} {
				if cmd.Flag(name).Value.String() == "" && (name == "mapping" || !flags.isDryRun) {
					return fmt.Errorf("--%s is required", name)
				}
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return runLaunch(cmd.Context(), s, &flags) },
	}
	f := cmd.Flags()
	f.BoolVar(&flags.isDryRun, "dry-run", false, "make the slot's checks, and change nothing")
	f.StringVar((*string)(&flags.assignment), "assignment", "", "the assignment's `ID`, as in the definition")
	f.StringVar(&flags.definitionPath, "definition", "", "the definition `FILE` from ace-assign prepare")
	f.StringVar(&flags.bundlePath, "prepared-bundle", "", "its bundle `FILE`")
	f.StringVar((*string)(&flags.step), "step", string(protocol.DefaultStep), "the `STEP` to work on")
	f.StringVar((*string)(&flags.base), "base-head", "", "the full id of the `COMMIT` to start from")
	f.StringVar((*string)(&flags.mutation), "mutation", "", "an `ID` for this invocation")
	return cmd
}

func runLaunch(ctx context.Context, s *session.Session, flags *launchFlags) (err error) {
	var prepared *prepare.Prepared
	if !flags.isDryRun {
		if err := errors.Join(protocol.CheckID("--assignment", flags.assignment), protocol.CheckID("--step", flags.step),
			flags.base.Check("--base-head"), protocol.CheckID("--mutation", flags.mutation)); err != nil {
			return err
		}
		if prepared, err = prepare.LoadFiles(flags.definitionPath, flags.bundlePath); err != nil {
			return err
		}
	}
	submitter, err := newSubmitter(s)
	if err != nil {
		return err
	}
	proxy, err := s.OpenRole(protocol.Launcher)
	if err != nil {
		return err
	}
	if flags.isDryRun {
		preflight, err := proxy.Client.PreflightLaunch(ctx, protocol.PreflightRequest{Mapping: s.Mapping})
		if err != nil {
			return err
		}
		return s.PrintResult(preflight, "slot %s passes its checks; free: %t", s.Mapping, preflight.Free)
	}
	if err := s.DropRoot(); err != nil {
		return err
	}
	launch := launcher.ExplicitLaunch{
		Client: proxy.Client, Slots: launcher.Slots{Installed: submitter.Installation, Converse: proxy.Converse},
		Mapping: s.Mapping, Step: flags.step, Base: flags.base, Mutation: flags.mutation, OnProgress: s.PrintMessage,
	}
	submitter.Client = proxy.Client
	if launch.Checkout, err = submitter.GetCheckoutSettings(ctx, flags.base); err != nil {
		return err
	}
	if launch.Assignment, err = submitter.Register(ctx, flags.assignment, flags.base, prepared); err != nil {
		return err
	}
	launched, err := launcher.Launch(ctx, launch)
	if err != nil {
		return err
	}
	if launched.Replayed {
		return s.PrintResult(launched, "attempt %s was launched by an earlier invocation", launched.AttemptID)
	}
	return s.PrintResult(launched, "attempt %s is running", launched.AttemptID)
}
