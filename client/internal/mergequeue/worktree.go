package mergequeue

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/protocol"
)

// listChanges maps each path that differs between two trees to git's letter for the change.
func listChanges(ctx context.Context, repo git.Git, from, to string) (map[string]string, error) {
	fields, err := repo.Names(ctx, "diff-tree", "-r", "-z", "--name-status", "--no-renames", from, to)
	changes := map[string]string{}
	for change := range slices.Chunk(fields[:len(fields)&^1], 2) {
		changes[change[1]] = change[0]
	}
	return changes, err
}

// listBlockedPaths returns the uncommitted changes, and the untracked or ignored files, that a move from base to tree would
// overwrite. objects has tree.
func (b *branch) listBlockedPaths(ctx context.Context, objects git.Git, base protocol.Commit, tree string) (paths []string, err error) {
	if b.worktree.Dir == "" {
		return nil, nil
	}
	changes, err := listChanges(ctx, objects, string(base), tree)
	if err != nil {
		return nil, err
	}
	entries, err := b.worktree.Names(ctx, "status", "--porcelain=v1", "-z", "--untracked-files=no", "--no-renames", "--ignore-submodules=all")
	for _, entry := range entries { // XY PATH
		if name := entry[min(len(entry), 3):]; changes[name] != "" {
			paths = append(paths, name)
		}
	}
	for name, change := range changes {
		// A change of type can replace a submodule, and git would delete all that is in it.
		if (change == "A" || change == "T") && b.hasUntrackedCollision(name, changes) {
			paths = append(paths, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths))), err
}

// hasUntrackedCollision reports whether a new file at name would replace a file that changes does not remove: at that
// path, below it, or in place of one of its directories.
func (b *branch) hasUntrackedCollision(name string, changes map[string]string) (isFound bool) {
	for end := range len(name) {
		if name[end] != '/' {
			continue
		}
		if info, err := os.Lstat(filepath.Join(b.worktree.Dir, name[:end])); err != nil || !info.IsDir() {
			return err == nil && changes[name[:end]] == ""
		}
	}
	_ = filepath.WalkDir(filepath.Join(b.worktree.Dir, name), func(path string, entry fs.DirEntry, err error) error {
		if relative, _ := filepath.Rel(b.worktree.Dir, path); err == nil && !entry.IsDir() && changes[relative] != "D" && changes[relative] != "T" {
			isFound = true
			return fs.SkipAll
		}
		return nil
	})
	return isFound
}

func (b *branch) newBlockedError(paths []string) error {
	return failure.Errorf("it would overwrite your uncommitted changes to %s in %s", protocol.FormatPaths(paths, len(paths)), b.worktree.Dir).
		WithNext("commit, stash or move them, and run ace-assign merge again")
}

// restoreWorktree undoes what a failed move from base to head has written. It leaves every file that is not as head has it.
func (b *branch) restoreWorktree(ctx context.Context, base, head protocol.Commit) error {
	directory, err := os.MkdirTemp("", "ace-merge-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	changes, err := listChanges(ctx, b.worktree, string(base), string(head))
	if err != nil {
		return err
	}
	moved := b.worktree.With("GIT_INDEX_FILE=" + filepath.Join(directory, "index"))
	if _, err := moved.Text(ctx, "read-tree", string(head)); err != nil {
		return err
	}
	differing, err := moved.Names(ctx, "diff", "-z", "--name-only", "--diff-filter=d")
	if err != nil {
		return err
	}
	var restored strings.Builder
	for name, change := range changes {
		path := filepath.Join(b.worktree.Dir, name)
		switch _, statErr := os.Lstat(path); {
		case slices.Contains(differing, name) || change == "D" && statErr == nil:
		case change == "A":
			_ = os.Remove(path) // git may not have written it.
		default:
			restored.WriteString(name + "\x00")
		}
	}
	if restored.Len() == 0 {
		return nil
	}
	return b.worktree.Run(ctx, strings.NewReader(restored.String()), nil, "checkout-index", "--force", "-u", "-z", "--stdin")
}
