package journal

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/journal/internal/disk"
	"github.com/ace-authority/ace/journal/internal/object"
)

// recover publishes what follows the checkpoint. A publication can be repeated
// from any point, so it does not matter how far the last writer got.
func (j *Journal) recover() (err error) {
	if !j.log.Empty() {
		// A killed writer's checkpoint must be durable before its log is cleared.
		if err := disk.Sync(j.repo.checkpoint()); err != nil {
			return err
		}
		if j.pending, err = j.log.Recover(uint64(j.published.Seq)); err != nil {
			return err
		}
	}
	for _, frame := range j.pending {
		j.durable = position{seq: Seq(frame.Next() - 1), commit: frame.Commit()}
		j.pendingBytes += len(frame)
	}
	if j.refsAt, err = j.explainRefs(); err != nil {
		return err
	}
	if err := j.repo.healRefs(); err != nil {
		return err
	}
	if err := j.publishPending(); err != nil {
		return err
	}
	if err := j.removeLeftovers(); err != nil {
		return err
	}
	return j.log.Clear()
}

// explainRefs returns where the references should be: at the checkpoint, unless
// an interrupted publication has taken one to the end of a pending frame.
func (j *Journal) explainRefs() (refValues, error) {
	j.mu.Lock()
	expected, pending := j.published.refValues, j.pending
	j.mu.Unlock()
	// An unreadable reference explains nothing, and expectRefs says how to restore it.
	actual, _ := j.repo.readRefs()
	payloads, err := j.draftPayloads(expected.Payloads)
	if err != nil || actual == expected {
		return expected, err
	}
	for _, frame := range pending {
		if err := payloads.extend(frame); err != nil {
			return expected, err
		}
		if object.Hash(object.Tree, payloads.Root()) == actual.Payloads {
			expected.Payloads = actual.Payloads
		}
		if frame.Commit() == actual.Execution {
			expected.Execution = actual.Execution
		}
	}
	return expected, j.repo.expectRefs(expected)
}

// removeLeftovers clears away what a crash left. Everything must be published.
func (j *Journal) removeLeftovers() error {
	staged, err := os.ReadDir(j.repo.stagingDir())
	if err != nil {
		return err
	}
	for _, entry := range staged {
		if err := os.Remove(filepath.Join(j.repo.stagingDir(), entry.Name())); err != nil {
			return err
		}
	}
	packs, err := os.ReadDir(j.repo.packDir())
	if err != nil {
		return err
	}
	for _, entry := range packs {
		if name, isKeep := strings.CutSuffix(entry.Name(), ".keep"); isKeep {
			if err := j.removeLeftoverPack(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeLeftoverPack ends the protection of a pack whose publication was cut short.
func (j *Journal) removeLeftoverPack(name string) error {
	path := j.repo.pack(name)
	switch {
	case path == j.repo.rootPack(j.published.Payloads):
		return nil
	case strings.HasPrefix(name, rootPackPrefix):
		return path.Remove()
	case !strings.HasPrefix(name, ownPackPrefix):
		return nil // an administrator's
	}
	if disk.Absent(path.Index()) {
		return path.Remove()
	}
	return disk.Remove(path.Keep())
}
