package protocol

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math"
)

// Part declares raw bytes that follow a frame.
type Part struct {
	Bytes  int64  `json:"bytes"`
	SHA256 Digest `json:"sha256"`
}

// Check refuses content whose digest is not the declared one.
func (p Part) Check(got Digest) error {
	if got != p.SHA256 {
		return Invalid("a part declared SHA-256 %s but its bytes hash to %s", p.SHA256, got).
			WithNext("send it again, and do not change a file while it is being sent")
	}
	return nil
}

// Receive copies the part from r to w and checks it. On an error, w has
// received bytes that must not be used.
func (p Part) Receive(w io.Writer, r io.Reader) error {
	hash := sha256.New()
	if _, err := io.CopyN(io.MultiWriter(w, hash), r, p.Bytes); err != nil {
		return unexpectedEOF(err)
	}
	return p.Check(Digest(hash.Sum(nil)))
}

// Source is a part to send. Open may be called more than once, for a retry.
type Source struct {
	Part
	Open func() (io.ReadCloser, error)
}

// BytesSource sends data.
func BytesSource(data []byte) Source {
	return Source{
		Part: Part{Bytes: int64(len(data)), SHA256: Sum(data)},
		Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil },
	}
}

// NewSource reads what open yields once, to learn its size and digest.
func NewSource(open func() (io.ReadCloser, error)) (Source, error) {
	r, err := open()
	if err != nil {
		return Source{}, err
	}
	defer r.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, r)
	return Source{Part: Part{Bytes: size, SHA256: Digest(hash.Sum(nil))}, Open: open}, err
}

// FileSource sends all of an open file, which must stay open and unchanged.
func FileSource(file io.ReaderAt) (Source, error) {
	return NewSource(func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(file, 0, math.MaxInt64)), nil })
}

// Declare returns the declarations of sources.
func Declare(sources []Source) []Part {
	var parts []Part
	for _, source := range sources {
		parts = append(parts, source.Part)
	}
	return parts
}

// Send writes exactly the declared number of bytes to w. It returns an *Error
// if the source, and not w, is at fault.
func (s Source) Send(w io.Writer) error {
	r, err := s.Open()
	if err != nil {
		return Invalid("open a part: %v", err)
	}
	defer r.Close()
	_, err = io.CopyN(w, r, s.Bytes)
	if err == io.EOF { //nolint:errorlint // CopyN returns io.EOF itself
		return Invalid("a part is shorter than the %d bytes it declared", s.Bytes).
			WithNext("do not change a file while it is being sent")
	}
	if err != nil {
		return fmt.Errorf("send a part: %w", err)
	}
	return nil
}
