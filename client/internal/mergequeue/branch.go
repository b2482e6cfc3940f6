package mergequeue

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// branch is a branch of the user's repository.
type branch struct {
	repo         git.Git
	gitDir, name string
	// worktree has the branch checked out. Its Dir is empty if none has.
	worktree git.Git
}

func openBranch(ctx context.Context, repo git.Git, name string) (b *branch, err error) {
	b = &branch{repo: repo, name: name}
	if b.gitDir, err = repo.CommonDir(ctx); err != nil {
		return nil, err
	}
	fields, err := repo.Names(ctx, "worktree", "list", "--porcelain", "-z")
	var tops []string
	for top, i := "", 0; i < len(fields); i++ {
		if directory, isFirstField := strings.CutPrefix(fields[i], "worktree "); isFirstField {
			top = directory
		} else if fields[i] == "branch "+b.getRef() {
			tops = append(tops, top)
		}
	}
	switch top := repo.Top(ctx); {
	case err != nil:
		return nil, err
	// git worktree list does not know a working tree that only the environment ties to its repository.
	case len(tops) <= 1 && top != "" && repo.GetBranch(ctx) == name:
		b.worktree = git.Git{Dir: top, Env: repo.Env}
	case len(tops) > 1 || len(tops) == 1 && !linuxsec.Exists(filepath.Join(tops[0], ".git")):
		return nil, failure.Errorf("%s is checked out in %s, and can move with only one working tree that exists", name, strings.Join(tops, " and ")).
			WithNext("switch to another branch there, or run git worktree repair or prune")
	case len(tops) == 1:
		b.worktree = repo.In(tops[0])
	}
	return b, nil
}

func (b *branch) getRef() string { return "refs/heads/" + b.name }

func (b *branch) getObjectReader() subprocess.Repository {
	return subprocess.Repository{GitDir: b.gitDir}
}

func (b *branch) readHead(ctx context.Context) (protocol.Commit, error) {
	head, err := b.repo.Commit(ctx, b.getRef())
	if errors.Is(err, protocol.InvalidInput) {
		err = protocol.Invalid("there is no branch %s with a commit", b.name).WithNext("create it, or name another with ace-assign merge --into")
	}
	return head, err
}

// checkNotInUse refuses a branch that a git command in progress will set again, which would undo a merge.
func (b *branch) checkNotInUse(ctx context.Context) error {
	directory := os.DirFS(b.gitDir)
	for _, pattern := range []string{"rebase-*/head-name", "rebase-*/update-refs", "worktrees/*/rebase-*/head-name", "worktrees/*/rebase-*/update-refs"} {
		names, _ := fs.Glob(directory, pattern)
		for _, name := range names {
			if content, _ := fs.ReadFile(directory, name); slices.Contains(strings.Fields(string(content)), b.getRef()) {
				return failure.Errorf("a rebase of %s is in progress", b.name).WithNext("end it, and run ace-assign merge again")
			}
		}
	}
	if b.worktree.Dir == "" {
		return nil
	}
	gitDir, err := b.worktree.Text(ctx, "rev-parse", "--absolute-git-dir")
	if err == nil && slices.ContainsFunc([]string{"rebase-apply", "sequencer", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"}, func(name string) bool { return linuxsec.Exists(filepath.Join(gitDir, name)) }) {
		return failure.Errorf("git am, merge, cherry-pick or revert is in progress in %s", b.worktree.Dir).WithNext("end it, and run ace-assign merge again")
	}
	return err
}
