package store

import (
	"context"
	"strings"

	"github.com/ace-authority/ace/client/gitmerge"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// FindAncestors returns the set of those commits that are in the history of tip, as far as the store has it.
func (s *Store) FindAncestors(ctx context.Context, tip protocol.Commit, commits []protocol.Commit) (map[protocol.Commit]bool, error) {
	return gitmerge.FindAncestors(ctx, s.repo, tip, commits)
}

// ListMergeBases returns the best common ancestors of two commits, which may be none.
func (s *Store) ListMergeBases(ctx context.Context, first, second protocol.Commit) ([]protocol.Commit, error) {
	output, err := s.repo.Run(ctx, nil, "merge-base", "--all", string(first), string(second))
	if subprocess.IsGitInputError(err) {
		err = nil
	}
	return protocol.ParseCommits(string(output)), err
}

// ListMergedTasks returns the latest tasks that were merged in the history of tip, and not in that of head.
func (s *Store) ListMergedTasks(ctx context.Context, tip, head protocol.Commit) ([]protocol.TaskID, error) {
	return gitmerge.ListMergedTasks(ctx, s.repo, tip, head, nil)
}

// BuildChain calls extend with an empty chain on base, and returns the chain's head. The store keeps that until Purge
// erases one of its candidates. extend must not call a method that changes the store.
func (s *Store) BuildChain(ctx context.Context, base protocol.Commit, extend func(*gitmerge.Chain) error) (protocol.Commit, error) {
	s.purgeMu.RLock()
	defer s.purgeMu.RUnlock()
	q, err := s.createMergeQuarantine(ctx)
	if err != nil {
		return "", err
	}
	defer q.remove()
	chain, err := gitmerge.NewChain(ctx, q.withoutSync(), base)
	if err == nil {
		err = extend(chain)
	}
	if err != nil || chain.Head == base {
		return base, err
	}
	return chain.Head, s.storeDerivedCommit(ctx, q, chain.Head, []protocol.Commit{base}, "--local")
}

// AddBatchCommits stores one commit object for each of entries, and returns their ids. It refuses an object that has another
// tree or other parents than its entry. The store keeps the commits as long as draft, the head of their chain.
func (s *Store) AddBatchCommits(ctx context.Context, base, draft protocol.Commit, entries []protocol.MergeEntry, objects [][]byte) (commits []protocol.Commit, err error) {
	if len(objects) != len(entries) {
		return nil, protocol.Invalid("the batch has %d entries, but %d commits were sent", len(entries), len(objects))
	}
	s.purgeMu.RLock()
	defer s.purgeMu.RUnlock()
	q, err := s.createQuarantine(true)
	if err != nil {
		return nil, err
	}
	defer q.remove()
	head := base
	for i, entry := range entries {
		content := string(objects[i])
		if len(content) > protocol.MaxMergeCommitBytes || !strings.HasPrefix(content, gitmerge.FormatHeaders(entry.Tree, entry.ListParents(head))+"author ") {
			return nil, protocol.Invalid("the commit for task %s does not have the tree and the parents of its entry, or exceeds %d bytes", entry.Task, protocol.MaxMergeCommitBytes)
		}
		if head, err = gitmerge.WriteRawCommit(ctx, q.withoutSync(), content); err != nil {
			return nil, err
		}
		commits = append(commits, head)
	}
	// A squashed commit does not descend from its candidate, so Purge finds it only through this one.
	retention, err := gitmerge.Commit{Tree: entries[len(entries)-1].Tree, Parents: []protocol.Commit{head, draft}, Message: "Retain a batch"}.Write(ctx, q.withoutSync())
	if err != nil {
		return nil, err
	}
	return commits, s.storeDerivedCommit(ctx, q, retention, []protocol.Commit{draft}, "--local")
}

// ListChangedPaths returns the paths that differ between base and head and, if there are globs, match one of them.
func (s *Store) ListChangedPaths(ctx context.Context, base, head protocol.Commit, globs []string) ([]string, error) {
	return listChangedPaths(ctx, s.repo, base, head, globs)
}
