package store

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// CheckPurge refuses to purge heads if an imported base or another candidate descends from one of them, which would
// retain its objects. It also refuses if Purge would erase one of activeBases, the bases of the attempts in progress.
func (s *Store) CheckPurge(ctx context.Context, heads, activeBases []protocol.Commit) error {
	refs, err := s.listDescendantRefs(ctx, heads, "refs/")
	if err != nil {
		return err
	}
	var retainingRefs []string
	for _, ref := range refs {
		prefix, id := path.Split(ref)
		switch commit := protocol.Commit(id); {
		case prefix == derivedBaseRefs && slices.Contains(activeBases, commit):
			return protocol.Errorf(protocol.Busy, "an attempt in progress has the base %s, which contains this attempt's commits", commit.Short()).
				WithNext("wait for the dependent task, or cancel it")
		case prefix == derivedBaseRefs, prefix == candidateRefs && slices.Contains(heads, commit):
		default:
			retainingRefs = append(retainingRefs, ref)
		}
	}
	if len(retainingRefs) == 0 {
		return nil
	}
	return protocol.Errorf(protocol.Conflict, "the commits of other attempts descend from this one's").WithDetails(retainingRefs).
		WithNext("redact the code of those attempts first; a commit that has been imported as a base cannot be redacted")
}

// listDescendantRefs returns the refs under prefix that contain any of commits.
func (s *Store) listDescendantRefs(ctx context.Context, commits []protocol.Commit, prefix string) ([]string, error) {
	var args []string
	for _, commit := range commits {
		if s.hasObject(ctx, commit) {
			args = append(args, "--contains", string(commit))
		}
	}
	if len(args) == 0 {
		return nil, ctx.Err()
	}
	return s.listRefs(ctx, append(args, prefix)...)
}

func (s *Store) hasObject(ctx context.Context, commit protocol.Commit) bool {
	_, err := s.repo.Run(ctx, nil, "cat-file", "-e", string(commit))
	return err == nil
}

// Purge deletes the candidates heads and the derived bases that contain them, and erases every unreachable object.
func (s *Store) Purge(ctx context.Context, heads []protocol.Commit) error {
	if len(heads) == 0 {
		return nil
	}
	s.purgeMu.Lock()
	defer s.purgeMu.Unlock()
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	derivedRefs, err := s.listDescendantRefs(ctx, heads, derivedBaseRefs)
	if err != nil {
		return err
	}
	var deletions strings.Builder
	for _, ref := range derivedRefs {
		deletions.WriteString("delete " + ref + "\n")
	}
	for _, head := range heads {
		deletions.WriteString("delete " + candidateRefs + string(head) + "\n")
	}
	if _, err := s.repo.Run(ctx, strings.NewReader(deletions.String()), "update-ref", "--stdin"); err != nil {
		return err
	}
	for _, args := range [][]string{{"repack", "-a", "-d", "-q", "-n", "--no-write-bitmap-index"}, {"prune", "--expire=now"}} {
		if _, err := s.repo.Run(ctx, nil, args...); err != nil {
			return err
		}
	}
	if err := s.pruneShared(ctx); err != nil {
		return err
	}
	// An interrupted repack leaves temporary packs.
	packs := filepath.Join(s.repo.GitDir, "objects", "pack")
	entries, _ := os.ReadDir(packs)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".tmp-") {
			_ = os.Remove(filepath.Join(packs, entry.Name()))
		}
	}
	if i := slices.IndexFunc(heads, func(head protocol.Commit) bool { return s.hasObject(ctx, head) }); i >= 0 {
		return fmt.Errorf("another ref of %s still reaches commit %s", s.repo.GitDir, heads[i].Short())
	}
	return nil
}
