package subprocess

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// newFakeGit returns a Git whose executable is the shell script script.
func newFakeGit(t *testing.T, script string) Git {
	t.Helper()
	directory := t.TempDir()
	if err := os.WriteFile(filepath.Join(directory, "git"), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	return Git{Dir: directory, Env: []string{"PATH=/overridden", "PATH=" + directory + ":" + os.Getenv("PATH")}}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestSlowReaderGetsAllOutput(t *testing.T) {
	// This fits in a pipe, so git exits at once, and needs more than one read.
	expected := strings.Repeat("line\n", 10_000)
	var output bytes.Buffer
	slowWriter := writerFunc(func(p []byte) (int, error) {
		if output.Len() == 0 {
			time.Sleep(pipeTimeout * 3 / 2)
		}
		return output.Write(p)
	})
	err := Repository{GitDir: t.TempDir()}.Pipe(t.Context(), strings.NewReader(expected), slowWriter, "stripspace")
	if err != nil || output.String() != expected {
		t.Errorf("received %d bytes with the error %v, expected %d", output.Len(), err, len(expected))
	}
}

func TestGitErrorDistinguishesCauses(t *testing.T) {
	for script, expected := range map[string]bool{
		"echo 'fatal: early EOF' >&2; exit 128":                            true,
		"echo 'fatal: write error: No space left on device' >&2; exit 128": false,
		"kill -KILL $$": false,
	} {
		err := newFakeGit(t, script).Run(t.Context(), nil, nil, "index-pack")
		if err == nil || IsGitInputError(err) != expected || errors.Is(err, syscall.ENOSPC) != strings.Contains(script, "No space") {
			t.Errorf("%s: the error is %v, expected IsGitInputError to be %t", script, err, expected)
		}
	}
}

func TestGitIsNotFoundOutsideAbsolutePathEntries(t *testing.T) {
	t.Chdir(newFakeGit(t, "").Dir)
	for _, env := range [][]string{{}, {"PATH=:."}} {
		if err := (Git{Env: env}).Run(t.Context(), nil, nil, "version"); !errors.Is(err, exec.ErrNotFound) {
			t.Errorf("with the environment %q the error is %v, expected exec.ErrNotFound", env, err)
		}
	}
}

func TestCancellationTerminatesProcessGroup(t *testing.T) {
	// The child holds the FIFO open until it exits.
	runner := newFakeGit(t, "(exec 3>fifo; echo started; exec sleep 600) & wait")
	runner.Niceness = 10
	fifo := filepath.Join(runner.Dir, "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	childExited := make(chan error)
	go func() {
		_, err := os.ReadFile(fifo)
		childExited <- err
	}()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := runner.Run(ctx, nil, writerFunc(func(p []byte) (int, error) { cancel(); return len(p), nil }), "repack")
	if !errors.Is(err, context.Canceled) || IsGitInputError(err) {
		t.Errorf("the error is %v, expected only context.Canceled", err)
	}
	if err := <-childExited; err != nil {
		t.Error(err)
	}
}

func TestFailedWriteTerminatesGit(t *testing.T) {
	failingWriter := writerFunc(func([]byte) (int, error) { return 0, io.ErrShortWrite })
	if err := newFakeGit(t, "exec yes").Run(t.Context(), nil, failingWriter, "log"); err == nil {
		t.Error("Run succeeded, expected an error")
	}
}

func TestRepositoryIgnoresProcessEnvironment(t *testing.T) {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, ".gitconfig"), []byte("[user]\nname = Global\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG_PARAMETERS", "'user.name=Inherited'")
	output, err := Repository{GitDir: home, Settings: []string{"user.name=Setting"}}.Run(t.Context(), nil, "config", "--get-all", "user.name")
	if string(output) != "Setting\n" {
		t.Errorf("user.name is %q with the error %v, expected only the value in Settings", output, err)
	}
}
