package subprocess

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Git runs the git executable that is on the PATH of Env.
type Git struct {
	// Dir and Env default to this process's current directory and environment.
	Dir string
	Env []string
	// Options precede the arguments of every call.
	Options []string
	// Niceness, if not 0, is the nice value of git and its children. They then form a process group, to which
	// cancellation sends SIGTERM.
	Niceness int
}

// pipeTimeout bounds the wait for standard error and input, which a filter's process may hold open after git has exited.
const pipeTimeout = time.Second

// Run connects git to stdin and stdout, either of which may be nil. stdout receives all output, however slowly it
// accepts it. Every error is a *GitError. It matches ctx.Err() after a cancellation, and exec.ErrNotFound without git.
func (g Git) Run(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	if err := g.runProcess(ctx, stdin, stdout, &stderr, args); err != nil {
		return &GitError{Command: args[0], Stderr: strings.Join(strings.Fields(stderr.String()), " "), Err: cmp.Or(ctx.Err(), err)}
	}
	return nil
}

func (g Git) runProcess(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer, args []string) error {
	program, err := LookPath(g.Env, "git")
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, slices.Concat(g.Options, args)...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = g.Dir, g.Env, stdin, stderr, pipeTimeout
	if g.Niceness != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	}
	// cmd.WaitDelay would truncate a copy that cmd makes itself.
	var pipe io.ReadCloser
	if _, isFile := stdout.(*os.File); isFile || stdout == nil {
		cmd.Stdout = stdout
	} else if pipe, err = cmd.StdoutPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if g.Niceness != 0 {
		_ = syscall.Setpriority(syscall.PRIO_PGRP, cmd.Process.Pid, g.Niceness) // The result does not depend on the priority.
	}
	var copyErr error
	if pipe != nil {
		defer context.AfterFunc(ctx, func() { _ = pipe.Close() })()
		_, copyErr = io.Copy(stdout, pipe)
		_ = pipe.Close() // After a failed write, this terminates git with SIGPIPE.
	}
	if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
		return cmp.Or(err, copyErr)
	}
	return copyErr
}

// ContainsText reports whether a file of commit contains value. It is false for a value with a line break or a NUL.
func (g Git) ContainsText(ctx context.Context, commit string, value []byte) bool {
	// On standard input, value does not appear in the process list.
	return !bytes.ContainsAny(value, "\x00\r\n") &&
		g.Run(ctx, bytes.NewReader(value), nil, "grep", "--quiet", "--fixed-strings", "-f", "-", commit, "--") == nil
}

// GitError is the failure of the git subcommand Command. Stderr has its standard error as one line.
type GitError struct {
	Command, Stderr string
	Err             error
}

func (e *GitError) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("git %s: %v", e.Command, e.Err)
	}
	return fmt.Sprintf("git %s: %s", e.Command, e.Stderr)
}

// Unwrap returns Err, joined with the errno of a resource failure that Stderr names.
func (e *GitError) Unwrap() error { return errors.Join(e.Err, e.findResourceError()) }

// resourceErrors are the failures of the machine that git reports only as text.
var resourceErrors = []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EROFS, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM}

func (e *GitError) findResourceError() error {
	for _, errno := range resourceErrors {
		if strings.Contains(strings.ToLower(e.Stderr), ": "+errno.Error()) {
			return errno
		}
	}
	return nil
}

// IsGitInputError reports whether git ran and rejected its input, as opposed to failing to start, being killed or
// lacking a resource.
func IsGitInputError(err error) bool {
	failure, isGitError := errors.AsType[*GitError](err)
	exit, hasExited := errors.AsType[*exec.ExitError](err)
	return isGitError && hasExited && exit.Exited() && failure.findResourceError() == nil
}
