package sandbox

import (
	"os/exec"
	"regexp"
	"sync"
	"syscall"

	"github.com/ace-authority/ace/integration/internal/puppet"
)

// Job is a command in the background, in a process group of its own as under a shell.
type Job struct {
	sandbox        *Sandbox
	cmd            *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

// Start starts cmd, which comes from Command.
func (s *Sandbox) Start(cmd *exec.Cmd) *Job {
	s.T.Helper()
	job := &Job{sandbox: s, cmd: cmd, ended: make(chan struct{})}
	job.stdout.grew, job.stderr.grew = make(chan struct{}, 1), make(chan struct{}, 1)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &job.stdout, &job.stderr, &syscall.SysProcAttr{Setpgid: true}
	s.Check(cmd.Start())
	s.jobs = append(s.jobs, job)
	go func() {
		_ = cmd.Wait()
		close(job.ended)
	}()
	return job
}

// Signal sends sig to the job's process group, as a terminal does.
func (j *Job) Signal(sig syscall.Signal) {
	j.sandbox.T.Helper()
	select {
	case <-j.ended:
		j.sandbox.T.Fatalf("%s ended before it could be sent %s", j.cmd, sig)
	default:
		j.sandbox.Check(syscall.Kill(-j.cmd.Process.Pid, sig))
	}
}

// Await returns once the job has printed something that matches pattern, on either stream.
func (j *Job) Await(pattern string) {
	j.sandbox.T.Helper()
	if !j.Prints(pattern) {
		j.sandbox.T.Fatalf("%s ended without printing %q", j.cmd, pattern)
	}
}

// Prints is Await for a job that may end first.
func (j *Job) Prints(pattern string) bool {
	wanted := regexp.MustCompile("(?m)" + pattern)
	for ended := false; !wanted.MatchString(j.stdout.String()) && !wanted.MatchString(j.stderr.String()); {
		if ended {
			return false
		}
		select {
		case <-j.stdout.grew:
		case <-j.stderr.grew:
		case <-j.ended:
			ended = true
		}
	}
	return true
}

// Wait returns what the job did. One that a signal killed has the code -1.
func (j *Job) Wait() puppet.Result {
	<-j.ended
	return puppet.Result{Stdout: j.stdout.String(), Stderr: j.stderr.String(), Code: j.cmd.ProcessState.ExitCode()}
}

// output can be read while it is written.
type output struct {
	mu   sync.Mutex
	text []byte
	grew chan struct{}
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text = append(o.text, p...)
	select {
	case o.grew <- struct{}{}:
	default:
	}
	return len(p), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.text)
}
