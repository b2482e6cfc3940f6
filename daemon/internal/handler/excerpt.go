package handler

import (
	"fmt"
	"strings"

	"github.com/ace-authority/ace/protocol/terminal"
)

const (
	// An excerpt has at most these bytes of a log's start and end, which fit the smallest limit of any agent. Most of
	// it is the end, where tools say what failed.
	logHeadBytes = 1 << 10
	logTailBytes = 4 << 10
	// logWindowBytes is how much of each end is kept before color codes are removed.
	logWindowBytes = 64 << 10
)

// logExcerpt is an io.Writer that keeps the start and the end of a log in constant memory.
type logExcerpt struct {
	head, tail []byte
	// droppedBytes counts the bytes between head and tail.
	droppedBytes int
}

func (e *logExcerpt) Write(p []byte) (int, error) {
	headLength := min(len(p), logWindowBytes-len(e.head))
	e.head, e.tail = append(e.head, p[:headLength]...), append(e.tail, p[headLength:]...)
	if excess := len(e.tail) - logWindowBytes; excess > 0 {
		e.tail, e.droppedBytes = append(e.tail[:0], e.tail[excess:]...), e.droppedBytes+excess
	}
	return len(p), nil
}

// String returns the excerpt as UTF-8 without control characters.
func (e *logExcerpt) String() string {
	var plain strings.Builder
	sanitizer := terminal.NewWriter(&plain)
	// A strings.Builder does not fail.
	_, _ = sanitizer.Write(e.head)
	_, _ = sanitizer.Write(e.tail)
	_ = sanitizer.Close()
	text := plain.String()
	headEnd := min(len(text), logHeadBytes)
	tailStart := max(headEnd, len(text)-logTailBytes)
	if omittedBytes := e.droppedBytes + tailStart - headEnd; omittedBytes > 0 {
		text = fmt.Sprintf("%s\n[%d bytes are left out here]\n%s", text[:headEnd], omittedBytes, text[tailStart:])
	}
	return strings.ToValidUTF8(text, "")
}
