package linuxsec

import (
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// BecomeSubreaper makes this process the parent of every orphan below it. Then
// ECHILD from wait means that nothing at all runs below it.
func BecomeSubreaper() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// BecomeNonDumpable keeps other processes of the account out of this one's memory, until it execs.
func BecomeNonDumpable() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// CloseInherited closes every descriptor above standard error that this process
// was started with. Go opens its own with close-on-exec, which tells them apart.
func CloseInherited() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > unix.Stderr {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				_ = unix.Close(fd)
			}
		}
	}
	return err
}

// ExecSealed replaces this process with the held interpreter, running a copy
// of script that nothing can change. It returns only on failure.
func ExecSealed(interpreter *os.File, argv0 string, script []byte, env []string) error {
	sealed, err := sealScript(script)
	if err != nil {
		return err
	}
	defer sealed.Close()
	err = unix.Exec(fdPath(interpreter), []string{argv0, fdPath(sealed)}, env)
	return fmt.Errorf("execute %s: %w", interpreter.Name(), err)
}

// StartSealed is ExecSealed in a child with a session of its own, whose pid it returns. attributes has its environment
// and its three standard descriptors.
func StartSealed(interpreter *os.File, argv0 string, script []byte, attributes syscall.ProcAttr) (int, error) {
	sealed, err := sealScript(script)
	if err != nil {
		return 0, err
	}
	defer sealed.Close()
	attributes.Sys = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	pid, err := syscall.ForkExec(fdPath(interpreter), []string{argv0, fdPath(sealed)}, &attributes)
	if err != nil {
		return 0, fmt.Errorf("execute %s: %w", interpreter.Name(), err)
	}
	return pid, nil
}

// sealScript returns an unchangeable copy of script, and leaves it the only descriptor above standard error that survives an exec.
func sealScript(script []byte) (*os.File, error) {
	if err := CloseInherited(); err != nil {
		return nil, err
	}
	// The descriptor keeps the number that the kernel gives it: moving it to a
	// fixed one could overwrite one of the Go runtime's own.
	fd, err := unix.MemfdCreate("wrapper", unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	sealed := os.NewFile(uintptr(fd), "wrapper")
	const seals = unix.F_SEAL_WRITE | unix.F_SEAL_GROW | unix.F_SEAL_SHRINK | unix.F_SEAL_SEAL
	if _, err = sealed.Write(script); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
	}
	if err != nil {
		_ = sealed.Close()
		return nil, fmt.Errorf("seal the script: %w", err)
	}
	return sealed, nil
}
