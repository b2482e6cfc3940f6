package subprocess

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// StartupError has what a program wrote to standard error before it closed it.
type StartupError struct{ Stderr string }

func (e *StartupError) Error() string { return e.Stderr }

// StartDetached starts cmd in a new session, in the root directory, with only PATH and cmd.Env as its environment, so
// that it can outlive this process and inherits neither its terminal nor its secrets. It returns when the program closes
// standard error: nil if it wrote nothing there, which signals readiness, and otherwise a *StartupError. A silent exit
// also returns nil. If ctx ends first, it returns ctx.Err() and the program continues.
//
// The process is reaped in the background. The caller may signal cmd.Process, but must not call cmd.Wait.
func StartDetached(ctx context.Context, cmd *exec.Cmd) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	cmd.Dir, cmd.Env, cmd.Stderr = "/", append([]string{"PATH=" + os.Getenv("PATH")}, cmd.Env...), writer
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	_ = writer.Close()
	if err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	defer context.AfterFunc(ctx, func() { _ = reader.Close() })()
	if stderr, _ := io.ReadAll(reader); len(stderr) > 0 {
		return &StartupError{Stderr: strings.TrimSpace(string(stderr))}
	}
	return ctx.Err()
}
