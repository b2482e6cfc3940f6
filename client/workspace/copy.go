package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// linkOrCopy is copyEntry for a file that never changes, such as a git object. It makes a hard link if it can,
// so root must not be in a checkout, where a worker could write through the link.
func linkOrCopy(root *os.Root, to, from string) error {
	if err := root.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	if os.Link(from, filepath.Join(root.Name(), to)) == nil {
		return nil
	}
	return copyEntry(root, to, from)
}

// copyEntry copies a file or a symbolic link into root, with its mode and time. An existing destination stays as it is.
func copyEntry(root *os.Root, to, from string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if err := root.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	switch {
	case info.Mode().IsRegular():
		err = copyFile(root, to, from, info)
	case info.Mode()&fs.ModeSymlink != 0:
		var target string
		if target, err = os.Readlink(from); err == nil {
			err = root.Symlink(target, to)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func copyFile(root *os.Root, to, from string, info fs.FileInfo) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	destination, err := root.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(destination, source)
	if err = errors.Join(err, destination.Close(), root.Chtimes(to, info.ModTime(), info.ModTime())); err != nil {
		_ = root.Remove(to) // A later call would take a partial copy for a complete one.
	}
	return err
}
