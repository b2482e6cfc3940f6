package protocol

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"unicode/utf8"
)

// DeliveryState is how far a worker has come in taking its context.
type DeliveryState string

// The delivery states. The gate is open only in DeliveryRunning.
const (
	DeliveryPending DeliveryState = "pending"
	Delivering      DeliveryState = "delivering"
	Delivered       DeliveryState = "delivered"
	DeliveryRunning DeliveryState = "running"
)

// OpenContextRequest names the host whose model is to read the pieces. Without
// one, a context under the MCP adapter only voids the one before it.
type OpenContextRequest struct {
	Host *HostIdentity `json:"host,omitzero"`
}

// Validate checks the host's names.
func (r OpenContextRequest) Validate() error {
	if r.Host == nil {
		return nil
	}
	return r.Host.Validate()
}

// DeliverRequest names the reader's context, which only the MCP adapter must do.
type DeliverRequest struct {
	ContextID ContextID `json:"context_id,omitzero"`
}

// ReadPieceRequest names an acknowledged piece by its id or its path.
type ReadPieceRequest struct {
	DeliverRequest
	Piece string `json:"piece"`
}

// Delivery is the reply to deliver_piece. Unless Done, the content follows as a part.
type Delivery struct {
	Done  bool          `json:"done,omitzero"`
	Piece ManifestPiece `json:"piece,omitzero"`
	Nonce string        `json:"nonce,omitzero"`
}

// AckRequest returns a delivery's nonce.
type AckRequest struct {
	Nonce string `json:"nonce"`
}

// Progress is the state of delivery after a mutation.
type Progress struct {
	Delivery     DeliveryState `json:"delivery"`
	ContextID    ContextID     `json:"context_id"`
	Pieces       int           `json:"pieces"`
	Acknowledged int           `json:"pieces_acknowledged"`
}

const nonceLength = 26

// NewNonce returns a single-use secret of 130 bits.
func NewNonce() string { return rand.Text()[:nonceLength] }

// Piece is one whole file as a worker receives it. The nonce follows the content.
type Piece struct {
	PieceID PieceID `json:"piece_id"`
	Path    string  `json:"path"`
	Bytes   int64   `json:"bytes"`
	SHA256  Digest  `json:"sha256"`
	Content string  `json:"content"`
	Nonce   string  `json:"nonce"`
}

// NewPiece joins a manifest's entry with its content.
func NewPiece(entry ManifestPiece, content []byte, nonce string) Piece {
	return Piece{PieceID: entry.ID, Path: entry.Path, Bytes: entry.Bytes, SHA256: entry.SHA256, Content: string(content), Nonce: nonce}
}

// JSON returns the piece as one line. Its content must be UTF-8.
func (p Piece) JSON() []byte { return append(canonicalJSON(p), '\n') }

// Text returns the piece for reading; the last word is the nonce. It is never
// longer than JSON, so the size that admission checks covers both.
func (p Piece) Text() string {
	content := p.Content
	if content != "" && !strings.HasSuffix(content, "\n") {
		content += "\n"
	}
	return fmt.Sprintf("--- piece %s: %s (%d bytes)\n%s--- end of piece; acknowledge it with: ace-assign piece ack %s\n",
		p.PieceID, p.Path, p.Bytes, content, p.Nonce)
}

// PieceFault says why content cannot be delivered as entry, or returns "".
func PieceFault(entry ManifestPiece, content []byte) string {
	switch {
	case !entry.Matches(content):
		return fmt.Sprintf("%s: its content does not have the size and SHA-256 in the manifest", entry.Path)
	case bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff")):
		return fmt.Sprintf("%s: %d bytes, UTF-16 and not UTF-8", entry.Path, entry.Bytes)
	case !utf8.Valid(content):
		return fmt.Sprintf("%s: %d bytes, not UTF-8", entry.Path, entry.Bytes)
	}
	if size := EnvelopeBytes(entry, content); size > MaxPieceEnvelopeBytes {
		return fmt.Sprintf("%s: %d bytes, %d as delivered, over the limit of %d", entry.Path, entry.Bytes, size, MaxPieceEnvelopeBytes)
	}
	return ""
}

// EnvelopeBytes is the size of UTF-8 content as a worker receives it.
func EnvelopeBytes(entry ManifestPiece, content []byte) int {
	return len(NewPiece(entry, content, strings.Repeat("N", nonceLength)).JSON())
}

// OversizeFault describes a file that is too large to be worth reading.
func OversizeFault(path string, size int64) string {
	return fmt.Sprintf("%s: %d bytes, over the limit of %d", path, size, MaxPieceEnvelopeBytes)
}

// RefusePieces returns the refusal that lists faults, or nil if there are none.
func RefusePieces(faults []string) error {
	if len(faults) == 0 {
		return nil
	}
	return Invalid("%d of the files cannot be delivered as pieces", len(faults)).WithDetails(faults).
		WithNext("a piece is one whole UTF-8 file: cut large files with --split, convert other text to UTF-8, and omit files of a directory with --exclude GLOB")
}
