package dispatch

import (
	"context"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
)

// NewInstalledExecutors returns the receivers of the services composition. systemd starts a process for each connection, which check must accept.
func NewInstalledExecutors(installed *config.Installation, check func(pid int, account config.Account) error) *Executors {
	e := &Executors{receivers: map[string]receiver{}}
	if installed.Authority.Composition != config.Services {
		return e
	}
	for id, endpoint := range installed.Project.ServiceReceivers {
		e.receivers[id] = receiver{endpoint.ExecutorUID, func(ctx context.Context, pid *int) (io.ReadWriteCloser, error) {
			conn, err := linuxsec.Dial(ctx, endpoint.SocketPath, endpoint.ExecutorUID)
			if err != nil {
				return nil, err
			}
			conn.Verify = func(sender int) error {
				*pid = sender
				return check(sender, installed.Account(endpoint.ExecutorUID))
			}
			return conn, nil
		}}
	}
	return e
}

// NewLocalExecutors returns the one receiver of local mode, a process of the user's own that outlives the daemon.
func NewLocalExecutors(layout config.Local) *Executors {
	open := func(_ context.Context, pid *int) (io.ReadWriteCloser, error) {
		program, err := config.Sibling("ace-executor")
		if err != nil {
			return nil, err
		}
		fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return nil, os.NewSyscallError("socketpair", err)
		}
		authorityEnd, executorEnd := os.NewFile(uintptr(fds[0]), "executor"), os.NewFile(uintptr(fds[1]), "authority")
		defer executorEnd.Close()
		cmd := exec.Command(program, "--local", layout.GitDir)
		cmd.Env, cmd.Dir, cmd.Stdin, cmd.Stderr = []string{"PATH=" + os.Getenv("PATH")}, "/", executorEnd, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if err := cmd.Start(); err != nil {
			_ = authorityEnd.Close()
			return nil, err
		}
		go func() { _ = cmd.Wait() }()
		*pid = cmd.Process.Pid
		return authorityEnd, nil
	}
	return &Executors{receivers: map[string]receiver{config.LocalProject: {uint32(os.Geteuid()), open}}, localPolicyPath: layout.Services()}
}
