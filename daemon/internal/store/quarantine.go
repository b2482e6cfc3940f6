package store

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// quarantine is a temporary object directory that the store's readers cannot see.
type quarantine struct {
	subprocess.Repository
	objectDirectory string
}

// unbundle indexes bundle with --strict, because git bundle verify accepts a truncated bundle. Unless isThin, the bundle
// must be self-contained. The caller removes the quarantine.
func (s *Store) unbundle(ctx context.Context, bundle Bundle, head protocol.Commit, isThin bool) (q *quarantine, err error) {
	if err := bundle.readPack(head, checkExpansion); err != nil {
		return nil, err
	}
	err = bundle.readPack(head, func(pack *bufio.Reader) (err error) {
		q, err = s.indexPack(ctx, pack, isThin, "--strict")
		return err
	})
	return q, err
}

// Bundle returns a new reader of a git bundle on each call.
type Bundle func() (io.ReadCloser, error)

func (b Bundle) readPack(head protocol.Commit, consume func(*bufio.Reader) error) error {
	file, err := b()
	if err != nil {
		return err
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	if err := skipHeader(reader, head); err != nil {
		return err
	}
	return consume(reader)
}

// createQuarantine returns an empty quarantine. With hasAlternate, git can also read the store's objects through it.
func (s *Store) createQuarantine(hasAlternate bool) (*quarantine, error) {
	objectDirectory, err := os.MkdirTemp(s.getQuarantineRoot(), "")
	if err != nil {
		return nil, err
	}
	q := &quarantine{Repository: s.repo.With("GIT_OBJECT_DIRECTORY=" + objectDirectory), objectDirectory: objectDirectory}
	if hasAlternate {
		q.Repository = q.With("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + protocol.QuoteGitValue(filepath.Join(s.repo.GitDir, "objects")))
	}
	return q, nil
}

// indexPack indexes pack into a new quarantine.
func (s *Store) indexPack(ctx context.Context, pack io.Reader, isThin bool, options ...string) (*quarantine, error) {
	q, err := s.createQuarantine(isThin)
	if err != nil {
		return nil, err
	}
	args := append([]string{"index-pack", "--stdin"}, options...)
	if isThin {
		args = append(args, "--fix-thin")
	}
	if _, err := q.Run(ctx, pack, args...); err != nil {
		q.remove()
		return nil, classifyBundleError(err)
	}
	return q, nil
}

func (q *quarantine) remove() { _ = os.RemoveAll(q.objectDirectory) }

// classifyBundleError converts err to protocol.InvalidInput if git rejected its input, and returns any other error unchanged.
func classifyBundleError(err error) error {
	if !subprocess.IsGitInputError(err) {
		return err
	}
	return newBundleError(err.Error())
}

func newBundleError(cause string) error {
	return protocol.Invalid("the bundle is truncated, damaged or incomplete: %s", cause).WithNext("create it again with git bundle create")
}

// skipHeader advances reader to the pack, and checks that the bundle lists head.
func skipHeader(reader *bufio.Reader, head protocol.Commit) error {
	signature, _ := reader.ReadSlice('\n')
	if s := string(signature); s != "# v2 git bundle\n" && s != "# v3 git bundle\n" {
		return newBundleError("it does not start like a git bundle")
	}
	for isHeadListed, isContinuation := false, false; ; {
		line, err := reader.ReadSlice('\n')
		switch {
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return newBundleError("it ends within its header")
		case isContinuation: // The rest of a prerequisite's long subject.
		case len(line) == 1 && isHeadListed:
			return nil
		case len(line) == 1:
			return protocol.Invalid("the bundle does not list %s", head.Short()).WithNext("give the head that git bundle list-heads shows")
		default:
			isHeadListed = isHeadListed || strings.HasPrefix(string(line), string(head)+" ")
		}
		isContinuation = err != nil
	}
}

// withoutSync returns the repository for loose objects that are synced when they are packed.
func (q *quarantine) withoutSync() subprocess.Repository {
	repo := q.Repository
	repo.Settings = []string{"core.fsync=none"}
	return repo
}
