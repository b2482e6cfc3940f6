package bed

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// runInNamespaces makes systemd PID 1 of new namespaces. When it is killed, the
// kernel ends every other process and drops every mount; only cgroups outlive it.
func runInNamespaces(ctx context.Context, built artifacts, j job) (status int, err error) {
	group, err := createCgroup(ctx)
	if err != nil {
		return -1, err
	}
	defer func() { err = errors.Join(err, removeCgroup(group)) }()

	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "namespace-init.sh", j.dir)
	cmd.Dir = built.root
	cmd.Env = append(j.initEnvironment(), "PATH="+os.Getenv("PATH"))
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		Unshareflags: unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP,
		UseCgroupFD:  true,
		CgroupFD:     int(group.Fd()),
	}
	return boot(ctx, cmd, j)
}
