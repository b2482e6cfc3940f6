package client

import (
	"bytes"
	"io"
	"os"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/protocol"
)

// progressStepBytes is the distance between two calls of Client.OnTransfer. A transfer of fewer than two steps is not reported.
const progressStepBytes = 4 << 20

// progressWriter reports how many bytes it has written.
type progressWriter struct {
	writer                io.Writer
	reportProgress        func(doneBytes, totalBytes int64)
	doneBytes, totalBytes int64
}

// trackProgress returns w, wrapped in a progressWriter if parts are large.
func (c *connection) trackProgress(w io.Writer, spec *protocol.Spec, parts []protocol.Part) io.Writer {
	var totalBytes int64
	for _, part := range parts {
		totalBytes += part.Bytes
	}
	if c.onTransfer == nil || totalBytes < 2*progressStepBytes {
		return w
	}
	return &progressWriter{writer: w, totalBytes: totalBytes, reportProgress: func(doneBytes, totalBytes int64) { c.onTransfer(spec.Name, doneBytes, totalBytes) }}
}

func (w *progressWriter) Write(p []byte) (int, error) {
	n, err := w.writer.Write(p)
	previousBytes := w.doneBytes
	w.doneBytes = min(w.doneBytes+int64(n), w.totalBytes)
	if previousBytes < w.doneBytes && (w.doneBytes == w.totalBytes || w.doneBytes/progressStepBytes > previousBytes/progressStepBytes) {
		w.reportProgress(w.doneBytes, w.totalBytes)
	}
	return n, err
}

// countingWriter counts the bytes that writer has accepted.
type countingWriter struct {
	writer    io.Writer
	byteCount int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.writer.Write(p)
	w.byteCount += int64(n)
	return n, err
}

// resumingWriter passes each byte of a download to writer once, although the download may restart.
type resumingWriter struct {
	writer io.Writer
	// offset is the position in the current try, and writtenBytes the number of bytes that writer has accepted.
	offset, writtenBytes int64
}

func (w *resumingWriter) Write(p []byte) (n int, err error) {
	skipCount := int(min(w.writtenBytes-w.offset, int64(len(p))))
	if skipCount < len(p) {
		n, err = w.writer.Write(p[skipCount:])
	}
	w.offset, w.writtenBytes = w.offset+int64(skipCount+n), w.writtenBytes+int64(n)
	return skipCount + n, err
}

func (w *resumingWriter) rewind() error {
	w.offset = 0
	return nil
}

// errorTrackingReader records the error of reader, so that io.Copy's error can be attributed to one side.
type errorTrackingReader struct {
	reader io.Reader
	err    error
}

func (r *errorTrackingReader) Read(p []byte) (n int, _ error) {
	n, r.err = r.reader.Read(p)
	return n, r.err
}

// withBuffer returns options that download into buffer, and empty it before a retry.
func (o Options) withBuffer(buffer *bytes.Buffer) Options {
	o.Download, o.rewindDownload = buffer, func() error {
		buffer.Reset()
		return nil
	}
	return o
}

// withFile returns options that download into file, and truncate it before a retry. A nil file discards the download.
func (o Options) withFile(file *os.File) Options {
	if file != nil {
		o.Download, o.rewindDownload = file, func() error {
			if _, err := file.Seek(0, io.SeekStart); err != nil {
				return err
			}
			return file.Truncate(0)
		}
	}
	return o
}

// encodeDocumentPart returns document as a part in the encoding of protocol.EncodeDocument. Its error names the parameter.
func encodeDocumentPart(parameter string, document any) (protocol.Source, error) {
	data, err := protocol.EncodeDocument(document)
	if err != nil {
		return protocol.Source{}, protocol.Invalid("%s cannot be encoded: %v", parameter, err)
	}
	return protocol.BytesSource(data), nil
}

// encodeJSONPart is encodeDocumentPart for a plain JSON document, whose strings must be UTF-8.
func encodeJSONPart(parameter string, document any) (protocol.Source, error) {
	data, err := json.Marshal(document)
	if err != nil {
		return protocol.Source{}, protocol.Invalid("%s cannot be encoded: %v", parameter, err)
	}
	return protocol.BytesSource(data), nil
}

func newTextPart(text string) protocol.Source { return protocol.BytesSource([]byte(text)) }

// newOptionalPart returns no part if content is empty.
func newOptionalPart[T string | []byte](content T) []protocol.Source {
	if len(content) == 0 {
		return nil
	}
	return []protocol.Source{protocol.BytesSource([]byte(content))}
}

// listOptionalPart returns no part if source is nil.
func listOptionalPart(source *protocol.Source) []protocol.Source {
	if source == nil {
		return nil
	}
	return []protocol.Source{*source}
}
