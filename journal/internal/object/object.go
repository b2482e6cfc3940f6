// Package object names and encodes git objects.
package object

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"strconv"
)

// ErrDamaged reports stored bytes that are missing or are not what was written.
var ErrDamaged = errors.New("journal is damaged")

// ID is the SHA-1 name of a git object.
type ID [sha1.Size]byte

// String returns the 40 hexadecimal digits that git prints.
func (id ID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) error {
	raw, err := hex.AppendDecode(nil, text)
	if err != nil || len(raw) != len(id) {
		return fmt.Errorf("object id %.64q is not 40 hexadecimal digits", text)
	}
	*id = ID(raw)
	return nil
}

// Kind is an object's type, numbered as in a pack.
type Kind byte

// The kinds that a journal holds.
const (
	Commit Kind = 1
	Tree   Kind = 2
	Blob   Kind = 3
)

// String returns git's name for the kind.
func (k Kind) String() string {
	switch k {
	case Commit:
		return "commit"
	case Tree:
		return "tree"
	case Blob:
		return "blob"
	}
	return "unknown"
}

// Hash returns the id of an object.
func Hash(kind Kind, content []byte) (id ID) {
	var header [32]byte
	h := sha1.New()
	h.Write(appendHeader(header[:0], kind, int64(len(content))))
	h.Write(content)
	h.Sum(id[:0])
	return id
}

// NewHash returns a hash that yields an object's id once given its content.
func NewHash(kind Kind, size int64) hash.Hash {
	h := sha1.New()
	h.Write(appendHeader(nil, kind, size))
	return h
}

func appendHeader(dst []byte, kind Kind, size int64) []byte {
	dst = append(append(dst, kind.String()...), ' ')
	return append(strconv.AppendInt(dst, size, 10), 0)
}
