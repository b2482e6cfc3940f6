package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

func (s *Store) getShallowPath() string { return filepath.Join(s.repo.GitDir, "shallow") }

// ListShallow returns the commits whose parents the store lacks.
func (s *Store) ListShallow() ([]protocol.Commit, error) {
	text, err := os.ReadFile(s.getShallowPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return protocol.ParseCommits(string(text)), err
}

// mergeShallow returns the store's shallow boundaries after the pack in q is added, and verifies that request.Head has
// all its objects down to them.
func (s *Store) mergeShallow(ctx context.Context, q *quarantine, request protocol.ImportBaseRequest) ([]protocol.Commit, error) {
	current, err := s.ListShallow()
	if err != nil {
		return nil, err
	}
	shallowFile := filepath.Join(q.objectDirectory, "shallow")
	listRevisions := func(boundaries []protocol.Commit, args ...string) ([]protocol.Commit, error) {
		if err := os.WriteFile(shallowFile, []byte(protocol.FormatCommits(boundaries)), 0o600); err != nil {
			return nil, err
		}
		output, err := q.With("GIT_SHALLOW_FILE="+shallowFile).Run(ctx, nil, append([]string{"rev-list", string(request.Head) + "^{commit}"}, args...)...)
		if err != nil {
			return nil, classifyBundleError(err)
		}
		return protocol.ParseCommits(string(output)), nil
	}
	// A sender's boundary must not truncate the history of a commit that the store already has.
	added := slices.Clone(request.Shallow)
	if len(added) > 0 {
		output, err := s.repo.Run(ctx, strings.NewReader(protocol.FormatCommits(added)), "rev-list", "--no-walk", "--ignore-missing", "--stdin")
		if err != nil {
			return nil, err
		}
		added = slices.DeleteFunc(added, func(boundary protocol.Commit) bool { return strings.Contains(string(output), string(boundary)) })
	}
	verifyArgs := []string{"--objects", "--quiet", "--not", "--all"}
	if request.Deepen {
		history, err := listRevisions(request.Shallow)
		if err != nil {
			return nil, err
		}
		current = slices.DeleteFunc(current, func(boundary protocol.Commit) bool {
			return slices.Contains(history, boundary) && !slices.Contains(request.Shallow, boundary)
		})
		verifyArgs = verifyArgs[:2] // Existing refs do not prove connectivity below their former boundaries.
	}
	merged := slices.Compact(slices.Sorted(slices.Values(append(current, added...))))
	if len(merged) > protocol.MaxShallow {
		return nil, protocol.Invalid("the store would have more than %d shallow boundaries", protocol.MaxShallow).WithNext("run git fetch --unshallow")
	}
	_, err = listRevisions(merged, verifyArgs...)
	return merged, err
}
