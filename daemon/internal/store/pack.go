package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// ListKnownBases returns the newest imported bases, whose objects a client need not send.
func (s *Store) ListKnownBases(ctx context.Context) ([]protocol.Commit, error) {
	output, err := s.repo.Run(ctx, nil, "for-each-ref", "--sort=-committerdate", "--count=64", "--format=%(objectname)", baseRefs)
	return protocol.ParseCommits(string(output)), err
}

// ImportPack is ImportBase from an uploaded pack. It calls verify after reading pack and before changing the store.
func (s *Store) ImportPack(ctx context.Context, request protocol.ImportBaseRequest, pack io.Reader, verify func() error) error {
	s.purgeMu.RLock()
	defer s.purgeMu.RUnlock()
	// No --strict: the sender is trusted, and old histories have malformed objects that git still reads.
	q, err := s.indexPack(ctx, pack, true)
	if err != nil {
		return err
	}
	defer q.remove()
	if err := verify(); err != nil {
		return err
	}
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	shallow, err := s.mergeShallow(ctx, q, request)
	if err != nil {
		return err
	}
	if err := q.movePacks(filepath.Join(s.repo.GitDir, "objects", "pack")); err != nil {
		return err
	}
	if len(shallow) > 0 {
		err = renameio.WriteFile(s.getShallowPath(), []byte(protocol.FormatCommits(shallow)), 0o600)
	} else {
		err = os.RemoveAll(s.getShallowPath()) // git treats a repository with an empty shallow file as shallow.
	}
	if err != nil {
		return err
	}
	s.historyBoundaries.Clear()
	return s.updateRef(ctx, baseRefs, request.Head)
}

// CreatePack returns a pack of head and its ancestors, excluding the history of have, if set, and the parents of boundaries.
// The result can be sent once.
func (s *Store) CreatePack(ctx context.Context, head, have protocol.Commit, boundaries []protocol.Commit) (protocol.Source, error) {
	var revisions bytes.Buffer
	for _, boundary := range boundaries {
		fmt.Fprintln(&revisions, "--shallow", boundary)
	}
	fmt.Fprintln(&revisions, head)
	if have != "" {
		fmt.Fprintln(&revisions, "^"+have)
	}
	return s.packRevisions(ctx, &revisions)
}

// CreateCandidatesPack is CreatePack for those of heads that have not been redacted, excluding the history of origins.
func (s *Store) CreateCandidatesPack(ctx context.Context, heads, origins []protocol.Commit) (protocol.Source, error) {
	stored, err := s.SelectStored(ctx, heads)
	if err != nil {
		return protocol.Source{}, err
	}
	return s.packRevisions(ctx, strings.NewReader(protocol.FormatCommits(stored)+"--not\n"+protocol.FormatCommits(origins)))
}

func (s *Store) packRevisions(ctx context.Context, revisions io.Reader) (protocol.Source, error) {
	file, err := linuxsec.UnnamedFile(s.getQuarantineRoot())
	if err != nil {
		return protocol.Source{}, err
	}
	err = s.repo.Pipe(ctx, revisions, file, "pack-objects", "--revs", "--thin", "--delta-base-offset", "--stdout", "-q")
	var source protocol.Source
	if err == nil {
		source, err = protocol.FileSource(file)
	}
	if err != nil {
		return source, errors.Join(err, file.Close())
	}
	source.Open = func() (io.ReadCloser, error) {
		_, err := file.Seek(0, io.SeekStart)
		return file, err
	}
	return source, nil
}
