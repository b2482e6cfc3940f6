// Package pack writes git packs without compression and reads any that git writes.
package pack

import (
	"encoding/binary"
	"hash/adler32"

	"github.com/ace-authority/ace/journal/internal/object"
)

const (
	zlibHeader      = "\x78\x01"
	maxStoredBlock  = 0xffff
	blockHeaderSize = 5
)

// Object is an object in the form that it has inside a pack.
type Object struct {
	ID    object.ID
	Entry []byte
}

// Encode returns content as an object of a pack.
func Encode(kind object.Kind, content []byte) Object {
	return Object{ID: object.Hash(kind, content), Entry: AppendEntry(nil, kind, content)}
}

// AppendEntry appends content as a pack entry of stored deflate blocks.
// Compression would cost more than everything else that a write does.
func AppendEntry(dst []byte, kind object.Kind, content []byte) []byte {
	dst = append(appendEntryHeader(dst, kind, int64(len(content))), zlibHeader...)
	checksum := adler32.Checksum(content)
	for final := byte(0); final == 0; {
		n := min(len(content), maxStoredBlock)
		if n == len(content) {
			final = 1
		}
		dst = append(dst, final, byte(n), byte(n>>8), ^byte(n), ^byte(n>>8))
		dst, content = append(dst, content[:n]...), content[n:]
	}
	return binary.BigEndian.AppendUint32(dst, checksum)
}

// Content returns a copy of the content of an entry made by AppendEntry.
func Content(entry []byte) ([]byte, error) {
	header, err := parseEntryHeader(entry)
	if err != nil {
		return nil, err
	}
	content, ok := storedContent(entry[header.length:], header.size)
	if !ok {
		return nil, errMalformed
	}
	return content, nil
}

// storedContent decodes a zlib stream if it consists of stored blocks that hold size bytes.
func storedContent(stream []byte, size int64) ([]byte, bool) {
	if int64(len(stream)-len(zlibHeader)) < size {
		return nil, false
	}
	content := make([]byte, 0, size)
	for stream = stream[len(zlibHeader):]; len(stream) >= blockHeaderSize && stream[0] <= 1; {
		end := blockHeaderSize + int(binary.LittleEndian.Uint16(stream[1:]))
		if end > len(stream) {
			break
		}
		content = append(content, stream[blockHeaderSize:end]...)
		if stream[0] == 1 {
			return content, int64(len(content)) == size
		}
		stream = stream[end:]
	}
	return nil, false
}

func appendEntryHeader(dst []byte, kind object.Kind, size int64) []byte {
	first := byte(kind)<<4 | byte(size&0xf)
	if size < 0x10 {
		return append(dst, first)
	}
	return binary.AppendUvarint(append(dst, first|0x80), uint64(size>>4))
}

// Entries of these kinds hold a difference from another object.
const (
	offsetDelta object.Kind = 6
	idDelta     object.Kind = 7
)

type entryHeader struct {
	kind         object.Kind
	size         int64 // of the inflated stream
	length       int   // of this header
	baseDistance int64
	baseID       object.ID
}

func (h entryHeader) isDelta() bool { return h.kind == offsetDelta || h.kind == idDelta }

func parseEntryHeader(entry []byte) (entryHeader, error) {
	if len(entry) == 0 {
		return entryHeader{}, errMalformed
	}
	h := entryHeader{kind: object.Kind(entry[0] >> 4 & 7), size: int64(entry[0] & 0xf), length: 1}
	if entry[0]&0x80 != 0 {
		high, n := binary.Uvarint(entry[1:])
		if n <= 0 || high > 1<<40 {
			return h, errMalformed
		}
		h.size |= int64(high) << 4
		h.length += n
	}
	rest := entry[h.length:]
	switch h.kind {
	case idDelta:
		if len(rest) < len(h.baseID) {
			return h, errMalformed
		}
		h.baseID = object.ID(rest)
		h.length += len(h.baseID)
	case offsetDelta:
		h.baseDistance = -1
		for _, b := range rest[:min(len(rest), 8)] {
			h.baseDistance = (h.baseDistance+1)<<7 | int64(b&0x7f)
			h.length++
			if b&0x80 == 0 {
				return h, nil
			}
		}
		return h, errMalformed
	}
	return h, nil
}
