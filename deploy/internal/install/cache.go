package install

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ace-authority/ace/deploy/internal/spec"
)

// checkCaches refuses caches that an account other than root could change, or that a cell could not copy.
func checkCaches(l spec.Layout) error {
	var total int64
	for _, cache := range l.Caches {
		if err := checkBind(cache.Source); err != nil {
			return err
		}
		// The slash follows a link to the directory, and refuses anything else.
		err := filepath.WalkDir(cache.Source+"/", func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			if page := int64(os.Getpagesize()); info.Mode().IsRegular() {
				total += (info.Size() + page - 1) / page * page
			}
			return checkCacheEntry(path, info, cache.Source)
		})
		if err != nil {
			return err
		}
	}
	if total >= min(spec.Bytes(l.Disk), spec.Bytes(l.Memory)) {
		return fmt.Errorf("a copy takes %d MiB of a slot's HOME, which is in memory; raise --disk (%s) and --memory (%s)", total>>20, l.Disk, l.Memory)
	}
	return nil
}

func checkCacheEntry(path string, info fs.FileInfo, top string) error {
	readable := fs.FileMode(0o004)
	if info.IsDir() {
		readable = 0o005
	}
	switch mode := info.Mode(); {
	case info.Sys().(*syscall.Stat_t).Uid != 0:
		return fmt.Errorf("%s is not root's, so its owner could change it; run chown -R root: %s", path, top)
	case mode.Type() == fs.ModeSymlink:
		return nil
	case !mode.IsDir() && !mode.IsRegular():
		return fmt.Errorf("%s is a socket, pipe or device; remove it", path)
	case mode&0o022 != 0 || mode&readable != readable:
		return fmt.Errorf("%s has mode %04o; if it is no secret, run chmod -R go=rX %s", path, mode.Perm(), top)
	}
	return nil
}
