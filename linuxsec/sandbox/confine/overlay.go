package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/sandbox"
)

// These bound the files of split directories that are copied, and so can be changed. The others are read-only.
const (
	maxCopiedFileBytes  = 256 << 10
	maxCopiedTotalBytes = 2 << 20
)

// isInWhiteoutLayer reports whether a Hidden or Replaced rule is enforced by the whiteout layer of the overlay that contains it.
// A whiteout layer also hides what the user creates later, and leaves the path free for the sandbox's own use.
func (b *mountBuilder) isInWhiteoutLayer(rule *sandbox.Rule) bool {
	parent := b.FindRule(filepath.Dir(rule.Path))
	return (rule.Access == sandbox.Hidden || rule.Access == sandbox.Replaced) && parent != nil && parent.Access == sandbox.CopyOnWrite &&
		!b.HasRuleBelow(rule.Path, sandbox.ReadOnly, sandbox.Writable, sandbox.CopyOnWrite, sandbox.Empty)
}

// addOverlay stacks the layer of rule on a whiteout layer, and that on the original directory.
func (b *mountBuilder) addOverlay(rule *sandbox.Rule) error {
	err := b.createOverlay(rule)
	if err == nil || !rule.IsOptional {
		return err
	}
	// The rules below it come later, and now get overmounts.
	if rule.Access = sandbox.ReadOnly; b.addBind(rule.Path, rule.Path, true) != nil {
		rule.Access = sandbox.Hidden
	}
	return nil
}

func (b *mountBuilder) createOverlay(rule *sandbox.Rule) error {
	whiteoutLayer, layer, work := filepath.Join(b.staging, rule.Layer), b.GetLayerPath(rule), filepath.Join(b.GetWorkDirectory(), rule.Layer)
	original, err := os.Stat(rule.Path)
	if err != nil {
		return err
	}
	// The overlay's root has the mode of its layer.
	if err := errors.Join(os.Mkdir(whiteoutLayer, 0o700), os.MkdirAll(layer, 0o700), os.Mkdir(work, 0o700), os.Chmod(layer, original.Mode()|0o700)); err != nil {
		return err
	}
	if err := b.fillWhiteoutLayer(rule, whiteoutLayer); err != nil {
		return err
	}
	// A descriptor's path needs no escaping in an option.
	var paths []string
	for _, directory := range []string{layer, work, whiteoutLayer, rule.Path} {
		descriptor, err := unix.Open(directory, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return &os.PathError{Op: "open", Path: directory, Err: err}
		}
		defer unix.Close(descriptor)
		paths = append(paths, fmt.Sprintf("/proc/self/fd/%d", descriptor))
	}
	if rule.IsSplit {
		paths = paths[:3]
	}
	// Without volatile, the end of the sandbox would sync the whole file system of the layer.
	if err := b.addFileSystem(rule.Path, "overlay", "upperdir", paths[0], "workdir", paths[1], "lowerdir", strings.Join(paths[2:], ":"), "userxattr", "", "volatile", ""); err != nil {
		return fmt.Errorf("with its layer in %s: %w", b.Scratch, err)
	}
	if rule.IsSplit {
		return b.copyEntries(rule, whiteoutLayer)
	}
	return nil
}

// fillWhiteoutLayer writes a whiteout or a replacement for each rule that the whiteout layer of overlay enforces.
func (b *mountBuilder) fillWhiteoutLayer(overlay *sandbox.Rule, whiteoutLayer string) error {
	for i := range b.Rules {
		rule := &b.Rules[i]
		if !sandbox.IsBelow(rule.Path, overlay.Path) || b.FindRule(filepath.Dir(rule.Path)) != overlay || !b.isInWhiteoutLayer(rule) {
			continue
		}
		// A missing parent gets the whiteout, in case the user creates it while the sandbox runs.
		hidden := rule.Path
		for filepath.Dir(hidden) != overlay.Path && !linuxsec.Exists(filepath.Dir(hidden)) {
			hidden = filepath.Dir(hidden)
		}
		path := whiteoutLayer + strings.TrimPrefix(hidden, overlay.Path)
		err := copyDirectories(filepath.Dir(hidden), filepath.Dir(path))
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, unix.ENOTDIR), linuxsec.Exists(path):
			continue
		case err != nil:
		case rule.Access == sandbox.Replaced:
			err = os.WriteFile(path, rule.Content, 0o600)
		default:
			err = os.NewSyscallError("mknod", unix.Mknod(path, unix.S_IFCHR, 0))
		}
		// The user may have created a parent since that got a whiteout.
		if err != nil && !errors.Is(err, unix.ENOTDIR) {
			return err
		}
	}
	return nil
}

// copyDirectories creates destination and its missing parents, each with the mode of its counterpart above source.
func copyDirectories(source, destination string) error {
	if _, err := os.Lstat(destination); err == nil {
		return nil
	}
	info, err := os.Stat(source + "/.")
	if err == nil {
		err = copyDirectories(filepath.Dir(source), filepath.Dir(destination))
	}
	if err != nil {
		return err
	}
	return errors.Join(os.Mkdir(destination, 0o700), os.Chmod(destination, info.Mode()))
}

// copyEntries fills the whiteout layer of a split directory with its files and links, and with a mount point for each subdirectory.
// The overlay has looked nothing up yet, so it sees them.
func (b *mountBuilder) copyEntries(rule *sandbox.Rule, whiteoutLayer string) error {
	entries, _ := os.ReadDir(rule.Path)
	for _, entry := range entries {
		source, destination := filepath.Join(rule.Path, entry.Name()), filepath.Join(whiteoutLayer, entry.Name())
		own := b.FindRule(source)
		var err error
		switch {
		case linuxsec.Exists(destination):
		case entry.IsDir():
			err = os.Mkdir(destination, 0o700)
		case own != rule:
			err = os.WriteFile(destination, nil, 0o600)
		case entry.Type() == fs.ModeSymlink:
			if target, readErr := os.Readlink(source); readErr == nil {
				err = os.Symlink(target, destination)
			}
		case entry.Type().IsRegular():
			err = b.copyOrBind(source, destination)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyOrBind leaves out a file that is gone or unreadable.
func (b *mountBuilder) copyOrBind(source, destination string) error {
	switch info, err := os.Lstat(source); {
	case err != nil || unix.Access(source, unix.R_OK) != nil:
		return nil //nolint:nilerr // See above.
	case info.Size() <= maxCopiedFileBytes && b.copiedBytes+info.Size() <= maxCopiedTotalBytes:
		b.copiedBytes += info.Size()
		return ignoreNotExist(copyFile(source, destination, nil))
	}
	return errors.Join(os.WriteFile(destination, nil, 0o600), ignoreNotExist(b.addBind(source, source, true)))
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// copyFile gives destination the mode and time of source, and its content unless content is set.
func copyFile(source, destination string, content []byte) error {
	info, err := os.Stat(source)
	if err == nil && content == nil {
		content, err = os.ReadFile(source)
	}
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(destination, content, info.Mode().Perm()), os.Chtimes(destination, info.ModTime(), info.ModTime()))
}
