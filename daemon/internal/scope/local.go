package scope

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
	"github.com/ace-authority/ace/protocol/record"
)

// Local makes a scope of the process tree below one ace-slot host.
type Local struct{ Layout config.Local }

// BindParent has nothing to prepare: the host is the parent.
func (Local) BindParent(context.Context, Ref) (record.Parent, error) {
	id, err := linuxsec.BootID()
	return record.Parent{BootID: id}, err
}

// GetSocketPath implements Driver.
func (l Local) GetSocketPath(ref Ref) string {
	return filepath.Join(l.Layout.Runtime(), ref.String()+".sock")
}

// Start implements Driver.
func (l Local) Start(ctx context.Context, ref Ref) (*Host, error) {
	// Having been admitted, this start is the only one, so a shutdown waits for it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hostTimeout)
	defer cancel()
	program, err := config.Sibling("ace-slot")
	if err != nil {
		return nil, err
	}
	// Clients in the scope read the first four arguments, if their environment has been emptied.
	cmd := exec.Command(program, "host", "--socket", l.Layout.Socket(), "--attempt", string(ref.Attempt), "--listen", l.GetSocketPath(ref))
	proceed, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err = subprocess.StartDetached(ctx, cmd); cmd.Process == nil {
		return nil, err
	}
	stat, statErr := linuxsec.ReadStat(cmd.Process.Pid)
	// Signal 0 fails if the process has been reaped, in which case stat may describe a reused pid.
	err = cmp.Or(err, statErr, cmd.Process.Signal(syscall.Signal(0)))
	host := &Host{proceed: proceed, Native: protocol.Native{
		Server: protocol.Process(stat.Identity), Version: native.Version, Protocol: native.Protocol, WorkspaceID: native.WorkspaceID,
	}}
	var pong *native.Result
	if err == nil {
		pong, err = l.call(ctx, ref, host.Native, native.Ping)
	}
	if err == nil && (pong.Version != native.Version || pong.Protocol != native.Protocol) {
		err = fmt.Errorf("it has version %s and protocol %d, not %s and %d", pong.Version, pong.Protocol, native.Version, native.Protocol)
	}
	if err != nil {
		_ = cmd.Process.Kill()
		return nil, fmt.Errorf("%s host is not ready: %w", program, err)
	}
	return host, nil
}

func (l Local) call(ctx context.Context, ref Ref, host protocol.Native, method string) (result *native.Result, err error) {
	err = linuxsec.Converse(ctx, l.GetSocketPath(ref), linuxsec.Identity(host.Server), uint32(os.Geteuid()), func(conn io.ReadWriter) (err error) {
		result, err = native.Call(conn, method, native.Params{})
		return err
	})
	return result, err
}

// ProveEmpty asks the slot host to stop its descendants. Only their subreaper can determine that none remains,
// unless they have a pid namespace of their own.
func (l Local) ProveEmpty(ctx context.Context, ref Ref, scope *ledger.Scope) (record.Closure, error) {
	if scope.Native == (protocol.Native{}) {
		return record.Closure{Proof: protocol.ProofNeverBound}, nil
	}
	var cause protocol.Cause
	switch result, err := l.call(ctx, ref, scope.Native, native.ScopeDrain); {
	case err == nil && result.Type == native.ScopeEmpty:
		return record.Closure{Proof: protocol.ProofNoChildren}, nil
	case errors.Is(err, context.DeadlineExceeded):
		cause = protocol.ScopeNotEmpty
	case err == nil, isHostLost(err, scope.Native):
		cause = protocol.HostLost
	default:
		return record.Closure{}, fmt.Errorf("send %s to the slot host with pid %d: %w", native.ScopeDrain, scope.Native.Server.PID, err)
	}
	if scope.Isolation != protocol.IsolationNamespaces || l.isHostOfAnotherRepository(ref, scope.Native) {
		return record.Closure{}, UnprovableError(cause)
	}
	return endNamespace(ctx, scope)
}

// isHostOfAnotherRepository reports whether host still listens in the repository of which this one is a copy or a
// restored backup. The journals of both name its processes. After a rename the old path is gone.
func (l Local) isHostOfAnotherRepository(ref Ref, host protocol.Native) bool {
	args, _ := linuxsec.CommandLine(host.Server.PID)
	index := slices.Index(args, "--listen") + 1
	if index == 0 || index == len(args) || !linuxsec.IsAlive(linuxsec.Identity(host.Server)) {
		return false
	}
	original, err := os.Stat(args[index])
	own, ownErr := os.Stat(l.GetSocketPath(ref))
	return err == nil && (ownErr != nil || !os.SameFile(original, own))
}

// endNamespace kills scope.Child, which is pid 1 of the scope's pid namespace, and then the slot host. The kernel
// reports that exit only after it has killed and reaped all others. With no Child, no command was ever released.
func endNamespace(ctx context.Context, scope *ledger.Scope) (record.Closure, error) {
	// The call to the slot host may have used up the deadline of ctx.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hostTimeout)
	defer cancel()
	for _, process := range []protocol.Process{scope.Child, scope.Native.Server} {
		if process == (protocol.Process{}) {
			continue
		}
		if err := killProcess(ctx, process); err != nil && ctx.Err() != nil {
			return record.Closure{}, UnprovableError(protocol.ScopeNotEmpty)
		} else if err != nil {
			return record.Closure{}, fmt.Errorf("kill pid %d of a scope whose slot host is lost: %w", process.PID, err)
		}
	}
	return record.Closure{Proof: protocol.ProofNamespaceEnded}, nil
}

// killProcess sends SIGKILL through a pidfd, and returns once the process has exited. It may be gone already.
func killProcess(ctx context.Context, identity protocol.Process) error {
	process, err := linuxsec.Adopt(linuxsec.Identity(identity))
	if errors.Is(err, linuxsec.ErrGone) {
		return nil
	}
	if err != nil {
		return err
	}
	defer process.Close()
	if err := process.Signal(syscall.SIGKILL); err != nil {
		return err
	}
	return process.Wait(ctx)
}

// isHostLost reports whether err, which a call to host gave, shows that no later call can give a proof:
// the process has exited, its socket is gone or replaced, or it refuses the request.
func isHostLost(err error, host protocol.Native) bool {
	_, isRefusal := errors.AsType[*native.Error](err)
	return isRefusal || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, linuxsec.ErrWrongSender) ||
		!linuxsec.IsAlive(linuxsec.Identity(host.Server))
}

// RemoveResources removes the socket. A slot host that was not proved empty then stops its descendants.
func (l Local) RemoveResources(ctx context.Context, ref Ref, scope *ledger.Scope) error {
	if err := os.Remove(l.GetSocketPath(ref)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if scope.Proof != protocol.ProofNoChildren {
		return nil
	}
	// The slot host has no children and has sent all its output, so SIGKILL loses nothing.
	return killProcess(ctx, scope.Native.Server)
}
