package layout

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ace-authority/ace/journal/internal/object"
)

// FormatFile is the file at the top of every commit that describes the journal.
const FormatFile = "format.json"

// ReadTree returns the entries of a stored tree. The result is not modified.
type ReadTree func(object.ID) ([]object.TreeEntry, error)

// WriteTree stores an encoded tree, which it must not retain, and returns its id.
type WriteTree func(content []byte) object.ID

// directories returns one character for each directory above an entry: the
// number of its hexadecimal digits, then each digit but the last. So 0x1a3 is
// 3/1/a/1a3.json, no tree has over 16 entries and no entry ever moves.
func directories(seq uint64) string {
	digits := strconv.FormatUint(seq, 16)
	return strconv.FormatInt(int64(len(digits)), 17) + digits[:len(digits)-1]
}

func fileName(seq uint64) string { return strconv.FormatUint(seq, 16) + ".json" }

// Child returns the id of the entry called name.
func Child(tree []object.TreeEntry, name string) (object.ID, bool) {
	i := slices.IndexFunc(tree, func(e object.TreeEntry) bool { return e.Name == name })
	if i < 0 {
		return object.ID{}, false
	}
	return tree[i].ID, true
}

// FindEntry returns the blob of entry seq below the tree root.
func FindEntry(read ReadTree, root object.ID, seq uint64) (object.ID, error) {
	id := root
	for _, name := range append(strings.Split(directories(seq), ""), fileName(seq)) {
		tree, err := read(id)
		if err != nil {
			return id, err
		}
		var ok bool
		if id, ok = Child(tree, name); !ok {
			return id, fmt.Errorf("%w: tree %s lacks entry %d", object.ErrDamaged, root, seq)
		}
	}
	return id, nil
}

// Entries builds the tree of entries. It holds only the path to the next one.
type Entries struct {
	format object.ID
	next   uint64
	path   string   // directories(next)
	levels [][]byte // the finished children of the root and of each directory of path
}

// LoadEntries continues the tree root, whose last entry is last.
func LoadEntries(read ReadTree, root object.ID, last uint64) (*Entries, error) {
	t := &Entries{next: last + 1, path: directories(last + 1)}
	t.levels = make([][]byte, len(t.path)+1)
	for depth, id, descend := 0, root, true; descend; depth++ {
		tree, err := read(id)
		if err != nil {
			return nil, err
		}
		descend = false
		for _, entry := range tree {
			switch {
			case entry.Name == FormatFile:
				t.format = entry.ID
			case depth < len(t.path) && entry.Name == t.path[depth:depth+1]:
				id, descend = entry.ID, true
			default:
				t.levels[depth] = entry.AppendTo(t.levels[depth])
			}
		}
	}
	return t, nil
}

// Add files the next entry and writes the directories that it completes.
func (t *Entries) Add(blob object.ID, write WriteTree) {
	depth := len(t.path)
	t.levels[depth] = object.TreeEntry{Name: fileName(t.next), ID: blob}.AppendTo(t.levels[depth])
	t.next++
	if t.next%16 != 0 {
		return
	}
	for rest := t.next; rest%16 == 0; rest, depth = rest/16, depth-1 {
		full := object.TreeEntry{Name: t.path[depth-1 : depth], IsDir: true, ID: write(t.levels[depth])}
		t.levels[depth], t.levels[depth-1] = t.levels[depth][:0], full.AppendTo(t.levels[depth-1])
	}
	if t.path = directories(t.next); len(t.path) == len(t.levels) {
		t.levels = append(t.levels, nil)
	}
}

// Root writes the unfinished directories and the root, and returns the root.
func (t *Entries) Root(write WriteTree) object.ID {
	var below object.TreeEntry
	for depth := len(t.path); ; depth-- {
		content := t.levels[depth]
		if below.IsDir {
			content = below.AppendTo(content)
		}
		if depth == 0 {
			return write(object.TreeEntry{Name: FormatFile, ID: t.format}.AppendTo(content))
		}
		if len(content) > 0 {
			below = object.TreeEntry{Name: t.path[depth-1 : depth], IsDir: true, ID: write(content)}
		}
	}
}
