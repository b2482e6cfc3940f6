package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// peakMemory runs cmd, which must succeed, and returns its peak resident set in MiB.
//
// ru_maxrss would not do: a child starts in its parent's address space, so it
// never reports less than this large program has used. Instead the child is
// stopped as it exits, while its own high-water mark can still be read.
func peakMemory(cmd *exec.Cmd) (mib float64, err error) {
	runtime.LockOSThread() // Only the thread that forked is the tracer.
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("start it under ptrace, which needs ptrace_scope below 2 or root: %w", err)
	}
	pid := cmd.Process.Pid
	if err = runUntilExit(pid); err == nil {
		mib, err = statusMiB(pid, "VmHWM")
	} else {
		_ = cmd.Process.Kill() // It may be gone already.
	}
	_ = unix.PtraceDetach(pid) // The same.
	return mib, errors.Join(err, cmd.Wait())
}

// runUntilExit leaves a traced child stopped just before it gives up its memory.
func runUntilExit(pid int) error {
	for atExec := true; ; atExec = false {
		var status unix.WaitStatus
		if _, err := unix.Wait4(pid, &status, 0, nil); err != nil {
			return err
		}
		forward := int(status.StopSignal())
		switch {
		case !status.Stopped():
			return errors.New("it ended before its memory could be read")
		case status.TrapCause() == unix.PTRACE_EVENT_EXIT:
			return nil
		case atExec:
			if err := unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACEEXIT|unix.PTRACE_O_TRACEEXEC|unix.PTRACE_O_EXITKILL); err != nil {
				return err
			}
		}
		if status.StopSignal() == unix.SIGTRAP {
			forward = 0 // Tracing caused it.
		}
		// ESRCH means that another thread has begun the exit, whose stop is still to come.
		if err := unix.PtraceCont(pid, forward); err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
}

// statusMiB reads one of the sizes that the kernel keeps of a process.
func statusMiB(pid int, field string) (mib float64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), field+":")
	var kib float64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return 0, fmt.Errorf("read %s of process %d: %w", field, pid, err)
	}
	return kib / 1024, nil
}
