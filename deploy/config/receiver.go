package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// checkReceiver checks an executor's two places. The authority, which runs this, thereby shows that it can traverse their parents too.
func (t tree) checkReceiver(f *faults, at string, receiver ServiceReceiver, executor Account) {
	err := t.privateDirectory(receiver.StagingRoot, executor.UID)
	if err == nil {
		err = t.reachable(receiver.StagingRoot, executor)
	}
	f.check(at+".staging_root", err)
	if _, err = t.directory(filepath.Dir(receiver.SocketPath), executor.UID); err == nil {
		err = t.reachable(filepath.Dir(receiver.SocketPath), executor)
	}
	if err == nil {
		err = t.endpoint(receiver.SocketPath, executor)
	}
	f.check(at+".socket_path", err)
}

// reachable requires that the account can search dir and every directory above it, and that none is a link.
func (t tree) reachable(dir string, account Account) error {
	for ; ; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(t.real(dir)); err == nil && !info.IsDir() {
			return fmt.Errorf("%s is a link, so the path is not canonical", dir)
		}
		if allowed, err := maySearch(t.real(dir), account); err != nil {
			return err
		} else if !allowed {
			return fmt.Errorf("uid %d may not search %s, by its mode or its ACL", account.UID, dir)
		}
		if dir == "/" {
			return nil
		}
	}
}

// endpoint accepts nothing, or the executor's own socket.
func (t tree) endpoint(path string, executor Account) error {
	info, err := os.Lstat(t.real(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if stat := info.Sys().(*syscall.Stat_t); info.Mode().Type() != fs.ModeSocket || stat.Uid != executor.UID || stat.Gid != executor.GID || info.Mode().Perm()&0o007 != 0 {
		return fmt.Errorf("%s must be a socket of %d:%d with no permission for others, not %v of %d:%d", path, executor.UID, executor.GID, info.Mode(), stat.Uid, stat.Gid)
	}
	return nil
}
