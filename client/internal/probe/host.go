package probe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/ace-authority/ace/client/agent/scripted"
	"github.com/ace-authority/ace/client/agent/wiring"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/linuxsec"
)

// quotedOutput is how much of a host's last output an error quotes.
const quotedOutput = 800

// session starts the host in a scratch repository, wired as a worker would be, and stops it once use has returned.
func (p *Probe) session(ctx context.Context, use func(context.Context, *session) error) error {
	dir, err := os.MkdirTemp("", "ace-probe-")
	if err != nil {
		return err
	}
	defer func() { _ = linuxsec.RemoveAll(dir) }()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)

	// Through its descriptor, a directory of any depth has a name that is short enough for a socket.
	held, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer held.Close()
	listener, err := net.Listen("unix", fmt.Sprintf("/proc/self/fd/%d/socket", held.Fd()))
	if err != nil {
		return err
	}
	defer listener.Close()
	s := &session{probe: p, calls: make(chan *call)}
	go s.serve(ctx, listener)

	if !p.Live {
		if s.model, err = scripted.Listen(p.Preset.Endpoint.API, "127.0.0.1:0"); err != nil {
			return err
		}
		defer s.model.Close()
	}
	cmd, err := s.command(ctx, dir, filepath.Join(dir, "socket"))
	if err != nil {
		return err
	}
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &output, &output, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		var err error
		if p.Fallback != nil {
			err = p.Fallback.runCommand(cmd, s.model.URL)
		} else {
			err = cmd.Run()
		}
		if cmd.ProcessState == nil {
			end(err)
			return
		}
		last := output.Bytes()[max(0, output.Len()-quotedOutput):]
		end(fmt.Errorf("%s ended before the probe did, with %s: %s", p.Preset.Program, cmd.ProcessState, bytes.TrimSpace(last)))
	}()
	err = use(ctx, s)
	end(nil)
	<-ended
	return err
}

func (s *session) command(ctx context.Context, dir, socket string) (*exec.Cmd, error) {
	p := s.probe
	checkout, home, tmp := filepath.Join(dir, "checkout"), filepath.Join(dir, "home"), filepath.Join(dir, "tmp")
	if err := errors.Join(os.Mkdir(checkout, 0o700), os.Mkdir(home, 0o700), os.Mkdir(tmp, 0o700)); err != nil {
		return nil, err
	}
	if _, err := git.Scratch(ctx, checkout); err != nil {
		return nil, err
	}
	plan := wiring.Plan{Preset: p.Preset, Checkout: checkout, Prompt: prompt, Model: p.Model, Server: slices.Concat(p.Relay, []string{socket}), Hook: []string{"true"}}
	args, added, err := plan.Wire(ctx)
	if err != nil {
		return nil, err
	}
	env := git.Environ()
	if s.model != nil {
		if env, err = wiring.PointAt(p.Preset.Endpoint, s.model.URL, home); err != nil {
			return nil, err
		}
		env = append(env, "PATH="+os.Getenv("PATH"), "HOME="+home, "TMPDIR="+tmp)
	}
	cmd := exec.CommandContext(ctx, p.Program, args...)
	cmd.Dir, cmd.Env = checkout, slices.Concat(env, added)
	return cmd, nil
}
