package confine

import (
	"encoding/gob"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/sandbox"
)

// ownExecutable needs no path in the sandbox.
const ownExecutable = "/proc/self/exe"

// Enter confines the calling thread of a child of Start, and executes the same program again with argv. The thread must
// be locked. It returns nil only if argv is empty, and otherwise an error, which Start has returned too unless the exec failed.
func Enter(argv []string) error {
	control := os.NewFile(ControlDescriptor, "control")
	defer control.Close()
	if err := confineThread(control); err != nil {
		_, _ = fmt.Fprintf(control, "%c%v", failureReply, err)
		return err
	}
	if _, err := control.Write([]byte{readyReply}); err != nil || len(argv) == 0 {
		return err
	}
	// The other threads, which still have their privileges, end here.
	return &os.PathError{Op: "execute", Path: ownExecutable, Err: unix.Exec(ownExecutable, argv, os.Environ())}
}

func confineThread(control *os.File) error {
	var policy sandbox.Policy
	if err := gob.NewDecoder(control).Decode(&policy); err != nil {
		return fmt.Errorf("read the policy: %w", err)
	}
	if !policy.UsesLandlock && !policy.SharesNetwork {
		if err := linuxsec.RaiseLoopback(); err != nil {
			return fmt.Errorf("use a capability in the user namespace: %w", err)
		}
		// No process has a capability, so root's tests could not listen on port 80. The value is this namespace's alone.
		_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	}
	restrict := buildMounts
	if policy.UsesLandlock {
		restrict = applyLandlock
	}
	if err := restrict(&policy); err != nil {
		return err
	}
	if policy.SharesNetwork && !policy.UsesLandlock {
		if err := hideAbstractSockets(); err != nil {
			return err
		}
	}
	for _, address := range policy.Listen {
		descriptor, err := listenTCP(address)
		// A kernel may lack IPv6.
		if err != nil && !errors.Is(err, unix.EAFNOSUPPORT) && !errors.Is(err, unix.EADDRNOTAVAIL) {
			return fmt.Errorf("listen on %s: %w", address, err)
		}
		if err := sendDescriptor(descriptor); err != nil {
			return err
		}
	}
	for _, directory := range policy.Export {
		descriptor, _ := unix.Open(directory, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err := sendDescriptor(descriptor); err != nil {
			return err
		}
	}
	// The user's session keyring may hold tickets and passwords. A container may forbid the call, and the keyring with it.
	_, _ = unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
	return errors.Join(dropCapabilities(), os.Chdir(policy.Directory))
}

// listenTCP returns -1 with an error.
func listenTCP(address string) (int, error) {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return -1, err
	}
	family, socketAddress := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: int(parsed.Port()), Addr: parsed.Addr().As16()})
	if parsed.Addr().Is4() {
		family, socketAddress = unix.AF_INET, &unix.SockaddrInet4{Port: int(parsed.Port()), Addr: parsed.Addr().As4()}
	}
	descriptor, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		err = unix.Bind(descriptor, socketAddress)
	}
	if err == nil {
		err = unix.Listen(descriptor, unix.SOMAXCONN)
	}
	if err != nil {
		return -1, err
	}
	return descriptor, nil
}

// sendDescriptor sends absentReply for a negative descriptor.
func sendDescriptor(descriptor int) error {
	reply, rights := []byte{absentReply}, []byte(nil)
	if descriptor >= 0 {
		reply[0], rights = descriptorReply, unix.UnixRights(descriptor)
	}
	return os.NewSyscallError("sendmsg", unix.Sendmsg(ControlDescriptor, reply, rights, nil, 0))
}

// dropCapabilities leaves the thread with none, and with no way to gain one by an exec, even as uid 0.
func dropCapabilities() error {
	// This ends with EINVAL past the last capability, or with EPERM for an account that has none.
	for capability := uintptr(0); unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) == nil; {
		capability++
	}
	var emptySets [2]unix.CapUserData
	return errors.Join(os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)),
		os.NewSyscallError("capset", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &emptySets[0])))
}
