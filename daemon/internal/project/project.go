// Package project wires the journal, engine, store, scope controllers, scheduler and handler of one project, and serves it.
package project

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/handler"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/metrics"
	"github.com/ace-authority/ace/daemon/internal/scheduler"
	"github.com/ace-authority/ace/daemon/internal/scope"
	"github.com/ace-authority/ace/daemon/internal/store"
	"github.com/ace-authority/ace/daemon/internal/transport"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/crashpoint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// Project is what both modes run. The mode has checked the paths and holds their lock.
type Project struct {
	// Handler has the mode's own fields set. Run sets the rest.
	Handler                              *handler.Handler
	IndexPath, StorePath, SpoolDirectory string
	// SourceGitDir is the repository that bases are read from, or "".
	SourceGitDir string
	GetPrincipal func(*ledger.Caller, ledger.Bindings, *ledger.Attempt) ledger.Principal
	Driver       scope.Driver
	Sockets      []Socket
	// IdleTimeout, unless zero, stops the project after so long with no connection and no open scope.
	IdleTimeout time.Duration
	// HasEarlierRunner is scheduler.Config.HasEarlierRunner.
	HasEarlierRunner bool
	Log              zerolog.Logger
	// MetricsListener, if set, is where Prometheus connects.
	MetricsListener net.Listener
	// GetMirroredSeq, if set, returns the last record that the mirror has.
	GetMirroredSeq func() uint64
	// OnReady is called once the sockets listen, with a context that ends when the project stops.
	OnReady func(context.Context) error
	// BackgroundJobs run beside the scheduler until their context ends.
	BackgroundJobs []func(context.Context, *scheduler.Scheduler)

	idle    *idleTimer
	metrics *metrics.Metrics
}

// Socket is one of a project's. Each has its own limit of connections.
type Socket struct {
	Listen func() (*linuxsec.Listener, error)
	Policy handler.PeerPolicy
	// UntrustedUIDs are the accounts of the installed cells.
	UntrustedUIDs []uint32
}

// Run serves until ctx ends or Handler.Stop is called.
func (p *Project) Run(ctx context.Context) (err error) {
	h := p.Handler
	ctx, h.Stop = context.WithCancel(ctx)
	defer h.Stop()
	p.idle = newIdleTimer(p.IdleTimeout, h.Stop)
	h.Info.Release, h.Info.PID = protocol.Release, os.Getpid()
	if p.MetricsListener != nil {
		if err := checkLoopback(p.MetricsListener); err != nil {
			return err
		}
		p.metrics = metrics.New(h.Info)
	}
	logError := func(err error) { p.Log.Error().Err(err).Msg("background work") }
	atStep := func(step string) { crashpoint.Reach("publication at", step) }
	if h.Journal, err = journal.Open(h.Info.JournalRepository, journal.Options{Mode: string(h.Info.Mode), OnError: logError, OnSync: p.metrics.ObserveSync, AtStep: atStep}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Journal.Close()) }()
	self, err := linuxsec.ReadStat(os.Getpid())
	if err != nil {
		return err
	}
	h.Engine, err = engine.Open(h.Journal, engine.Config{
		Mode: h.Info.Mode, IndexPath: p.IndexPath, GetPrincipal: p.GetPrincipal, OnError: logError, OnEnd: p.metrics.ObserveAttemptEnd,
		OnChange: func() { h.Scheduler.Invalidate() },
		Self:     record.Actor{Role: record.AuthorityRole, UID: uint32(os.Geteuid()), Process: protocol.Process(self.Identity)},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Engine.Close()) }()
	if h.Store, err = store.Open(ctx, p.StorePath, p.SourceGitDir); err != nil {
		return err
	}
	h.Scopes = &scope.Manager{Engine: h.Engine, Journal: h.Journal, Driver: p.Driver, SpoolDir: p.SpoolDirectory, Hold: p.idle.hold, Log: p.Log}
	h.Scheduler = scheduler.New(ctx, scheduler.Config{Engine: h.Engine, Machine: h, Mode: h.Info.Mode, Slots: p.listSlots(), HasEarlierRunner: p.HasEarlierRunner, Log: p.Log})
	if err := errors.Join(h.Init(), linuxsec.MakePrivateDir(p.SpoolDirectory)); err != nil {
		return err
	}
	return p.serve(ctx)
}

func (p *Project) listSlots() (slots []scheduler.Slot) {
	if p.Handler.Slots == nil {
		return nil
	}
	for _, installed := range p.Handler.Slots.Installed {
		slot := scheduler.Slot{Mapping: installed.Mapping, WorkerCell: record.Cell(installed.Worker.Service.Name), HasReviewAgent: installed.Checks.Agent != nil, Installation: installed.UnitManifest}
		if installed.Review != nil {
			slot.ReviewCell = record.Cell(installed.Review.Service.Name)
		}
		slots = append(slots, slot)
	}
	return slots
}

func (p *Project) serve(ctx context.Context) error {
	h := p.Handler
	listeners := make([]*linuxsec.Listener, len(p.Sockets))
	for i, socket := range p.Sockets {
		listener, err := socket.Listen()
		if err != nil {
			return err
		}
		defer listener.Close()
		listeners[i] = listener
	}
	var background sync.WaitGroup
	defer h.Scopes.Wait()
	defer h.WatchExecutors(ctx)()
	defer background.Wait()
	defer h.Stop()
	if err := h.Scopes.Start(ctx); err != nil {
		return err
	}
	if p.MetricsListener != nil {
		go p.serveMetrics(ctx)
	}
	if err := p.OnReady(ctx); err != nil {
		return err
	}
	p.Log.Info().Int("pid", os.Getpid()).Str("release", protocol.Release).Msg("serving")
	background.Go(h.Scheduler.Run)
	for _, job := range p.BackgroundJobs {
		background.Go(func() { job(ctx, h.Scheduler) })
	}
	var servers errgroup.Group
	servers.Go(func() error {
		defer h.Stop()
		return p.awaitRecovery(ctx)
	})
	for i, socket := range p.Sockets {
		admit := func(peer *linuxsec.Peer) (transport.Handler, error) { return h.Admit(peer, socket.Policy) }
		servers.Go(func() error {
			defer h.Stop()
			return (&transport.Server{Admit: admit, Hold: p.idle.hold, Log: p.Log, OnResponse: p.metrics.ObserveResponse, UntrustedUIDs: socket.UntrustedUIDs}).Serve(ctx, listeners[i])
		})
	}
	err := servers.Wait()
	p.Log.Info().Int("pid", os.Getpid()).Msg("stopping")
	return err
}
