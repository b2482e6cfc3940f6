package store

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// storeDerivedCommit moves head from q to the store, with the objects that storedCommits lack, and gives it a ref.
func (s *Store) storeDerivedCommit(ctx context.Context, q *quarantine, head protocol.Commit, storedCommits []protocol.Commit, packOptions ...string) error {
	revisions := strings.NewReader(string(head) + "\n--not\n" + protocol.FormatCommits(storedCommits))
	args := slices.Concat([]string{"pack-objects", "--revs", "-q"}, packOptions, []string{filepath.Join(q.objectDirectory, "pack", "pack")})
	if _, err := q.Run(ctx, revisions, args...); err != nil {
		return err
	}
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := q.movePacks(filepath.Join(s.repo.GitDir, "objects", "pack")); err != nil {
		return err
	}
	return s.updateRef(ctx, derivedBaseRefs, head)
}
