package journal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/ace-authority/ace/journal/internal/disk"
)

// recoveryRoom is what opening a journal needs beyond a copy of its unpublished frames.
const recoveryRoom = 2 << 20

// Halts is closed when the journal halts.
func (j *Journal) Halts() <-chan struct{} { return j.halts }

// Backlog returns how many bytes the next publication will copy.
func (j *Journal) Backlog() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return int64(j.pendingBytes)
}

// Obstacle says what would make a halted journal fail to open again, as far as that can be tried.
func (j *Journal) Obstacle() error {
	j.publishing.Lock()
	defer j.publishing.Unlock()
	if _, err := j.explainRefs(); err != nil {
		return err
	}
	if err := errors.Join(j.repo.executionRef().Unlocked(), j.repo.payloadsRef().Unlocked()); err != nil {
		return err
	}
	size := j.Backlog() + recoveryRoom
	trial, err := os.Create(j.repo.staged("room").Pack())
	if err != nil {
		return err
	}
	// Random bytes take their room on a file system that compresses, too.
	if _, err = io.CopyN(trial, rand.Reader, size); err == nil {
		err = disk.SyncData(trial)
	}
	if err := errors.Join(err, trial.Close(), os.Remove(trial.Name())); err != nil {
		return fmt.Errorf("recovery needs %d bytes: %w", size, err)
	}
	return nil
}
