package daemontest

import (
	"context"
	"os/exec"
	"slices"
	"sync"
	"testing"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/scope"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// FakeDriver is a scope.Driver for one scope. Its slot host is a real process that does nothing, because controllers watch a pidfd.
type FakeDriver struct {
	// OnCall, if set, runs at the start of each method. The method fails with the error that it returns.
	OnCall func(ctx context.Context, method string) error

	t        *testing.T
	mu       sync.Mutex
	calls    []string
	killHost func()
}

// GetCalls returns the names of the methods that were called, in order.
func (d *FakeDriver) GetCalls() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.calls)
}

// KillHost returns once the slot host, if one was started, has exited.
func (d *FakeDriver) KillHost() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.killHost != nil {
		d.killHost()
	}
}

func (d *FakeDriver) recordCall(ctx context.Context, method string) error {
	d.mu.Lock()
	d.calls = append(d.calls, method)
	d.mu.Unlock()
	if d.OnCall == nil {
		return nil
	}
	return d.OnCall(ctx, method)
}

// BindParent implements scope.Driver.
func (d *FakeDriver) BindParent(ctx context.Context, _ scope.Ref) (record.Parent, error) {
	return record.Parent{}, d.recordCall(ctx, "BindParent")
}

// Start implements scope.Driver.
func (d *FakeDriver) Start(ctx context.Context, _ scope.Ref) (*scope.Host, error) {
	if err := d.recordCall(ctx, "Start"); err != nil {
		return nil, err
	}
	cmd := exec.Command("cat")
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.killHost = sync.OnceFunc(func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	})
	return &scope.Host{Native: protocol.Native{Server: GetProcess(d.t, cmd.Process.Pid)}}, nil
}

// GetSocketPath implements scope.Driver. The fake slot host has none.
func (*FakeDriver) GetSocketPath(scope.Ref) string { return "" }

// ProveEmpty implements scope.Driver.
func (d *FakeDriver) ProveEmpty(ctx context.Context, _ scope.Ref, state *ledger.Scope) (record.Closure, error) {
	closure := record.Closure{Proof: protocol.ProofNoChildren}
	if state.Native == (protocol.Native{}) {
		closure.Proof = protocol.ProofNeverBound
	}
	return closure, d.recordCall(ctx, "ProveEmpty")
}

// RemoveResources implements scope.Driver.
func (d *FakeDriver) RemoveResources(ctx context.Context, _ scope.Ref, _ *ledger.Scope) error {
	d.KillHost()
	return d.recordCall(ctx, "RemoveResources")
}
