package transport

import (
	"context"
	"errors"
	"io"

	"github.com/ace-authority/ace/protocol"
)

// maxSmallUploadBytes is the largest upload that does not need the account's transfer semaphore.
const maxSmallUploadBytes = 1 << 20

// Call is a request with a valid header. Its parts have not been read from the socket.
type Call struct {
	protocol.Request
	Spec *protocol.Spec

	session           *session
	started           int
	current           partReader
	transferSemaphore chan struct{}
}

// ServerContext is for work that must go on after the peer has disconnected. It is canceled only when the server stops.
func (c *Call) ServerContext() context.Context { return c.session.serverCtx }

// IsLarge reports whether the upload exceeds maxSmallUploadBytes.
func (c *Call) IsLarge() bool {
	var total int64
	for _, part := range c.Parts {
		total += part.Bytes
	}
	return total > maxSmallUploadBytes
}

// CountRemainingParts counts the parts that NextPart has not returned.
func (c *Call) CountRemainingParts() int { return len(c.Parts) - c.started }

// NextPart returns the next part's declaration and its bytes, which the caller must check against it.
func (c *Call) NextPart(ctx context.Context) (protocol.Part, io.Reader, error) {
	if c.transferSemaphore == nil && c.IsLarge() {
		semaphore := c.session.server.getTransferSemaphore(c.session.peer.UID)
		select {
		case semaphore <- struct{}{}:
			c.transferSemaphore = semaphore
		case <-ctx.Done():
			return protocol.Part{}, nil, ctx.Err()
		}
	}
	if err := c.advance(); err != nil {
		return protocol.Part{}, nil, err
	}
	return c.Parts[c.started-1], &c.current, nil
}

func (c *Call) advance() error {
	if err := c.current.skip(); err != nil {
		return err
	}
	c.current = partReader{stream: c.session.stream, remainingBytes: c.Parts[c.started].Bytes}
	c.started++
	return nil
}

// finish skips the rest of the upload. After an error, the connection cannot carry another request.
func (c *Call) finish() error {
	if c.transferSemaphore != nil {
		<-c.transferSemaphore
	}
	for c.CountRemainingParts() > 0 {
		if err := c.advance(); err != nil {
			return err
		}
	}
	return c.current.skip()
}

// partReader keeps a failure of the socket, so that it is not mistaken for bad content.
type partReader struct {
	stream         io.Reader
	remainingBytes int64
	err            error
}

func (r *partReader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	if r.remainingBytes == 0 {
		return 0, io.EOF
	}
	n, err := r.stream.Read(p[:min(int64(len(p)), r.remainingBytes)])
	if r.remainingBytes, r.err = r.remainingBytes-int64(n), err; errors.Is(err, io.EOF) {
		r.err = io.ErrUnexpectedEOF
	}
	return n, r.err
}

func (r *partReader) skip() error {
	if r.remainingBytes > 0 {
		_, _ = io.Copy(io.Discard, r)
	}
	return r.err
}
