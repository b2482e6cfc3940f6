package scope

import (
	"context"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// retryDelay is the delay before a controller retries a failed step.
const retryDelay = time.Second

// Manager runs one controller for each open scope.
type Manager struct {
	Engine  *engine.Engine
	Journal *journal.Journal
	Driver  Driver
	// SpoolDir holds the output of open scopes.
	SpoolDir string
	// Hold is called when a controller starts, and release when it returns. It prevents the daemon's idle exit.
	Hold func() (release func())
	Log  zerolog.Logger

	ctx     context.Context
	running sync.WaitGroup
	spools  sync.Map
	// released is closed and replaced whenever a scope releases its cell.
	released atomic.Pointer[chan struct{}]
}

// Start takes over the scopes that an earlier daemon left open. When ctx ends,
// all controllers stop and leave their scopes running for the next daemon.
func (m *Manager) Start(ctx context.Context) error {
	m.ctx = ctx
	m.released.Store(new(make(chan struct{})))
	boot, err := linuxsec.BootID()
	for _, attempt := range m.Engine.ListActiveAttempts() {
		if err == nil && !attempt.Launcher.StartedIn(boot) {
			err = m.endAfterReboot(attempt.ID)
		}
		for _, scope := range attempt.Scopes {
			if rebooted := !scope.Launcher.StartedIn(boot); err == nil && !scope.Closed && (!scope.Lost || rebooted) {
				m.startController(NewRef(attempt.ID, &scope), rebooted)
			}
		}
	}
	return err
}

func (m *Manager) endAfterReboot(id protocol.AttemptID) error {
	return m.Engine.MutateInternal("reboot_recovery", id, (*ledger.Attempt).EndAfterReboot)
}

// EndIfRebooted ends an attempt of an earlier boot, once no effect keeps it open.
func (m *Manager) EndIfRebooted(id protocol.AttemptID) error {
	view, err := m.Engine.GetView(engine.NewInternalRequest(id))
	if err != nil {
		return err
	}
	if boot, err := linuxsec.BootID(); err != nil || view.Attempt.Launcher.StartedIn(boot) {
		return err
	}
	return m.endAfterReboot(id)
}

// Wait returns once every controller has stopped, and closes the spools of the open scopes. No call may be in progress.
func (m *Manager) Wait() {
	m.running.Wait()
	for ref := range m.spools.Range {
		m.dropSpool(ref.(Ref))
	}
}

func (m *Manager) dropSpool(ref Ref) {
	if spool, isLoaded := m.spools.LoadAndDelete(ref); isLoaded {
		_ = spool.(*Spool).close(false)
	}
}

// StartController starts the controller of a scope that has just been reserved. It cannot fail: the
// reservation is already journaled, and only the controller can close it.
func (m *Manager) StartController(ref Ref) { m.startController(ref, false) }

func (m *Manager) startController(ref Ref, rebooted bool) {
	spool := newSpool(filepath.Join(m.SpoolDir, ref.String()+".log"))
	m.spools.Store(ref, spool)
	release := m.Hold()
	m.running.Go(func() {
		defer release()
		for controller := (&controller{Manager: m, ref: ref, spool: spool, rebooted: rebooted}); ; {
			err := controller.run(m.ctx)
			if err == nil {
				m.dropSpool(ref)
				return
			}
			// The next daemon resumes the scope. The spool stays open until Wait, for the calls that this one still answers.
			if m.ctx.Err() != nil {
				return
			}
			m.Log.Error().Err(err).Stringer("scope", ref).Msg("control a scope")
			if m.Journal.Err() != nil {
				<-m.ctx.Done()
				return
			}
			select {
			case <-time.After(retryDelay):
			case <-m.ctx.Done():
			}
		}
	})
}

// GetSpool returns the output of an open scope. It returns nil only if the scope takes no output.
func (m *Manager) GetSpool(ref Ref) *Spool {
	value, _ := m.spools.Load(ref)
	spool, _ := value.(*Spool)
	return spool
}

// WatchRelease returns a channel that is closed when the next scope releases its cell.
func (m *Manager) WatchRelease() <-chan struct{} { return *m.released.Load() }

func (m *Manager) notifyRelease() { close(*m.released.Swap(new(make(chan struct{})))) }
