package linuxsec

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// StartAs starts cmd in a session of its own, so that it passes CheckPolicy for account. It needs root.
func StartAs(account Account, cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: &syscall.Credential{Uid: account.UID, Gid: account.GID, Groups: account.Groups}}
	started := make(chan error)
	go func() {
		// A child inherits these from the thread that forks it. The thread is never unlocked, so it is never used again.
		runtime.LockOSThread()
		err := limitThread()
		if err == nil {
			err = cmd.Start()
		}
		started <- err
	}()
	return <-started
}

// limitThread empties the capability sets that survive a change of uid and an exec.
func limitThread() error {
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			break
		} else if err != nil {
			return fmt.Errorf("empty the bounding set: %w", err)
		}
	}
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0 // The ambient set goes with it.
	return errors.Join(unix.Capset(&header, &sets[0]), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

// Become gives every thread of this process the account's ids, for good. The
// kernel then keeps that account's other processes out of its memory and descriptors.
func Become(account Account) error {
	groups := make([]int, len(account.Groups))
	for i, gid := range account.Groups {
		groups[i] = int(gid)
	}
	uid, gid := int(account.UID), int(account.GID)
	if err := errors.Join(syscall.Setgroups(groups), syscall.Setresgid(gid, gid, gid), syscall.Setresuid(uid, uid, uid)); err != nil {
		return fmt.Errorf("become uid %d: %w", uid, err)
	}
	return BecomeNonDumpable()
}
