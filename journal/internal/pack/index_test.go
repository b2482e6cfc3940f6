package pack

import (
	"bytes"
	"slices"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"

	"github.com/ace-authority/ace/journal/internal/object"
)

func TestIndexAgreesWithGoGitBeyondFourGiB(t *testing.T) {
	var entries []indexEntry
	for i := range 600 {
		entries = append(entries, indexEntry{id: object.Hash(object.Blob, make([]byte, i)), offset: packHeaderSize + int64(i)<<24})
	}
	ours := index(encodeIndex(slices.Clone(entries), make([]byte, idSize)))
	theirs := idxfile.NewMemoryIndex()
	if err := idxfile.NewDecoder(bytes.NewReader(ours)).Decode(theirs); err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		got, _ := ours.find(entry.id)
		reference, err := theirs.FindOffset(plumbing.Hash(entry.id))
		if got != entry.offset || reference != entry.offset {
			t.Errorf("offset %d: we find %d, go-git %d (%v)", entry.offset, got, reference, err)
		}
	}
	if _, ok := ours.find(object.ID{}); ok {
		t.Error("found an absent id")
	}
	if !ours.valid() || ours[:idsStart+100].valid() {
		t.Error("validity does not follow length")
	}
}
