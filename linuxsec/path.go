package linuxsec

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// CheckPrivateDir refuses anything but a real directory that only this account can enter.
func CheckPrivateDir(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	switch owner := int(info.Sys().(*syscall.Stat_t).Uid); {
	case !info.IsDir():
		return fmt.Errorf("%s is not a directory; move it away", path)
	case owner != os.Geteuid():
		return fmt.Errorf("%s belongs to uid %d, not to you (uid %d); run as that account, or use a clone of your own", path, owner, os.Geteuid())
	case info.Mode().Perm()&0o077 != 0:
		return fmt.Errorf("%s is open to other accounts (mode %04o); chmod it to 700", path, info.Mode().Perm())
	}
	return nil
}

// MakePrivateDir creates path, if need be, as a directory that passes CheckPrivateDir.
func MakePrivateDir(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return CheckPrivateDir(path)
}

// AwaitRemoval returns nil once path no longer names the file that it names
// now. It looks twice a second, because inotify does not report that a
// directory above was moved, and an account has few inotify instances.
func AwaitRemoval(ctx context.Context, path string) error {
	first, err := os.Lstat(path)
	for now, tick := first, time.Tick(time.Second/2); !errors.Is(err, fs.ErrNotExist) && (err != nil || os.SameFile(first, now)); now, err = os.Lstat(path) {
		select {
		case <-tick:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// ReopenStderr points standard error at path, for appending. A parent that
// reads the old one to its end learns in that way that this process is ready.
func ReopenStderr(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(unix.Dup3(int(file.Fd()), unix.Stderr, 0), file.Close())
}

// UnnamedFile returns an empty file in dir, or in the temporary directory, that is gone once it is closed.
func UnnamedFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "ace-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

// RemoveAll is os.RemoveAll that also gets past the read-only directories that some tools leave.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

// Exists reports whether path can be seen to exist. It does not follow a final link.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
