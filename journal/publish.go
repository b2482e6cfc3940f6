package journal

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ace-authority/ace/journal/internal/disk"
	"github.com/ace-authority/ace/journal/internal/refs"
	"github.com/ace-authority/ace/journal/internal/wal"
)

const (
	// A publication starts this long after a write, or at once past this size.
	publishDelay = 500 * time.Millisecond
	publishBytes = 8 << 20
	// Past this size writers wait for a publication, which bounds memory and recovery.
	maxPendingBytes = 32 << 20
)

// Publish makes everything that is durable so far visible to stock git.
func (j *Journal) Publish() error {
	j.publishing.Lock()
	defer j.publishing.Unlock()
	if _, err := j.view(); err != nil {
		return err
	}
	if err := j.publish(); err != nil {
		return err
	}
	j.repackIfCrowded()
	return nil
}

// addPending shows a durable frame to readers and sees that it gets published.
func (j *Journal) addPending(frame wal.Frame) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.durable = position{seq: Seq(frame.Next() - 1), commit: frame.Commit()}
	j.pending = append(j.pending, frame)
	before := j.pendingBytes
	j.pendingBytes += len(frame)
	if before == 0 || (before < publishBytes && j.pendingBytes >= publishBytes) {
		j.schedulePublication(publishDelay)
	}
}

// schedulePublication sets the timer, which an idle journal does not run. The caller holds mu.
func (j *Journal) schedulePublication(delay time.Duration) {
	switch {
	case j.pendingBytes == 0:
		j.publishTimer.Stop()
	case j.pendingBytes >= publishBytes:
		j.publishTimer.Reset(0)
	default:
		j.publishTimer.Reset(delay)
	}
}

func (j *Journal) publishInBackground() {
	// Any other failure has halted the journal, which is reported once.
	if err := j.Publish(); errors.Is(err, refs.ErrBusy) && !errors.Is(err, ErrHalted) {
		j.report(err)
	}
}

// relieveBacklog publishes on behalf of a batch that cannot be written until then.
func (j *Journal) relieveBacklog(waiting *Ticket) {
	j.publishing.Lock()
	defer j.publishing.Unlock()
	j.mu.Lock()
	backlogged := j.pendingBytes >= maxPendingBytes
	j.mu.Unlock()
	if backlogged && !waiting.finished() {
		if err := j.publish(); err != nil {
			_ = j.halt(err) // the waiting tickets return it
		}
	}
}

// publish halts the journal on any failure but a busy reference, which it tries
// again later. The caller holds publishing.
func (j *Journal) publish() error {
	if err := j.Err(); err != nil {
		return err
	}
	err := j.publishPending()
	if err == nil {
		return nil
	}
	err = fmt.Errorf("publish %s: %w", j.repo, err)
	if !errors.Is(err, refs.ErrBusy) {
		return j.halt(err)
	}
	j.publishTimer.Reset(publishDelay)
	return err
}

func (j *Journal) publishPending() error {
	started := time.Now()
	j.turn <- struct{}{}
	j.mu.Lock()
	frames, size, from := j.pending, j.pendingBytes, j.published
	j.mu.Unlock()
	if len(frames) > 0 && !j.spareInUse {
		j.log.Switch()
		j.spareInUse = true
	}
	<-j.turn

	// This also covers a reference that the publication has no need to move.
	if err := j.repo.expectRefs(j.refsAt); err != nil || len(frames) == 0 {
		return err
	}
	p := publication{journal: j, frames: frames, from: from}
	p.history, p.root = j.repo.staged(disk.UniqueName()), j.repo.staged(disk.UniqueName())
	if err := p.run(); err != nil {
		return err
	}
	j.spareInUse = false

	j.mu.Lock()
	j.published = p.to
	j.pending = slices.Clone(j.pending[len(frames):]) // readers may hold the old slice
	j.pendingBytes -= size
	j.schedulePublication(publishDelay - time.Since(started))
	j.mu.Unlock()
	return nil
}
