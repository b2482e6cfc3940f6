// Package daemon assembles and runs an authority. Its two modes differ only in
// the policy for peers and in the driver of scopes.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/ace-authority/ace/daemon/internal/dispatch"
	"github.com/ace-authority/ace/daemon/internal/handler"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/project"
	"github.com/ace-authority/ace/daemon/internal/scheduler"
	"github.com/ace-authority/ace/daemon/internal/scope"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// Local is the authority of one repository, for the account that runs it.
type Local struct {
	Layout config.Local
	// IdleExit, unless zero, stops it after so long with no connection and no open scope.
	IdleExit time.Duration
	Log      zerolog.Logger
	// Metrics, if set, is a listener on loopback.
	Metrics net.Listener
	// OnReady is called once it listens.
	OnReady func() error
}

// Run serves until ctx ends, a supervisor stops it, it is idle, or its state is
// deleted. Workers keep running, and the next daemon adopts them.
func (l Local) Run(ctx context.Context) error {
	if err := errors.Join(config.AllowLocal(), linuxsec.MakePrivateDir(l.Layout.Root())); err != nil {
		return err
	}
	lock, err := acquireLock(ctx, l.Layout)
	if err != nil {
		return err
	}
	defer lock.Close()
	layout := l.Layout
	h := &handler.Handler{
		Info:        protocol.AuthorityInfo{Mode: protocol.Local, ProjectID: config.LocalProject, JournalRepository: layout.Journal()},
		WorkerActor: getWorkerActor(), CanReview: func(int) bool { return true }, Executors: dispatch.NewLocalExecutors(layout),
	}
	return (&project.Project{
		Handler: h, IndexPath: layout.Index(), StorePath: layout.Store(), SourceGitDir: layout.GitDir, SpoolDirectory: layout.Runtime(),
		GetPrincipal: ledger.GetLocalPrincipal, Driver: scope.Local{Layout: layout}, IdleTimeout: l.IdleExit, Log: l.Log, MetricsListener: l.Metrics,
		HasEarlierRunner: l.isRunnerAlive(),
		Sockets: []project.Socket{
			{Listen: l.listenForSandboxes, Policy: admitSandboxed},
			{Listen: func() (*linuxsec.Listener, error) { return linuxsec.Listen(layout.Socket()) }, Policy: admitUser},
		},
		BackgroundJobs: []func(context.Context, *scheduler.Scheduler){l.superviseRunner, l.removeUnusedPrograms},
		OnReady: func(ctx context.Context) error {
			go func() {
				if linuxsec.AwaitRemoval(ctx, layout.Socket()) == nil {
					l.Log.Warn().Msg("the socket was removed, so no client can connect to this daemon")
					h.Stop()
				}
			}()
			return l.OnReady()
		},
	}).Run(ctx)
}

// listenForSandboxes keeps an existing directory, because running sandboxes have it mounted and would not see a new one.
func (l Local) listenForSandboxes() (*linuxsec.Listener, error) {
	if err := linuxsec.MakePrivateDir(filepath.Dir(l.Layout.SandboxSocket())); err != nil {
		return nil, err
	}
	return linuxsec.Listen(l.Layout.SandboxSocket())
}

// admitUser is the peer policy of the main socket, which the sandbox of another repository may be able to reach.
func admitUser(peer *linuxsec.Peer, caller *ledger.Caller) error {
	caller.IsSandboxed = slices.ContainsFunc(peer.Lineage.Chain, func(ancestor linuxsec.Identity) bool {
		args, _ := linuxsec.CommandLine(ancestor.PID)
		return len(args) > 1 && filepath.Base(args[0]) == "ace-slot" && (args[1] == "init" || args[1] == "list-work")
	})
	return checkSameAccount(peer, caller)
}

// admitSandboxed is the peer policy of the sandboxes' socket.
func admitSandboxed(peer *linuxsec.Peer, caller *ledger.Caller) error {
	caller.IsSandboxed = true
	return checkSameAccount(peer, caller)
}

// checkSameAccount refuses root too.
func checkSameAccount(peer *linuxsec.Peer, _ *ledger.Caller) error {
	if int(peer.UID) != os.Geteuid() {
		return protocol.Errorf(protocol.Unauthorized, "this authority serves uid %d, not uid %d", os.Geteuid(), peer.UID).WithNext("run as that account")
	}
	return nil
}

// getWorkerActor derives the name from the effective uid, never from the environment.
func getWorkerActor() string {
	if name := linuxsec.AccountName(uint32(os.Geteuid())); protocol.CheckID("", name) == nil {
		return name
	}
	return fmt.Sprintf("uid-%d", os.Geteuid())
}
