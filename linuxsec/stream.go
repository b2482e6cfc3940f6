package linuxsec

import (
	"bufio"
	"io"
	"time"
)

const streamBuffer = 16 << 10

// Socket is a Conn, or the connection to a process that holds one.
type Socket interface {
	io.ReadWriteCloser
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// Stream buffers a Socket and fails any read or write that stalls. A slow
// transfer that keeps moving is never cut off.
type Stream struct {
	*bufio.Reader
	writer *bufio.Writer
	timed  timedConn
}

// NewStream wraps conn.
func NewStream(conn Socket, stall time.Duration) *Stream {
	s := &Stream{timed: timedConn{conn: conn, stall: stall}}
	s.Reader, s.writer = bufio.NewReaderSize(&s.timed, streamBuffer), bufio.NewWriterSize(&s.timed, streamBuffer)
	return s
}

// Await waits for the first byte of a message until the deadline, or for ever if that is zero.
func (s *Stream) Await(deadline time.Time) error {
	s.timed.awaiting, s.timed.deadline = true, deadline
	_, err := s.Peek(1)
	s.timed.awaiting = false
	return err
}

// Send flushes what write wrote, so that a small message takes one system call.
func (s *Stream) Send(write func(*bufio.Writer) error) error {
	if err := write(s.writer); err != nil {
		return err
	}
	return s.writer.Flush()
}

// Close closes the connection. It may be called during a read or write.
func (s *Stream) Close() error { return s.timed.conn.Close() }

type timedConn struct {
	conn     Socket
	stall    time.Duration
	awaiting bool
	deadline time.Time
	// writeBy is the write deadline that is set.
	writeBy time.Time
}

func (t *timedConn) Read(p []byte) (int, error) {
	if !t.awaiting {
		t.deadline = time.Now().Add(t.stall)
	}
	if err := t.conn.SetReadDeadline(t.deadline); err != nil {
		return 0, err
	}
	return t.conn.Read(p)
}

func (t *timedConn) Write(p []byte) (int, error) {
	// Moving a timer costs as much as a small write, so a sixteenth is added and then left to run down.
	if time.Until(t.writeBy) < t.stall {
		t.writeBy = time.Now().Add(t.stall + t.stall/16)
		if err := t.conn.SetWriteDeadline(t.writeBy); err != nil {
			return 0, err
		}
	}
	return t.conn.Write(p)
}
