// Package boot is what root does once in each boot, because an authority cannot.
package boot

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/render"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

// WriteBaseline records the facts of this boot.
func WriteBaseline() error {
	bootID, err := os.ReadFile(config.BootIDPath)
	if err != nil {
		return err
	}
	network, err := HostNetwork()
	if err != nil {
		return err
	}
	text, err := render.JSON(config.Baseline{BootID: strings.TrimSpace(string(bootID)), HostNetworkNamespace: network})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(spec.RuntimeDir, 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(config.BaselinePath, text, 0o644)
}

// PrepareRuntime makes the socket directories and the empty network namespaces that a project lacks.
func PrepareRuntime(project string) error {
	deployment, err := config.Load()
	if err != nil {
		return err
	}
	installation, err := deployment.Select(config.Selector{Project: project})
	if err != nil {
		return err
	}
	done := make(chan error)
	go func() {
		// The thread stays locked, so it ends with this goroutine and nothing else runs in its namespaces.
		runtime.LockOSThread()
		done <- prepareSlots(installation.Slots)
	}()
	return <-done
}

// enterHostMounts leaves the mount namespace that a drop-in may have given this unit, where nobody else would see a mount.
func enterHostMounts() error {
	namespace, err := os.Open("/proc/1/ns/mnt")
	if err != nil {
		return err
	}
	defer namespace.Close()
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	return os.NewSyscallError("setns", unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS))
}

func prepareSlots(slots []config.Slot) error {
	if err := enterHostMounts(); err != nil {
		return err
	}
	for _, slot := range slots {
		for _, cell := range slot.Cells() {
			if err := mountSocketDir(cell); err != nil {
				return err
			}
			if path := cell.NetworkNamespacePath; config.Within(spec.NetworkDir, path) {
				if err := createNetwork(path); err != nil {
					return fmt.Errorf("create the network namespace %s: %w", path, err)
				}
			}
		}
	}
	return nil
}

// socketDirMode is sticky so that the cell cannot leave extended attributes on the directory itself.
const socketDirMode = 0o1771

// mountSocketDir gives the native socket a file system so small that a cell cannot fill the host's /run.
func mountSocketDir(cell *config.Cell) error {
	if CheckSocketDir(cell) == nil {
		return nil
	}
	dir := filepath.Dir(cell.NativeSocket)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	options := fmt.Sprintf("size=16k,nr_inodes=8,mode=%o,uid=0,gid=%d", socketDirMode, cell.Account.GID)
	if err := unix.Mount("ace", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, options); err != nil {
		return &os.PathError{Op: "mount", Path: dir, Err: err}
	}
	return nil
}

// CheckSocketDir refuses anything but the mount that PrepareRuntime makes.
func CheckSocketDir(cell *config.Cell) error {
	dir := filepath.Dir(cell.NativeSocket)
	var self, parent unix.Stat_t
	if unix.Lstat(dir, &self) != nil || unix.Lstat(filepath.Dir(dir), &parent) != nil ||
		self.Dev == parent.Dev || self.Uid != 0 || self.Gid != cell.Account.GID || self.Mode != unix.S_IFDIR|socketDirMode {
		return fmt.Errorf("%s is not a mount of its own, with owner root, group %d and mode %o", dir, cell.Account.GID, socketDirMode)
	}
	return nil
}
