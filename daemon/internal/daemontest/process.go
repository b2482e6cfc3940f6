package daemontest

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// EventTimeout fails a test whose event never comes. It is shorter than
// protocol.PollTimeout, so a held reply that merely expires does not pass for a canceled one.
const EventTimeout = protocol.PollTimeout * 3 / 4

// Receive returns the next value of channel. It ends the test after EventTimeout, with a message that names event.
func Receive[T any](t *testing.T, channel <-chan T, event string) (value T) {
	t.Helper()
	select {
	case value = <-channel:
	case <-time.After(EventTimeout):
		t.Fatalf("timed out waiting for %s", event)
	}
	return value
}

// GetProcess returns the identity of the live process pid.
func GetProcess(t *testing.T, pid int) protocol.Process {
	t.Helper()
	stat, err := linuxsec.ReadStat(pid)
	if err != nil {
		t.Error(err)
	}
	return protocol.Process(stat.Identity)
}

// RunWithoutDescriptors calls run while opening any descriptor fails with EMFILE.
// The limit is the process's, so the test must not be parallel.
func RunWithoutDescriptors(t *testing.T, run func()) {
	t.Helper()
	var original syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &original); err != nil {
		t.Fatal(err)
	}
	// The three standard descriptors use up this limit.
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: original.Max}); err != nil {
		t.Fatal(os.NewSyscallError("setrlimit", err))
	}
	defer func() {
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &original); err != nil {
			t.Error(os.NewSyscallError("setrlimit", err))
		}
	}()
	run()
}
