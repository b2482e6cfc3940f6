package wal

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/ace-authority/ace/journal/internal/object"
)

// Replay returns the frames of the segments that follow entry published, in order.
//
// A frame or a receipt is written only when all before it are durable. So a
// broken frame with nothing after it is a torn write that nobody was told
// about, and a gap before an intact one is damage.
func Replay(salt Salt, published uint64, segments ...[]byte) ([]Frame, error) {
	var found []Frame
	for _, data := range segments {
		for at := bytes.Index(data, salt[:]); at >= 0; at = bytes.Index(data, salt[:]) {
			frame := parseFrame(data[at:])
			if frame != nil && frame.First() > published {
				found = append(found, frame)
			}
			data = data[at+max(len(frame), 1):]
		}
	}
	slices.SortFunc(found, func(a, b Frame) int {
		return cmp.Or(cmp.Compare(a.First(), b.First()), cmp.Compare(a.Next(), b.Next()))
	})
	var frames []Frame
	next := published + 1
	for _, frame := range found {
		if frame.First() != next || frame.Next() < next {
			return nil, fmt.Errorf("%w: the write-ahead log has lost acknowledged entry %d; restore the repository from a backup",
				object.ErrDamaged, next)
		}
		if frame.Next() > next {
			frames, next = append(frames, frame), frame.Next()
		}
	}
	return frames, nil
}
