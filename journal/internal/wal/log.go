package wal

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/ace-authority/ace/journal/internal/disk"
	"github.com/ace-authority/ace/journal/internal/object"
)

// A segment grows by doubling, within these bounds.
const (
	minGrowth = 32 << 10
	maxGrowth = 1 << 20
)

// zeros is written a page at a time: a larger write gets a larger unit of the
// page cache, all of which every later sync would have to process.
var zeros [4096]byte

type segment struct {
	file *os.File
	size int64
}

// Log writes to one of two segments while the other is being published.
// It is not safe for concurrent use.
type Log struct {
	salt          Salt
	active, spare segment
	offset        int64
	receipt       Frame
}

// Open opens two existing segments.
func Open(salt Salt, paths [2]string) (*Log, error) {
	l := &Log{salt: salt, receipt: NewFrame(0)}
	for i, s := range l.segments() {
		var err error
		if s.file, err = os.OpenFile(paths[i], os.O_RDWR, 0); err == nil {
			s.size, err = s.file.Seek(0, io.SeekEnd)
		}
		if errors.Is(err, os.ErrNotExist) {
			err = fmt.Errorf("%w: %w; restore the repository from a backup", object.ErrDamaged, err)
		}
		if err != nil {
			l.Close()
			return nil, err
		}
	}
	return l, nil
}

func (l *Log) segments() [2]*segment { return [2]*segment{&l.active, &l.spare} }

// Empty reports whether the log has been cleared and not written since.
func (l *Log) Empty() bool { return l.active.size+l.spare.size == 0 }

// Recover returns the frames that follow entry published.
func (l *Log) Recover(published uint64) ([]Frame, error) {
	// A killed writer leaves frames that are readable but not yet durable.
	if err := errors.Join(disk.SyncData(l.active.file), disk.SyncData(l.spare.file)); err != nil {
		return nil, err
	}
	return Read(l.salt, published, [2]string{l.active.file.Name(), l.spare.file.Name()})
}

// Read is Recover for a log that is only looked at.
func Read(salt Salt, published uint64, paths [2]string) (_ []Frame, err error) {
	var contents [2][]byte
	for i, path := range paths {
		if contents[i], err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	return Replay(salt, published, contents[:]...)
}

// Write makes a sealed frame durable. After an error the frame may or may not be.
func (l *Log) Write(frame Frame) error {
	if _, err := l.active.file.WriteAt(frame, l.offset); err != nil {
		return err
	}
	l.offset += int64(len(frame))
	if err := l.active.growPast(l.offset); err != nil {
		return err
	}
	if err := disk.SyncData(l.active.file); err != nil {
		return err
	}
	// The receipt, an empty frame that the next one overwrites, lets recovery
	// tell damage to the last frame from a torn write. It needs no sync.
	l.receipt.Seal(l.salt, frame.Next(), 0, frame.Commit())
	_, err := l.active.file.WriteAt(l.receipt, l.offset)
	return err
}

// growPast writes zeros after end. Syncing an overwrite needs no file system
// commit; syncing an append or a block from fallocate does.
func (s *segment) growPast(end int64) error {
	if end+int64(headerSize) <= s.size {
		return nil
	}
	target := end + min(max(end, minGrowth), maxGrowth)
	for s.size = end; s.size < target; {
		n, err := s.file.WriteAt(zeros[s.size%int64(len(zeros)):], s.size)
		if err != nil {
			return err
		}
		s.size += int64(n)
	}
	return nil
}

// Switch starts to overwrite the other segment, whose frames must all be published.
func (l *Log) Switch() { l.active, l.spare, l.offset = l.spare, l.active, 0 }

// Clear frees both segments, whose frames must all be published.
func (l *Log) Clear() error {
	l.offset = 0
	return errors.Join(l.active.clear(), l.spare.clear())
}

// ClearSpare frees the segment that is not being written, whose frames must all be published.
func (l *Log) ClearSpare() error { return l.spare.clear() }

func (s *segment) clear() error {
	if s.size == 0 {
		return nil
	}
	s.size = 0
	return s.file.Truncate(0)
}

// Close closes the segments.
func (l *Log) Close() {
	for _, s := range l.segments() {
		s.file.Close()
	}
}
