package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2"

	"github.com/ace-authority/ace/protocol"
)

// maxExcludedBases bounds the shared bases against which the pack of a new one is computed.
const maxExcludedBases = 64

// sharedState describes the shared directory, from which local checkouts borrow. That directory has the objects of
// imported bases, and no candidate, snapshot or derived commit. It is a cache: the store has all of those objects too.
type sharedState struct {
	// Bases are the commits whose histories it has, down to Shallow. The most recently shared one is last.
	Bases   []protocol.Commit `json:"bases"`
	Shallow []protocol.Commit `json:"shallow"`
}

// GetSharedPath returns the directory whose subdirectory objects a local checkout borrows from, or "" in protected mode.
func (s *Store) GetSharedPath() string {
	if s.source == "" {
		return ""
	}
	return filepath.Join(s.repo.GitDir, "shared")
}

func (s *Store) getSharedStatePath() string { return filepath.Join(s.GetSharedPath(), "state.json") }

func (s *Store) getSharedPackDirectory() string {
	return filepath.Join(s.GetSharedPath(), "objects", "pack")
}

// readSharedState returns the zero value if the file is missing or damaged, so that each base is shared again.
func (s *Store) readSharedState() (state sharedState) {
	if text, err := os.ReadFile(s.getSharedStatePath()); err != nil || json.Unmarshal(text, &state) != nil {
		return sharedState{}
	}
	return state
}

func (s *Store) writeSharedState(state sharedState) error {
	text, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return renameio.WriteFile(s.getSharedStatePath(), text, 0o600, renameio.WithTempDir(s.GetSharedPath()))
}

// shareByLinking shares base by hard-linking all objects of the store. The caller holds writeMu, and the store must have
// only objects of the user's repository.
func (s *Store) shareByLinking(base protocol.Commit) error {
	s.sharedMu.Lock()
	defer s.sharedMu.Unlock()
	if len(s.readSharedState().Bases) > 0 {
		return nil
	}
	shallow, err := s.ListShallow()
	if err := errors.Join(err, os.MkdirAll(s.getSharedPackDirectory(), 0o755)); err != nil {
		return err
	}
	if err := linkObjects(s.repo.GitDir, s.GetSharedPath()); err != nil {
		return err
	}
	return s.writeSharedState(sharedState{Bases: []protocol.Commit{base}, Shallow: shallow})
}

// ShareBase gives the shared directory the history of base or, if base is derived, of the newest imported base among its
// ancestors. It returns that commit. It starts no process if base is shared already.
func (s *Store) ShareBase(ctx context.Context, base protocol.Commit) (protocol.Commit, error) {
	s.purgeMu.RLock()
	defer s.purgeMu.RUnlock()
	s.sharedMu.Lock()
	defer s.sharedMu.Unlock()
	state := s.readSharedState()
	shallow, err := s.ListShallow()
	if err != nil {
		return "", err
	}
	// A removed boundary means that the store now has ancestors that the shared directory lacks.
	if slices.ContainsFunc(state.Shallow, func(boundary protocol.Commit) bool { return !slices.Contains(shallow, boundary) }) {
		state.Bases = nil
	}
	if !slices.Contains(state.Bases, base) {
		if base, err = s.findImportedAncestor(ctx, base); err != nil {
			return "", err
		}
	}
	if slices.Contains(state.Bases, base) {
		return base, nil
	}
	if _, err := s.writeSharedPack(ctx, []protocol.Commit{base}, state.Bases[max(len(state.Bases)-maxExcludedBases, 0):]); err != nil {
		return "", err
	}
	repackIfNeeded(ctx, s.repo.With("GIT_OBJECT_DIRECTORY="+filepath.Dir(s.getSharedPackDirectory())), s.GetSharedPath())
	return base, s.writeSharedState(sharedState{Bases: append(state.Bases, base), Shallow: shallow})
}

// findImportedAncestor returns commit if it is an imported base, and otherwise the newest one in its history.
func (s *Store) findImportedAncestor(ctx context.Context, commit protocol.Commit) (protocol.Commit, error) {
	if s.HasBase(ctx, commit) {
		if _, isImported := s.importedBases.Load(commit); isImported {
			return commit, nil
		}
	}
	refs, err := s.listRefs(ctx, "--merged", string(commit), "--sort=-committerdate", "--count=1", baseRefs)
	if err != nil {
		return "", err
	}
	if len(refs) == 0 {
		return "", protocol.Errorf(protocol.EvidenceUnavailable, "commit %s descends from no imported base", commit.Short()).WithNext("submit the task again")
	}
	return protocol.Commit(strings.TrimPrefix(refs[0], baseRefs)), nil
}

// writeSharedPack packs the histories of bases, less those of excluded, into the shared directory. It returns the pack's hash.
func (s *Store) writeSharedPack(ctx context.Context, bases, excluded []protocol.Commit) (string, error) {
	q, err := s.createQuarantine(true)
	if err != nil {
		return "", err
	}
	defer q.remove()
	if err := os.MkdirAll(s.getSharedPackDirectory(), 0o755); err != nil {
		return "", err
	}
	revisions := strings.NewReader(protocol.FormatCommits(bases) + "--not\n" + protocol.FormatCommits(excluded))
	hash, err := q.Run(ctx, revisions, "pack-objects", "--revs", "--delta-base-offset", "-q", filepath.Join(q.objectDirectory, "pack", "pack"))
	if err != nil {
		return "", fmt.Errorf("pack the base for local checkouts: %w", err)
	}
	return strings.TrimSpace(string(hash)), q.movePacks(s.getSharedPackDirectory())
}

// pruneShared erases the objects of the shared directory that no imported base reaches.
func (s *Store) pruneShared(ctx context.Context) error {
	s.sharedMu.Lock()
	defer s.sharedMu.Unlock()
	if _, err := os.Stat(s.GetSharedPath()); s.source == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	hash, err := s.writeSharedPack(ctx, s.readSharedState().Bases, nil)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(s.getSharedPackDirectory())
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "pack-"+hash+".") {
			err = errors.Join(err, os.Remove(filepath.Join(s.getSharedPackDirectory(), entry.Name())))
		}
	}
	for _, name := range listLooseFiles(s.GetSharedPath()) {
		err = errors.Join(err, os.Remove(filepath.Join(s.GetSharedPath(), "objects", name)))
	}
	return err
}
