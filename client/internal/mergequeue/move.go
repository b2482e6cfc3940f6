package mergequeue

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ace-authority/ace/client/gitmerge"
	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/crashpoint"
	"github.com/ace-authority/ace/protocol"
)

// An editor's git status can hold the index for a moment, so a fast-forward is tried maxLockTries times.
const (
	maxLockTries   = 10
	lockRetryDelay = 200 * time.Millisecond
)

// moveBranch gives the branch the batch's head, if it is still at the batch's base.
func (s *step) moveBranch(ctx context.Context, b *branch) error {
	// On a server, two commands of one person may serve the same queue.
	lock, err := linuxsec.Lock(filepath.Join(b.gitDir, "objects"))
	if err != nil {
		return err
	}
	defer lock.Close()
	head, err := b.readHead(ctx)
	if err != nil {
		return err
	}
	if head == s.Base {
		if err := cmp.Or(b.checkNotInUse(ctx), s.fetchBatch(ctx, b.repo, b.gitDir)); err != nil {
			return err
		}
		// A git that is killed leaves its locks, and half a working tree.
		ctx = context.WithoutCancel(ctx)
		if head, err = b.moveUnlessBlocked(ctx, s.Base, s.Head); err != nil {
			return err
		}
	}
	isAncestor, err := gitmerge.FindAncestors(ctx, b.getObjectReader(), head, []protocol.Commit{s.Head})
	if err != nil {
		return err
	}
	if isAncestor[s.Head] {
		return s.report(ctx, protocol.MergeReport{Result: protocol.BranchMoved, Commit: s.Head})
	}
	return s.report(ctx, protocol.MergeReport{Result: protocol.BatchOutdated})
}

// moveUnlessBlocked returns the commit that the branch is at afterwards. If uncommitted changes are in the way, that is
// base, and the next batch leaves out the tasks concerned.
func (b *branch) moveUnlessBlocked(ctx context.Context, base, head protocol.Commit) (protocol.Commit, error) {
	if paths, err := b.listBlockedPaths(ctx, b.repo, base, string(head)); err != nil || len(paths) > 0 {
		return base, err
	}
	crashpoint.Reach("before", "move_branch")
	moveErr := b.fastForward(ctx, base, head)
	crashpoint.Reach("after", "move_branch")
	current, err := b.readHead(ctx)
	if err != nil || moveErr == nil || current != base {
		return current, err
	}
	// git writes the files first, and stops at one that it cannot write, as after the failure of a filter.
	if b.worktree.Dir != "" {
		if err := b.restoreWorktree(ctx, base, head); err != nil {
			moveErr = fmt.Errorf("%w; git status may show a part of the merge", moveErr)
		}
	}
	return base, failure.Errorf("%s stays at %s: %v", b.name, base.Short(), moveErr).WithNext("remove the cause, and run ace-assign merge again")
}

// fastForward moves the branch from base to head, with its working tree. No hook runs, since a candidate may have changed it.
func (b *branch) fastForward(ctx context.Context, base, head protocol.Commit) (err error) {
	const reason = "ace-assign merge"
	repo, args := b.repo, []string{"update-ref", "-m", reason, b.getRef(), string(head), string(base)}
	if b.worktree.Dir != "" {
		repo, args = b.worktree, []string{"merge", "--quiet", "--ff-only", "--strategy=recursive", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", string(head)}
	}
	// A branch's own options, or another strategy, could turn the fast-forward into a new commit.
	settings := fmt.Sprintf("%s %s %s=''", repo.Getenv("GIT_CONFIG_PARAMETERS"),
		config.ShellWords("core.hooksPath="+os.DevNull, "maintenance.auto=false", "gc.auto=0"), config.ShellWords("branch."+b.name+".mergeoptions"))
	repo = repo.With("GIT_REFLOG_ACTION="+reason, "GIT_CONFIG_PARAMETERS="+strings.TrimSpace(settings))
	for range maxLockTries {
		// git merge takes no expected value. If HEAD has moved or been switched meanwhile, the batch is built again.
		if b.worktree.Dir != "" {
			if current, _ := repo.Text(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD"); current != string(base)+"\n"+b.getRef() {
				return nil
			}
		}
		if _, err = repo.Text(ctx, args...); err == nil || !strings.Contains(err.Error(), ".lock") {
			break
		}
		sleep(ctx, lockRetryDelay)
	}
	return err
}
