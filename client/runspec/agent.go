package runspec

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"syscall"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/client/internal/isolation"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// agentChoice is the value of --agent and --model.
type agentChoice struct{ name, model string }

// resolvedAgent is a preset as it is installed on this machine.
type resolvedAgent struct {
	// host has the limits that pieces must keep to, and worker starts the agent.
	host   *protocol.Conformance
	worker []string
	// permissions is what the user is told before the agent starts.
	permissions string
	preset      *agent.Preset
	// version is the installed one, and aceMCP the path of ace-mcp.
	version, aceMCP string
}

// selectAgent returns the agent that merged names or that the slots have. It is zero for any other worker.
func (r *Resolver) selectAgent(ctx context.Context, merged *layer) (selected resolvedAgent, err error) {
	choice, from := agentChoice{merged.agent.value, merged.model.value}, cmp.Or(merged.agent.origin, merged.model.origin)
	switch {
	case r.isProtected() && choice != agentChoice{}:
		err = protocol.Invalid("in protected mode the agent is installed, not given here").WithNext("use ace-deploy init --agent")
	case r.isProtected():
		// This only lets prepare refuse early and split to size. The authority reads the slot's limits itself.
		for _, slot := range r.Installation.Slots {
			selected.host = cmp.Or(selected.host, slot.AgentHost)
		}
	case choice.name != "":
		selected, err = r.agents.Get(choice, func() (resolvedAgent, error) { return r.loadAgent(ctx, choice) })
	case choice.model != "":
		err = protocol.Invalid("--model needs --agent").WithNext("add --agent, or leave --model out")
	}
	return selected, from.locateError(err)
}

// selectReviewAgent returns the reviewing agent that merged names, or nil.
func (r *Resolver) selectReviewAgent(ctx context.Context, merged *layer) (*protocol.ReviewAgent, error) {
	choice := agentChoice{merged.reviewAgent.value, merged.reviewModel.value}
	if choice.name == "" {
		return nil, nil
	}
	selected, err := r.agents.Get(choice, func() (resolvedAgent, error) { return r.loadAgent(ctx, choice) })
	if err == nil {
		err = selected.preset.CheckCanReview()
	}
	if err != nil {
		return nil, merged.reviewAgent.locateError(err)
	}
	r.report("reviewing agent %s %s: %s", choice.name, selected.version, selected.preset.Review.Permissions)
	return &protocol.ReviewAgent{Name: choice.name, Model: choice.model, Command: selected.preset.ReviewCommand(selected.aceMCP, choice.model), Host: *selected.host}, nil
}

// ResolveAgent sets spec.Worker and spec.Host from the preset that spec.Agent names, as it is installed now.
// Without spec.Agent it changes nothing.
func (r *Resolver) ResolveAgent(ctx context.Context, spec *protocol.RunSpec) error {
	if spec.Agent == "" {
		return nil
	}
	selected, err := r.selectAgent(ctx, &layer{agent: scalar[string]{value: spec.Agent}, model: scalar[string]{value: spec.Model}})
	spec.Worker, spec.Host = selected.worker, selected.host
	return err
}

func (r *Resolver) loadAgent(ctx context.Context, choice agentChoice) (none resolvedAgent, err error) {
	if err := protocol.CheckHostWord("model", cmp.Or(choice.model, "none")); err != nil {
		return none, err
	}
	catalog, err := agent.Load()
	if err != nil {
		return none, err
	}
	preset, err := catalog.Preset(choice.name)
	if err != nil {
		return none, err
	}
	aceMCP, err := config.Sibling("ace-mcp")
	if err != nil {
		return none, err
	}
	program, err := preset.Locate(os.Getenv("PATH"))
	if err != nil {
		return none, err
	}
	version, err := readAgentVersion(ctx, preset, program)
	if err != nil {
		return none, err
	}
	row := catalog.Find(preset, version, choice.model)
	if row == nil && catalog.MerelyNewer(preset, version) {
		r.report("%s is not in the registry, so it is measured first, with a placeholder key and a scripted model", protocol.HostIdentity{Name: choice.name, Version: version, Model: choice.model})
		if catalog, err = measureAgent(ctx, aceMCP, choice); err != nil {
			return none, err
		}
		row = catalog.Find(preset, version, choice.model)
	}
	if row == nil {
		return none, agent.Unregistered(preset, version, choice.model)
	}
	return resolvedAgent{&row.Host, preset.Command(aceMCP, choice.model), "agent " + choice.name + " " + version + ": " + preset.Permissions, preset, version, aceMCP}, nil
}

// reportAgentAccess warns of each setting in env with which an agent of spec could not reach its model from the sandbox.
func (r *Resolver) reportAgentAccess(spec *protocol.RunSpec, env map[string]string) {
	commands := [][]string{spec.Worker}
	if spec.ReviewAgent != nil {
		commands = append(commands, spec.ReviewAgent.Command)
	}
	for _, command := range commands {
		if preset := agent.ParseCommand(command); preset != nil {
			for _, warning := range isolation.ListAgentWarnings(preset, spec.Confinement, spec.Sandbox, env) {
				r.report("warning: %s", warning)
			}
		}
	}
}

// readAgentVersion runs program outside any sandbox, with an empty state directory: Codex and Gemini CLI write there even for --version.
func readAgentVersion(ctx context.Context, preset *agent.Preset, program string) (string, error) {
	directory, err := os.MkdirTemp("", "ace-version-")
	if err != nil {
		return agent.Version(ctx, program, nil)
	}
	defer os.RemoveAll(directory)
	return agent.Version(ctx, program, func(cmd *exec.Cmd) {
		for variable := range preset.Sandbox.Relocations {
			cmd.Env = append(cmd.Environ(), variable+"="+directory)
		}
	})
}

// measureAgent runs the probe, which prints the cause of a failure itself, and reads the registry again.
func measureAgent(ctx context.Context, aceMCP string, choice agentChoice) (*agent.Catalog, error) {
	cmd := exec.CommandContext(ctx, aceMCP, "probe", "--agent="+choice.name, "--model="+choice.model)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if _ = cmd.Run(); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return agent.Load()
}
