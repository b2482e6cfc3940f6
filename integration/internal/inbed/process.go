package inbed

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Timeout bounds each wait. Only a failing test uses it up.
const Timeout = 2 * time.Minute

// Process is a command whose output a test can wait for.
type Process struct {
	t     *testing.T
	Cmd   *exec.Cmd
	Stdin io.Writer
	// ended is closed once it has exited, and nothing holds its output open.
	ended chan struct{}
	// Stdout is standard output alone, and Output has standard error too.
	Stdout, Output transcript
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// Start runs a shell command as root, in a process group that ends with the test.
func Start(t *testing.T, script string, files ...*os.File) *Process {
	t.Helper()
	p := &Process{t: t, Cmd: exec.Command("sh", "-ec", script), ended: make(chan struct{})}
	p.Cmd.Stdout, p.Cmd.Stderr, p.Cmd.ExtraFiles = io.MultiWriter(&p.Stdout, &p.Output), &p.Output, files
	p.Cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var err error
	p.Stdin, err = p.Cmd.StdinPipe()
	Check(t, errors.Join(err, p.Cmd.Start()))
	go func() {
		_ = p.Cmd.Wait()
		close(p.ended)
	}()
	t.Cleanup(p.Kill)
	return p
}

// Run returns once the command has ended.
func Run(t *testing.T, script string) *Process {
	t.Helper()
	return Start(t, script).Wait()
}

// Must returns the standard output of a command that has to succeed.
func Must(t *testing.T, script string) string {
	t.Helper()
	return strings.TrimSpace(Run(t, script).Exits(0).Stdout.String())
}

// Undo runs a command when the test ends.
func Undo(t *testing.T, script string) {
	t.Cleanup(func() {
		if err := Shell(script); err != nil {
			t.Error(err)
		}
	})
}

// Running reports whether it has not ended yet.
func (p *Process) Running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// Signal signals its process group.
func (p *Process) Signal(signal syscall.Signal) {
	if p.Running() {
		_ = syscall.Kill(-p.Cmd.Process.Pid, signal)
	}
}

// Kill ends its process group.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Fail ends the test, and shows the output.
func (p *Process) Fail(format string, args ...any) {
	p.t.Helper()
	p.t.Fatalf("%s\n"+format+"; its output:\n%s", append(append([]any{p.Cmd.Args[2]}, args...), &p.Output)...)
}

// Wait returns once it has ended.
func (p *Process) Wait() *Process {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Timeout):
		p.Fail("has not ended")
	}
	return p
}

// Code waits for its exit status.
func (p *Process) Code() int { return p.Wait().Cmd.ProcessState.ExitCode() }

// Exits requires the exit status, and a match in the output for each pattern.
func (p *Process) Exits(code int, patterns ...string) *Process {
	p.t.Helper()
	if got := p.Code(); got != code {
		p.Fail("exited with %d, not %d", got, code)
	}
	for _, pattern := range patterns {
		p.Says(pattern)
	}
	return p
}

// Says waits for a pattern in the output, and returns its last group.
func (p *Process) Says(pattern string) string {
	p.t.Helper()
	expression := regexp.MustCompile("(?m)" + pattern)
	for deadline := time.Now().Add(Timeout); ; time.Sleep(pollPause) {
		more := p.Running() && time.Now().Before(deadline)
		if match := expression.FindStringSubmatch(p.Output.String()); match != nil {
			return match[len(match)-1]
		}
		if !more {
			p.Fail("did not say %q", pattern)
		}
	}
}

// Said is about the output so far.
func (p *Process) Said(text string) bool { return strings.Contains(p.Output.String(), text) }

// NeverSays is about the whole output.
func (p *Process) NeverSays(text string) {
	p.t.Helper()
	if p.Wait().Said(text) {
		p.Fail("said %q", text)
	}
}

const pollPause = 20 * time.Millisecond

// WaitUntil is for a change that nothing announces.
func WaitUntil(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Timeout); !happened(); time.Sleep(5 * pollPause) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// Check requires that there is no error.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal requires a value.
func Equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, not %v", what, got, want)
	}
}
