package store

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/gitmerge"
	"github.com/ace-authority/ace/protocol"
)

// MergeConflictError reports that commits cannot be merged automatically.
type MergeConflictError struct {
	// Paths has the first 100 conflicting paths in sorted order, each as one line of valid UTF-8.
	Paths []string
}

func (e *MergeConflictError) Error() string {
	return "merge conflict in " + strings.Join(e.Paths, ", ")
}

// MergeCommits returns a commit that contains base and all of heads, and makes it a derived base: HasBase is true for
// it until Purge erases one of its ancestors. If one input descends from all the others, the result is that input.
// The result depends only on the set of heads, so a repeated call returns the same id. No merge driver or merge
// attribute applies.
//
// A failure leaves the store unchanged. It is a *MergeConflictError for conflicting changes, protocol.Conflict for
// histories without a common ancestor, protocol.EvidenceUnavailable for an input that the store lacks, and
// protocol.PolicyUnmet if a merge commit is needed and git is older than 2.38.
func (s *Store) MergeCommits(ctx context.Context, base protocol.Commit, heads []protocol.Commit) (protocol.Commit, error) {
	s.purgeMu.RLock()
	defer s.purgeMu.RUnlock()
	commits := append([]protocol.Commit{base}, slices.Sorted(slices.Values(heads))...)
	if err := s.CheckStored(ctx, commits...); err != nil {
		return "", err
	}
	return s.mergeStored(ctx, commits)
}

// MergeWork returns the commit from which work, made on oldBase, continues on newBase. That is their merge, as from
// MergeCommits. It is newBase if they conflict, or if the merge would restore commits of oldBase that newBase has dropped.
func (s *Store) MergeWork(ctx context.Context, work, oldBase, newBase protocol.Commit) (protocol.Commit, error) {
	s.purgeMu.RLock()
	defer s.purgeMu.RUnlock()
	work, err := s.findContinuableWork(ctx, work, newBase)
	if err != nil {
		return "", err
	}
	dropped, err := s.repo.Run(ctx, nil, "rev-list", "--no-merges", "--max-count=1", string(oldBase), "--not", string(newBase))
	if err != nil || len(dropped) > 0 || work == oldBase {
		return newBase, err
	}
	merged, err := s.mergeStored(ctx, []protocol.Commit{newBase, work})
	if _, isConflict := errors.AsType[*MergeConflictError](err); isConflict {
		return newBase, nil
	}
	return merged, err
}

// findContinuableWork returns the commit of work that is merged with newBase. A checkout can untrack a snapshot's recovered
// files only at its tip, so a merge of those would put them into the next candidate.
func (s *Store) findContinuableWork(ctx context.Context, work, newBase protocol.Commit) (protocol.Commit, error) {
	if err := s.CheckStored(ctx, work, newBase); err != nil {
		return "", err
	}
	output, err := s.repo.Run(ctx, nil, "rev-list", "--no-walk", "--no-commit-header", "--format=%P%x00%s", string(work))
	if parent, subject, _ := strings.Cut(strings.TrimSpace(string(output)), "\x00"); subject == protocol.RecoverySubject && protocol.Commit(parent).Check("parent") == nil {
		work = protocol.Commit(parent)
	}
	return work, err
}

// SelectStored returns, in order, those of commits that are a base, a candidate or a snapshot.
func (s *Store) SelectStored(ctx context.Context, commits []protocol.Commit) (stored []protocol.Commit, err error) {
	const maxCommitsPerCall = 256
	for chunk := range slices.Chunk(commits, maxCommitsPerCall) {
		args := []string{"for-each-ref", "--format=%(objectname)"}
		for _, commit := range chunk {
			args = append(args, baseRefs+string(commit), derivedBaseRefs+string(commit), candidateRefs+string(commit))
		}
		// After an interrupted Purge a redacted commit still exists, but has no ref.
		output, err := s.repo.Run(ctx, nil, args...)
		if err != nil {
			return nil, err
		}
		found := protocol.ParseCommits(string(output))
		stored = append(stored, slices.DeleteFunc(slices.Clone(chunk), func(commit protocol.Commit) bool { return !slices.Contains(found, commit) })...)
	}
	return stored, nil
}

// CheckStored returns protocol.EvidenceUnavailable unless each of commits is a base, a candidate or a snapshot.
func (s *Store) CheckStored(ctx context.Context, commits ...protocol.Commit) error {
	stored, err := s.SelectStored(ctx, commits)
	if err != nil {
		return err
	}
	for i, commit := range commits {
		if i == len(stored) || stored[i] != commit {
			return protocol.Errorf(protocol.EvidenceUnavailable, "commit %s was redacted, or was never in the store", commit.Short()).
				WithNext("submit the task that produced it again")
		}
	}
	return nil
}

// mergeStored is MergeCommits without its check. The caller holds purgeMu.
func (s *Store) mergeStored(ctx context.Context, commits []protocol.Commit) (protocol.Commit, error) {
	tips, err := s.listIndependent(ctx, commits)
	if err != nil {
		return "", err
	}
	if len(tips) == 1 {
		if s.HasBase(ctx, tips[0]) {
			return tips[0], nil
		}
		s.writeMu.Lock()
		defer s.writeMu.Unlock()
		return tips[0], s.updateRef(ctx, derivedBaseRefs, tips[0])
	}
	q, err := s.createMergeQuarantine(ctx)
	if err != nil {
		return "", err
	}
	defer q.remove()
	merged := tips[0]
	for _, tip := range tips[1:] {
		if merged, err = s.createMergeCommit(ctx, q, merged, tip); err != nil {
			return "", err
		}
	}
	return merged, s.storeDerivedCommit(ctx, q, merged, tips)
}

// listIndependent returns, in their order and without duplicates, those of commits that are no ancestor of another.
func (s *Store) listIndependent(ctx context.Context, commits []protocol.Commit) (tips []protocol.Commit, err error) {
	args := []string{"merge-base", "--independent"}
	for _, commit := range commits {
		args = append(args, string(commit))
	}
	output, err := s.repo.Run(ctx, nil, args...)
	independent := protocol.ParseCommits(string(output))
	for _, commit := range commits {
		if slices.Contains(independent, commit) && !slices.Contains(tips, commit) {
			tips = append(tips, commit)
		}
	}
	return tips, err
}

// createMergeQuarantine returns a quarantine for merges, since one that conflicts also writes objects.
func (s *Store) createMergeQuarantine(ctx context.Context) (*quarantine, error) {
	if err := gitmerge.CheckSupport(ctx, s.repo); err != nil {
		return nil, err
	}
	return s.createQuarantine(true)
}

// explainUnrelated returns the refusal for two commits of q that have no merge base.
func (s *Store) explainUnrelated(ctx context.Context, q *quarantine, first, second protocol.Commit) error {
	boundaries, err := s.ListShallow()
	if err != nil {
		return err
	}
	roots, err := q.Run(ctx, nil, "rev-list", "--max-parents=0", string(first), string(second))
	if err != nil {
		return err
	}
	if slices.ContainsFunc(protocol.ParseCommits(string(roots)), func(root protocol.Commit) bool { return slices.Contains(boundaries, root) }) {
		return protocol.Errorf(protocol.Conflict, "cannot merge commit %s: the imported history is too shallow to contain a common ancestor", second.Short()).
			WithNext("give the task the same base as its dependencies, or submit it from a full clone")
	}
	return protocol.Errorf(protocol.Conflict, "cannot merge commit %s: its history is unrelated to that of the base or of another dependency", second.Short()).
		WithNext("give the task the same base as its dependencies")
}

// createMergeCommit writes the merge of first and second into q. Its date is the later of their committer dates.
func (s *Store) createMergeCommit(ctx context.Context, q *quarantine, first, second protocol.Commit) (protocol.Commit, error) {
	result, err := gitmerge.Merge(ctx, q.Repository, string(first), string(second))
	switch {
	case errors.Is(err, gitmerge.ErrUnrelated):
		return "", s.explainUnrelated(ctx, q, first, second)
	case err != nil:
		return "", err
	case len(result.Conflicts) > 0:
		return "", &MergeConflictError{Paths: formatDetails(result.Conflicts)}
	}
	commit := gitmerge.Commit{Tree: result.Tree, Parents: []protocol.Commit{first, second}, Message: "Merge task dependencies"}
	for _, id := range commit.Parents {
		parent, err := gitmerge.ReadCommit(ctx, q.Repository, id)
		if err != nil {
			return "", err
		}
		commit.Date = max(commit.Date, parent.Date)
	}
	return commit.Write(ctx, q.Repository)
}
