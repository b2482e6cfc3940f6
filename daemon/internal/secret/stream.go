package secret

import (
	"bytes"
	"io"
	"slices"

	"github.com/ace-authority/ace/protocol"
)

// Masker writes a stream to To with stars instead of each secret. It buffers only what could be the start of one.
type Masker struct {
	Set Set
	To  io.Writer
	// pending is the buffered input, and masked is what would be written for it.
	pending, masked []byte
}

func (m *Masker) Write(p []byte) (int, error) {
	if m.Set.IsEmpty() {
		return m.To.Write(p)
	}
	m.pending, m.masked = append(m.pending, p...), append(m.masked, p...)
	for offset, pattern := range m.Set.findMatches(m.pending) {
		copy(m.masked[offset:], bytes.Repeat([]byte{'*'}, len(pattern.Value)))
	}
	return len(p), m.flush(len(m.pending) - m.Set.countPendingBytes(m.pending))
}

// Close writes the buffered input.
func (m *Masker) Close() error { return m.flush(len(m.pending)) }

func (m *Masker) flush(byteCount int) error {
	_, err := m.To.Write(m.masked[:byteCount])
	m.pending, m.masked = slices.Delete(m.pending, 0, byteCount), slices.Delete(m.masked, 0, byteCount)
	return err
}

// Policy says what an upload must not contain.
type Policy struct {
	Set Set
	// IsPublic, if set, exempts a value that is no secret after all. It is called once for each value that is found.
	IsPublic func(value []byte) bool
}

// Detector is a writer that fails with the reason protocol.SecretFound, from the write that completes a secret on.
type Detector struct {
	Policy
	// Err is the refusal, and Found is the secret which caused it.
	Err     error
	Found   protocol.Secret
	pending []byte
	public  map[string]bool
}

func (d *Detector) Write(p []byte) (int, error) {
	if d.Set.IsEmpty() {
		return len(p), nil
	}
	if d.Err != nil {
		return 0, d.Err
	}
	d.pending = append(d.pending, p...)
	for _, pattern := range d.Set.findMatches(d.pending) {
		if d.public[string(pattern.Value)] {
			continue
		}
		if d.IsPublic == nil || !d.IsPublic(pattern.Value) {
			d.Err, d.Found = protocol.NewSecretError(pattern), pattern
			return 0, d.Err
		}
		if d.public == nil {
			d.public = map[string]bool{}
		}
		d.public[string(pattern.Value)] = true
	}
	d.pending = slices.Delete(d.pending, 0, len(d.pending)-d.Set.countPendingBytes(d.pending))
	return len(p), nil
}

// Reset prepares the detector for another stream.
func (d *Detector) Reset() { d.Err, d.pending = nil, d.pending[:0] }
