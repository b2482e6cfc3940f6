package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/journal/internal/disk"
	"github.com/ace-authority/ace/journal/internal/layout"
	"github.com/ace-authority/ace/journal/internal/pack"
	"github.com/ace-authority/ace/journal/internal/wal"
)

// Open creates a journal in dir if that is absent or empty. Otherwise it
// recovers and publishes whatever the last writer acknowledged.
func Open(dir string, opts Options) (*Journal, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	j := &Journal{repo: repository(dir), options: opts, turn: make(chan struct{}, 1), halts: make(chan struct{})}
	// Until Open succeeds, its own result is the report.
	j.options.OnError = nil
	j.store = pack.NewStore(j.repo.path("objects"))
	j.close = sync.OnceValue(j.shutDown)
	j.publishTimer = time.AfterFunc(time.Hour, j.publishInBackground)
	j.publishTimer.Stop()
	if err := j.open(); err != nil {
		j.release()
		return nil, fmt.Errorf("open journal %s: %w", dir, err)
	}
	j.options.OnError = opts.OnError
	j.repackIfCrowded()
	return j, nil
}

func (j *Journal) open() (err error) {
	if j.lock, err = Lock(string(j.repo)); err != nil {
		return err
	}
	if err := j.repo.createIfAbsent(j.options.Mode); err != nil {
		return err
	}
	if err := j.loadCheckpoint(); err != nil {
		return err
	}
	j.salt = wal.Salt(j.published.Salt)
	j.durable = position{seq: j.published.Seq, commit: j.published.Execution}
	if j.log, err = wal.Open(j.salt, j.repo.segments()); err != nil {
		return err
	}
	if err := j.recover(); err != nil {
		return err
	}
	head, err := j.readCommit(j.durable.commit)
	if err != nil {
		return err
	}
	j.appended = j.durable.seq
	j.entries, err = layout.LoadEntries(j.readTree, head.Tree, head.Last)
	return err
}

// loadCheckpoint checks the format before anything in the repository is changed.
func (j *Journal) loadCheckpoint() (err error) {
	if disk.Absent(j.repo.privateDir()) {
		return j.adoptMirror()
	}
	if j.published, err = j.repo.readCheckpoint(); err != nil {
		// Another format version may have another kind of checkpoint.
		head, _ := j.repo.executionRef().Read()
		if _, refusal := j.identify(head); errors.Is(refusal, ErrIncompatible) {
			return refusal
		}
		return err
	}
	if j.id, err = j.identify(j.published.Execution); err != nil {
		// After a rewind, git gc may have pruned the commit; say what came first.
		return errors.Join(j.repo.expectRefs(j.published.refValues), err)
	}
	return nil
}

// adoptMirror takes the references on trust, as it must when restoring a replica.
func (j *Journal) adoptMirror() (err error) {
	if j.repo.hasReftable() {
		return fmt.Errorf("%w: its references are in a reftable, which the writer cannot lock; run git refs migrate --ref-format=files in it", ErrIncompatible)
	}
	if j.published, err = j.loadRefs(); err != nil {
		return err
	}
	return j.repo.adopt(j.published)
}

func (j *Journal) loadRefs() (none checkpoint, err error) {
	at, err := j.repo.readRefs()
	if err != nil {
		return none, err
	}
	if at.Execution == (ObjectID{}) || at.Payloads == (ObjectID{}) {
		return none, fmt.Errorf("%w: the repository lacks refs/ace/execution or refs/ace/payloads; "+
			"use an empty directory for a new journal, or git clone --mirror to copy one", ErrIncompatible)
	}
	if j.id, err = j.identify(at.Execution); err != nil {
		return none, err
	}
	head, err := j.readCommit(at.Execution)
	return newCheckpoint(Seq(head.Last), at), err
}

// lockTimeout outlasts an Inspection, which holds the lock while it reads the log.
const lockTimeout = 200 * time.Millisecond

// Lock makes dir if need be, and keeps every writer out of it until the file is closed.
func Lock(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, disk.DirMode); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockTimeout); ; time.Sleep(lockTimeout / 20) {
		if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) || time.Now().After(deadline) {
			break
		}
	}
	if err != nil {
		lock.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("%w; stop that process first", ErrLocked)
		}
		return nil, fmt.Errorf("lock the directory: %w", err)
	}
	return lock, nil
}

// release frees whatever open acquired.
func (j *Journal) release() {
	j.publishTimer.Stop()
	j.stopRepacking()
	j.store.Close()
	if j.log != nil {
		j.log.Close()
	}
	if j.lock != nil {
		// Closing is not enough: a child between fork and exec shares the lock.
		_ = unix.Flock(int(j.lock.Fd()), unix.LOCK_UN)
		j.lock.Close()
	}
}
