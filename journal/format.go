package journal

import (
	"encoding/json"
	"fmt"

	"github.com/ace-authority/ace/journal/internal/layout"
	"github.com/ace-authority/ace/journal/internal/object"
	"github.com/ace-authority/ace/journal/internal/pack"
)

const (
	formatName    = "ace-journal"
	formatVersion = 1
)

// format is the content of format.json, which is the same in every commit.
type format struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Mode    string `json:"mode"`
	Created int64  `json:"created"`
	Nonce   string `json:"nonce"`
}

// rootObjects returns the root commit, then its tree and blob. They follow from
// format.json alone, so a journal's id is known without a walk through history.
func rootObjects(formatFile []byte, created int64) []pack.Object {
	blob := pack.Encode(object.Blob, formatFile)
	tree := pack.Encode(object.Tree, object.TreeEntry{Name: layout.FormatFile, ID: blob.ID}.AppendTo(nil))
	commit := layout.Commit{Tree: tree.ID}.Encode(created, []string{"Start the journal; see git log ace/execution"})
	return []pack.Object{pack.Encode(object.Commit, commit), tree, blob}
}

// identify returns the id of the journal that commit belongs to, if we may write to it.
func (j *Journal) identify(commit ObjectID) (id ObjectID, err error) {
	content, err := j.store.Read(object.Commit, commit)
	if err != nil {
		return id, err
	}
	// Only the tree is needed, and a later version may word the rest differently.
	head, _ := layout.ParseCommit(content)
	tree, err := j.readTree(head.Tree)
	if err != nil {
		return id, err
	}
	var f format
	if blob, ok := layout.Child(tree, layout.FormatFile); ok {
		if content, err = j.store.Read(object.Blob, blob); err != nil {
			return id, err
		}
	}
	switch {
	case json.Unmarshal(content, &f) != nil || f.Format != formatName:
		return id, fmt.Errorf("%w: commit %s has no valid %s; check the path", ErrIncompatible, commit, layout.FormatFile)
	case f.Version != formatVersion:
		return id, fmt.Errorf("%w: its format version is %d and this program reads %d; use the release that wrote it",
			ErrIncompatible, f.Version, formatVersion)
	case f.Mode != j.options.Mode && !j.strict:
		return id, fmt.Errorf("%w: it was created in mode %q, not %q; give each mode its own directory",
			ErrIncompatible, f.Mode, j.options.Mode)
	}
	j.mode = f.Mode
	return rootObjects(content, f.Created)[0].ID, nil
}
