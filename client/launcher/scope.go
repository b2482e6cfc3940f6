package launcher

import (
	"context"
	"fmt"
	"io"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
)

// launchScope has a reserved scope's host start the gate, and takes that through record, bind and release.
// If somebody else seals the scope meanwhile, it returns no error: the record then says what happened.
func (p *performer) launchScope(ctx context.Context, backend executionBackend, id protocol.ScopeID, name string) error {
	err := p.releaseScope(ctx, backend, id, name)
	if err == nil {
		return nil
	}
	if scope, observeErr := p.attempt.ObserveScope(ctx, id); observeErr == nil && scope.Sealed {
		return nil
	}
	return err
}

func (p *performer) releaseScope(ctx context.Context, backend executionBackend, id protocol.ScopeID, name string) error {
	if _, err := p.attempt.AwaitStatus(ctx, func(status *protocol.Status) bool {
		scope := status.Scope(id)
		return scope.Sealed || scope.Stage == protocol.StageNativeBound
	}); err != nil {
		return err
	}
	scope, err := p.attempt.ObserveScope(ctx, id)
	if err != nil {
		return err
	}
	child, err := startGate(ctx, backend, name, scope)
	if err != nil {
		return fmt.Errorf("start the %s: %w", name, err)
	}
	if err := p.attempt.RecordChild(ctx, child); err != nil {
		return err
	}
	if err := backend.populateCheckout(ctx, name); err != nil {
		return err
	}
	if err := p.attempt.BindChild(ctx, id); err != nil {
		return err
	}
	return p.attempt.ReleaseChild(ctx, id)
}

// startGate talks only to the host that the authority pinned, and never repeats layout.apply.
func startGate(ctx context.Context, backend executionBackend, name string, scope protocol.ScopeObservation) (child protocol.RecordChildRequest, err error) {
	pane, err := backend.buildGate(name)
	if err != nil {
		return child, err
	}
	call := func(method string, params native.Params) (result *native.Result, err error) {
		err = backend.converse(ctx, name, scope, func(conn io.ReadWriter) (err error) {
			result, err = native.Call(conn, method, params)
			return err
		})
		return result, err
	}
	workspace := scope.Native.WorkspaceID
	found, err := call(native.WorkspaceGet, native.Params{WorkspaceID: workspace})
	if err != nil || found.Workspace == nil || found.Workspace.WorkspaceID != workspace {
		return child, newHostError(native.WorkspaceGet, err)
	}
	applied, err := call(native.LayoutApply, native.Params{WorkspaceID: workspace, Root: pane})
	if err != nil || applied.Layout == nil {
		return child, newHostError(native.LayoutApply, err)
	}
	child = protocol.RecordChildRequest{Scope: scope.Scope, TabID: applied.Layout.TabID, PaneID: applied.Layout.Root.PaneID}
	info, err := call(native.PaneProcessInfo, native.Params{PaneID: child.PaneID})
	if err != nil || info.ProcessInfo == nil {
		return child, newHostError(native.PaneProcessInfo, err)
	}
	child.PID = info.ProcessInfo.ShellPID
	return child, nil
}

// newHostError returns err or, if that is nil, the error for a result of the wrong kind.
func newHostError(method string, err error) error {
	if err != nil {
		return err
	}
	return fmt.Errorf("the scope's host gave an unexpected answer to %s", method)
}

// gateCommand is a scope's first process: a subcommand of ace-slot, with the authority's socket and the checkout as it sees them.
type gateCommand struct{ program, subcommand, socket, directory string }

// buildGatePane adds to env the variables that tell a scope's processes where they are.
func (p *performer) buildGatePane(gate gateCommand, env map[string]string) *native.Node {
	id := string(p.attempt.ID)
	env["PWD"], env[protocol.EnvSocket], env[protocol.EnvAttempt] = gate.directory, gate.socket, id
	env[protocol.EnvAssignment], env[protocol.EnvBaseHead] = string(p.AssignmentID), string(p.Base)
	return &native.Node{Type: "pane", Command: []string{gate.program, gate.subcommand, "--socket", gate.socket, "--attempt", id}, Cwd: gate.directory, Env: env}
}
