package linuxsec

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Peer is the process that made an accepted connection.
type Peer struct {
	*Process
	UID     uint32
	Lineage Lineage
	conn    *Conn
}

// Peer pins the connecting process, reads its facts, and then confirms that
// it is still alive, so that the facts are its own. The caller closes it.
func (c *Conn) Peer() (*Peer, error) {
	pid := int(c.sender.Pid)
	if pid == 0 {
		return nil, errors.New("the caller is in a pid namespace that this process cannot see into")
	}
	var pidfd int
	err := withFD(c.socket, func(fd int) (err error) {
		pidfd, err = unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
		return err
	})
	var process *Process
	switch {
	case err == nil:
		process, err = pinned(pid, pidfd)
	case errors.Is(err, unix.ENOPROTOOPT):
		// Before Linux 6.5 the pid may have been reused by now. A server closes
		// that window by having the peer echo a nonce that it sends after this.
		process, err = Pin(pid)
	case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ESRCH):
		err = fmt.Errorf("pid %d: %w", pid, ErrGone)
	}
	if err != nil {
		return nil, err
	}
	lineage, err := ReadLineage(pid)
	if err == nil && !process.Alive() {
		err = fmt.Errorf("pid %d: %w", pid, ErrGone)
	}
	if err != nil {
		process.Close()
		return nil, err
	}
	return &Peer{Process: process, UID: c.sender.Uid, Lineage: lineage, conn: c}, nil
}

// ListGroups returns the effective and supplementary gids that the peer had when it connected.
func (p *Peer) ListGroups() (gids []uint32, err error) {
	const gidBytes = 4
	err = withFD(p.conn.socket, func(fd int) error {
		// If the buffer is too small, the kernel sets size to what it needs.
		for size := uint32(64 * gidBytes); ; {
			gids = make([]uint32, size/gidBytes)
			_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_PEERGROUPS,
				uintptr(unsafe.Pointer(&gids[0])), uintptr(unsafe.Pointer(&size)), 0)
			if errno == 0 {
				gids = append(gids[:size/gidBytes], p.conn.sender.Gid)
				return nil
			}
			if errno != unix.ERANGE {
				return os.NewSyscallError("getsockopt SO_PEERGROUPS", errno)
			}
		}
	})
	return gids, err
}
