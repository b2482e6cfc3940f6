package transcript

import (
	"errors"
	"strconv"
	"syscall"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

func (s *script) start(args []string) {
	cmd := s.sandbox.Command(args[1:]...)
	cmd.Dir = s.MkAbs(".")
	s.jobs[args[0]] = s.sandbox.Start(cmd)
}

func (s *script) says(args []string) { named(s, s.jobs, args[0]).Await(args[1]) }

func (s *script) signal(args []string) {
	named(s, s.jobs, args[0]).Signal(unix.SignalNum("SIG" + args[1]))
}

func (s *script) ends(args []string) { s.show(named(s, s.jobs, args[0]).Wait(), args[1]) }

func (s *script) meet(args []string) { s.introduce(args[0], s.sandbox.Meet()) }

func (s *script) daemonize(args []string) {
	s.introduce(args[1], named(s, s.puppets, args[0]).Daemonize())
}

func (s *script) introduce(name string, p *sandbox.Puppet) {
	s.puppets[name] = p
	s.Setenv(name, string(p.Attempt))
	s.Setenv(name+"_PID", strconv.Itoa(p.PID))
	s.Setenv(name+"_DIR", p.Dir)
}

func (s *script) leave(args []string) { named(s, s.puppets, args[0]).Exit(s.number(args[1])) }

func (s *script) waits(args []string) {
	want := protocol.Wait(args[1])
	status := s.sandbox.Await(protocol.AttemptID(args[0]), func(status *protocol.Status) bool { return status.WaitingFor == want })
	if status.WaitingFor != want {
		s.Fatalf("the attempt ended as %v", status.Outcome)
	}
}

func (s *script) crash(args []string) {
	if args[0] == "daemon-and-runner" {
		s.sandbox.KillDaemonAndRunner()
		return
	}
	pid := s.sandbox.Authority().PID
	if args[0] != "daemon" {
		pid = s.sandbox.HostPID(protocol.AttemptID(args[1]), protocol.ScopeID(args[2]))
	}
	s.sandbox.Kill(pid, syscall.SIGKILL)
}

func (s *script) gone(args []string) {
	process, err := linuxsec.Pin(s.number(args[0]))
	if errors.Is(err, linuxsec.ErrGone) {
		return
	}
	s.Check(err)
	defer process.Close()
	s.Check(process.Wait(s.sandbox.Context))
}

func running(ts *testscript.TestScript, negated bool, args []string) {
	pid, err := strconv.Atoi(args[0])
	ts.Check(err)
	process, err := linuxsec.Pin(pid)
	if err == nil {
		process.Close()
	} else if !errors.Is(err, linuxsec.ErrGone) {
		ts.Check(err)
	}
	if alive := err == nil; alive == negated {
		ts.Fatalf("pid %d is running: %t", pid, alive)
	}
}
