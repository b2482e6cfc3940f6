// Package wal is the write-ahead log that holds commits until they are in a pack.
package wal

import (
	"encoding/binary"
	"hash/crc32"
	"iter"

	"github.com/ace-authority/ace/journal/internal/object"
	"github.com/ace-authority/ace/journal/internal/pack"
)

// Salt starts every frame. It is random and private to a repository, so that
// no payload can pass for a frame.
type Salt [16]byte

// Offsets in a frame's header. The checksum covers everything after itself.
const (
	checksumAt = len(Salt{})
	lengthAt   = checksumAt + 4
	firstAt    = lengthAt + 8
	countAt    = firstAt + 8
	commitAt   = countAt + 4
	headerSize = commitAt + len(object.ID{})
)

// Offsets in an item's header, which starts with its role.
const (
	itemIDAt       = 1
	itemSeqAt      = itemIDAt + len(object.ID{})
	itemLengthAt   = itemSeqAt + 8
	itemHeaderSize = itemLengthAt + 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Role says what an item of a frame is.
type Role byte

// The body of an item is a pack entry, but for Staged, where it names a pack.
const (
	Entry     Role = 'e'
	Payload   Role = 'p'
	Staged    Role = 's'
	Purge     Role = 'x' // a payload to drop; it has no body
	Structure Role = 't' // a tree, a tombstone or the commit
)

// Item is one object of a frame.
type Item struct {
	Role Role
	ID   object.ID
	Seq  uint64 // of the entry that the item is or belongs to
	Body []byte
}

// Frame is the encoded form of one commit and its new objects.
type Frame []byte

// NewFrame starts a frame with room for about size bytes of items.
func NewFrame(size int) Frame { return make(Frame, headerSize, headerSize+size) }

// Add appends an object.
func (f Frame) Add(role Role, seq uint64, id object.ID, kind object.Kind, content []byte) Frame {
	start := len(f)
	f = pack.AppendEntry(f.addHeader(role, seq, id, 0), kind, content)
	binary.BigEndian.PutUint32(f[start+itemLengthAt:], uint32(len(f)-start-itemHeaderSize))
	return f
}

// AddStaged appends the name of the pack that holds a large payload.
func (f Frame) AddStaged(seq uint64, id object.ID, name string) Frame {
	return append(f.addHeader(Staged, seq, id, len(name)), name...)
}

// AddPurge appends the id of a payload to drop.
func (f Frame) AddPurge(seq uint64, id object.ID) Frame { return f.addHeader(Purge, seq, id, 0) }

func (f Frame) addHeader(role Role, seq uint64, id object.ID, length int) Frame {
	f = append(append(f, byte(role)), id[:]...)
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(f, seq), uint32(length))
}

// Seal completes the header of a frame that holds count entries from first on.
func (f Frame) Seal(salt Salt, first uint64, count int, commit object.ID) {
	copy(f, salt[:])
	binary.BigEndian.PutUint64(f[lengthAt:], uint64(len(f)))
	binary.BigEndian.PutUint64(f[firstAt:], first)
	binary.BigEndian.PutUint32(f[countAt:], uint32(count))
	copy(f[commitAt:], commit[:])
	binary.BigEndian.PutUint32(f[checksumAt:], crc32.Checksum(f[lengthAt:], castagnoli))
}

// First is the sequence number of the frame's first entry.
func (f Frame) First() uint64 { return binary.BigEndian.Uint64(f[firstAt:]) }

// Next is the sequence number that follows the frame's last entry.
func (f Frame) Next() uint64 { return f.First() + uint64(binary.BigEndian.Uint32(f[countAt:])) }

// Commit is the id of the frame's commit.
func (f Frame) Commit() object.ID { return object.ID(f[commitAt:]) }

// Items yields the frame's items in order. Their bodies alias the frame.
func (f Frame) Items() iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for rest := f[headerSize:]; len(rest) >= itemHeaderSize; {
			end := itemHeaderSize + int(binary.BigEndian.Uint32(rest[itemLengthAt:]))
			if end > len(rest) || !yield(Item{
				Role: Role(rest[0]),
				ID:   object.ID(rest[itemIDAt:]),
				Seq:  binary.BigEndian.Uint64(rest[itemSeqAt:]),
				Body: rest[itemHeaderSize:end],
			}) {
				return
			}
			rest = rest[end:]
		}
	}
}

// parseFrame returns the intact frame at the start of data, or nil.
func parseFrame(data []byte) Frame {
	if len(data) < headerSize {
		return nil
	}
	length := binary.BigEndian.Uint64(data[lengthAt:])
	if length < uint64(headerSize) || length > uint64(len(data)) ||
		crc32.Checksum(data[lengthAt:length], castagnoli) != binary.BigEndian.Uint32(data[checksumAt:]) {
		return nil
	}
	return data[:length:length]
}
