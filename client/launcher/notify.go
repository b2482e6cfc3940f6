package launcher

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/linuxsec"
)

const (
	// notifyTimeout ends a notification command, with its process group.
	notifyTimeout = time.Minute
	// maxNotifyErrorBytes is how much of its standard error is reported.
	maxNotifyErrorBytes = 1 << 10
	// maxNotifyMaskedBytes is how much of it is masked first, so that the truncation leaves no prefix of a secret.
	maxNotifyMaskedBytes = 1 << 20
)

// runNotification runs /bin/sh with args in directory, with the action's event as one line on its standard input.
// A nil env is this process's. When the shell exits, the rest of its process group is killed.
func (p *performer) runNotification(ctx context.Context, directory string, env []string, args ...string) error {
	line, err := json.Marshal(p.Event, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	// With a file, and not a pipe, a process that the command leaves running holds nothing up.
	stderr, err := linuxsec.UnnamedFile("")
	if err != nil {
		return err
	}
	defer stderr.Close()
	commandCtx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	cmd := exec.CommandContext(commandCtx, "/bin/sh", args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = directory, env, bytes.NewReader(append(line, '\n')), stderr
	cmd.WaitDelay = time.Second
	if err = runProcessGroup(cmd); err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	if commandCtx.Err() != nil {
		err = fmt.Errorf("it did not end within %s", notifyTimeout)
	}
	output, _ := io.ReadAll(io.NewSectionReader(stderr, 0, maxNotifyMaskedBytes))
	masked := p.newMasker(ctx).Replace(string(output))
	return fmt.Errorf("the notification command failed (%w): %s", err, strings.TrimSpace(masked[:min(len(masked), maxNotifyErrorBytes)]))
}

// runProcessGroup runs cmd in a new process group, and kills that group once cmd has exited or has been killed.
func runProcessGroup(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	// The leader is reaped last, so that no other process can get the group's id before the signal.
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		err = unix.Waitid(unix.P_PID, cmd.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
	}
	_ = unix.Kill(-cmd.Process.Pid, unix.SIGKILL)
	return cmd.Wait()
}
