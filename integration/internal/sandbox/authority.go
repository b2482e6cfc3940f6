package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// Authority describes the daemon, which it starts if need be. After it stock git sees the whole journal.
func (s *Sandbox) Authority() protocol.AuthorityInfo {
	s.T.Helper()
	info, err := s.Client.GetAuthorityInfo(s.Context)
	s.Check(err)
	return info
}

// JournalRefs lists the journal's refs as stock git sees them, or nothing if there is no journal.
func (s *Sandbox) JournalRefs() string {
	s.T.Helper()
	if _, err := os.Stat(s.Layout.Journal()); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return s.Output("git", "--git-dir", s.Authority().JournalRepository, "for-each-ref")
}

// Await returns an attempt's status once it satisfies done, or the attempt has ended.
func (s *Sandbox) Await(id protocol.AttemptID, done func(*protocol.Status) bool) *protocol.Status {
	s.T.Helper()
	status, err := s.Client.Attempt(id).AwaitStatus(s.Context, done)
	s.Check(err)
	return status
}

// Kill sends sig to one of this sandbox's processes, and waits for its end.
func (s *Sandbox) Kill(pid int, sig syscall.Signal) {
	s.T.Helper()
	process, err := linuxsec.Pin(pid)
	s.Check(err)
	defer process.Close()
	if !s.owns(process.Identity) {
		s.T.Fatalf("pid %d is not one of this test's processes", pid)
	}
	s.Check(process.Signal(sig), process.Wait(s.Context))
}

// HostPID returns the pid of the host of an attempt's scope.
func (s *Sandbox) HostPID(id protocol.AttemptID, scope protocol.ScopeID) int {
	s.T.Helper()
	observed, err := s.Client.Attempt(id).ObserveScope(s.Context, scope)
	s.Check(err)
	return observed.Native.Server.PID
}

// GetRunnerPID returns the pid of the runner, which must be alive.
func (s *Sandbox) GetRunnerPID() int {
	s.T.Helper()
	for _, identity := range s.processes() {
		if args, _ := linuxsec.CommandLine(identity.PID); len(args) > 0 && filepath.Base(args[0]) == "ace-runner" {
			return identity.PID
		}
	}
	s.T.Fatal("no runner is alive")
	return 0
}

// KillDaemonAndRunner kills both, so that neither starts the other again. Tasks lose their environments, and workers go on.
func (s *Sandbox) KillDaemonAndRunner() {
	s.T.Helper()
	for {
		var processes []*linuxsec.Process
		for _, identity := range s.processes() {
			if args, _ := linuxsec.CommandLine(identity.PID); len(args) < 2 || args[1] != "--local" {
				continue
			}
			if process, err := linuxsec.Adopt(identity); err == nil {
				_ = process.Signal(syscall.SIGSTOP)
				processes = append(processes, process)
			}
		}
		if len(processes) == 0 {
			return
		}
		for _, process := range processes {
			_ = process.Signal(syscall.SIGKILL) // It may have exited by itself.
			s.Check(process.Wait(s.Context))
			process.Close()
		}
	}
}
