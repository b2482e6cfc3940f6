package candidate

import (
	"bytes"
	"context"
	"os"
	"path/filepath"

	"github.com/ace-authority/ace/client/internal/git"
)

// Diff returns the change from c.Base to c.Head as a patch or, with isStat, as a diffstat. It only reads repo.
// git runs in a temporary repository, where neither the user's settings nor the worker's attributes can hide a change.
func (c *Commit) Diff(ctx context.Context, repo git.Git, isStat bool) ([]byte, error) {
	gitDir, err := repo.CommonDir(ctx)
	if err != nil {
		return nil, err
	}
	directory, err := os.MkdirTemp("", "ace-diff-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(directory)
	scratch, err := git.Scratch(ctx, directory)
	if err != nil {
		return nil, err
	}
	// The alternate is a symbolic link, so that its path needs no quoting.
	objects := filepath.Join(directory, ".git", "objects")
	if err := os.Symlink(filepath.Join(gitDir, "objects"), filepath.Join(objects, "alternate")); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(objects, "info", "alternates"), []byte("alternate\n"), 0o600); err != nil {
		return nil, err
	}
	if err := c.fetchObjects(ctx, scratch); err != nil {
		return nil, err
	}
	format := "--patch"
	if isStat {
		format = "--stat"
	}
	var patch bytes.Buffer
	if err := scratch.Run(ctx, nil, &patch, "-c", "core.quotePath=false", "diff", format, string(c.Base), string(c.Head)); err != nil {
		return nil, err
	}
	return patch.Bytes(), nil
}
