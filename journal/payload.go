package journal

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/ace-authority/ace/journal/internal/disk"
	"github.com/ace-authority/ace/journal/internal/object"
	"github.com/ace-authority/ace/journal/internal/pack"
	"github.com/ace-authority/ace/journal/internal/wal"
)

const (
	maxPayloadSize = 1 << 30
	// A payload up to this size goes through memory and the write-ahead log.
	maxInlinePayload = 512 << 10
)

// Payload is content that is ready to be appended with an entry.
type Payload struct {
	ID     ObjectID
	SHA256 [32]byte
	Size   int64

	journal *Journal
	content []byte // of a small payload
	staged  string // the name of a large payload's pack

	appended, discarded bool // guarded by the journal's mu
}

// Stage reads exactly size bytes of r; a shorter r gives io.ErrUnexpectedEOF.
// The caller appends the payload or discards it.
func (j *Journal) Stage(r io.Reader, size int64) (*Payload, error) {
	if size < 0 || size > maxPayloadSize {
		return nil, fmt.Errorf("a payload of %d bytes is outside the limit of 0 to %d", size, maxPayloadSize)
	}
	p := &Payload{Size: size, journal: j}
	stage := p.stageInMemory
	if size > maxInlinePayload {
		stage = p.stageOnDisk
	}
	err := stage(r)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, fmt.Errorf("stage a payload of %d bytes: %w", size, err)
	}
	return p, nil
}

func (p *Payload) stageInMemory(r io.Reader) error {
	p.content = make([]byte, p.Size)
	if _, err := io.ReadFull(r, p.content); err != nil {
		return err
	}
	p.ID, p.SHA256 = object.Hash(object.Blob, p.content), sha256.Sum256(p.content)
	return nil
}

// stageOnDisk syncs the pack here, so that the writer never waits for it. The
// pack stays outside objects/ until it is reachable, where git gc would prune it.
func (p *Payload) stageOnDisk(r io.Reader) (err error) {
	j := p.journal
	j.mu.Lock()
	err = j.refusal()
	j.mu.Unlock()
	if err != nil {
		return err
	}
	p.staged = disk.UniqueName()
	path, digest := j.repo.staged(p.staged), sha256.New()
	if p.ID, err = pack.WriteBlob(path, io.TeeReader(r, digest), p.Size); err == nil {
		err = disk.Sync(path.Pack(), path.Index(), j.repo.stagingDir())
	}
	if err != nil {
		return errors.Join(err, path.Remove())
	}
	digest.Sum(p.SHA256[:0])
	return nil
}

// Reader returns the staged bytes, before or after they are appended.
func (p *Payload) Reader() (io.ReadCloser, error) {
	p.journal.mu.Lock()
	content, discarded := p.content, p.discarded
	p.journal.mu.Unlock()
	if discarded {
		return nil, fmt.Errorf("%w: payload %s was discarded", ErrNotFound, p.ID)
	}
	if p.staged == "" {
		return io.NopCloser(bytes.NewReader(content)), nil
	}
	r, _, err := p.journal.openBlob(p.ID, p.staged)
	return r, err
}

// Discard frees a staged payload. It does nothing once the payload is appended.
func (p *Payload) Discard() {
	j := p.journal
	j.mu.Lock()
	unused := !p.appended
	if unused {
		p.content, p.discarded = nil, true
	}
	j.mu.Unlock()
	if unused && p.staged != "" {
		_ = j.repo.staged(p.staged).Remove() // the next Open removes what is left
	}
}

// OpenPayload streams a durable payload and returns its size, or ErrNotFound or ErrPurged.
// If the stored bytes do not match id, the last read fails with ErrDamaged.
func (j *Journal) OpenPayload(id ObjectID) (io.ReadCloser, int64, error) {
	v, err := j.view()
	if err != nil {
		return nil, 0, err
	}
	for _, frame := range slices.Backward(v.pending) {
		for item := range frame.Items() {
			switch {
			case item.ID != id:
			case item.Role == wal.Staged:
				return j.openBlob(id, string(item.Body))
			case item.Role == wal.Payload:
				content, err := pack.Content(item.Body)
				return io.NopCloser(bytes.NewReader(content)), int64(len(content)), err
			}
		}
	}
	r, size, err := j.openBlob(id, "")
	if errors.Is(err, ErrNotFound) {
		if mark, _, markErr := j.openBlob(tombstoneID(id), ""); markErr == nil {
			return nil, 0, errors.Join(ErrPurged, mark.Close())
		}
	}
	return r, size, err
}

// openBlob tries the staged pack first, which is removed only after it is published.
func (j *Journal) openBlob(id ObjectID, staged string) (io.ReadCloser, int64, error) {
	var blob *pack.Blob
	err := fs.ErrNotExist
	if staged != "" {
		blob, err = pack.OpenBlob(j.repo.staged(staged), id)
	}
	if errors.Is(err, fs.ErrNotExist) {
		blob, err = j.store.OpenBlob(id)
	}
	if err != nil {
		return nil, 0, err
	}
	return blob, blob.Size, nil
}
