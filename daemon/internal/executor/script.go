package executor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ace-authority/ace/daemon/internal/dispatch"
	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// The last lines by which an inspection answers. Any other means that it cannot tell.
const (
	present = "present"
	absent  = "absent"
)

// exitFailed is the one status by which a program says that nothing of it is still on its way.
// Others are how curl, ssh, timeout and a shell report a lost connection or a killed child.
const exitFailed = 1

// script is an operation that the policy gives as two programs.
type script struct {
	*Executor
	order dispatch.Order
	config.Operation
}

func (s *script) claim(context.Context) (claim dispatch.Claim, err error) {
	name := s.order.Binding.Operation
	var known bool
	if s.Operation, known = s.Policy.Operations[name]; !known {
		return claim, protocol.Errorf(protocol.Missing, "the policy has no operation %s", name).WithNext("use one of %v, or add it", slices.Sorted(maps.Keys(s.Policy.Operations)))
	}
	if claim.Target = s.order.Binding.Target; claim.Target == "" && len(s.Targets) == 1 {
		claim.Target = s.Targets[0]
	}
	for _, program := range []string{s.Argv[0], s.Inspect[0]} {
		if _, err := exec.LookPath(program); err != nil || s.CheckProgram(program) != nil {
			return claim, &config.Error{Cause: fmt.Sprintf("%s cannot be run: %v", name, errors.Join(err, s.CheckProgram(program))), Next: "correct the program's path, owner and mode"}
		}
	}
	if s.order.Kind == dispatch.Inspect {
		return claim, nil
	}
	switch claim.NeedsReview = !s.BeforeReview; {
	case !s.Grants.Admit(s.order.Roles):
		return claim, notGranted(s.order, name)
	case !slices.Contains(s.Targets, claim.Target):
		return claim, protocol.Errorf(protocol.Unauthorized, "%q is no target of %s", claim.Target, name).WithNext("give --target with one of %v", s.Targets)
	}
	return claim, s.checkInput()
}

func (s *script) checkInput() error {
	fields := maps.Clone(s.order.Input)
	for name := range s.Input {
		if value, given := fields[name]; !given || !s.Accepts(name, value) {
			return protocol.Invalid("%s needs the input %s, matching %s", s.order.Binding.Operation, name, s.Input[name]).WithNext("give it with --set %s=VALUE", name)
		}
		delete(fields, name)
	}
	if len(fields) > 0 {
		return protocol.Invalid("%s takes no input %v", s.order.Binding.Operation, slices.Sorted(maps.Keys(fields))).WithNext("leave that out")
	}
	return nil
}

func (s *script) perform(ctx context.Context, j *job) finding {
	switch state, err := s.execute(ctx, j, s.Argv, io.Discard); {
	case err != nil:
		return found(protocol.ServiceFailed, "%s did not start: %v", s.Argv[0], err)
	case state.Success():
		return found(protocol.ServiceSucceeded, "%s succeeded", s.Argv[0])
	case state.ExitCode() == exitFailed:
		return found(protocol.ServiceFailed, "%s ended with %s", s.Argv[0], state)
	case state.Exited():
		return found(protocol.ServiceUncertain, "%s ended with %s", s.Argv[0], state)
	default:
		return found(protocol.ServiceUncertain, "%s was killed, or ran for longer than %s", s.Argv[0], s.Timeout())
	}
}

func (s *script) inspect(ctx context.Context, j *job, _ protocol.Service) finding {
	var output tail
	state, err := s.execute(ctx, j, s.Inspect, &output)
	if err != nil {
		return found(protocol.ServiceUncertain, "%s did not start: %v", s.Inspect[0], err)
	}
	text := strings.TrimSpace(output.take())
	switch answer := text[strings.LastIndexByte(text, '\n')+1:]; {
	case state.Success() && answer == present:
		return found(protocol.ServiceSucceeded, "the effect is present on %s", j.Target)
	case state.Success() && answer == absent:
		return found(protocol.ServiceSettled, "the effect is absent from %s", j.Target)
	}
	return found(protocol.ServiceUncertain, "%s ended with %s, which with the last line %s or %s would be an answer", s.Inspect[0], state, present, absent)
}

// execute returns an error only if the program never ran. Its process group ends with it.
func (s *script) execute(ctx context.Context, j *job, argv []string, stdout io.Writer) (*os.ProcessState, error) {
	env, err := s.prepare(ctx, j)
	if err != nil {
		return nil, err
	}
	lock, err := linuxsec.TryLock(j.dir)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	ctx, cancel := context.WithTimeout(ctx, s.Timeout())
	defer cancel()
	masker := &secret.Masker{Set: s.secrets, To: &j.log}
	defer masker.Close()
	log := &sharedWriter{to: masker}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles, cmd.WaitDelay = j.dir, env, []*os.File{lock}, time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(s.order.Input.Encode()), io.MultiWriter(log, stdout), log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	_ = cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	return cmd.ProcessState, nil
}

// prepare makes what a program finds in its directory, and returns its environment. Input is never part of a command line.
func (s *script) prepare(ctx context.Context, j *job) ([]string, error) {
	credentials := filepath.Join(j.dir, "credentials")
	err := errors.Join(j.checkOut(ctx), os.RemoveAll(credentials), os.Mkdir(credentials, 0o700))
	for name, path := range s.Policy.Credentials {
		err = errors.Join(err, os.Symlink(path, filepath.Join(credentials, name)))
	}
	env := []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + j.dir, "LANG=C.UTF-8", "CREDENTIALS_DIRECTORY=" + credentials, "ACE_CHECKOUT=" + j.checkoutDir(),
		"ACE_OPERATION=" + j.Operation, "ACE_TARGET=" + j.Target, "ACE_HEAD=" + string(j.Head), "ACE_REQUEST_ID=" + string(j.RequestID),
		protocol.EnvAttempt + "=" + string(j.AttemptID), protocol.EnvAssignment + "=" + string(s.order.AssignmentID),
	}
	for name, value := range s.order.Input {
		env = append(env, "ACE_INPUT_"+strings.ToUpper(name)+"="+value)
	}
	return env, err
}

// sharedWriter takes a program's two streams.
type sharedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *sharedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(p)
}
