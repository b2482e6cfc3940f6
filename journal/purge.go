package journal

import (
	"context"
	"errors"
	"fmt"

	"github.com/ace-authority/ace/journal/internal/object"
)

// ErrPurged means that an entry has taken the payload out of the journal.
var ErrPurged = errors.New("the payload was purged")

// tombstone takes a purged payload's place in the payload tree. It follows
// from the id alone, so any copy of the journal can tell purged from lost.
func tombstone(payload ObjectID) []byte { return fmt.Appendf(nil, "purged payload %s\n", payload) }

func tombstoneID(payload ObjectID) ObjectID { return object.Hash(object.Blob, tombstone(payload)) }

// Scrub erases the bytes of every purged payload from the packs and the log.
// It rewrites all packs, and holds up publication meanwhile. After a crash, call it again.
func (j *Journal) Scrub(ctx context.Context) error {
	j.publishing.Lock()
	defer j.publishing.Unlock()
	if _, err := j.view(); err != nil {
		return err
	}
	if err := j.emptySegments(); err != nil {
		return err
	}
	// A merge in progress would copy what is to go, and a cancelled one leaves a part of that behind.
	if r := &j.repacker; r.running() {
		r.cancel()
		<-r.done
	}
	j.repo.removeTemporaryFiles(0)
	err := j.repo.repack(ctx, "-a")
	if err == nil {
		err = j.repo.git(ctx, nil, "prune", "--expire=now")
	}
	if err == nil {
		_, err = j.store.Refresh()
	}
	return err
}

// emptySegments frees each segment once its frames are published. Writes go on in the other.
func (j *Journal) emptySegments() error {
	for range 2 {
		if err := j.publish(); err != nil {
			return err
		}
		j.turn <- struct{}{}
		j.mu.Lock()
		idle := len(j.pending) == 0
		j.mu.Unlock()
		erase := j.log.ClearSpare
		if idle {
			erase = j.log.Clear
		}
		err := erase()
		<-j.turn
		if err != nil || idle {
			return err
		}
	}
	return nil
}
