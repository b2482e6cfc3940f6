package object

import (
	"bytes"
	"fmt"
)

// TreeEntry is a file or a directory in a tree.
type TreeEntry struct {
	Name  string
	IsDir bool
	ID    ID
}

const (
	fileMode = "100644"
	dirMode  = "40000"
)

// AppendTo adds the entry to an encoded tree. The caller keeps git's order.
func (e TreeEntry) AppendTo(tree []byte) []byte {
	mode := fileMode
	if e.IsDir {
		mode = dirMode
	}
	tree = append(append(tree, mode...), ' ')
	tree = append(append(tree, e.Name...), 0)
	return append(tree, e.ID[:]...)
}

// EncodeTree encodes entries that are already in git's order.
func EncodeTree(entries []TreeEntry) []byte {
	tree := make([]byte, 0, 56*len(entries))
	for _, entry := range entries {
		tree = entry.AppendTo(tree)
	}
	return tree
}

// ParseTree decodes a tree.
func ParseTree(tree []byte) ([]TreeEntry, error) {
	entries := make([]TreeEntry, 0, 16)
	for len(tree) > 0 {
		label, rest, _ := bytes.Cut(tree, []byte{0})
		mode, name, ok := bytes.Cut(label, []byte{' '})
		if !ok || len(rest) < len(ID{}) {
			return nil, fmt.Errorf("%w: malformed tree", ErrDamaged)
		}
		entries = append(entries, TreeEntry{Name: string(name), IsDir: string(mode) == dirMode, ID: ID(rest)})
		tree = rest[len(ID{}):]
	}
	return entries, nil
}
