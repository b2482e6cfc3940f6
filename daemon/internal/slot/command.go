package slot

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
)

// command is a scope's command with all that it starts.
type command interface {
	// getExited returns a channel that is closed once getExit may be called.
	getExited() <-chan struct{}
	getExit() protocol.Exit
	// stop returns nil once none of the command's processes is left.
	stop() error
	// finish follows stop. It saves a snapshot if job asks for one, and returns text for the log. With a nil error the slot host has no descendant.
	finish(job *snapshotJob, output *recorder) (remark string, err error)
}

// directCommand is a child of the slot host: in a slot, or in local mode with no sandbox.
type directCommand struct {
	*children
	host     *host
	checkout string
}

func (h *host) startDirect(process *exec.Cmd, pane *native.Node, checkout protocol.Checkout) (command, error) {
	if err := h.awaitCheckout(); err != nil {
		return nil, err
	}
	if !h.protected() {
		// The snapshot runs the user's clean filters, which need these two.
		if err := errors.Join(os.Setenv("HOME", pane.Env["HOME"]), os.Setenv("PATH", pane.Env["PATH"]+":"+os.Getenv("PATH"))); err != nil {
			return nil, err
		}
	}
	process.Dir, process.SysProcAttr = pane.Cwd, &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := process.Start(); err != nil {
		return nil, err
	}
	return &directCommand{children: reap(process.Process.Pid), host: h, checkout: checkout.Plan.Checkout}, nil
}

func (c *directCommand) getExited() <-chan struct{} { return c.firstExited }

func (c *directCommand) getExit() protocol.Exit { return c.exit }

func (c *directCommand) finish(job *snapshotJob, _ *recorder) (remark string, err error) {
	if job.Leftovers.Save {
		s := job.newSnapshotter(c.checkout, c.host.secrets)
		s.upload, s.isSlot, s.scratchDirectories = c.host.uploadSnapshot, c.host.protected(), []string{filepath.Dir(c.checkout)}
		if s.isSlot {
			s.scratchDirectories = append(s.scratchDirectories, os.Getenv("HOME"), "/dev/shm")
		}
		remark = s.save(c.host.abandoned)
	}
	// The checkout's own settings may have had git start something.
	return remark, reap(0).stop()
}
