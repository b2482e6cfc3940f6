package bed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const cgroupPattern = "ace-bed-*"

// ownCgroup returns the directory of this process's cgroup v2 group. Beds go
// below it, so whatever limits or stops the caller applies to them as well.
func ownCgroup() (string, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	_, own, _ := strings.Cut("\n"+string(membership), "\n0::")
	own, _, _ = strings.Cut(own, "\n")
	for _, mount := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		var info unix.Statfs_t
		if unix.Statfs(mount, &info) != nil || info.Type != unix.CGROUP2_SUPER_MAGIC {
			continue
		}
		dir := filepath.Join(mount, own)
		if err := unix.Access(dir, unix.W_OK); err != nil {
			return "", fmt.Errorf("cannot create a cgroup in %s: %w; mount cgroup v2 writable, or use a VM bed", dir, err)
		}
		return dir, nil
	}
	return "", errors.New("cgroup v2 is not mounted under /sys/fs/cgroup; mount it, or use a VM bed")
}

// createCgroup makes a group for one bed and locks it to show that it is in use.
// It first removes the groups of callers that were killed before they could.
func createCgroup(ctx context.Context) (*os.File, error) {
	parent, err := ownCgroup()
	if err != nil {
		return nil, err
	}
	// Without this, a group could be swept between its creation and its lock.
	sweeping, err := lock(ctx, parent)
	if err != nil {
		return nil, err
	}
	defer sweeping.Close()
	sweepCgroups(parent)

	dir, err := os.MkdirTemp(parent, cgroupPattern)
	if err != nil {
		return nil, err
	}
	// This becomes the guest's /sys/fs/cgroup, which every account there reads.
	if err := os.Chmod(dir, 0o755); err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	group, err := lock(ctx, dir)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return group, nil
}

// sweepCgroups does what it can; a group that stays is left for the next sweep.
func sweepCgroups(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if ours, _ := filepath.Match(cgroupPattern, entry.Name()); !ours {
			continue
		}
		group, err := os.Open(filepath.Join(parent, entry.Name()))
		if err != nil {
			continue
		}
		if unix.Flock(int(group.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			_ = removeCgroupTree(group.Name())
		}
		group.Close()
	}
}

// removeCgroup needs no wait: PID 1 cannot be reaped until its namespace is empty.
func removeCgroup(group *os.File) error {
	defer group.Close()
	if err := removeCgroupTree(group.Name()); err != nil {
		return fmt.Errorf("clean up after the bed: %w; the next run will try again", err)
	}
	return nil
}

func removeCgroupTree(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() {
			if err := removeCgroupTree(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return os.Remove(dir)
}
