package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/protocol"
)

// AdmitCandidate adds a thin bundle to the store if it has all objects of head, and head descends from base and
// satisfies rules. Otherwise the store is unchanged.
func (s *Store) AdmitCandidate(ctx context.Context, base, head protocol.Commit, bundle Bundle, rules Rules) error {
	s.purgeMu.RLock()
	defer s.purgeMu.RUnlock()
	q, err := s.unbundle(ctx, bundle, head, true)
	if err != nil {
		return err
	}
	defer q.remove()
	// This comes first, as later refusals quote paths.
	if err := s.findSecrets(ctx, q, head, rules.Secrets); err != nil {
		return err
	}
	// This walk also fails if any object between the two is missing. Only a
	// commit appears in its output as a bare id.
	newObjects, err := q.Run(ctx, nil, "rev-list", "--objects", "--boundary", string(head), "--not", string(base))
	if err != nil {
		return classifyBundleError(err)
	}
	if lines := "\n" + string(newObjects); !strings.Contains(lines, "\n"+string(head)+"\n") || !strings.Contains(lines, "\n-"+string(base)+"\n") {
		return newNotDescendantError(base, head)
	}
	if err := q.checkTree(ctx, head); err != nil {
		return err
	}
	if err := s.checkRules(ctx, q, base, head, string(newObjects), rules); err != nil {
		return err
	}

	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if err := q.movePacks(filepath.Join(s.repo.GitDir, "objects", "pack")); err != nil {
		return err
	}
	return s.updateRef(ctx, candidateRefs, head)
}

func newNotDescendantError(base, head protocol.Commit) error {
	return protocol.Invalid("%s is not a commit that descends from the base %s", head.Short(), base.Short()).
		WithNext("rebase the work onto the base, and do not amend or reset the base itself")
}

// findSecrets scans every object in q, reachable or not.
func (s *Store) findSecrets(ctx context.Context, q *quarantine, head protocol.Commit, secrets secret.Policy) error {
	if secrets.Set.IsEmpty() {
		return nil
	}
	detector := &secret.Detector{Policy: secrets}
	err := s.repo.With("GIT_OBJECT_DIRECTORY="+q.objectDirectory).Pipe(ctx, nil, detector, "cat-file", "--batch", "--batch-all-objects", "--unordered", "--buffer")
	if detector.Err == nil || bytes.ContainsAny(detector.Found.Value, "\x00\r\n") {
		return cmp.Or(detector.Err, err)
	}
	// The error lists the files of head that contain the secret. Their names are masked, because the error is logged.
	var names strings.Builder
	masker := &secret.Masker{Set: secrets.Set, To: &names}
	_ = q.Pipe(ctx, bytes.NewReader(detector.Found.Value), masker, "grep", "--files-with-matches", "--fixed-strings", "-f", "-", string(head), "--")
	_ = masker.Close()
	paths := strings.FieldsFunc(strings.ReplaceAll(names.String(), string(head)+":", ""), func(r rune) bool { return r == '\n' })
	return protocol.NewSecretError(detector.Found).WithDetails(paths[:min(len(paths), maxDetails)])
}

// movePacks moves the packs of q to packDirectory. Each index moves last, because readers find a pack by its index.
func (q *quarantine) movePacks(packDirectory string) error {
	entries, err := os.ReadDir(filepath.Join(q.objectDirectory, "pack"))
	if err != nil {
		return err
	}
	for _, extension := range []string{".pack", ".idx"} {
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == extension {
				if err := os.Rename(filepath.Join(q.objectDirectory, "pack", entry.Name()), filepath.Join(packDirectory, entry.Name())); err != nil {
					return err
				}
			}
		}
	}
	dir, err := os.Open(packDirectory)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// ReadMessage returns the commit message of head.
func (s *Store) ReadMessage(ctx context.Context, head protocol.Commit) (string, error) {
	output, err := s.repo.Run(ctx, nil, "log", "-1", "--format=%B", string(head), "--")
	return string(output), err
}

// ContainsText reports whether a file of a commit in the store contains value.
func (s *Store) ContainsText(ctx context.Context, commit protocol.Commit, value []byte) bool {
	return s.repo.NewRunner().ContainsText(ctx, string(commit), value)
}
