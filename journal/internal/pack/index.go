package pack

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/ace-authority/ace/journal/internal/object"
)

// Version 2 of git's pack index: a fan-out table, then ids, checksums and offsets.
const (
	indexMagic  = "\xfftOc\x00\x00\x00\x02"
	idsStart    = len(indexMagic) + 256*4
	idSize      = len(object.ID{})
	indexRow    = idSize + 4 + 4
	largeOffset = 1 << 31
)

type indexEntry struct {
	id     object.ID
	crc    uint32
	offset int64
}

func encodeIndex(entries []indexEntry, packChecksum []byte) []byte {
	slices.SortFunc(entries, func(a, b indexEntry) int {
		if order := cmp.Compare(binary.BigEndian.Uint64(a.id[:]), binary.BigEndian.Uint64(b.id[:])); order != 0 {
			return order
		}
		return bytes.Compare(a.id[:], b.id[:])
	})
	out := append(make([]byte, 0, idsStart+len(entries)*indexRow+2*idSize), indexMagic...)
	count := 0
	for firstByte := range 256 {
		for count < len(entries) && int(entries[count].id[0]) == firstByte {
			count++
		}
		out = binary.BigEndian.AppendUint32(out, uint32(count))
	}
	for i := range entries {
		out = append(out, entries[i].id[:]...)
	}
	for _, entry := range entries {
		out = binary.BigEndian.AppendUint32(out, entry.crc)
	}
	var large []byte
	for _, entry := range entries {
		offset := uint32(entry.offset)
		if entry.offset >= largeOffset {
			offset = largeOffset | uint32(len(large)/8)
			large = binary.BigEndian.AppendUint64(large, uint64(entry.offset))
		}
		out = binary.BigEndian.AppendUint32(out, offset)
	}
	out = append(append(out, large...), packChecksum...)
	checksum := sha1.Sum(out)
	return append(out, checksum[:]...)
}

// index is searched in place, so that the heap does not grow with history.
type index []byte

func (x index) valid() bool {
	return len(x) >= idsStart && string(x[:len(indexMagic)]) == indexMagic &&
		len(x) >= idsStart+x.countUpTo(0xff)*indexRow+2*idSize
}

func (x index) countUpTo(firstByte byte) int {
	return int(binary.BigEndian.Uint32(x[len(indexMagic)+4*int(firstByte):]))
}

func (x index) find(id object.ID) (offset int64, ok bool) {
	total := x.countUpTo(0xff)
	low, high := 0, min(x.countUpTo(id[0]), total)
	if id[0] > 0 {
		low = min(x.countUpTo(id[0]-1), high)
	}
	i, ok := sort.Find(high-low, func(i int) int {
		return bytes.Compare(id[:], x[idsStart+(low+i)*idSize:][:idSize])
	})
	if !ok {
		return 0, false
	}
	short := binary.BigEndian.Uint32(x[idsStart+total*(idSize+4)+(low+i)*4:])
	if short < largeOffset {
		return int64(short), true
	}
	at := idsStart + total*indexRow + int(short-largeOffset)*8
	if at+8 > len(x) {
		return 0, false
	}
	return int64(binary.BigEndian.Uint64(x[at:])), true
}
