package layout

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/ace-authority/ace/journal/internal/object"
)

const (
	fanOut         = 16
	payloadNameLen = 16 + 1 + 4
)

// Payloads is the root of the tree that keeps payloads reachable.
//
// A payload joins the root as SEQ.INDEX, in hexadecimal. Whenever the root
// ends with 16 entries of one height, they fold into a directory, which is
// named after its last payload, plus -HEIGHT. A directory never changes, so
// the old root is all the garbage that an addition leaves, and the tree depends
// only on the payloads, not on when it was written.
type Payloads struct {
	root  []object.TreeEntry
	seq   uint64
	index uint16
}

// NewPayloads continues the tree with the given root, from an entry that it does not hold yet.
func NewPayloads(root []object.TreeEntry) *Payloads { return &Payloads{root: slices.Clone(root)} }

// Add files the next payload of entry seq and writes the directories that it completes.
func (t *Payloads) Add(seq uint64, blob object.ID, write WriteTree) {
	if seq != t.seq {
		t.seq, t.index = seq, 0
	}
	name := payloadName(seq, t.index)
	t.index++
	t.root = append(t.root, object.TreeEntry{Name: name, ID: blob})
	for height := 1; len(t.root) >= fanOut; height++ {
		start := len(t.root) - fanOut
		if heightSuffix(t.root[start]) != heightSuffix(t.root[len(t.root)-1]) {
			return
		}
		id := write(object.EncodeTree(t.root[start:]))
		t.root = append(t.root[:start], object.TreeEntry{Name: name + "-" + strconv.Itoa(height), IsDir: true, ID: id})
	}
}

// Walk calls visit with every blob.
func (t *Payloads) Walk(read ReadTree, visit func(object.ID)) error {
	return t.Replace(read, nil, func(blob object.ID) object.ID {
		visit(blob)
		return blob
	})
}

// Replace puts swap's answer in the place of each blob, and writes the directories that this changes.
func (t *Payloads) Replace(read ReadTree, write WriteTree, swap func(object.ID) object.ID) error {
	for i, entry := range t.root {
		if !entry.IsDir {
			t.root[i].ID = swap(entry.ID)
			continue
		}
		children, err := read(entry.ID)
		if err != nil {
			return err
		}
		below := NewPayloads(children)
		if err := below.Replace(read, write, swap); err != nil {
			return err
		}
		if !slices.Equal(below.root, children) {
			t.root[i].ID = write(below.Root())
		}
	}
	return nil
}

// Root returns the encoded root.
func (t *Payloads) Root() []byte { return object.EncodeTree(t.root) }

func payloadName(seq uint64, index uint16) string {
	var raw [10]byte
	binary.BigEndian.PutUint64(raw[:], seq)
	binary.BigEndian.PutUint16(raw[8:], index)
	name := hex.AppendEncode(make([]byte, 0, payloadNameLen), raw[:8])
	return string(hex.AppendEncode(append(name, '.'), raw[8:]))
}

func heightSuffix(e object.TreeEntry) string { return e.Name[min(len(e.Name), payloadNameLen):] }
