package store

import (
	"context"
	"strings"

	"github.com/ace-authority/ace/client/gitmerge"
	"github.com/ace-authority/ace/protocol"
)

// git labels a conflict marker with the revision that it was given. These messages make the revisions ID^{/MESSAGE}.
const (
	newBaseLabel     = "new base"
	earlierWorkLabel = "earlier work"
	// conflictMarkerPattern matches only the markers that RebaseWork leaves.
	conflictMarkerPattern = `^(<{7,}|>{7,}) [0-9a-f]{40}\^\{/(` + newBaseLabel + `|` + earlierWorkLabel + `)\}`
)

// RebaseWork returns a commit that descends from newBase, and has the change from oldBase to work. Where that conflicts,
// the commit has conflict markers, and messages has git's description. No commit that only oldBase has is restored.
func (s *Store) RebaseWork(ctx context.Context, work, oldBase, newBase protocol.Commit) (start protocol.Commit, messages []string, err error) {
	s.purgeMu.RLock()
	defer s.purgeMu.RUnlock()
	if work, err = s.findContinuableWork(ctx, work, newBase); err != nil || work == oldBase {
		return newBase, nil, err
	}
	q, err := s.createMergeQuarantine(ctx)
	if err != nil {
		return "", nil, err
	}
	defer q.remove()
	// The second parent makes oldBase a merge base, whether or not newBase descends from it.
	ours, base, err := q.writeLabeledCommit(ctx, newBaseLabel, newBase, oldBase)
	if err != nil {
		return "", nil, err
	}
	theirs, last, err := q.writeLabeledCommit(ctx, earlierWorkLabel, work)
	if err != nil {
		return "", nil, err
	}
	result, err := gitmerge.Merge(ctx, q.withoutSync(), ours, theirs)
	if err != nil || result.Tree == base.Tree && len(result.Conflicts) == 0 {
		return newBase, nil, err
	}
	isAncestor, err := s.FindAncestors(ctx, newBase, []protocol.Commit{oldBase, work})
	if err != nil {
		return "", nil, err
	}
	commit := gitmerge.Commit{Tree: result.Tree, Parents: []protocol.Commit{newBase}, Date: max(base.Date, last.Date), Message: "Move the work so far onto a new base"}
	if isAncestor[oldBase] && !isAncestor[work] {
		commit.Parents = append(commit.Parents, work)
	}
	if start, err = commit.Write(ctx, q.withoutSync()); err != nil {
		return "", nil, err
	}
	labels := strings.NewReplacer(ours, "the "+newBaseLabel, theirs, "the "+earlierWorkLabel)
	for _, message := range result.Messages {
		messages = append(messages, labels.Replace(message))
	}
	return start, formatDetails(messages), s.storeDerivedCommit(ctx, q, start, commit.Parents, "--local")
}

// writeLabeledCommit writes a commit with the tree and the date of parents[0]. It returns a revision that has label, and those two.
func (q *quarantine) writeLabeledCommit(ctx context.Context, label string, parents ...protocol.Commit) (revision string, commit gitmerge.Commit, err error) {
	if commit, err = gitmerge.ReadCommit(ctx, q.Repository, parents[0]); err != nil {
		return "", commit, err
	}
	commit.Parents, commit.Message = parents, label
	id, err := commit.Write(ctx, q.withoutSync())
	return string(id) + "^{/" + label + "}", commit, err
}

// checkConflictsResolved refuses a head that still has a conflict marker of RebaseWork.
func (q *quarantine) checkConflictsResolved(ctx context.Context, base, head protocol.Commit) error {
	violations, err := listChangedPaths(ctx, q.Repository, base, head, nil, "--pickaxe-regex", "-S"+conflictMarkerPattern)
	if err != nil {
		return err
	}
	return refuseViolations(violations, "the candidate has conflict markers from the move onto its new base", "resolve those conflicts, commit, and submit again")
}
