package handler

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (h *Handler) openBlob(blob record.Blob) (io.ReadCloser, error) {
	var id journal.ObjectID
	if err := id.UnmarshalText([]byte(blob.ID)); err != nil {
		return nil, err
	}
	reader, _, err := h.Journal.OpenPayload(id)
	return reader, err
}

// copyBlob writes a payload to w, and fails unless it is what its event recorded.
func (h *Handler) copyBlob(w io.Writer, blob record.Blob) error {
	reader, err := h.openBlob(blob)
	if err == nil {
		err = blob.Receive(w, reader)
		_ = reader.Close()
	}
	if errors.Is(err, journal.ErrPurged) {
		return protocol.Errorf(protocol.EvidenceUnavailable, "the journal's blob %s was redacted", blob.ID).
			WithReason(protocol.Redacted).WithNext("the reason is in ace-assign show for the attempt that was redacted, or in ace-assign tasks for a task")
	}
	if linuxsec.IsResourceExhausted(err) {
		return err
	}
	if err != nil {
		return protocol.Errorf(protocol.EvidenceUnavailable, "the journal's blob %s is missing or damaged: %s", blob.ID, protocol.AsError(err, "").Message).
			WithNext("run ace-assign journal verify, and restore the journal from a backup")
	}
	return nil
}

// streamBlob returns a payload from offset on, as a part that is not held in memory.
// Damage is found before the reply begins, while it can still be reported as such.
func (h *Handler) streamBlob(blob record.Blob, offset int64) (protocol.Source, error) {
	open := func() (io.ReadCloser, error) {
		reader, err := h.openBlob(blob)
		if err != nil {
			return nil, err
		}
		if _, err := io.CopyN(io.Discard, reader, offset); err != nil {
			return nil, errors.Join(err, reader.Close())
		}
		return reader, nil
	}
	if offset >= blob.Bytes && offset > 0 {
		return protocol.BytesSource(nil), nil
	}
	if err := h.copyBlob(io.Discard, blob); err != nil || offset == 0 {
		return protocol.Source{Part: blob.Part, Open: open}, err
	}
	return protocol.NewSource(open)
}

func (h *Handler) readBlob(blob record.Blob) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, blob.Bytes))
	err := h.copyBlob(data, blob)
	return data.Bytes(), err
}

func (h *Handler) decodeBlob(blob record.Blob, v any) error {
	data, err := h.readBlob(blob)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}

func (h *Handler) hasPayload(blob record.Blob) bool {
	reader, err := h.openBlob(blob)
	if err == nil {
		_ = reader.Close()
	}
	return !errors.Is(err, journal.ErrPurged)
}

// readText returns a payload, or a line that says why it cannot be read.
func (h *Handler) readText(blob record.Blob) []byte {
	text, err := h.readBlob(blob)
	if err != nil {
		return fmt.Appendf(nil, "(unavailable: %v)", err)
	}
	return text
}
