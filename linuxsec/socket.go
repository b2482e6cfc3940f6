package linuxsec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxSocketPath is what fits in sockaddr_un.
const maxSocketPath = 107

// Listener accepts Unix connections whose peers the kernel has identified.
type Listener struct{ socket *net.UnixListener }

// Listen replaces whatever is at path with a socket. The caller must hold
// whatever makes the path its own. Closing the listener leaves the file.
func Listen(path string) (*Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := atAddress(path, func(address string) (net.Listener, error) {
		return (&net.ListenConfig{Control: passCredentials}).Listen(context.Background(), "unix", address)
	})
	if err != nil {
		return nil, err
	}
	socket := listener.(*net.UnixListener)
	socket.SetUnlinkOnClose(false)
	return &Listener{socket}, nil
}

// ListenShared is Listen for a server that other accounts call, and that checks each of them itself.
func ListenShared(path string) (*Listener, error) {
	listener, err := Listen(path)
	if err != nil {
		return nil, err
	}
	return listener, os.Chmod(path, 0o666)
}

// Inherit takes over a listening socket, which must be the one at path.
func Inherit(file *os.File, path string) (*Listener, error) {
	defer file.Close()
	listener, err := net.FileListener(file)
	if err != nil {
		return nil, err
	}
	socket, isUnix := listener.(*net.UnixListener)
	if !isUnix || socket.Addr().String() != path || socket.Addr().Network() != "unix" {
		return nil, fmt.Errorf("the inherited socket is %s, not the stream socket %s", listener.Addr(), path)
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	return &Listener{socket}, passCredentials("", "", raw)
}

// Accept waits for the next connection. Call its Peer before trusting a read.
func (l *Listener) Accept() (*Conn, error) {
	socket, err := l.socket.AcceptUnix()
	if err != nil {
		return nil, err
	}
	credentials, err := peerCredentials(socket)
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return newConn(socket, *credentials, true), nil
}

// File returns a copy of the socket, for a child to Inherit.
func (l *Listener) File() (*os.File, error) { return l.socket.File() }

// Close stops accepting.
func (l *Listener) Close() error { return l.socket.Close() }

// Dial connects to a server whose every reply must come from one process of the given uid.
func Dial(ctx context.Context, path string, uid uint32) (*Conn, error) {
	// A Unix connect never waits. DialContext would fail on a deadline before ctx
	// says that it has passed, and the caller would take that for another fault.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	socket, err := atAddress(path, func(address string) (net.Conn, error) {
		return (&net.Dialer{Control: passCredentials}).Dial("unix", address)
	})
	if err != nil {
		return nil, err
	}
	return newConn(socket.(*net.UnixConn), unix.Ucred{Uid: uid}, false), nil
}

// atAddress reaches a path that is too long for an address through its directory's descriptor.
func atAddress[T any](path string, use func(address string) (T, error)) (none T, err error) {
	if len(path) <= maxSocketPath {
		return use(path)
	}
	dir, err := os.OpenFile(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return none, err
	}
	defer dir.Close()
	return use(fdPath(dir) + "/" + filepath.Base(path))
}

func fdPath(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }

// passCredentials runs before bind and connect, so that no message goes without credentials.
func passCredentials(_, _ string, raw syscall.RawConn) error {
	var setErr error
	err := raw.Control(func(fd uintptr) { setErr = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PASSCRED, 1) })
	return errors.Join(err, setErr)
}

func withFD(conn syscall.Conn, use func(fd int) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(fd uintptr) { useErr = use(int(fd)) })
	return errors.Join(err, useErr)
}

// Converse connects to a socket that one very process must be serving. Whoever else replaces the socket is sent nothing.
func Converse(ctx context.Context, path string, server Identity, uid uint32, talk func(io.ReadWriter) error) error {
	process, err := Adopt(server)
	if err != nil {
		return err
	}
	defer process.Close()
	conn, err := Dial(ctx, path, uid)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	listener, err := peerCredentials(conn.socket)
	if err != nil {
		return err
	}
	if int(listener.Pid) != server.PID || listener.Uid != uid || !process.Alive() {
		return fmt.Errorf("%w: %s is served by pid %d, not by pid %d", ErrWrongSender, path, listener.Pid, server.PID)
	}
	conn.sender.Pid, conn.pidKnown = listener.Pid, true
	err = talk(conn)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func peerCredentials(socket *net.UnixConn) (credentials *unix.Ucred, err error) {
	err = withFD(socket, func(fd int) (err error) {
		credentials, err = unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		return os.NewSyscallError("SO_PEERCRED", err)
	})
	return credentials, err
}
