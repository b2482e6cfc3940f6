package linuxsec

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// Cgroup is a path in the cgroup v2 hierarchy, such as /system.slice.
type Cgroup string

// CgroupOf returns the cgroup of whichever process has the pid now.
func CgroupOf(pid int) (Cgroup, error) {
	text, err := readProc(pid, "cgroup")
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if path, unified := strings.CutPrefix(line, "0::"); unified {
			return Cgroup(strings.TrimSuffix(path, "\n")), nil
		}
	}
	return "", errors.New("this host does not use cgroup v2")
}

// Inode tells this cgroup from an earlier or later one of the same name.
func (c Cgroup) Inode() (uint64, error) { return Inode(filepath.Join(cgroupRoot, string(c))) }

// AwaitEmpty reports whether no process is in the cgroup or below it, waiting
// up to timeout for that. The kernel removes only an empty cgroup, so a missing one is empty.
func (c Cgroup) AwaitEmpty(timeout time.Duration) (bool, error) {
	var filesystem unix.Statfs_t
	if err := unix.Statfs(cgroupRoot, &filesystem); err != nil || filesystem.Type != unix.CGROUP2_SUPER_MAGIC {
		return false, fmt.Errorf("%s is not a cgroup v2 mount", cgroupRoot)
	}
	events, err := os.Open(filepath.Join(cgroupRoot, string(c), "cgroup.events"))
	if err != nil {
		if errors.Is(err, fs.ErrNotExist) {
			return true, nil
		}
		return false, err
	}
	defer events.Close()
	for deadline := time.Now().Add(timeout); ; {
		// cgroup.procs is no substitute: a slice's is empty while its children run.
		text := make([]byte, 256)
		n, err := unix.Pread(int(events.Fd()), text, 0)
		switch {
		case errors.Is(err, unix.ENODEV), err == nil && strings.Contains(string(text[:n]), "populated 0\n"):
			return true, nil
		case err != nil || time.Now().After(deadline):
			return false, err
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(events.Fd()), Events: unix.POLLPRI}}, int(time.Until(deadline).Milliseconds())+1)
	}
}

// Inode returns the inode of what path names. For a namespace, that is its identity.
func Inode(path string) (uint64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Sys().(*syscall.Stat_t).Ino, nil
}

// WritableMounts lists the mount points that a process has read-write.
func WritableMounts(pid int) ([]string, error) {
	text, err := readProc(pid, "mountinfo")
	if err != nil {
		return nil, err
	}
	mounts, err := mountinfo.GetMountsFromReader(strings.NewReader(string(text)), nil)
	var writable []string
	for _, mount := range mounts {
		if slices.Contains(strings.Split(mount.Options, ","), "rw") {
			writable = append(writable, mount.Mountpoint)
		}
	}
	return writable, err
}
