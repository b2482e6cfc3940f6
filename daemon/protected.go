package daemon

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/activation"
	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/rs/zerolog"

	"github.com/ace-authority/ace/daemon/internal/dispatch"
	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/handler"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/project"
	"github.com/ace-authority/ace/daemon/internal/scope"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// Protected is an installed authority. It verifies the machine's configuration, and never changes it.
type Protected struct {
	AuthorityID string
	Log         zerolog.Logger

	installed *config.Installation
	driver    *scope.Systemd
	// team is nil if the project has no members' socket.
	team *config.Team
	// sockets are systemd's, less those for metrics and for members.
	sockets      []*os.File
	memberSocket *os.File
}

// Run serves until ctx ends or a supervisor stops it. Workers keep running, and the next daemon adopts them.
func (p Protected) Run(ctx context.Context) error {
	if err := p.verify(); err != nil {
		return err
	}
	metricsListener, err := p.inheritSockets()
	if err != nil {
		return err
	}
	p.driver = scope.NewSystemd(p.installed)
	defer p.driver.Close()
	settings, state := p.installed.Project, p.installed.Authority.StateRoot
	h := &handler.Handler{
		Info:  protocol.AuthorityInfo{Mode: protocol.Protected, ProjectID: protocol.ProjectID(p.installed.ProjectID), JournalRepository: settings.JournalRepository},
		Slots: &handler.Slots{Installed: p.installed.Slots, Systemd: p.driver, ForbidsSelfApproval: p.team != nil && p.team.ForbidsSelfApproval}, CanReview: p.canReview,
		Executors: dispatch.NewInstalledExecutors(p.installed, checkParticipant),
	}
	sockets := []project.Socket{{Listen: p.listen, Policy: p.admit, UntrustedUIDs: p.driver.ListCellUIDs()}}
	if p.memberSocket != nil {
		sockets = append(sockets, project.Socket{Listen: p.listenForMembers, Policy: p.admitMember})
	}
	// The journal's own lock keeps a second daemon from getting as far as the socket.
	return (&project.Project{
		Handler: h, IndexPath: filepath.Join(state, "index"), StorePath: settings.Store(), SpoolDirectory: filepath.Join(state, "run"),
		GetPrincipal: ledger.GetProtectedPrincipal, Driver: p.driver, Sockets: sockets, Log: p.Log,
		MetricsListener: metricsListener, GetMirroredSeq: p.findMirror(), OnReady: func(ctx context.Context) error { return p.notifySystemd(ctx, h) },
	}).Run(ctx)
}

// verify checks the configuration and this process, before any journal or listener is opened.
func (p *Protected) verify() error {
	deployment, err := config.Load()
	if err != nil {
		return err
	}
	if p.installed, err = deployment.Select(config.Selector{Authority: p.AuthorityID}); err != nil {
		return err
	}
	if err := checkParticipant(os.Getpid(), p.installed.Authority.Account); err != nil {
		return &config.Error{Cause: "the daemon may not run like this: " + err.Error(), Next: "start it through its unit, and run ace-assign doctor"}
	}
	if p.team, err = config.ReadTeam(p.installed.ProjectID); err != nil {
		return err
	}
	return p.installed.CheckPlacement()
}

func checkParticipant(pid int, account config.Account) error {
	if err := linuxsec.CheckYama(); err != nil {
		return err
	}
	return linuxsec.CheckPolicy(pid, linuxsec.Account(account))
}

// admit is the full check of a peer. One that passes cannot regain privilege, so it is made once for each connection.
func (p *Protected) admit(peer *linuxsec.Peer, caller *ledger.Caller) (err error) {
	settings := p.installed.Project
	for role, uids := range map[protocol.Role][]uint32{
		protocol.Launcher: settings.LauncherUIDs, protocol.Reviewer: settings.ReviewerUIDs, protocol.Supervisor: settings.SupervisorUIDs,
		protocol.Executor: settings.ServiceExecutorUIDs,
	} {
		if slices.Contains(uids, peer.UID) {
			caller.Roles |= role
		}
	}
	isProxy, find := p.driver.IsProxy(peer.UID), p.driver.FindResidentCell
	if isProxy {
		find = p.driver.FindProxyCell
	}
	switch caller.Cell, err = find(peer.PID, peer.UID); {
	case err != nil:
	case isProxy:
		caller.Roles, err = protocol.Proxy, linuxsec.CheckYama()
	case caller.Cell != "":
		caller.Roles, err = 0, linuxsec.CheckYama()
	case caller.Roles != 0:
		err = checkParticipant(peer.PID, p.installed.Account(peer.UID))
	default:
		return protocol.Errorf(protocol.Unauthorized, "uid %d has no role in project %s", peer.UID, p.installed.ProjectID).WithNext("run ace-assign with sudo")
	}
	if linuxsec.IsResourceExhausted(err) {
		return err
	}
	if err != nil {
		p.Log.Warn().Err(err).Int("pid", peer.PID).Uint32("uid", peer.UID).Msg("refused a peer")
		return protocol.Errorf(protocol.PolicyUnmet, "the authority refuses this process: %v", err).WithNext("run ace-assign with sudo, and see ace-assign doctor")
	}
	caller.LoginUID = linuxsec.LoginUID(peer.PID)
	return nil
}

func (p *Protected) canReview(pid int) bool {
	uid, err := linuxsec.RealUID(pid)
	return err == nil && slices.Contains(p.installed.Project.ReviewerUIDs, uid)
}

// inheritSockets takes the sockets that systemd passed, and returns the one for metrics, if any.
func (p *Protected) inheritSockets() (metricsListener net.Listener, err error) {
	for _, file := range activation.Files(true) {
		switch file.Name() {
		case "metrics":
			if metricsListener, err = net.FileListener(file); err != nil {
				return nil, err
			}
		case config.MemberSocketName:
			p.memberSocket = file
		default:
			p.sockets = append(p.sockets, file)
		}
	}
	return metricsListener, nil
}

// findMirror returns the function that reads how far the mirror has come, or nil unless one is installed.
func (p *Protected) findMirror() func() uint64 {
	if !linuxsec.Exists(config.MirrorPath(p.installed.ProjectID)) {
		return nil
	}
	return func() uint64 {
		seq, _ := readMirrorPosition(p.installed.Authority.MirrorMark())
		return seq
	}
}

// listen takes systemd's socket, or makes its own when it runs in the foreground.
func (p *Protected) listen() (*linuxsec.Listener, error) {
	path := p.installed.Authority.SocketPath
	files := p.sockets
	if len(files) == 0 {
		return linuxsec.ListenShared(path)
	}
	if len(files) != 1 {
		return nil, fmt.Errorf("systemd passed %d sockets, not one", len(files))
	}
	return linuxsec.Inherit(files[0], path)
}

// notifySystemd tells systemd that the daemon is ready, and then that it makes progress.
func (p *Protected) notifySystemd(ctx context.Context, h *handler.Handler) error {
	interval, err := systemd.SdWatchdogEnabled(false)
	if err != nil {
		return err
	}
	go func() {
		for tick := time.Tick(interval / 3); ; {
			select {
			case <-ctx.Done():
				_, _ = systemd.SdNotify(false, systemd.SdNotifyStopping)
				return
			case <-tick:
			}
			// This takes the engine's lock and waits for the last mutation's sync. So
			// a deadlock or a hung disk ends in a restart. A halted journal does not cause a restart.
			status := "STATUS="
			if _, _ = h.Engine.GetView(engine.NewInternalRequest("")); h.Journal.Err() != nil {
				status += strings.ReplaceAll(h.Journal.Err().Error(), "\n", " ")
			}
			_, _ = systemd.SdNotify(false, systemd.SdNotifyWatchdog+"\n"+status)
		}
	}()
	_, err = systemd.SdNotify(false, systemd.SdNotifyReady)
	return err
}
