// Package store holds a project's source code in one bare repository: the bases that attempts start from, and the
// candidates that they produce.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// repackThreshold is the pack count at which the store runs a geometric repack.
const repackThreshold = 64

// Store is safe for concurrent use.
type Store struct {
	repo subprocess.Repository
	// source is the git directory from which ImportBase fetches. It is empty in protected mode.
	source string
	// writeMu is held while refs or packs change.
	writeMu sync.Mutex
	// purgeMu is held for reading while a quarantine depends on the store's objects. It is locked before writeMu.
	purgeMu sync.RWMutex
	// importedBases caches the commits under baseRefs, which are never deleted.
	importedBases sync.Map
	// historyBoundaries caches the result of FindHistoryBoundaries for each base.
	historyBoundaries sync.Map
	// sharedMu is held while the shared directory is read or changed. It is locked after purgeMu and writeMu.
	sharedMu sync.Mutex
}

// Open creates the store in dir if it does not exist, and removes the quarantines of an earlier daemon.
func Open(ctx context.Context, dir, source string) (*Store, error) {
	// Every write is synced, because the journal will reference it.
	s := &Store{repo: subprocess.Repository{GitDir: dir, Settings: []string{"core.fsync=all"}}, source: source}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := s.createRepository(ctx); err != nil {
			return nil, fmt.Errorf("create the candidate store: %w", err)
		}
	}
	return s, errors.Join(os.RemoveAll(s.getQuarantineRoot()), os.Mkdir(s.getQuarantineRoot(), 0o700))
}

// createRepository initializes the repository atomically.
func (s *Store) createRepository(ctx context.Context) error {
	staging := s.repo
	staging.GitDir += ".new"
	if err := os.RemoveAll(staging.GitDir); err != nil {
		return err
	}
	if _, err := staging.Run(ctx, nil, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	return os.Rename(staging.GitDir, s.repo.GitDir)
}

func (s *Store) getQuarantineRoot() string { return filepath.Join(s.repo.GitDir, "quarantine") }

// A ref's name is one of these prefixes and the id of its commit.
const (
	baseRefs      = "refs/ace/bases/"
	candidateRefs = "refs/ace/candidates/"
	// derivedBaseRefs has the results of MergeCommits. Unlike imported bases, clients lack them and Purge can erase them.
	derivedBaseRefs = "refs/ace/derived-bases/"
)

// listRefs returns the names of the refs that the git for-each-ref arguments args select.
func (s *Store) listRefs(ctx context.Context, args ...string) ([]string, error) {
	output, err := s.repo.Run(ctx, nil, append([]string{"for-each-ref", "--format=%(refname)"}, args...)...)
	return strings.Fields(string(output)), err
}

// HasBase reports whether head is an imported base or a result of MergeCommits.
func (s *Store) HasBase(ctx context.Context, head protocol.Commit) bool {
	if _, isCached := s.importedBases.Load(head); isCached {
		return true
	}
	refs, _ := s.listRefs(ctx, baseRefs+string(head), derivedBaseRefs+string(head))
	if slices.Contains(refs, baseRefs+string(head)) {
		s.importedBases.Store(head, true)
		return true
	}
	return slices.Contains(refs, derivedBaseRefs+string(head))
}

// ImportBase fetches head from the source and creates a ref for it, so that later changes to the source cannot remove it.
func (s *Store) ImportBase(ctx context.Context, head protocol.Commit) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if s.HasBase(ctx, head) {
		return nil
	}
	// Candidates and derived commits arrive only as packs.
	hasOnlyUserObjects := len(listPackFiles(s.repo.GitDir, ".pack")) == 0
	// The user has already chosen to run git in the source, whoever owns it.
	args := []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow", "--upload-pack=git -c 'safe.directory=*' upload-pack"}
	if promisors := listPackFiles(s.source, ".promisor"); len(promisors) > 0 {
		// A partial clone has the blobs of its checked-out commit, but not those of its ancestors.
		args = append(args, "--depth=1")
	} else if _, err := os.Stat(s.getLinkMarkerPath()); err != nil {
		// git fetch copies any objects that cannot be linked.
		_ = linkObjects(s.source, s.repo.GitDir)
		_ = os.WriteFile(s.getLinkMarkerPath(), nil, 0o644)
	}
	_, err := s.repo.Run(ctx, nil, append(args, "--", s.source, string(head))...)
	if err == nil {
		err = s.updateRef(ctx, baseRefs, head)
	}
	if err != nil && !subprocess.IsGitInputError(err) {
		return err
	}
	if err != nil {
		return protocol.Invalid("cannot import the commit %s: %v", head.Short(), err).WithNext("choose a commit that the repository has, and check it with git fsck")
	}
	s.importedBases.Store(head, true)
	if hasOnlyUserObjects {
		_ = s.shareByLinking(head) // After a failure, ShareBase copies the objects.
	}
	return nil
}

// ImportDescendant is ImportBase for the final commit of an unscoped attempt. With requireDescendant, head must descend from base.
func (s *Store) ImportDescendant(ctx context.Context, base, head protocol.Commit, requireDescendant bool) error {
	if err := s.ImportBase(ctx, head); err != nil || !requireDescendant {
		return err
	}
	if _, err := s.repo.Run(ctx, nil, "merge-base", "--is-ancestor", string(base), string(head)); err != nil {
		return newNotDescendantError(base, head)
	}
	return nil
}

func (s *Store) getLinkMarkerPath() string { return filepath.Join(s.repo.GitDir, "linked") }

// linkObjects hard-links the objects of sourceGitDir into gitDir, which avoids copying a large history. It continues
// after a failure, and returns the first one.
func linkObjects(sourceGitDir, gitDir string) (firstErr error) {
	from, to := filepath.Join(sourceGitDir, "objects"), filepath.Join(gitDir, "objects")
	linkFile := func(name string) bool {
		err := os.Link(filepath.Join(from, name), filepath.Join(to, name))
		if !errors.Is(err, fs.ErrExist) {
			firstErr = cmp.Or(firstErr, err)
		}
		return err == nil || errors.Is(err, fs.ErrExist)
	}
	for _, index := range listPackFiles(sourceGitDir, ".idx") {
		if linkFile("pack/" + strings.TrimSuffix(index, ".idx") + ".pack") {
			linkFile("pack/" + index)
		}
	}
	lastDirectory := ""
	for _, name := range listLooseFiles(sourceGitDir) {
		if name[:2] != lastDirectory {
			lastDirectory = name[:2]
			_ = os.Mkdir(filepath.Join(to, lastDirectory), 0o755)
		}
		linkFile(name)
	}
	return firstErr
}

func listLooseFiles(gitDir string) []string {
	names, _ := fs.Glob(os.DirFS(filepath.Join(gitDir, "objects")), "[0-9a-f][0-9a-f]/[0-9a-f]*")
	return names
}

func listPackFiles(gitDir, extension string) []string {
	names, _ := fs.Glob(os.DirFS(filepath.Join(gitDir, "objects", "pack")), "pack-*"+extension)
	return names
}

// updateRef creates the ref for head under prefix. All objects of head must be in the store, and writeMu must be held.
func (s *Store) updateRef(ctx context.Context, prefix string, head protocol.Commit) error {
	ref := prefix + string(head)
	// Only this process writes refs here, so any lock file is stale.
	_ = os.Remove(filepath.Join(s.repo.GitDir, ref+".lock"))
	if _, err := s.repo.Run(ctx, nil, "update-ref", ref, string(head)+"^{commit}"); err != nil {
		return err
	}
	repackIfNeeded(ctx, s.repo, s.repo.GitDir)
	return nil
}

// repackIfNeeded merges the packs in gitDir/objects, which repo writes to, if there are many and the disk has enough free space.
func repackIfNeeded(ctx context.Context, repo subprocess.Repository, gitDir string) {
	if len(listPackFiles(gitDir, ".pack")) >= repackThreshold && journal.CheckRepackSpace(gitDir) == nil {
		// A failed repack loses no data, and the next call retries it.
		_, _ = repo.Run(ctx, nil, "repack", "--geometric=2", "-d", "-q", "-n")
	}
}
