package pack

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/format/objfile"

	"github.com/ace-authority/ace/journal/internal/object"
)

// ErrNotFound reports an object that the repository does not hold.
var ErrNotFound = errors.New("object not found")

// Store reads a repository's objects while git may be repacking them.
type Store struct {
	objects string

	mu     sync.RWMutex
	names  []string
	files  map[string]*file
	closed bool
}

// NewStore returns a store for the objects directory of a repository.
func NewStore(objects string) *Store {
	return &Store{objects: objects, files: map[string]*file{}}
}

// Read returns the verified content of an object that must exist.
func (s *Store) Read(kind object.Kind, id object.ID) ([]byte, error) {
	f, offset, err := s.find(id)
	var content []byte
	switch {
	case errors.Is(err, ErrNotFound):
		content, err = s.readLoose(id)
	case err != nil:
		return nil, err
	default:
		content, err = f.read(offset, 0)
		f.release()
	}
	if err == nil && object.Hash(kind, content) != id {
		err = errWrongContent
	}
	if err != nil {
		return nil, damaged(id, err)
	}
	return content, nil
}

// OpenBlob streams a blob, or returns ErrNotFound.
func (s *Store) OpenBlob(id object.ID) (*Blob, error) {
	f, offset, err := s.find(id)
	if errors.Is(err, ErrNotFound) {
		return s.openLoose(id)
	}
	if err != nil {
		return nil, err
	}
	return f.blob(id, offset)
}

// find returns the pack that holds id. The caller releases it.
func (s *Store) find(id object.ID) (*file, int64, error) {
	for changed := true; ; {
		if f, offset := s.lookUp(id); f != nil {
			return f, offset, nil
		}
		if !changed {
			return nil, 0, ErrNotFound
		}
		// A listing made during a repack can miss both the old pack and the
		// new, so an object is absent only once two listings agree.
		var err error
		if changed, err = s.Refresh(); err != nil {
			return nil, 0, err
		}
	}
}

func (s *Store) lookUp(id object.ID) (*file, int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, f := range s.files {
		if offset, ok := f.index.find(id); ok {
			f.users.Add(1)
			return f, offset
		}
	}
	return nil, 0
}

// Refresh opens new packs and lets go of removed ones.
func (s *Store) Refresh() (changed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false, fs.ErrClosed
	}
	dir := filepath.Join(s.objects, "pack")
	listing, err := os.ReadDir(dir)
	if err != nil {
		return false, err
	}
	var names []string
	for _, entry := range listing {
		name, isIndex := strings.CutSuffix(entry.Name(), ".idx")
		if !isIndex || strings.HasPrefix(name, ".") {
			continue
		}
		names = append(names, name)
		if s.files[name] != nil {
			continue
		}
		if f, err := openFile(Path(filepath.Join(dir, name))); err == nil {
			s.files[name] = f
		} else if !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	for name, f := range s.files {
		if !slices.Contains(names, name) {
			f.release()
			delete(s.files, name)
		}
	}
	changed, s.names = !slices.Equal(names, s.names), names
	return changed, nil
}

// Packs returns the number of packs at the last refresh.
func (s *Store) Packs() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.files)
}

// Close lets go of every pack. Open blobs stay readable.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		f.release()
	}
	s.files, s.closed = nil, true
}

// openLoose reads an object outside any pack, as a push leaves them in a replica.
func (s *Store) openLoose(id object.ID) (*Blob, error) {
	name := id.String()
	f, err := os.Open(filepath.Join(s.objects, name[:2], name[2:]))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s", ErrNotFound, id)
	}
	if err != nil {
		return nil, err
	}
	var size int64
	r, err := objfile.NewReader(f)
	if err == nil {
		_, size, err = r.Header()
	}
	if err != nil {
		f.Close()
		return nil, damaged(id, err)
	}
	return newBlob(id, r, size, func() { r.Close(); f.Close() }), nil
}

func (s *Store) readLoose(id object.ID) ([]byte, error) {
	loose, err := s.openLoose(id)
	if err != nil {
		return nil, err
	}
	defer loose.Close()
	return io.ReadAll(loose.source)
}
