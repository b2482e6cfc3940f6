// Package cli is the ace-deploy command.
package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/boot"
	"github.com/ace-authority/ace/deploy/internal/render"
	"github.com/ace-authority/ace/protocol"
)

const (
	exitFailed = 1
	exitUsage  = 2
	exitPolicy = 3
)

// app is one invocation.
type app struct {
	stdout, stderr io.Writer
	json           bool
	// accepted is set once the arguments are known to be good. An earlier error is one of usage.
	accepted bool
	// reported is set once standard output has its one JSON object.
	reported bool
}

// Main runs the command and returns its exit code.
func Main(args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, stderr: stderr}
	root := &cobra.Command{
		Use:   "ace-deploy",
		Short: "Install protected mode, and check an installation",
		Long: `ace-deploy renders the configuration, accounts, directories and units of
protected mode from one saved input, and installs them when told to.

Exit codes: 0 done, 1 failed, 2 usage or bad input, 3 configuration or policy.`,
		Example: `  sudo ace-deploy init --project web --slots 4 --worker ./agent.sh --review 'make test' --apply
  sudo ace-deploy doctor`,
		Version: protocol.Release, SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object on standard output")
	cobra.EnableCommandSorting = false
	root.AddCommand(a.planCommands()...)
	root.AddCommand(a.drainCommand(), a.doctorCommand(), a.baselineCommand(), a.runtimeCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	a.json = a.json || slices.Contains(args, "--json")
	return a.fail(cmd, err)
}

type failure struct {
	Code    string   `json:"code"`
	Cause   string   `json:"cause"`
	Next    string   `json:"next,omitzero"`
	Details []string `json:"details,omitzero"`
}

func (a *app) fail(cmd *cobra.Command, err error) int {
	status, report := exitFailed, failure{Code: "failed", Cause: err.Error()}
	bad, isBadInput := errors.AsType[badInput](err)
	switch refusal, isRefusal := errors.AsType[*config.Error](err); {
	case isRefusal:
		status, report = exitPolicy, failure{string(protocol.PolicyUnmet), refusal.Cause, refusal.Next, refusal.Details}
	case isBadInput || !a.accepted:
		status, report = exitUsage, failure{string(protocol.InvalidInput), err.Error(), "see " + cmd.CommandPath() + " --help", bad}
		err = &config.Error{Cause: report.Cause, Next: report.Next, Details: bad}
	}
	fmt.Fprintln(a.stderr, "ace-deploy:", err)
	if a.json && !a.reported {
		_ = a.printJSON(map[string]failure{"error": report}) // Standard error has it too.
	}
	return status
}

// badInput lists the faults of the administrator's settings.
type badInput []string

func (badInput) Error() string { return "the settings are not valid" }

func (a *app) printJSON(value any) error {
	text, err := render.JSON(value)
	if err == nil {
		a.reported = true
		_, err = a.stdout.Write(text)
	}
	return err
}

// run adapts a command's body, which starts once the arguments are accepted.
func (a *app) run(body func(*cobra.Command) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		a.accepted = true
		return body(cmd)
	}
}

func (a *app) baselineCommand() *cobra.Command {
	return &cobra.Command{
		Use: "baseline", Short: "Record the facts of this boot; ace-baseline.service runs it", Hidden: true,
		Example: "  sudo ace-deploy baseline", Args: cobra.NoArgs,
		RunE: a.run(func(*cobra.Command) error { return boot.WriteBaseline() }),
	}
}

func (a *app) runtimeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "runtime", Short: "Make a project's network namespaces and socket directories; its runtime unit runs it", Hidden: true,
		Example: "  sudo ace-deploy runtime --project web", Args: cobra.NoArgs,
	}
	project := cmd.Flags().String("project", "", "the project's `name`")
	cmd.RunE = a.run(func(*cobra.Command) error { return boot.PrepareRuntime(*project) })
	return cmd
}
