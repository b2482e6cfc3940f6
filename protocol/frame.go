package protocol

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// Hello is the first frame on a connection, sent by the server.
type Hello struct {
	Version int `json:"version"`
	// Nonce must be echoed by the first request. That shows the caller was
	// alive after the server pinned its identity.
	Nonce string `json:"nonce,omitzero"`
	// Error says why the server will not serve this connection.
	Error *Error `json:"error,omitzero"`
}

// Request is the frame that starts a call. Its parts follow it, raw.
type Request struct {
	Op    string `json:"op"`
	Nonce string `json:"nonce,omitzero"`
	// Mapping and AssignmentID, if set, must be those of the attempt.
	Mapping            string          `json:"mapping_id,omitzero"`
	AssignmentID       AssignmentID    `json:"assignment_id,omitzero"`
	AttemptID          AttemptID       `json:"attempt_id,omitzero"`
	MutationID         MutationID      `json:"mutation_id,omitzero"`
	ExpectedGeneration uint64          `json:"expected_generation,omitzero"`
	Body               cbor.RawMessage `json:"body"`
	Parts              []Part          `json:"parts,omitzero"`
}

// Response is the frame that answers a Request. Its parts follow it, raw.
type Response[Body any] struct {
	Envelope
	Body Body `json:"body,omitzero"`
}

// Envelope is the part of a Response that is the same for every operation.
type Envelope struct {
	Error *Error `json:"error,omitzero"`
	Position
	Parts []Part `json:"parts,omitzero"`
}

// Position says which durable state a reply describes.
type Position struct {
	// Generation is the attempt's generation; pass it to the next mutation.
	Generation    uint64 `json:"generation,omitzero"`
	JournalCommit Commit `json:"journal_commit,omitzero"`
	// Replayed marks the first reply to this mutation id, given again with no effect.
	Replayed bool `json:"replayed,omitzero"`
}

var (
	encoding = must(cbor.EncOptions{
		Sort:          cbor.SortCoreDeterministic,
		ShortestFloat: cbor.ShortestFloat16,
		IndefLength:   cbor.IndefLengthForbidden,
		Time:          cbor.TimeRFC3339Nano,
	}.UserBufferEncMode())
	decoding = must(cbor.DecOptions{
		DupMapKey:         cbor.DupMapKeyEnforcedAPF,
		IndefLength:       cbor.IndefLengthForbidden,
		TagsMd:            cbor.TagsForbidden,
		ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
		FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
		MaxNestedLevels:   12,
	}.DecMode())
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Encode returns v as deterministic CBOR.
func Encode(v any) ([]byte, error) { return encoding.Marshal(v) }

// Decode reads one CBOR value into v and refuses unknown and duplicate keys.
func Decode(data []byte, v any) error {
	if err := decoding.Unmarshal(data, v); err != nil {
		return Invalid("malformed message: %.200s", err.Error())
	}
	return nil
}

// frames holds buffers. Decoding copies all that it keeps.
var frames = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// WriteFrame writes v's length and encoding. If v is too large it writes nothing.
func WriteFrame(w io.Writer, v any) error {
	frame := frames.Get().(*bytes.Buffer)
	defer frames.Put(frame)
	frame.Reset()
	frame.WriteString("size")
	if err := encoding.MarshalToBuffer(v, frame); err != nil {
		return fmt.Errorf("encode frame: %w", err)
	}
	size := frame.Len() - 4
	if size > MaxFrameBytes {
		return frameTooLarge(int64(size))
	}
	binary.BigEndian.PutUint32(frame.Bytes(), uint32(size))
	_, err := w.Write(frame.Bytes())
	return err
}

// ReadFrame reads one frame into v. It returns io.EOF only between frames, and
// an *Error for a frame that arrived but is not acceptable.
func ReadFrame(r io.Reader, v any) error {
	var length [4]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(length[:])
	if size > MaxFrameBytes {
		return frameTooLarge(int64(size))
	}
	buffer := frames.Get().(*bytes.Buffer)
	defer frames.Put(buffer)
	buffer.Reset()
	buffer.Grow(int(size))
	frame := buffer.AvailableBuffer()[:size]
	if _, err := io.ReadFull(r, frame); err != nil {
		return unexpectedEOF(err)
	}
	return Decode(frame, v)
}

func frameTooLarge(size int64) error {
	return Invalid("a frame of %d bytes is over the limit of %d", size, MaxFrameBytes)
}

func unexpectedEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // readers return io.EOF itself
		return io.ErrUnexpectedEOF
	}
	return err
}

// WriteMessage writes a frame and then the parts that it declares.
func WriteMessage(w io.Writer, frame any, parts []Source) error {
	if err := WriteFrame(w, frame); err != nil {
		return err
	}
	for _, part := range parts {
		if err := part.Send(w); err != nil {
			return err
		}
	}
	return nil
}
