package launcher

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/client/internal/isolation"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// selectConfinement returns the task's. A task that was submitted with none gets the strongest that the machine allows.
func (b *localBackend) selectConfinement(ctx context.Context) (protocol.Confinement, error) {
	if b.Spec.Confinement != (protocol.Confinement{}) {
		return b.Spec.Confinement, nil
	}
	selection, err := isolation.Select(b.Spec.Sandbox, func(level protocol.Isolation) error {
		return isolation.CheckLevel(ctx, level, b.source.env, filepath.Dir(b.directory.path))
	})
	return selection.Confinement, err
}

// getAgentCommand returns the argv of the named command if that may be an agent's, and otherwise nil.
func (b *localBackend) getAgentCommand(name string) []string {
	switch {
	case name == workerName:
		return b.Spec.Worker
	case name == reviewAgentName && b.Spec.ReviewAgent != nil:
		return b.Spec.ReviewAgent.Command
	}
	return nil
}

// buildSandbox returns the sandbox of the named command, whose files prepareCommand has written.
func (b *localBackend) buildSandbox(name string) (*isolation.Result, error) {
	checkout := b.getCheckoutPath(name)
	inputs := []string{checkout + wrapperSuffix}
	for _, file := range []string{"bin/ace-assign", "bin/ace-mcp"} {
		if path := b.getCommandPath(name, file); linuxsec.Exists(path) {
			inputs = append(inputs, path)
		}
	}
	request := isolation.Request{
		Confinement: b.confinement, Options: b.Spec.Sandbox, Env: b.source.env, Layout: b.local.Layout, Top: b.source.Top,
		Checkout: checkout, Inputs: inputs, Agent: agent.ParseCommand(b.getAgentCommand(name)),
	}
	if path := b.getCommandPath(name, programDirectory); linuxsec.Exists(path) {
		request.ProgramDirectory = path
	}
	policy, err := b.local.Layout.ReadServicePolicy()
	if err != nil {
		return nil, err
	}
	if policy != nil {
		request.HiddenPaths = slices.Collect(maps.Values(policy.Credentials))
	}
	if name != reviewName {
		request.HiddenPaths = append(request.HiddenPaths, b.Spec.HeldOutPaths...)
	}
	return isolation.Build(request)
}
