package journal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/journal/internal/disk"
	"github.com/ace-authority/ace/journal/internal/layout"
	"github.com/ace-authority/ace/journal/internal/pack"
	"github.com/ace-authority/ace/journal/internal/wal"
)

// Inspection reads a journal, or a copy of one, and changes nothing. While a
// writer has the journal it sees what is published; otherwise all that is durable.
type Inspection struct {
	journal *Journal
	// kept has what the payload tree keeps reachable.
	kept map[ObjectID]bool
}

// Inspect opens the journal in dir, whatever its mode.
func Inspect(dir string) (*Inspection, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	j := &Journal{repo: repository(dir), strict: true, store: pack.NewStore(filepath.Join(dir, "objects"))}
	in := &Inspection{journal: j, kept: map[ObjectID]bool{}}
	// A live writer deletes a payload root as soon as it has the next.
	for range 5 {
		if err = in.load(); err == nil {
			return in, nil
		}
	}
	in.Close()
	return nil, fmt.Errorf("read journal %s: %w", dir, err)
}

func (in *Inspection) load() error {
	j := in.journal
	lock, err := os.Open(string(j.repo))
	if err != nil {
		return err
	}
	if !disk.Absent(j.repo.privateDir()) && unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil {
		err = j.loadUnpublished()
	} else {
		j.published, err = j.loadRefs()
	}
	if err := errors.Join(err, lock.Close()); err != nil {
		return err
	}
	root, err := j.readTree(j.published.Payloads)
	if err != nil {
		return err
	}
	for _, frame := range j.pending {
		for item := range frame.Items() {
			in.kept[item.ID] = in.kept[item.ID] || item.Role != wal.Purge
		}
	}
	return layout.NewPayloads(root).Walk(j.readTree, func(blob ObjectID) { in.kept[blob] = true })
}

// loadUnpublished finds what recovery would.
func (j *Journal) loadUnpublished() (err error) {
	if err := j.loadCheckpoint(); err != nil {
		return err
	}
	if j.pending, err = wal.Read(wal.Salt(j.published.Salt), uint64(j.published.Seq), j.repo.segments()); err != nil {
		return err
	}
	_, err = j.explainRefs()
	return err
}

// ID is that of the journal.
func (in *Inspection) ID() ObjectID { return in.journal.id }

// Published returns the last entry that stock git can see, and its commit.
func (in *Inspection) Published() (Seq, ObjectID) {
	return in.journal.published.Seq, in.journal.published.Execution
}

// Mode is the one that the journal was created in.
func (in *Inspection) Mode() string { return in.journal.mode }

// Scan calls fn for every entry, in order. It fails if a later commit has changed one.
func (in *Inspection) Scan(fn func(Record) error) error { return in.journal.Scan(0, fn) }

// OpenPayload is Journal.OpenPayload, but also refuses a payload that git gc would remove.
func (in *Inspection) OpenPayload(id ObjectID) (io.ReadCloser, error) {
	switch {
	case in.kept[id]:
		r, _, err := in.journal.OpenPayload(id)
		return r, err
	case in.kept[tombstoneID(id)]:
		return nil, ErrPurged
	}
	return nil, fmt.Errorf("%w: refs/ace/payloads does not have %s", ErrNotFound, id)
}

// Close releases the packs.
func (in *Inspection) Close() { in.journal.store.Close() }
