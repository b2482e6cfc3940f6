// Package roleproxy lets a command that was started as root act in the roles of
// protected mode. The command itself never connects. Each role is a child
// with that role's account and no privilege, which the authority knows by its
// kernel identity, and which carries the command's bytes to it.
package roleproxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// RelayCommand is the hidden subcommand that a child runs.
const RelayCommand = "relay"

// Proxy is a process in one role.
type Proxy struct {
	Client *client.Client
	PID    int
	// control is nil if the proxy is this process. A child exits when it closes.
	control *net.UnixConn
}

// destination says where a child is to connect. The zero value is the authority.
type destination struct {
	Socket string           `json:"socket"`
	Host   protocol.Process `json:"host"`
	UID    uint32           `json:"uid"`
}

// Open starts a proxy for role. Only root can choose: any other process connects itself, and has the roles of its account.
func Open(installed *config.Installation, role protocol.Role, mapping string) (*Proxy, error) {
	if os.Geteuid() != 0 {
		c, err := client.OpenInstallation(installed)
		return &Proxy{Client: c, PID: os.Getpid()}, err
	}
	c, err := client.Protected(installed)
	if err != nil {
		return nil, err
	}
	account, err := findAccount(installed, role, mapping)
	if err != nil {
		return nil, err
	}
	control, childEnd, err := createSocketPair(unix.SOCK_SEQPACKET)
	if err != nil {
		return nil, err
	}
	defer childEnd.Close()
	cmd := exec.Command("/proc/self/exe", RelayCommand, "--project", installed.ProjectID)
	cmd.Args[0], cmd.Env, cmd.Dir, cmd.Stdin, cmd.Stderr = "ace-assign", []string{}, "/", childEnd, os.Stderr
	if err := linuxsec.StartAs(linuxsec.Account(account), cmd); err != nil {
		return nil, fmt.Errorf("start the %s as uid %d: %w", role, account.UID, err)
	}
	go func() { _ = cmd.Wait() }()
	proxy := &Proxy{Client: c, PID: cmd.Process.Pid, control: control}
	c.Dial = func(context.Context) (linuxsec.Socket, error) { return proxy.openStream(destination{}) }
	return proxy, nil
}

func findAccount(installed *config.Installation, role protocol.Role, mapping string) (config.Account, error) {
	uids := installed.Project.SupervisorUIDs
	switch role {
	case protocol.Launcher:
		if launcher, found := installed.Launcher(mapping); found {
			return launcher, nil
		}
		uids = nil
	case protocol.Reviewer:
		uids = installed.Project.ReviewerUIDs
	}
	if len(uids) == 0 {
		return config.Account{}, &config.Error{Cause: fmt.Sprintf("project %s has no %s account", installed.ProjectID, role), Next: "install it with ace-deploy init"}
	}
	return installed.Account(uids[0]), nil
}

// openStream passes the child one end of a new stream.
func (p *Proxy) openStream(target destination) (*net.UnixConn, error) {
	parentEnd, childEnd, err := createSocketPair(unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	defer childEnd.Close()
	request, err := protocol.Encode(target)
	if err == nil {
		_, _, err = p.control.WriteMsgUnix(request, unix.UnixRights(int(childEnd.Fd())), nil)
	}
	if err != nil {
		// Another process would have another identity, so there is nothing to retry.
		return nil, errors.Join(protocol.Errorf(protocol.Unauthorized, "the process that held this role, pid %d, has died", p.PID).
			WithNext("see ace-assign status, and run the command again"), parentEnd.Close())
	}
	return parentEnd, nil
}

// Converse is linuxsec.Converse in the proxy's role.
func (p *Proxy) Converse(ctx context.Context, socket string, host linuxsec.Identity, uid uint32, exchange func(io.ReadWriter) error) error {
	if p.control == nil {
		return linuxsec.Converse(ctx, socket, host, uid, exchange)
	}
	conn, err := p.openStream(destination{socket, protocol.Process(host), uid})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	return exchange(conn)
}

func createSocketPair(kind int) (parentEnd *net.UnixConn, childEnd *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	parentEnd, err = openDescriptor(fds[0])
	return parentEnd, os.NewFile(uintptr(fds[1]), "socket"), err
}

func openDescriptor(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	conn, err := net.FileConn(file)
	if socket, isUnix := conn.(*net.UnixConn); isUnix {
		return socket, nil
	}
	return nil, errors.Join(errors.New("not a Unix socket"), err)
}
