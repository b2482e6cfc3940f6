package runspec

import (
	"context"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/protocol"
)

// findMergeTarget returns the branch for --deliver merge without a forge: the one that the revision base names, or else
// the current one. It returns nil if there is none.
func (r *Resolver) findMergeTarget(ctx context.Context, base string) *protocol.MergeTarget {
	target, _ := r.mergeTargets.Get(base, func() (*protocol.MergeTarget, error) {
		if base != "" && (git.Git{}).HasBranch(ctx, base) {
			return newMergeTarget(ctx, base), nil
		}
		return newMergeTarget(ctx, git.Git{}.GetBranch(ctx)), nil
	})
	return target
}

// newMergeTarget returns nil if branch is empty, or outside a repository.
func newMergeTarget(ctx context.Context, branch string) *protocol.MergeTarget {
	gitDir, err := git.Git{}.CommonDir(ctx)
	if err != nil || branch == "" {
		return nil
	}
	return &protocol.MergeTarget{Branch: branch, Repository: gitDir}
}
