package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

const daemonName = "ace-authorityd"

// ErrInsideScope is the refusal to start a daemon from inside a scope, whose end would kill it.
var ErrInsideScope error = protocol.Errorf(protocol.Unauthorized, "a process inside a scope cannot start an authority").
	WithNext("run this command outside the worker")

// OpenRepository returns a client of the local authority of the git repository that contains path, a file or a directory.
// An empty path is the current directory. A call that finds no daemon starts ace-authorityd, from the directory
// of this executable or else from PATH.
//
// Errors: InvalidInput if path is not in a repository, and those of Local.
func OpenRepository(ctx context.Context, path string) (*Client, error) {
	directory, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(directory)
	if err != nil {
		return nil, protocol.Invalid("cannot open the repository: %v", err)
	}
	if !info.IsDir() {
		directory = filepath.Dir(directory)
	}
	gitDir, err := git.Git{}.In(directory).CommonDir(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", directory, err)
	}
	return Local(gitDir, nil)
}

// Local returns a client of the local authority of the repository whose git common directory is gitDir. A call that finds
// no daemon starts the executable that findDaemon returns, or fails with ErrInsideScope. A nil findDaemon searches as
// OpenRepository does.
//
// Errors: a *config.Error if the account is reserved for protected mode.
func Local(gitDir string, findDaemon func() (string, error)) (*Client, error) {
	if err := config.AllowLocal(); err != nil {
		return nil, err
	}
	if gitDir == "" {
		return nil, protocol.Invalid("gitDir must not be empty").WithNext("use client.OpenRepository to find it")
	}
	gitDir, err := filepath.Abs(gitDir)
	if err != nil {
		return nil, err
	}
	if findDaemon == nil {
		findDaemon = func() (string, error) { return config.FindCommand(daemonName) }
	}
	layout := config.Local{GitDir: gitDir}
	return &Client{Socket: layout.Socket(), StartDaemon: func(ctx context.Context) error {
		if _, isInside := GetEnclosingScope(); isInside {
			return ErrInsideScope
		}
		path, err := findDaemon()
		if err != nil {
			return err
		}
		return startDaemon(ctx, path, layout)
	}}, nil
}

// startDaemon returns once a daemon listens.
func startDaemon(ctx context.Context, path string, layout config.Local) error {
	if err := linuxsec.MakePrivateDir(layout.Root()); err != nil {
		return protocol.Errorf(protocol.PolicyUnmet, "cannot create the authority's state directory: %v", err)
	}
	err := subprocess.StartDetached(ctx, exec.Command(path, "--local", layout.GitDir, "--on-demand"))
	if failure, hasStderr := errors.AsType[*subprocess.StartupError](err); hasStderr {
		return protocol.Errorf(protocol.PolicyUnmet, "the authority did not start: %s", failure.Stderr)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("start the authority: %w", err)
	}
	return ctx.Err()
}
