package linuxsec

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ErrWrongSender means that bytes came from a process other than the connection's peer.
var ErrWrongSender = errors.New("the socket was not written by its rightful peer")

// Conn is a Unix stream that checks who sent every read. A socket that was
// inherited or passed on therefore confers nothing.
type Conn struct {
	socket *net.UnixConn
	sender unix.Ucred
	// pidKnown is false on a dialled connection until its first read. Under
	// socket activation only the sender of a reply names the real server.
	pidKnown bool
	// Verify, if set, must accept that server before anything that it sent is returned.
	Verify  func(pid int) error
	raw     syscall.RawConn
	message message
	receive func(fd uintptr) bool
}

func newConn(socket *net.UnixConn, sender unix.Ucred, pidKnown bool) *Conn {
	c := &Conn{socket: socket, sender: sender, pidKnown: pidKnown}
	c.raw, _ = socket.SyscallConn() // It fails only for a nil socket.
	c.receive = c.message.receive
	return c
}

// message is one recvmsg. Package net's would look up the sender's address, and allocate, for each.
type message struct {
	header unix.Msghdr
	data   unix.Iovec
	// control has room for credentials and nothing else, which keeps descriptors out.
	control struct {
		unix.Cmsghdr
		sender unix.Ucred
	}
	n     uintptr
	errno syscall.Errno
}

func (m *message) receive(fd uintptr) (done bool) {
	m.header = unix.Msghdr{Iov: &m.data, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&m.control))}
	m.header.SetControllen(int(unsafe.Sizeof(m.control)))
	// It never blocks, so the scheduler need not know.
	m.n, _, m.errno = unix.RawSyscall(unix.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&m.header)), unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
	return m.errno != unix.EAGAIN
}

// Read implements io.Reader. It returns no bytes from any other sender, so it may be buffered.
func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	m := &c.message
	m.data.Base = &p[0]
	m.data.SetLen(len(p))
	switch err := c.raw.Read(c.receive); {
	case err != nil:
		return 0, err
	case m.errno != 0:
		return 0, os.NewSyscallError("recvmsg", m.errno)
	case m.n == 0:
		return 0, io.EOF
	case m.header.Flags&unix.MSG_CTRUNC != 0 || uintptr(m.header.Controllen) != unsafe.Sizeof(m.control) ||
		m.control.Level != unix.SOL_SOCKET || m.control.Type != unix.SCM_CREDENTIALS:
		return 0, fmt.Errorf("%w: a message had descriptors or no credentials", ErrWrongSender)
	}
	n, sender := int(m.n), m.control.sender
	if !c.pidKnown && sender.Uid == c.sender.Uid {
		if c.Verify != nil {
			if err := c.Verify(int(sender.Pid)); err != nil {
				return 0, fmt.Errorf("%w: %w", ErrWrongSender, err)
			}
		}
		c.sender.Pid, c.pidKnown = sender.Pid, true
	}
	if sender.Pid != c.sender.Pid || sender.Uid != c.sender.Uid {
		return 0, fmt.Errorf("%w: pid %d with uid %d, not pid %d with uid %d",
			ErrWrongSender, sender.Pid, sender.Uid, c.sender.Pid, c.sender.Uid)
	}
	return n, nil
}

// Write implements io.Writer.
func (c *Conn) Write(p []byte) (int, error) { return c.socket.Write(p) }

// Close ends the connection and any read or write in progress.
func (c *Conn) Close() error { return c.socket.Close() }

// SetReadDeadline is that of net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.socket.SetReadDeadline(t) }

// SetWriteDeadline is that of net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.socket.SetWriteDeadline(t) }

// PeerUID is the account that every read comes from.
func (c *Conn) PeerUID() uint32 { return c.sender.Uid }
