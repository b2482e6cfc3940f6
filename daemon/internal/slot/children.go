package slot

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

const (
	// grace is how long a process has between SIGTERM and SIGKILL.
	grace = 3 * time.Second
	// sweepPause separates the searches for processes that forked during the last one.
	sweepPause = 20 * time.Millisecond
)

// children is everything below the host, once it will start nothing more.
type children struct {
	// firstExited is closed once exit is set.
	firstExited chan struct{}
	exit        protocol.Exit
	// none is closed when the kernel answers ECHILD. To a subreaper it says that
	// only when no descendant is left, however it was forked or detached.
	none chan struct{}
}

func reap(first int) *children {
	c := &children{firstExited: make(chan struct{}), none: make(chan struct{})}
	// Usually there is no child at all, and then no search of /proc is needed.
	if first == 0 {
		if _, err := unix.Wait4(-1, nil, unix.WALL|unix.WNOHANG, nil); errors.Is(err, unix.ECHILD) {
			close(c.none)
			return c
		}
	}
	go func() {
		for options := unix.WALL; ; {
			var status unix.WaitStatus
			pid, err := unix.Wait4(-1, &status, options, nil)
			gone := errors.Is(err, unix.ECHILD)
			if gone {
				close(c.none)
			}
			// One look without waiting comes first, so that the usual case needs no search of /proc.
			if options&unix.WNOHANG != 0 {
				options = unix.WALL
				close(c.firstExited)
			}
			if gone {
				return
			}
			if err == nil && pid == first && !closed(c.firstExited) {
				c.exit, options = exitOf(status), unix.WALL|unix.WNOHANG
			}
		}
	}()
	return c
}

func exitOf(status unix.WaitStatus) protocol.Exit {
	if status.Signaled() {
		return protocol.Exit{Code: 128 + int(status.Signal()), Signal: int(status.Signal())}
	}
	return protocol.Exit{Code: status.ExitStatus()}
}

// stop returns nil once no descendant is left.
func (c *children) stop() error {
	// SIGCONT lets a stopped process act on the SIGTERM.
	signals, timeout := []unix.Signal{unix.SIGTERM, unix.SIGCONT}, grace
	for ; !closed(c.none); signals, timeout = []unix.Signal{unix.SIGKILL}, sweepPause {
		descendants, err := linuxsec.Descendants(os.Getpid())
		if err != nil {
			return err
		}
		for _, identity := range descendants {
			if process, err := linuxsec.Adopt(identity); err == nil {
				for _, sig := range signals {
					_ = process.Signal(sig) // One that cannot be signalled keeps the scope from being proved empty.
				}
				process.Close()
			}
		}
		select {
		case <-c.none:
		case <-time.After(timeout):
		}
	}
	return nil
}
