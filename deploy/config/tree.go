package config

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// maxSymlinks is the kernel's limit for one path.
const maxSymlinks = 40

// tree is a file system and the account that administers it.
type tree struct {
	top   string
	admin uint32
}

// system is the only tree outside tests.
var system = tree{top: "/", admin: 0}

func (t tree) real(path string) string { return filepath.Join(t.top, path) }

func ownerOf(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

// resolve follows path as the kernel would, and refuses it if an account other
// than root or owner could change where it leads or what is there. Nobody else
// can then swap anything between this check and a later open.
func (t tree) resolve(path string, owner uint32) (string, fs.FileInfo, error) {
	resolved, rest, links := "/", strings.Split(path, "/"), 0
	var info fs.FileInfo
	for len(rest) > 0 {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		var err error
		if info, err = t.protected(next, owner); err != nil {
			return "", nil, err
		}
		if info.Mode().Type() != fs.ModeSymlink {
			resolved = next
			continue
		}
		target, err := os.Readlink(t.real(next))
		if links++; err == nil && links > maxSymlinks {
			err = &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		}
		if err != nil {
			return "", nil, err
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return resolved, info, nil
}

// protected looks at one name. An ACL that lets another account write shows in the group bits.
func (t tree) protected(path string, owner uint32) (fs.FileInfo, error) {
	info, err := os.Lstat(t.real(path))
	switch {
	case err != nil:
		return nil, err
	case ownerOf(info) != t.admin && ownerOf(info) != owner:
		return nil, fmt.Errorf("%s belongs to uid %d, which could replace it or what is below it", path, ownerOf(info))
	case info.Mode().Perm()&0o022 != 0 && info.Mode().Type() != fs.ModeSymlink && path != os.DevNull:
		return nil, fmt.Errorf("%s is writable by other accounts (mode %04o)", path, info.Mode().Perm())
	}
	return info, nil
}

// locate returns where a file is that only root can change. A link to
// /dev/null, which is how systemd masks a drop-in, counts as an empty file.
func (t tree) locate(path string) (string, fs.FileInfo, error) {
	resolved, info, err := t.resolve(path, t.admin)
	if err == nil && !info.Mode().IsRegular() && resolved != os.DevNull {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	return t.real(resolved), info, err
}

// read returns a file that only root can change.
func (t tree) read(path string) ([]byte, error) {
	file, _, err := t.locate(path)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(file)
}

// directory requires a directory at exactly path, with protected ancestry.
func (t tree) directory(path string, owner uint32) (fs.FileInfo, error) {
	if _, _, err := t.resolve(path, owner); err != nil {
		return nil, err
	}
	info, err := os.Lstat(t.real(path))
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not itself a directory", path)
	}
	return info, err
}

// privateDirectory requires a directory that only owner can enter.
func (t tree) privateDirectory(path string, owner uint32) error {
	info, err := t.directory(path, owner)
	if err == nil && (ownerOf(info) != owner || info.Mode().Perm() != 0o700) {
		err = fmt.Errorf("%s must belong to uid %d with mode 0700, not to uid %d with mode %04o", path, owner, ownerOf(info), info.Mode().Perm())
	}
	return err
}

// ReadProtected returns a file, if only root can change it and every step of the way to it.
func ReadProtected(path string) ([]byte, error) { return system.read(path) }

// CheckProtected refuses a path that an account other than root could change or redirect.
func CheckProtected(path string) error {
	_, _, err := system.resolve(path, system.admin)
	return err
}
