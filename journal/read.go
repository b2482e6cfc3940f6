package journal

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/ace-authority/ace/journal/internal/layout"
	"github.com/ace-authority/ace/journal/internal/object"
	"github.com/ace-authority/ace/journal/internal/pack"
	"github.com/ace-authority/ace/journal/internal/wal"
)

// Record is a durable entry and the commit that added it.
type Record struct {
	Seq    Seq
	Commit ObjectID
	Data   []byte
}

// view is everything that was durable at one moment.
type view struct {
	published position
	pending   []wal.Frame
}

func (j *Journal) view() (view, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return view{}, ErrClosed
	}
	return view{published: position{seq: j.published.Seq, commit: j.published.Execution}, pending: j.pending}, nil
}

// Read returns the data of a durable entry, or ErrNotFound.
func (j *Journal) Read(seq Seq) ([]byte, error) {
	v, err := j.view()
	if err != nil {
		return nil, err
	}
	if seq > 0 && seq <= v.published.seq {
		head, err := j.readCommit(v.published.commit)
		if err != nil {
			return nil, err
		}
		return j.readEntry(head.Tree, seq)
	}
	if i := sort.Search(len(v.pending), func(i int) bool { return Seq(v.pending[i].Next()) > seq }); i < len(v.pending) {
		for item := range v.pending[i].Items() {
			if item.Role == wal.Entry && Seq(item.Seq) == seq {
				return pack.Content(item.Body)
			}
		}
	}
	return nil, fmt.Errorf("%w: entry %d", ErrNotFound, seq)
}

// Scan calls fn, in order, for each entry past after that was durable when Scan
// began, and stops at its first error. fn may keep the data and use the journal.
func (j *Journal) Scan(after Seq, fn func(Record) error) error {
	v, err := j.view()
	if err != nil {
		return err
	}
	if after < v.published.seq {
		if err := j.scanPublished(v.published, after, fn); err != nil {
			return err
		}
	}
	for _, frame := range v.pending {
		for item := range frame.Items() {
			if item.Role != wal.Entry || Seq(item.Seq) <= after {
				continue
			}
			data, err := pack.Content(item.Body)
			if err != nil {
				return err
			}
			if err := fn(Record{Seq: Seq(item.Seq), Commit: frame.Commit(), Data: data}); err != nil {
				return err
			}
		}
	}
	return nil
}

// scanStride is how many commits a scan holds at once.
const scanStride = 4096

// scanPublished goes forwards through commits that link backwards. It marks
// every scanStride-th on the way back, then walks each stretch again.
func (j *Journal) scanPublished(head position, after Seq, fn func(Record) error) error {
	top, err := j.readCommit(head.commit)
	if err != nil {
		return err
	}
	for marks := []position{head}; len(marks) > 0; {
		stretch, before, err := j.walkBack(marks[len(marks)-1], after)
		if err != nil {
			return err
		}
		if before.seq > after {
			marks = append(marks, before)
			continue
		}
		if before.seq == 0 && before.commit != j.id {
			return fmt.Errorf("%w: the history does not start at the journal's root commit %s", ErrDamaged, j.id)
		}
		marks = marks[:len(marks)-1]
		for _, at := range slices.Backward(stretch) {
			for ; after < at.seq; after++ {
				if err := j.checkUnchanged(after+1, at.commit, top.Tree); err != nil {
					return err
				}
				data, err := j.readEntry(top.Tree, after+1)
				if err != nil {
					return err
				}
				if err := fn(Record{Seq: after + 1, Commit: at.commit, Data: data}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkUnchanged catches a commit that extends the history and yet alters an earlier entry.
func (j *Journal) checkUnchanged(seq Seq, addedBy, root ObjectID) error {
	if !j.strict {
		return nil
	}
	commit, err := j.readCommit(addedBy)
	if err != nil {
		return err
	}
	first, firstErr := layout.FindEntry(j.readTree, commit.Tree, uint64(seq))
	now, err := layout.FindEntry(j.readTree, root, uint64(seq))
	if err = cmp.Or(firstErr, err); err == nil && first != now {
		err = fmt.Errorf("%w: entry %d is no longer what commit %s recorded", ErrDamaged, seq, addedBy)
	}
	return err
}

// walkBack returns up to scanStride commits with entries past after, newest
// first, and the commit before them.
func (j *Journal) walkBack(at position, after Seq) (stretch []position, before position, err error) {
	for at.seq > after && len(stretch) < scanStride {
		commit, err := j.readCommit(at.commit)
		if err != nil {
			return nil, at, err
		}
		if Seq(commit.Last) != at.seq || commit.First == 0 {
			return nil, at, fmt.Errorf("%w: commit %s should end with entry %d; restore the repository from a backup",
				ErrDamaged, at.commit, at.seq)
		}
		stretch, at = append(stretch, at), position{seq: Seq(commit.First - 1), commit: commit.Parent}
	}
	return stretch, at, nil
}

func (j *Journal) readEntry(root ObjectID, seq Seq) ([]byte, error) {
	blob, err := layout.FindEntry(j.readTree, root, uint64(seq))
	if err != nil {
		return nil, err
	}
	return j.store.Read(object.Blob, blob)
}

func (j *Journal) readCommit(id ObjectID) (layout.Commit, error) {
	content, err := j.store.Read(object.Commit, id)
	if err != nil {
		return layout.Commit{}, err
	}
	return layout.ParseCommit(content)
}

const maxCachedTrees = 512

// treeCache spares neighbouring entries from reading the same directories.
type treeCache struct {
	sync.Mutex
	byID map[ObjectID][]object.TreeEntry
}

func (j *Journal) readTree(id ObjectID) ([]object.TreeEntry, error) {
	j.trees.Lock()
	tree, ok := j.trees.byID[id]
	j.trees.Unlock()
	if ok {
		return tree, nil
	}
	content, err := j.store.Read(object.Tree, id)
	if err != nil {
		return nil, err
	}
	if tree, err = object.ParseTree(content); err != nil {
		return nil, err
	}
	j.trees.Lock()
	defer j.trees.Unlock()
	if j.trees.byID == nil || len(j.trees.byID) >= maxCachedTrees {
		j.trees.byID = map[ObjectID][]object.TreeEntry{}
	}
	j.trees.byID[id] = tree
	return tree, nil
}
