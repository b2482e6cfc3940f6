// Package confine starts a process under a sandbox.Policy, with namespaces or with Landlock. It needs no privilege.
//
// The parent calls Start. The child calls Enter, which confines its thread, and then executes itself again.
package confine

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/linuxsec/sandbox"
)

// ControlDescriptor is the child's end of Process.Control. It stays open across the child's exec.
const ControlDescriptor = 3

// The first byte of the child's reply. One descriptorReply or absentReply comes for each entry of Policy.Listen and
// Policy.Export, and then readyReply. After failureReply comes the cause.
const (
	descriptorReply = 'd'
	absentReply     = 'a'
	readyReply      = 'r'
	failureReply    = 'f'
)

// Process is a confined child.
type Process struct {
	// Control is a stream to the child.
	Control *net.UnixConn
	// Listeners and Directories match Policy.Listen and Policy.Export. An entry is nil if it could not be opened.
	Listeners, Directories []*os.File
}

// setupCapabilities are what the child needs, in its user namespace, until Enter drops them. An overlay keeps acting with them.
var setupCapabilities = []uintptr{
	unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP,
	unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_CHOWN,
}

// Start starts cmd, whose program must call Enter, and returns once that has confined it. With namespaces it is pid 1
// of its own. It gets SIGKILL when the calling thread ends. After an error no process is left.
func Start(cmd *exec.Cmd, policy *sandbox.Policy) (*Process, error) {
	descriptors, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	parentEnd, childEnd := os.NewFile(uintptr(descriptors[0]), "control"), os.NewFile(uintptr(descriptors[1]), "control")
	defer parentEnd.Close()
	cmd.ExtraFiles, cmd.SysProcAttr = slices.Insert(cmd.ExtraFiles, 0, childEnd), buildAttributes(policy)
	err = cmd.Start()
	if _ = childEnd.Close(); err != nil {
		if pathErr, isPathErr := errors.AsType[*os.PathError](err); isPathErr && !policy.UsesLandlock && !errors.Is(err, os.ErrNotExist) {
			return nil, &NamespaceError{pathErr.Err}
		}
		return nil, err
	}
	process, err := sendPolicy(parentEnd, policy)
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return process, err
}

// NamespaceError is the kernel's refusal to create the namespaces.
type NamespaceError struct{ Cause error }

func (e *NamespaceError) Error() string {
	if errors.Is(e.Cause, unix.ENOSPC) {
		return "create a user namespace: a limit in /proc/sys/user is 0, or has been reached"
	}
	return "create a user namespace: " + e.Cause.Error()
}

func buildAttributes(policy *sandbox.Policy) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if policy.UsesLandlock {
		return attributes
	}
	attributes.Cloneflags, attributes.AmbientCaps = unix.CLONE_NEWUSER|unix.CLONE_NEWNS|unix.CLONE_NEWPID|unix.CLONE_NEWIPC, setupCapabilities
	if !policy.SharesNetwork {
		attributes.Cloneflags |= unix.CLONE_NEWNET
	}
	uid, gid := os.Geteuid(), os.Getegid()
	attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
	attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
	return attributes
}

func sendPolicy(socket *os.File, policy *sandbox.Policy) (*Process, error) {
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	process, effective := &Process{Control: conn.(*net.UnixConn)}, *policy
	if !policy.UsesLandlock {
		// The child cannot list them, in its own network namespace.
		effective.Rules, err = addSocketRules(policy)
	}
	var files []*os.File
	if err == nil {
		// If the child has failed already, its reply says why.
		_ = gob.NewEncoder(conn).Encode(effective)
		files, err = receiveFiles(process.Control)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	process.Listeners, process.Directories = files[:len(policy.Listen)], files[len(policy.Listen):]
	return process, nil
}

func receiveFiles(control *net.UnixConn) (files []*os.File, err error) {
	for reply, ancillary := make([]byte, 1), make([]byte, unix.CmsgSpace(4)); ; {
		_, ancillarySize, _, _, err := control.ReadMsgUnix(reply, ancillary)
		switch {
		case err != nil:
			return nil, fmt.Errorf("the sandbox's process ended during its set-up: %w", err)
		case reply[0] == readyReply:
			return files, nil
		case reply[0] == absentReply:
			files = append(files, nil)
			continue
		case reply[0] == failureReply:
			cause, _ := io.ReadAll(control)
			return nil, errors.New(strings.TrimSpace(string(cause)))
		}
		messages, err := unix.ParseSocketControlMessage(ancillary[:ancillarySize])
		if err != nil || len(messages) != 1 {
			return nil, errors.Join(errors.New("the sandbox's descriptor did not arrive"), err)
		}
		descriptors, err := unix.ParseUnixRights(&messages[0])
		if err != nil {
			return nil, err
		}
		files = append(files, os.NewFile(uintptr(descriptors[0]), "sandbox"))
	}
}
