package wiring

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/tailscale/hujson"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/protocol"
)

// mergeSettings lays settings over the checkout's file of that name, if it has one, and keeps the change out of the worker's commits.
func (p Plan) mergeSettings(ctx context.Context, name string, settings []byte) error {
	root, err := os.OpenRoot(p.Checkout)
	if err != nil {
		return err
	}
	defer root.Close()
	name = filepath.Clean(name)
	own, err := readSettings(root, name)
	if err == nil {
		settings, err = jsonpatch.MergePatch(own, settings)
	}
	if err != nil {
		return protocol.Invalid("the repository's %s cannot take the agent's settings: %v", name, err).WithNext("make it a regular file with a JSON object, and commit it")
	}
	if !p.IsReview { // A reviewer commits nothing.
		if err := errors.Join(hide(ctx, root, name), workspace.MarkGenerated(p.Checkout, name)); err != nil {
			return err
		}
	}
	return write(root, name, settings)
}

// readSettings returns the file as standard JSON. Hosts allow comments in theirs.
func readSettings(root *os.Root, name string) ([]byte, error) {
	// Through a link, the change would land in a file that git still sees.
	for path := name; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := root.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return nil, errors.New(path + " is a link")
		}
	}
	own, err := root.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if own = bytes.TrimSpace(bytes.TrimPrefix(own, []byte("\ufeff"))); len(own) == 0 {
		return []byte("{}"), nil
	}
	return hujson.Standardize(append(own, '\n'))
}

// hide makes git overlook a file, whether it is committed, was put there by a set-up, or is yet to be written.
func hide(ctx context.Context, root *os.Root, name string) error {
	repo := git.In(root.Name())
	tracked, err := repo.Names(ctx, "--literal-pathspecs", "ls-files", "-z", "--", name)
	if err != nil {
		return err
	}
	if len(tracked) > 0 {
		return repo.Run(ctx, nil, nil, "update-index", "--skip-worktree", "--", name)
	}
	const list = ".git/info/exclude"
	patterns, err := root.ReadFile(list)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return write(root, list, append(patterns, "\n"+workspace.FormatIgnoreRule(name)...))
}
