package scope

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/protocol"
)

// maxSpoolBytes includes 1 KiB for the line that reports omitted output.
const maxSpoolBytes = protocol.MaxOutputHeadBytes + protocol.MaxOutputTailBytes + 1024

// Spool stores a scope's output until it is copied to the journal.
type Spool struct {
	path string

	mu sync.Mutex
	// file is nil until the first access that can open it.
	file      *os.File
	size      int64
	closed    bool
	lastWrite time.Time
	// changed is closed and replaced when the spool grows, and closed finally when the spool closes.
	changed chan struct{}
	// secrets are never written to disk. secretsReady is closed once they are set.
	secrets        secret.Set
	secretsReady   chan struct{}
	setSecretsOnce sync.Once
}

func newSpool(path string) *Spool {
	return &Spool{path: path, changed: make(chan struct{}), secretsReady: make(chan struct{})}
}

// open opens the file, unless it is open already.
func (s *Spool) open() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.openLocked()
}

func (s *Spool) openLocked() error {
	if s.file != nil {
		return nil
	}
	file, err := os.OpenFile(s.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if s.size, err = file.Seek(0, io.SeekEnd); err != nil {
		return errors.Join(err, file.Close())
	}
	s.file = file
	return nil
}

// wrapSpoolError returns a failure of the file as the refusal on which a slot host sends its output again. It returns nil for nil.
func wrapSpoolError(err error) error {
	if err == nil {
		return nil
	}
	return protocol.Errorf(protocol.EvidenceUnavailable, "the scope's log is unavailable: %v", err).WithNext("remove the cause, then try again")
}

// SetSecrets sets the values that the scope's uploads must not contain. Only the first call has an effect.
func (s *Spool) SetSecrets(secrets secret.Set) {
	s.setSecretsOnce.Do(func() {
		s.secrets = secrets
		close(s.secretsReady)
	})
}

// AwaitSecrets waits for SetSecrets. It returns protocol.Busy if ctx ends first.
func (s *Spool) AwaitSecrets(ctx context.Context) (secret.Set, error) {
	select {
	case <-s.secretsReady:
		return s.secrets, nil
	case <-ctx.Done():
		return secret.Set{}, protocol.Errorf(protocol.Busy, "the slot host has not called share_secrets yet").WithNext("try again")
	}
}

// Append writes chunk at offset. It skips the bytes that the spool already has.
func (s *Spool) Append(offset int64, chunk []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return protocol.Errorf(protocol.Conflict, "the scope's log is complete").WithReason(protocol.ScopeSealed)
	}
	switch err := s.openLocked(); {
	case err != nil:
		return wrapSpoolError(err)
	case offset < 0 || offset > s.size:
		return protocol.Invalid("offset %d is outside a log of %d bytes", offset, s.size)
	case offset+int64(len(chunk)) > maxSpoolBytes:
		return protocol.Invalid("a scope's log has at most %d bytes", maxSpoolBytes)
	}
	n, err := s.file.WriteAt(chunk[min(s.size-offset, int64(len(chunk))):], s.size)
	s.size, s.lastWrite = s.size+int64(n), time.Now()
	close(s.changed)
	s.changed = make(chan struct{})
	return wrapSpoolError(err)
}

// GetLastWrite returns when this daemon last appended to the spool, or the zero time.
func (s *Spool) GetLastWrite() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastWrite
}

// GetSize returns the number of bytes in the spool.
func (s *Spool) GetSize() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size
}

// appendMessage appends a message of the authority. It ignores errors, such as a full spool.
func (s *Spool) appendMessage(text string) {
	if s.open() != nil {
		return
	}
	s.mu.Lock()
	end := s.size
	s.mu.Unlock()
	_ = s.Append(end, []byte(text))
}

// Read waits for output from offset on. It returns none if ctx ends or the spool closes first.
func (s *Spool) Read(ctx context.Context, offset int64) ([]byte, error) {
	for {
		chunk, changed, err := s.peek(offset)
		if changed == nil {
			return chunk, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, nil
		}
	}
}

func (s *Spool) peek(offset int64) ([]byte, <-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return nil, nil, nil
	case s.openLocked() != nil, offset >= s.size:
		// If the file cannot be opened, the reader waits for an Append that can, or for the journaled log.
		return nil, s.changed, nil
	}
	chunk := make([]byte, min(s.size-offset, protocol.MaxOutputChunkBytes))
	_, err := s.file.ReadAt(chunk, offset)
	return chunk, nil, wrapSpoolError(err)
}

// stage copies the whole spool, which must be open, for the journal.
func (s *Spool) stage(j *journal.Journal) (*journal.Payload, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return j.Stage(io.NewSectionReader(s.file, 0, s.size), s.size)
}

// close closes the file, and removes it if journaled is set. Otherwise the next daemon reopens it.
func (s *Spool) close(journaled bool) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	close(s.changed)
	if journaled {
		err = os.Remove(s.path)
	}
	if s.file == nil {
		return nil // Whatever prevented the open may also prevent the removal, and must not keep the scope from closing.
	}
	return errors.Join(err, s.file.Close())
}
