package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/ace-authority/ace/journal/internal/disk"
	"github.com/ace-authority/ace/journal/internal/layout"
	"github.com/ace-authority/ace/journal/internal/object"
	"github.com/ace-authority/ace/journal/internal/pack"
	"github.com/ace-authority/ace/journal/internal/wal"
)

// ownPackPrefix tells the .keep files of a publication from an administrator's.
const ownPackPrefix = "pack-ace-"

func (p *publication) writePacks() error {
	objects, root, err := p.collect()
	if err != nil {
		return err
	}
	last := p.frames[len(p.frames)-1]
	p.to = p.from
	p.to.Seq, p.to.Execution, p.to.Payloads = Seq(last.Next()-1), last.Commit(), root.ID

	var files newFiles
	files.pack(p.history, objects...)
	if p.movesPayloads() {
		files.pack(p.root, root)
	}
	for _, m := range p.moves() {
		files.write(m.ref.Draft, m.to.String()+"\n")
	}
	// A lock that outlives a power loss is known as ours only by its draft.
	return files.sync(p.journal.repo.privateDir())
}

// collect returns the objects of the frames, with the payload tree that they extend.
func (p *publication) collect() (objects []pack.Object, root pack.Object, err error) {
	tree, err := p.journal.draftPayloads(p.from.Payloads)
	if err != nil {
		return nil, root, err
	}
	objects = make([]pack.Object, 0, 3*int(p.frames[len(p.frames)-1].Next()-p.frames[0].First())+8*len(p.frames))
	for _, frame := range p.frames {
		for item := range frame.Items() {
			switch item.Role {
			case wal.Staged:
				p.large = append(p.large, item)
			case wal.Purge:
			default:
				objects = append(objects, pack.Object{ID: item.ID, Entry: item.Body})
			}
		}
		if err := tree.extend(frame); err != nil {
			return nil, root, err
		}
	}
	return append(objects, tree.written...), pack.Encode(object.Tree, tree.Root()), nil
}

// payloadDraft is the payload tree as unpublished frames make it.
type payloadDraft struct {
	*layout.Payloads
	journal *Journal
	written []pack.Object
}

func (j *Journal) draftPayloads(root ObjectID) (*payloadDraft, error) {
	entries, err := j.readTree(root)
	return &payloadDraft{Payloads: layout.NewPayloads(entries), journal: j}, err
}

func (d *payloadDraft) extend(frame wal.Frame) error {
	purged := map[ObjectID]bool{}
	for item := range frame.Items() {
		switch item.Role {
		case wal.Payload, wal.Staged:
			// A later entry of the same batch may bring the bytes again.
			delete(purged, item.ID)
			d.Add(item.Seq, item.ID, d.write)
		case wal.Purge:
			purged[item.ID] = true
		}
	}
	if len(purged) == 0 {
		return nil
	}
	return d.Replace(d.read, d.write, func(blob ObjectID) ObjectID {
		if purged[blob] {
			return tombstoneID(blob)
		}
		return blob
	})
}

func (d *payloadDraft) write(content []byte) ObjectID {
	d.written = append(d.written, pack.Encode(object.Tree, content))
	return d.written[len(d.written)-1].ID
}

func (d *payloadDraft) read(id ObjectID) ([]object.TreeEntry, error) {
	i := slices.IndexFunc(d.written, func(tree pack.Object) bool { return tree.ID == id })
	if i < 0 {
		return d.journal.readTree(id)
	}
	content, err := pack.Content(d.written[i].Entry)
	if err != nil {
		return nil, err
	}
	return object.ParseTree(content)
}

func (p *publication) installPacks() error {
	repo := p.journal.repo
	sources := []pack.Path{p.history}
	seen := map[ObjectID]bool{}
	for _, item := range p.large {
		source := repo.staged(string(item.Body))
		if disk.Absent(source.Pack()) || disk.Absent(source.Index()) {
			// An earlier entry has published this very payload, or it is lost.
			blob, err := p.journal.store.OpenBlob(item.ID)
			if err != nil {
				return fmt.Errorf("%w: payload of entry %d: %w; restore %s from a backup", ErrDamaged, item.Seq, err, source.Pack())
			}
			blob.Close()
		} else if !seen[item.ID] {
			sources, seen[item.ID] = append(sources, source), true
		}
	}
	for _, source := range sources {
		// The name is new each time: git repack may be about to delete one that it has seen.
		target := repo.pack(ownPackPrefix + disk.UniqueName())
		p.installed = append(p.installed, target)
		if err := p.install(source, target); err != nil {
			return err
		}
	}
	if p.movesPayloads() {
		if err := p.install(p.root, repo.rootPack(p.to.Payloads)); err != nil {
			return err
		}
	}
	return disk.Sync(repo.packDir())
}

func (p *publication) install(source, target pack.Path) error {
	if err := os.WriteFile(target.Keep(), nil, disk.FileMode); err != nil {
		return err
	}
	for _, link := range [][2]string{{source.Pack(), target.Pack()}, {source.Index(), target.Index()}} {
		p.reached("link pack file")
		// Only a root pack can exist already, and its name fixes its content.
		if err := os.Link(link[0], link[1]); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
