package daemonctl

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
)

// DefaultPath is the PATH of a process that inherits none.
const DefaultPath = "/usr/local/bin:/usr/bin:/bin"

// ExecSibling replaces this process with another of the product's commands. It returns only if that fails.
func ExecSibling(name string, args ...string) error {
	path, err := config.Sibling(name)
	if err != nil {
		return err
	}
	return syscall.Exec(path, append([]string{path}, args...), os.Environ())
}

// ServeInstalled runs an installed authority in the foreground, as its own account, and returns its exit code.
func ServeInstalled(ctx context.Context, installed *config.Installation) (exitCode int, err error) {
	if os.Geteuid() != 0 {
		return 0, ExecSibling("ace-authorityd", "--authority", installed.AuthorityID)
	}
	daemon, err := config.Sibling("ace-authorityd")
	if err != nil {
		return 0, err
	}
	team, err := config.ReadTeam(installed.ProjectID)
	if err != nil {
		return 0, err
	}
	names, paths := []string{"authority"}, []string{installed.Authority.SocketPath}
	if team != nil {
		names, paths = append(names, config.MemberSocketName), append(paths, config.MemberSocketPath(installed.ProjectID))
	}
	// The daemon gets the sockets as from systemd, and only the shell knows the value of LISTEN_PID.
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", `LISTEN_PID=$$ exec "$0" "$@"`, daemon, "--authority", installed.AuthorityID)
	for _, path := range paths {
		socket, err := createSocket(ctx, path, installed.Authority.UID)
		if err != nil {
			return 0, err
		}
		defer socket.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, socket)
	}
	cmd.Env = []string{"PATH=" + DefaultPath, "LISTEN_FDS=" + strconv.Itoa(len(names)), "LISTEN_FDNAMES=" + strings.Join(names, ":")}
	cmd.Dir, cmd.Stderr = "/", os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := linuxsec.StartAs(linuxsec.Account(installed.Authority.Account), cmd); err != nil {
		return 0, err
	}
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode(), nil
}

// createSocket listens on behalf of the daemon, whose account cannot write to the socket's directory.
func createSocket(ctx context.Context, path string, daemonUID uint32) (*os.File, error) {
	if conn, err := linuxsec.Dial(ctx, path, daemonUID); err == nil {
		_ = conn.Close()
		return nil, &config.Error{Cause: path + " is being served already", Next: "stop the authority's socket and service with systemctl stop"}
	}
	// The daemon checks each peer itself. A chmod by root would follow a symbolic link.
	defer syscall.Umask(syscall.Umask(0o111))
	listener, err := linuxsec.Listen(path)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return listener.File()
}
