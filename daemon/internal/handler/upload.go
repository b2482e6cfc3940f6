package handler

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (c *call) stage(r io.Reader, size int64) (*journal.Payload, error) {
	payload, err := c.Journal.Stage(r, size)
	if err == nil {
		c.staged = append(c.staged, payload)
	} else if refusal, isRefusal := errors.AsType[*protocol.Error](err); isRefusal {
		return nil, refusal // It comes from r, and needs no added context.
	}
	return payload, err
}

// stageBytes stages bytes that are already in memory.
func (c *call) stageBytes(data []byte) (record.Blob, error) {
	payload, err := c.stage(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return record.Blob{}, err
	}
	return engine.ToBlob(payload), nil
}

func (c *call) stageJSON(v any) (record.Blob, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return record.Blob{}, err
	}
	return c.stageBytes(data)
}

// stageDocument stages v as protocol.EncodeDocument writes it.
func (c *call) stageDocument(v any) (record.Blob, error) {
	data, err := protocol.EncodeDocument(v)
	if err != nil {
		return record.Blob{}, err
	}
	return c.stageBytes(data)
}

// discardStaged releases the staged payloads, whether or not the journal has taken them.
func (c *call) discardStaged() {
	for _, payload := range c.staged {
		payload.Discard()
	}
	c.staged = nil
}

// nextPart returns a reader that fails with the bytes that complete a secret, so that they are never stored.
func (c *call) nextPart() (protocol.Part, io.Reader, error) {
	part, reader, err := c.wire.NextPart(c.ctx)
	if !c.secrets.Set.IsEmpty() {
		reader = io.TeeReader(reader, &secret.Detector{Policy: c.secrets})
	}
	return part, reader, err
}

// stagePart streams the upload's next part into the journal's staging.
func (c *call) stagePart() (record.Blob, *journal.Payload, error) {
	part, reader, err := c.nextPart()
	if err != nil {
		return record.Blob{}, nil, err
	}
	payload, err := c.stage(reader, part.Bytes)
	if err != nil {
		return record.Blob{}, nil, err
	}
	return engine.ToBlob(payload), payload, part.Check(payload.SHA256)
}

// readPart returns the upload's next part, for the small ones that the daemon must parse.
func (c *call) readPart() ([]byte, error) {
	part, reader, err := c.nextPart()
	if err != nil {
		return nil, err
	}
	data := make([]byte, part.Bytes)
	if _, err := io.ReadFull(reader, data); err != nil {
		return nil, err
	}
	return data, part.Check(protocol.Sum(data))
}

// readDocument decodes the upload's next part, which protocol.EncodeDocument wrote.
func (c *call) readDocument(what string, v any) error {
	data, err := c.readPart()
	if err != nil {
		return err
	}
	return protocol.DecodeDocument(what, data, v)
}
