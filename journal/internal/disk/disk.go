// Package disk makes groups of files durable.
package disk

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Modes of new files and directories, before the umask.
const (
	FileMode = 0o640
	DirMode  = 0o750
)

// Observer is set by tests. It is called before each sync, which fails with its error.
var Observer atomic.Pointer[func(*os.File) error]

func observe(f *os.File) error {
	if observer := Observer.Load(); observer != nil {
		return (*observer)(f)
	}
	return nil
}

// Sync makes files and directories durable. It starts all their writes before
// it waits for any, so that one file system commit covers the group.
func Sync(paths ...string) error {
	files := make([]*os.File, 0, len(paths))
	for _, path := range paths {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		_ = unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // only a hint
		files = append(files, f)
	}
	for _, f := range files {
		if err := cmp.Or(observe(f), f.Sync()); err != nil {
			return err
		}
	}
	return nil
}

// SyncData makes the content of f durable, without its timestamps.
func SyncData(f *os.File) error {
	if err := observe(f); err != nil {
		return err
	}
	for {
		err := unix.Fdatasync(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
		}
	}
}

// Absent reports whether path is known not to exist.
func Absent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// Remove removes, in order, those of paths that exist.
func Remove(paths ...string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// UniqueName returns 40 random hexadecimal digits.
func UniqueName() string {
	var name [20]byte
	_, _ = rand.Read(name[:]) // never fails
	return hex.EncodeToString(name[:])
}

// eagerBytes is small enough that a sync of the log never queues behind much.
const eagerBytes = 512 << 10

// Eager starts to write a long file out while it grows, which leaves less for Sync to wait for.
type Eager struct {
	File             *os.File
	started, written int64
}

func (e *Eager) Write(p []byte) (int, error) {
	n, err := e.File.Write(p)
	if e.written += int64(n); e.written-e.started >= eagerBytes {
		_ = unix.SyncFileRange(int(e.File.Fd()), e.started, e.written-e.started, unix.SYNC_FILE_RANGE_WRITE) // only a hint
		e.started = e.written
	}
	return n, err
}
