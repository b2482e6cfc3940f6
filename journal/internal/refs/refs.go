// Package refs reads and moves git references by git's own locking protocol.
package refs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ace-authority/ace/journal/internal/disk"
	"github.com/ace-authority/ace/journal/internal/object"
)

var (
	// ErrMoved reports a reference that another program has moved or deleted.
	ErrMoved = errors.New("another program moved a journal reference")
	// ErrBusy reports a reference that another program has locked.
	ErrBusy = errors.New("another program has locked a journal reference")
)

// git pack-refs holds a lock for well under a millisecond.
const (
	lockTimeout = 250 * time.Millisecond
	lockRetry   = 2 * time.Millisecond
)

// Ref is one reference of a repository.
type Ref struct {
	Repository string
	Name       string
	// Draft is a private file on the same file system. It holds the next value
	// during a move, which tells our stale lock from another program's.
	Draft string
}

// Path is the file that holds the reference while it is not packed.
func (r Ref) Path() string { return filepath.Join(r.Repository, r.Name) }

func (r Ref) lock() string { return r.Path() + ".lock" }

// Read returns the reference's value, or the zero id if there is none.
func (r Ref) Read() (id object.ID, err error) {
	// The loose file goes first: git writes packed-refs before it removes that.
	value, err := os.ReadFile(r.Path())
	if errors.Is(err, fs.ErrNotExist) {
		value, err = r.readPacked()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return id, nil
	}
	if err != nil {
		return id, err
	}
	if err := id.UnmarshalText(bytes.TrimSpace(value)); err != nil {
		return id, fmt.Errorf("%w: %s: %w", object.ErrDamaged, r.Path(), err)
	}
	return id, nil
}

func (r Ref) readPacked() ([]byte, error) {
	packed, err := os.ReadFile(filepath.Join(r.Repository, "packed-refs"))
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(packed) {
		if value, ok := bytes.CutSuffix(line, []byte(" "+r.Name+"\n")); ok {
			return value, nil
		}
	}
	return nil, fs.ErrNotExist
}

// Expect returns ErrMoved unless the reference has the value want.
func (r Ref) Expect(want object.ID) error {
	got, err := r.Read()
	if errors.Is(err, object.ErrDamaged) {
		return fmt.Errorf("%w; restore it with: echo %s >%s", err, want, r.Path())
	}
	if err != nil || got == want {
		return err
	}
	return fmt.Errorf("%w: %s is at %s, not %s; find out why, then restore it with: git --git-dir %s update-ref %s %s",
		ErrMoved, r.Name, got, want, r.Repository, r.Name, want)
}

// Lock makes the draft, which the caller has written and synced, git's lock,
// if the reference is at old.
func (r Ref) Lock(old object.ID) error {
	for deadline := time.Now().Add(lockTimeout); ; time.Sleep(lockRetry) {
		if err := os.MkdirAll(filepath.Dir(r.Path()), disk.DirMode); err != nil {
			return err
		}
		err := os.Link(r.Draft, r.lock())
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		if time.Now().After(deadline) {
			return r.busy()
		}
	}
	if err := r.Expect(old); err != nil {
		return errors.Join(err, os.Remove(r.lock()))
	}
	return nil
}

// Unlocked returns ErrBusy if the reference has a lock.
func (r Ref) Unlocked() error {
	if disk.Absent(r.lock()) {
		return nil
	}
	return r.busy()
}

func (r Ref) busy() error {
	return fmt.Errorf("%w: remove %s if no git command is running", ErrBusy, r.lock())
}

// Commit moves the locked reference. The caller syncs its directory, and then calls Heal.
func (r Ref) Commit() error { return os.Rename(r.lock(), r.Path()) }

// Heal removes the draft, and a lock left between Lock and Commit, and no other. It must
// precede a new draft, since an old one may share the reference's inode.
func (r Ref) Heal() error {
	draft, err := os.ReadFile(r.Draft)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if lock, err := os.ReadFile(r.lock()); err == nil && len(lock) > 0 && bytes.Equal(lock, draft) {
		if err := errors.Join(os.Remove(r.lock()), disk.Sync(filepath.Dir(r.lock()))); err != nil {
			return err
		}
	}
	return disk.Remove(r.Draft)
}
