package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/sandbox"
)

// devices are the only ones that a sandbox has, beside its own terminals.
var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

var deviceLinks = map[string]string{
	"/dev/fd": "/proc/self/fd", "/dev/stdin": "/proc/self/fd/0", "/dev/stdout": "/proc/self/fd/1", "/dev/stderr": "/proc/self/fd/2", "/dev/ptmx": "pts/ptmx",
}

// kernelSettings can be written by uid 0 with no capability.
var kernelSettings = []string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs", "/proc/acpi", "/proc/scsi", "/proc/asound"}

// detachedMount is a mount that is not yet visible at its path.
type detachedMount struct {
	path       string
	descriptor int
	// becomesReadOnly makes it read-only once the mounts below it are attached.
	becomesReadOnly bool
	// isOvermount leaves it out if its path has been removed meanwhile, as that of another program's socket can be.
	isOvermount bool
}

// mountBuilder creates every mount while the original files are still in view and writable, and then attaches them.
type mountBuilder struct {
	*sandbox.Policy
	// staging is a file system in memory, for the whiteout layers of overlays and for the files that cover others.
	staging string
	mounts  []detachedMount
	// copiedBytes counts what was copied from split directories.
	copiedBytes int64
}

func buildMounts(policy *sandbox.Policy) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("use a capability in the user namespace: mount: %w", err)
	}
	b := &mountBuilder{Policy: policy, staging: filepath.Join(policy.GetWorkDirectory(), "staging")}
	// An overlay refuses a work directory that an earlier one has used.
	if err := errors.Join(linuxsec.RemoveAll(policy.GetWorkDirectory()), os.MkdirAll(b.staging, 0o700)); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", b.staging, "tmpfs", 0, "mode=700"); err != nil {
		return &os.PathError{Op: "mount a tmpfs on", Path: b.staging, Err: err}
	}
	if err := b.prepareDevices(); err != nil {
		return fmt.Errorf("prepare /dev: %w", err)
	}
	for i := range policy.Rules {
		if err := b.prepareRule(&policy.Rules[i]); err != nil {
			return fmt.Errorf("make %s %s: %w", policy.Rules[i].Path, policy.Rules[i].Access, err)
		}
	}
	if err := setAttributes(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV); err != nil {
		return err
	}
	if err := mountProc(); err != nil {
		return err
	}
	return b.attachMounts()
}

func (b *mountBuilder) prepareDevices() error {
	if err := b.addFileSystem("/dev", "tmpfs", "mode", "755"); err != nil {
		return err
	}
	b.mounts[0].becomesReadOnly = true
	for link, target := range deviceLinks {
		if err := unix.Symlinkat(target, b.mounts[0].descriptor, filepath.Base(link)); err != nil {
			return err
		}
	}
	for _, device := range devices {
		// A device can be written on a read-only mount, but its mode cannot.
		if err := b.addBind(device, device, true); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return errors.Join(b.addFileSystem("/dev/pts", "devpts", "ptmxmode", "666"), b.addFileSystem("/dev/shm", "tmpfs"))
}

func (b *mountBuilder) prepareRule(rule *sandbox.Rule) error {
	switch rule.Access {
	case sandbox.ReadOnly, sandbox.Writable:
		err := b.addBind(rule.Path, rule.GetSource(), rule.Access == sandbox.ReadOnly)
		if err != nil && rule.IsOptional {
			rule.Access, err = sandbox.Hidden, nil
		}
		return err
	case sandbox.Empty:
		return b.addFileSystem(rule.Path, "tmpfs", "mode", "700")
	case sandbox.CopyOnWrite:
		return b.addOverlay(rule)
	}
	// Below these rules the original is out of view already.
	switch parent := b.FindRule(filepath.Dir(rule.Path)); {
	case parent == nil:
	case parent.Access == sandbox.Hidden, parent.Access == sandbox.Empty, parent.Source != "", b.isInWhiteoutLayer(rule):
		return nil
	}
	return b.addOvermount(rule)
}

// addOvermount mounts an empty directory, an unreadable file or rule.Content over rule.Path, if that exists.
func (b *mountBuilder) addOvermount(rule *sandbox.Rule) error {
	info, err := os.Lstat(rule.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, unix.ENOTDIR):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		if err = b.addFileSystem(rule.Path, "tmpfs", "mode", "700"); err == nil {
			b.mounts[len(b.mounts)-1].becomesReadOnly = true
		}
		return err
	}
	cover, mode := filepath.Join(b.staging, "cover-"+strconv.Itoa(len(b.mounts))), fs.FileMode(0)
	if rule.Access == sandbox.Replaced {
		mode = info.Mode().Perm()
	}
	if err := os.WriteFile(cover, rule.Content, mode); err != nil {
		return err
	}
	if err = b.addBind(rule.Path, cover, true); err == nil {
		b.mounts[len(b.mounts)-1].isOvermount = true
	}
	return err
}

func (b *mountBuilder) addBind(path, source string, isReadOnly bool) error {
	descriptor, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return &os.PathError{Op: "bind", Path: source, Err: err}
	}
	if b.mounts = append(b.mounts, detachedMount{path: path, descriptor: descriptor}); !isReadOnly {
		return nil
	}
	return setAttributes(descriptor, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY)
}

// addFileSystem creates a file system of the given type. options has names and values in turn; a flag's value is "".
func (b *mountBuilder) addFileSystem(path, fileSystemType string, options ...string) error {
	context, err := unix.Fsopen(fileSystemType, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return fmt.Errorf("open the file system type %s: %w", fileSystemType, err)
	}
	defer unix.Close(context)
	for i := 0; err == nil && i < len(options); i += 2 {
		if options[i+1] == "" {
			err = unix.FsconfigSetFlag(context, options[i])
		} else {
			err = unix.FsconfigSetString(context, options[i], options[i+1])
		}
	}
	if err == nil {
		err = unix.FsconfigCreate(context)
	}
	mount := detachedMount{path: path}
	if err == nil {
		mount.descriptor, err = unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID)
	}
	if err != nil {
		return fmt.Errorf("mount a file system of type %s: %w", fileSystemType, err)
	}
	b.mounts = append(b.mounts, mount)
	return nil
}

func setAttributes(descriptor int, path string, flags uint, attributes uint64) error {
	return os.NewSyscallError("mount_setattr, which needs Linux 5.12", unix.MountSetattr(descriptor, path, flags, &unix.MountAttr{Attr_set: attributes}))
}

func (b *mountBuilder) attachMounts() error {
	for _, mount := range b.mounts {
		if err := mount.attach(); err != nil {
			return &os.PathError{Op: "mount", Path: mount.path, Err: err}
		}
	}
	for _, mount := range b.mounts {
		if mount.becomesReadOnly {
			if err := setAttributes(mount.descriptor, "", unix.AT_EMPTY_PATH, unix.MOUNT_ATTR_RDONLY); err != nil {
				return err
			}
		}
	}
	return nil
}

// attach creates the mount point if it is missing.
func (m detachedMount) attach() error {
	move := func() error {
		return unix.MoveMount(m.descriptor, "", unix.AT_FDCWD, m.path, unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	err := move()
	if !errors.Is(err, unix.ENOENT) {
		return err
	}
	if m.isOvermount {
		return nil
	}
	var stat unix.Stat_t
	if err := errors.Join(unix.Fstat(m.descriptor, &stat), os.MkdirAll(filepath.Dir(m.path), 0o755)); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		err = os.Mkdir(m.path, 0o755)
	} else {
		err = os.WriteFile(m.path, nil, 0o600)
	}
	if err != nil {
		return err
	}
	return move()
}

// mountProc covers kernelSettings only for uid 0, since a covered /proc keeps a nested sandbox from mounting its own.
func mountProc() error {
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	if os.Geteuid() != 0 {
		return nil
	}
	var b mountBuilder
	for _, path := range kernelSettings {
		if err := b.addBind(path, path, true); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return b.attachMounts()
}
