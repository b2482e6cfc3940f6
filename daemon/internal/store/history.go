package store

import (
	"context"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// maxHistoryBytes limits the bytes that a base's ancestors add to a checkout.
const maxHistoryBytes = 32 << 20

// historyDepths are the commit counts to try in order. If none fits, a checkout gets only the base.
var historyDepths = []int{1000, 30}

// FindHistoryBoundaries returns at most maxCount shallow boundaries that limit base's history to maxHistoryBytes. It returns none
// if the whole store is within that limit.
func (s *Store) FindHistoryBoundaries(ctx context.Context, base protocol.Commit, maxCount int) ([]protocol.Commit, error) {
	if s.sumPackBytes() <= maxHistoryBytes {
		return nil, nil
	}
	if boundaries, isCached := s.historyBoundaries.Load(base); isCached && len(boundaries.([]protocol.Commit)) <= maxCount {
		return boundaries.([]protocol.Commit), nil
	}
	baseOnly, err := s.truncateHistory(ctx, base, 1)
	if err != nil {
		return nil, err
	}
	selected := baseOnly
	for _, depth := range historyDepths {
		history, err := s.truncateHistory(ctx, base, depth)
		if err != nil {
			return nil, err
		}
		if history.bytes-baseOnly.bytes <= maxHistoryBytes && len(history.boundaries) <= maxCount {
			selected = history
			break
		}
	}
	s.historyBoundaries.Store(base, selected.boundaries)
	return selected.boundaries, nil
}

func (s *Store) sumPackBytes() (total int64) {
	for _, name := range listPackFiles(s.repo.GitDir, ".pack") {
		if info, err := fs.Stat(os.DirFS(s.repo.GitDir), "objects/pack/"+name); err == nil {
			total += info.Size()
		}
	}
	return total
}

// truncatedHistory has the shallow boundaries of a history, and the disk usage of its commits, trees and blobs.
type truncatedHistory struct {
	boundaries []protocol.Commit
	bytes      int
}

// truncateHistory limits base's history to its newest commitCount commits. A boundary hides all parents of a commit, so
// the older parent of an included merge is included too, and becomes the boundary.
func (s *Store) truncateHistory(ctx context.Context, base protocol.Commit, commitCount int) (history truncatedHistory, err error) {
	output, err := s.repo.Run(ctx, nil, "rev-list", "--parents", "-n", strconv.Itoa(commitCount), string(base))
	if err != nil {
		return history, err
	}
	parents := map[protocol.Commit][]protocol.Commit{}
	for line := range strings.Lines(string(output)) {
		ids := protocol.ParseCommits(line)
		parents[ids[0]] = ids[1:]
	}
	isListed := func(commit protocol.Commit) bool {
		_, found := parents[commit]
		return found
	}
	included, seen := []protocol.Commit{base}, map[protocol.Commit]bool{base: true}
	for i := 0; i < len(included); i++ {
		commit := included[i]
		if isRoot := isListed(commit) && len(parents[commit]) == 0; !isRoot && !slices.ContainsFunc(parents[commit], isListed) {
			history.boundaries = append(history.boundaries, commit)
			continue
		}
		for _, parent := range parents[commit] {
			if !seen[parent] {
				seen[parent], included = true, append(included, parent)
			}
		}
	}
	if output, err = s.repo.Run(ctx, strings.NewReader(protocol.FormatCommits(included)), "rev-list", "--disk-usage", "--objects", "--no-walk", "--stdin"); err != nil {
		return history, err
	}
	history.bytes, err = strconv.Atoi(strings.TrimSpace(string(output)))
	return history, err
}
