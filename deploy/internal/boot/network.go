package boot

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
)

// HostNetwork returns the inode of pid 1's network namespace. Only root can read it.
func HostNetwork() (uint64, error) { return networkInode("/proc/1/ns/net") }

func networkInode(path string) (uint64, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if kind, err := unix.IoctlRetInt(int(file.Fd()), unix.NS_GET_NSTYPE); err != nil || kind != unix.CLONE_NEWNET {
		return 0, fmt.Errorf("%s is not a network namespace", path)
	}
	var stat unix.Stat_t
	err = unix.Fstat(int(file.Fd()), &stat)
	return stat.Ino, err
}

// CheckNetwork refuses a path that is not a network namespace, is the host's, or could be replaced.
func CheckNetwork(path string, host uint64) error {
	inode, err := networkInode(path)
	if err != nil {
		return err
	}
	if inode == host {
		return fmt.Errorf("%s is the host's own network namespace, whose local services a worker could use to leave its slot", path)
	}
	return config.CheckProtected(path)
}

// createNetwork binds a namespace that has only loopback to path, unless one is there.
// It leaves the calling thread in that namespace.
func createNetwork(path string) error {
	if _, err := networkInode(path); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path, nil, 0o644); err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	if err := linuxsec.RaiseLoopback(); err != nil {
		return err
	}
	return os.NewSyscallError("mount", unix.Mount("/proc/thread-self/ns/net", path, "", unix.MS_BIND, ""))
}
