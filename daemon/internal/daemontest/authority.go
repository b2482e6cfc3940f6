// Package daemontest has what the tests of the daemon's packages share: an engine
// on a real journal, scope controllers with a fake driver, and a server on a socket.
package daemontest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/scope"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// Authority is an engine and its scope controllers. The test's cleanup stops them.
type Authority struct {
	*testing.T
	JournalDir, SpoolDir string
	Journal              *journal.Journal
	Engine               *engine.Engine
	Driver               *FakeDriver
	// Controllers is set by StartControllers. CancelControllers cancels their context, and does not wait.
	Controllers       *scope.Manager
	CancelControllers func()
	// ControllerExits receives a value whenever a controller returns.
	ControllerExits chan struct{}
	// role is the protocol.Role of every caller.
	role atomic.Uint32
}

// NewAuthority returns an Authority with an empty journal and no controllers.
func NewAuthority(t *testing.T) *Authority {
	a := &Authority{
		T: t, JournalDir: filepath.Join(t.TempDir(), "journal.git"), SpoolDir: t.TempDir(), Driver: &FakeDriver{t: t},
		ControllerExits: make(chan struct{}, 16), Controllers: new(scope.Manager), CancelControllers: func() {},
	}
	a.SetRole(protocol.Supervisor)
	var err error
	a.Journal, err = journal.Open(a.JournalDir, journal.Options{Mode: string(protocol.Local)})
	a.RequireNoError(err)
	a.Engine, err = engine.Open(a.Journal, engine.Config{
		Mode: protocol.Local, IndexPath: filepath.Join(t.TempDir(), "index"), Self: record.Actor{Role: record.AuthorityRole},
		GetPrincipal: a.getPrincipal, OnError: func(err error) { t.Error(err) }, OnEnd: func(protocol.State) {},
	})
	a.RequireNoError(err)
	t.Cleanup(func() {
		a.StopControllers()
		a.Driver.KillHost()
		a.RequireNoError(errors.Join(a.Engine.Close(), a.Journal.Close()))
	})
	return a
}

// SetRole gives every caller role. Worker and Host are in the worker's scope.
func (a *Authority) SetRole(role protocol.Role) { a.role.Store(uint32(role)) }

func (a *Authority) getPrincipal(caller *ledger.Caller, _ ledger.Bindings, _ *ledger.Attempt) ledger.Principal {
	principal := ledger.Principal{Caller: caller, Role: protocol.Role(a.role.Load())}
	if principal.Role.Has(protocol.Worker | protocol.Host) {
		principal.Scope = protocol.WorkerScope
	}
	return principal
}

// RequireNoError ends the test if err is not nil.
func (a *Authority) RequireNoError(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

// StartControllers adopts the open scopes, as a daemon does when it starts.
func (a *Authority) StartControllers() {
	ctx, cancel := context.WithCancel(context.Background())
	controllers := &scope.Manager{
		Engine: a.Engine, Journal: a.Journal, Driver: a.Driver, SpoolDir: a.SpoolDir,
		Hold: func() func() { return func() { a.ControllerExits <- struct{}{} } },
	}
	a.Controllers, a.CancelControllers = controllers, cancel
	a.RequireNoError(controllers.Start(ctx))
}

// StopControllers returns once all have stopped. Their scopes stay open.
func (a *Authority) StopControllers() {
	a.CancelControllers()
	a.Controllers.Wait()
}

// CreateAttempt journals the first record of attempt id, in the one assignment that all attempts share.
func (a *Authority) CreateAttempt(id protocol.AttemptID, events ...record.Event) {
	a.Helper()
	_, err := engine.Mutate(a.Engine, &engine.Mutation[protocol.Empty]{
		Request: engine.NewInternalRequest(""), Assignment: "assignment", NewAttempt: id,
		Decide: func(ledger.State, ledger.Principal) (record.Events, error) { return events, nil },
	})
	a.RequireNoError(err)
}

// ReserveAttempt creates an attempt that this process launched, with a reserved worker scope and no controller.
func (a *Authority) ReserveAttempt(id protocol.AttemptID) scope.Ref {
	a.CreateAttempt(id, record.AttemptReserved{Launcher: GetProcess(a.T, os.Getpid())}, record.ScopeReserved{Scope: protocol.WorkerScope})
	return scope.Ref{Attempt: id, Scope: protocol.WorkerScope}
}

// AppendEvents journals events without asking the ledger's rules.
func (a *Authority) AppendEvents(id protocol.AttemptID, events ...record.Event) {
	a.Helper()
	a.RequireNoError(a.Engine.MutateInternal("test", id, func(*ledger.Attempt) (record.Events, error) { return events, nil }))
}

// GetAttempt returns the current state of attempt id.
func (a *Authority) GetAttempt(id protocol.AttemptID) *ledger.Attempt {
	a.Helper()
	view, err := a.Engine.GetView(engine.NewInternalRequest(id))
	a.RequireNoError(err)
	return view.Attempt
}

// WaitForStage returns the worker's scope of attempt id once it is at stage.
func (a *Authority) WaitForStage(id protocol.AttemptID, stage protocol.Stage) ledger.Scope {
	a.Helper()
	ctx, cancel := context.WithTimeout(a.Context(), EventTimeout)
	defer cancel()
	view, err := a.Engine.Await(ctx, engine.NewInternalRequest(id), func(view engine.View) bool { return view.Attempt.Scopes[0].Stage == stage })
	a.RequireNoError(err)
	return view.Attempt.Scopes[0]
}
