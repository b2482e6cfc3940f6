package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/deploy/internal/install"
	"github.com/ace-authority/ace/deploy/internal/spec"
	"github.com/ace-authority/ace/protocol"
)

type outcome struct {
	Changed bool `json:"changed"`
	Applied bool `json:"applied"`
	*install.Plan
}

const settingsHelp = `Settings are saved. A flag that is left out keeps its saved value. A repeatable
flag replaces its whole saved list, and an empty value clears it. With no
--project, all saved projects are rendered again, which an upgrade requires.`

// planCommands are three ways into the same work.
func (a *app) planCommands() []*cobra.Command {
	initial := &cobra.Command{
		Use: "init", Short: "Print the plan for a project, and install it with --apply",
		Example: `  sudo ace-deploy init --project web --slots 4 --worker ./agent.sh --review 'make test'
  sudo ace-deploy init --project web --agent claude --secret ANTHROPIC_API_KEY=/etc/keys/model --apply`,
	}
	plan := &cobra.Command{
		Use: "plan", Short: "Compare what is installed with what these settings give, slot by slot",
		Example: "  sudo ace-deploy plan --project web --slots 8",
	}
	apply := &cobra.Command{
		Use: "apply", Short: "Install that plan, or leave the deployment as it was",
		Example: "  sudo ace-deploy apply --project web --slots 8\n  sudo ace-deploy apply --drain",
	}
	var applying, draining bool
	for _, cmd := range []*cobra.Command{initial, plan, apply} {
		settings := newSettings(cmd.Flags())
		if cmd != plan {
			cmd.Flags().BoolVar(&draining, "drain", false, "before applying, start no new attempts and wait for those that run; queued tasks go on afterwards")
		}
		cmd.Args, cmd.Long = cobra.NoArgs, cmd.Short+".\n\n"+settingsHelp
		cmd.RunE = a.run(func(cmd *cobra.Command) error {
			if applying = applying || cmd == apply; draining && !applying {
				return badInput{"--drain needs --apply"}
			}
			return a.carryOut(cmd.Context(), settings, applying, draining)
		})
	}
	initial.Flags().BoolVar(&applying, "apply", false, "install the plan")
	return []*cobra.Command{initial, plan, apply}
}

func (a *app) carryOut(ctx context.Context, settings *settings, apply, drain bool) error {
	if apply {
		lock, err := install.Lock()
		if err != nil {
			return err
		}
		defer lock.Close()
	}
	input, err := spec.Load()
	if err != nil {
		return err
	}
	request, err := settings.request(input)
	if err != nil {
		return err
	}
	plan, err := install.NewPlan(ctx, request)
	if err != nil {
		return err
	}
	if !a.json {
		a.printPlan(plan)
	}
	if drain {
		err = a.drainFor(ctx, plan)
	}
	if apply && err == nil {
		err = plan.Apply(ctx)
	}
	if apply && (err == nil || drain) {
		err = errors.Join(err, install.Undrain(append(plan.Projects, request.Examined()...)))
	}
	if err != nil {
		return err
	}
	return a.conclude(plan, apply)
}

// drainFor catches an interruption, so that giving up on the wait does not leave the projects refusing work.
func (a *app) drainFor(ctx context.Context, plan *install.Plan) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err := install.Drain(ctx, plan.Installed(), a.say)
	if ctx.Err() != nil {
		return errors.New("interrupted while draining; nothing was changed, and attempts are taken again")
	}
	return err
}

func (a *app) conclude(plan *install.Plan, apply bool) error {
	switch {
	case a.json:
		return a.printJSON(outcome{Changed: !plan.Empty(), Applied: apply, Plan: plan})
	case plan.Empty():
		fmt.Fprintln(a.stdout, "Nothing to change.")
	case apply:
		fmt.Fprintln(a.stdout, "Installed. Check it with: sudo ace-assign doctor")
	default:
		a.printRequirements(plan.Unmet)
		fmt.Fprintln(a.stdout, "This is only the plan. Use apply, or init --apply, to install it, or add --json to read each file.")
	}
	return nil
}

func (a *app) printPlan(plan *install.Plan) {
	line := func(action, format string, args ...any) {
		fmt.Fprintf(a.stdout, "%-8s %s\n", action, fmt.Sprintf(format, args...))
	}
	for _, account := range plan.Accounts {
		line("account", "%s (uid %d)", account.Name, account.UID)
	}
	for _, change := range plan.Files {
		line(change.Action, "%s", change.Path)
	}
	for _, slot := range plan.Slots {
		line("slot", "%s", strings.TrimSuffix(slot.Mapping+": "+slot.Action+"; in use: "+slot.InUse, "; in use: "))
	}
	for _, path := range slices.Sorted(maps.Keys(plan.DropIns)) {
		line("drop-in", "%s applies to %s", path, strings.Join(plan.DropIns[path], ", "))
	}
	if len(plan.DropIns) > 0 {
		line("", "A slot's drop-ins are pinned as they are now. Read them: they can weaken it.")
	}
	for _, project := range plan.Projects {
		if agent, has := plan.Agents[project]; has {
			line("agent", "project %s runs %s", project, agent)
		}
		checks := plan.Checks[project]
		for _, check := range checks.Commands {
			line("check", "project %s, %s: %q", project, check.Name, check.Command)
		}
		if agent, has := plan.ReviewAgents[project]; has {
			line("check", "project %s, %s: %s", project, protocol.AgentCheckName, agent)
		}
		if checks.RequiresApproval {
			line("check", "project %s requires a person's approval", project)
		}
	}
	if !plan.Empty() {
		line("sysctl", "kernel.yama.ptrace_scope = 2 is host-wide: only root can then use a debugger or strace")
	}
	for _, project := range plan.Projects {
		line("start", "the socket, the daemon and the runner of project %s, or restart them", project)
	}
}
