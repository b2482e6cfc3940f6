package linuxsec

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Process is pinned by a pidfd, so nothing done through it can reach a later
// process with the same pid.
type Process struct {
	Identity
	pidfd *os.File
	raw   syscall.RawConn
}

// Pin pins whichever live process has the pid now.
func Pin(pid int) (*Process, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	switch {
	case errors.Is(err, unix.ESRCH), errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOENT):
		return nil, fmt.Errorf("pid %d: %w", pid, ErrGone)
	case err != nil:
		return nil, fmt.Errorf("pidfd_open, which needs Linux 5.3: %w", err)
	}
	return pinned(pid, fd)
}

// Adopt pins the process that identity names, or returns ErrGone.
func Adopt(identity Identity) (*Process, error) {
	process, err := Pin(identity.PID)
	if err == nil && process.Identity != identity {
		process.Close()
		return nil, fmt.Errorf("pid %d: %w", identity.PID, ErrGone)
	}
	return process, err
}

// IsAlive reports whether the process that identity names still runs.
func IsAlive(identity Identity) bool {
	process, err := Adopt(identity)
	if err == nil {
		process.Close()
	}
	return !errors.Is(err, ErrGone)
}

// pinned takes over fd. /proc is read between pinning and a liveness check, so
// what it said was about this process.
func pinned(pid, fd int) (*Process, error) {
	nonblockErr := unix.SetNonblock(fd, true)
	process := &Process{pidfd: os.NewFile(uintptr(fd), "pidfd")}
	stat, statErr := ReadStat(pid)
	raw, rawErr := process.pidfd.SyscallConn()
	process.Identity, process.raw = stat.Identity, raw
	err := errors.Join(nonblockErr, statErr, rawErr)
	if err == nil && !process.Alive() {
		err = fmt.Errorf("pid %d: %w", pid, ErrGone)
	}
	if err != nil {
		process.Close()
		return nil, err
	}
	return process, nil
}

// exited polls, because signal 0 cannot tell a zombie from a live process.
func exited(pidfd uintptr) bool {
	fds := [1]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}
	for {
		if ready, err := unix.Poll(fds[:], 0); !errors.Is(err, unix.EINTR) {
			return ready != 0
		}
	}
}

// Alive reports whether the process has not exited.
func (p *Process) Alive() (alive bool) {
	err := p.raw.Control(func(fd uintptr) { alive = !exited(fd) })
	return err == nil && alive
}

// Wait returns nil once the process has exited. It need not be a child. After
// a wait has been cancelled, later ones fail at once.
func (p *Process) Wait(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = p.pidfd.SetReadDeadline(time.Unix(1, 0)) })()
	return p.raw.Read(exited)
}

// Signal sends sig. It is no error if the process has exited.
func (p *Process) Signal(sig unix.Signal) error {
	var sendErr error
	err := p.raw.Control(func(fd uintptr) { sendErr = unix.PidfdSendSignal(int(fd), sig, nil, 0) })
	if errors.Is(sendErr, unix.ESRCH) {
		return nil
	}
	return errors.Join(err, sendErr)
}

// Close releases the pidfd.
func (p *Process) Close() { _ = p.pidfd.Close() }

// AwaitExit returns nil once the process with that identity has exited, or at once if it is gone already.
func AwaitExit(ctx context.Context, identity Identity) error {
	process, err := Adopt(identity)
	if errors.Is(err, ErrGone) {
		return nil
	}
	if err != nil {
		return err
	}
	defer process.Close()
	return process.Wait(ctx)
}
