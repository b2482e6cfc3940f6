package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Detach replaces each alias of checkout by a directory of hard links or copies, so that the checkout stays readable
// when the alias's target is moved or deleted. relocate maps the recorded path of a target to its current one.
// Detach reads nothing inside checkout, and a repeated call completes an interrupted one.
func Detach(checkout string, relocate func(objectDirectory string) string) error {
	aliases, err := ListAliases(checkout)
	for _, alias := range aliases {
		if target, linkErr := os.Readlink(alias); linkErr == nil {
			err = errors.Join(err, detachAlias(alias, relocate(target)))
		}
	}
	return err
}

func detachAlias(alias, target string) error {
	if _, err := os.Stat(target); err != nil {
		return err
	}
	staging := filepath.Join(filepath.Dir(alias), stagingPrefix+filepath.Base(alias))
	if err := errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	if err := linkObjects(target, staging); err != nil {
		return err
	}
	// rename(2) cannot replace a link by a directory.
	err := unix.Renameat2(unix.AT_FDCWD, staging, unix.AT_FDCWD, alias, unix.RENAME_EXCHANGE)
	if errors.Is(err, unix.EINVAL) { // The file system has no atomic exchange.
		return errors.Join(os.Remove(alias), os.Rename(staging, alias))
	}
	return os.NewSyscallError("exchange "+alias, err)
}

// linkObjects gives the directory to a hard link or a copy of each object file of the directory from.
func linkObjects(from, to string) error {
	root, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer root.Close()
	// A repack may replace files meanwhile, so this repeats until one pass finds nothing new.
	for linked, isComplete := map[string]bool{}, false; !isComplete; {
		loose, looseErr := listLooseObjects(from)
		packs, packErr := fs.Glob(os.DirFS(from), "pack/*.*")
		if err := errors.Join(looseErr, packErr); err != nil {
			return err
		}
		isComplete = true
		for _, name := range append(loose, packs...) {
			if linked[name] {
				continue
			}
			linked[name], isComplete = true, false
			if err := linkOrCopy(root, name, filepath.Join(from, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}
