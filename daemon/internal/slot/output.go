package slot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/protocol"
)

// outputDrainTimeout is how long an empty scope's output is still read. Only a process
// outside the scope that was handed the descriptor makes it take that long.
const outputDrainTimeout = 2 * time.Second

// maxRecentBytes is how much of a failed command's output is searched for a cause in the sandbox.
const maxRecentBytes = 64 << 10

func openOutput(terminal bool) (reader, writer *os.File, err error) {
	if !terminal {
		return os.Pipe()
	}
	master, writer, err := pty.Open()
	if err != nil {
		return nil, nil, fmt.Errorf("open a terminal: %w", err)
	}
	defer master.Close()
	// A raw terminal passes bytes unchanged. A descriptor that does not block can have a deadline.
	_, rawErr := term.MakeRaw(int(writer.Fd()))
	sizeErr := pty.Setsize(writer, &pty.Winsize{Rows: 40, Cols: 120})
	fd, dupErr := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err := errors.Join(rawErr, sizeErr, dupErr, unix.SetNonblock(fd, true)); err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(fd), "terminal"), writer, nil
}

// recorder sends a scope's output to the authority. It never makes the command
// wait, even while the daemon is away, and it keeps only a head and a tail.
type recorder struct {
	source *os.File
	masker *secret.Masker
	// read is closed at the end of the source, complete when nothing will be added, and sent when the authority has everything.
	read, complete, sent chan struct{}
	more                 chan struct{}

	mu      sync.Mutex
	pending []byte
	// total counts all output. What is past the head's limit goes through tail.
	total int64
	tail  []byte
	// recent ends with the latest output.
	recent []byte
}

func record(ctx context.Context, attempt *client.Attempt, source *os.File, secrets secret.Set) *recorder {
	r := &recorder{source: source, read: make(chan struct{}), complete: make(chan struct{}), sent: make(chan struct{}), more: make(chan struct{}, 1)}
	r.masker = &secret.Masker{Set: secrets, To: r}
	go func() {
		_, _ = io.Copy(r.masker, source) // A terminal ends with EIO.
		close(r.read)
	}()
	go r.send(func(request protocol.AppendOutputRequest, chunk []byte) error {
		return attempt.AppendOutput(ctx, request, chunk)
	})
	return r
}

// drain reads the rest of the output of a scope that is now empty, and returns up to maxRecentBytes of its end.
func (r *recorder) drain() []byte {
	_ = r.source.SetReadDeadline(time.Now().Add(outputDrainTimeout))
	<-r.read
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.recent[max(0, len(r.recent)-maxRecentBytes):])
}

// finish returns once the authority has all the output of a scope that is now empty, and then remark.
func (r *recorder) finish(remark string) {
	r.drain()
	_, _ = io.WriteString(r.masker, remark)
	_ = r.masker.Close()
	r.addTail()
	close(r.complete)
	close(r.more)
	<-r.sent
}

func (r *recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	head := min(int64(len(p)), max(protocol.MaxOutputHeadBytes-r.total, 0))
	r.pending, r.tail, r.total = append(r.pending, p[:head]...), append(r.tail, p[head:]...), r.total+int64(len(p))
	if len(r.tail) > 2*protocol.MaxOutputTailBytes {
		r.tail = r.tail[:copy(r.tail, r.tail[len(r.tail)-protocol.MaxOutputTailBytes:])]
	}
	if r.recent = append(r.recent, p...); len(r.recent) > 2*maxRecentBytes {
		r.recent = r.recent[:copy(r.recent, r.recent[len(r.recent)-maxRecentBytes:])]
	}
	select {
	case r.more <- struct{}{}:
	default:
	}
	return len(p), nil
}

func (r *recorder) addTail() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if omitted := r.total - protocol.MaxOutputHeadBytes - protocol.MaxOutputTailBytes; omitted > 0 {
		r.pending = fmt.Appendf(r.pending, "\n[ace: %d bytes of output are left out here]\n", omitted)
		r.tail = r.tail[len(r.tail)-protocol.MaxOutputTailBytes:]
	}
	r.pending = append(r.pending, r.tail...)
}

// peekChunk returns the next chunk to send. The first is small enough for a disk that is low.
func (r *recorder) peekChunk(offset int64) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	maxSize := protocol.MaxOutputChunkBytes
	if offset < protocol.MaxLowDiskOutputBytes {
		maxSize = protocol.MaxLowDiskOutputBytes - int(offset)
	}
	size := min(len(r.pending), maxSize)
	return r.pending[:size:size]
}

func (r *recorder) dropChunk(size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = r.pending[size:]
}

// buildFinalChunk returns the end of what is pending, after a line that says what is left out.
func (r *recorder) buildFinalChunk() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	const maxNoticeBytes = 128
	omitted := len(r.pending) - (protocol.MaxLowDiskOutputBytes - maxNoticeBytes)
	if omitted <= 0 {
		return r.pending
	}
	return fmt.Appendf(nil, "\n[ace: %d bytes of output are left out here, because the authority's disk is low]\n%s", omitted, r.pending[omitted:])
}

// send passes each chunk to appendOutput. While the authority's disk is low it tries again, until the output is
// complete. Then it sends only the end.
func (r *recorder) send(appendOutput func(protocol.AppendOutputRequest, []byte) error) {
	defer close(r.sent)
	var offset int64
	for open := true; open; {
		_, open = <-r.more
		for chunk := r.peekChunk(offset); len(chunk) > 0; chunk = r.peekChunk(offset) {
			isLastTry := closed(r.complete)
			switch err := appendOutput(protocol.AppendOutputRequest{Offset: offset}, chunk); {
			case err == nil:
				r.dropChunk(len(chunk))
				offset += int64(len(chunk))
			case !errors.Is(err, protocol.Busy) && !errors.Is(err, protocol.EvidenceUnavailable):
				return
			case isLastTry:
				_ = appendOutput(protocol.AppendOutputRequest{Offset: offset, Final: true}, r.buildFinalChunk())
				return
			default:
				select {
				case <-r.complete:
				case <-time.After(time.Second):
				}
			}
		}
	}
}
