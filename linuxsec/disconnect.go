package linuxsec

import (
	"errors"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// DisconnectWatcher reports when a connection's peer closes it or exits, without reading from
// the connection. All connections share one epoll descriptor, so a request costs no system call.
type DisconnectWatcher struct {
	epoll *os.File

	mu        sync.Mutex
	lastID    int32
	callbacks map[int32]func()
}

// NewDisconnectWatcher starts a goroutine, which Close ends.
func NewDisconnectWatcher() (*DisconnectWatcher, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	// The runtime polls only non-blocking files.
	nonblockErr := unix.SetNonblock(fd, true)
	w := &DisconnectWatcher{epoll: os.NewFile(uintptr(fd), "epoll"), callbacks: map[int32]func(){}}
	raw, rawErr := w.epoll.SyscallConn()
	if err := errors.Join(nonblockErr, rawErr); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	go func() { _ = raw.Read(w.dispatchEvents) }() // It returns when the file is closed.
	return w, nil
}

// Watch calls onDisconnect, which must not block, at most once: when peer has exited or has closed conn.
// Shutting down only the writing side is no disconnect. The caller calls stop when it closes conn and peer.
func (w *DisconnectWatcher) Watch(conn *Conn, peer *Peer, onDisconnect func()) (stop func(), err error) {
	w.mu.Lock()
	w.lastID++
	id := w.lastID
	w.callbacks[id] = onDisconnect
	w.mu.Unlock()
	// The pidfd covers a peer whose child has inherited the socket and keeps it open.
	if err := errors.Join(w.register(conn.socket, unix.EPOLLHUP, id), w.register(peer.pidfd, unix.EPOLLIN, id)); err != nil {
		w.removeCallback(id)
		return nil, err
	}
	return func() { w.removeCallback(id) }, nil
}

// Close ends all watches without calling their callbacks.
func (w *DisconnectWatcher) Close() error { return w.epoll.Close() }

// register adds source to the epoll set. The kernel removes it when it is closed.
func (w *DisconnectWatcher) register(source syscall.Conn, events uint32, id int32) error {
	return withFD(w.epoll, func(epollFD int) error {
		return withFD(source, func(fd int) error {
			return os.NewSyscallError("epoll_ctl", unix.EpollCtl(epollFD, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events | unix.EPOLLONESHOT, Fd: id}))
		})
	})
}

// removeCallback returns the callback that it removed, or nil if id has none.
func (w *DisconnectWatcher) removeCallback(id int32) func() {
	w.mu.Lock()
	defer w.mu.Unlock()
	callback := w.callbacks[id]
	delete(w.callbacks, id)
	return callback
}

// dispatchEvents calls the callbacks of all pending events. It always returns false, so that RawConn.Read waits for more.
func (w *DisconnectWatcher) dispatchEvents(epollFD uintptr) (done bool) {
	var events [64]unix.EpollEvent
	for {
		count, err := unix.EpollWait(int(epollFD), events[:], 0)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if count <= 0 {
			return false
		}
		for _, event := range events[:count] {
			if callback := w.removeCallback(event.Fd); callback != nil {
				callback()
			}
		}
	}
}
