package pack

import (
	"errors"
	"fmt"
	"hash"
	"io"
	"os"

	"github.com/ace-authority/ace/journal/internal/object"
)

// Blob streams a blob. It fails in place of the last read if the bytes do not match the id.
type Blob struct {
	Size int64

	id      object.ID
	source  io.Reader
	left    int64
	hash    hash.Hash
	release func()
}

// OpenBlob opens the blob of a pack made by WriteBlob.
func OpenBlob(path Path, id object.ID) (*Blob, error) {
	f, err := openFile(path)
	if err != nil {
		return nil, err
	}
	return f.blob(id, packHeaderSize)
}

// blob takes over the caller's use of f.
func (f *file) blob(id object.ID, offset int64) (*Blob, error) {
	source, size, err := f.stream(offset)
	if err != nil {
		f.release()
		return nil, damaged(id, err)
	}
	return newBlob(id, source, size, f.release), nil
}

func newBlob(id object.ID, source io.Reader, size int64, release func()) *Blob {
	return &Blob{Size: size, id: id, source: source, left: size, hash: object.NewHash(object.Blob, size), release: release}
}

// Read implements io.Reader.
func (b *Blob) Read(p []byte) (n int, err error) {
	if b.release == nil {
		return 0, os.ErrClosed
	}
	if b.left > 0 {
		if n, err = io.ReadFull(b.source, p[:min(int64(len(p)), b.left)]); err != nil {
			return 0, damaged(b.id, err)
		}
		b.hash.Write(p[:n])
		if b.left -= int64(n); b.left > 0 {
			return n, nil
		}
	}
	if object.ID(b.hash.Sum(nil)) != b.id {
		return 0, damaged(b.id, errWrongContent)
	}
	return n, io.EOF
}

// Close implements io.Closer.
func (b *Blob) Close() error {
	if b.release != nil {
		b.release()
		b.release = nil
	}
	return nil
}

var errWrongContent = errors.New("content does not match the id")

// damaged does not wrap its cause, which may be an io.EOF that a caller would take for success.
func damaged(id object.ID, cause error) error {
	return fmt.Errorf("%w: object %s: %s; run git fsck and restore the object from a replica", object.ErrDamaged, id, cause.Error())
}
