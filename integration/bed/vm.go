package bed

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const qemu = "qemu-system-x86_64"

// runInVM uses software emulation, which behaves the same on every machine and
// needs no nested virtualization. Unless the job has a disk, writes go to a file that is already unlinked.
func runInVM(ctx context.Context, built artifacts, j job) (int, error) {
	// The kernel hands the words that it does not know to PID 1 as its environment.
	kernelArgs := append(j.initEnvironment(),
		"console=ttyS0", "quiet", "panic=-1", "systemd.unit=bed.target", "systemd.show_status=error",
		// These cost seconds, or misfire, when the CPU is emulated.
		"mitigations=off", "norandmaps", "cryptomgr.notests", "no_timer_check", "tsc=reliable",
	)
	drive := "snapshot=on,file=" + optionValue(filepath.Join(built.disk, "root.img"))
	if j.disk != "" {
		drive = "file=" + optionValue(j.disk)
	}
	// A second emulated processor costs more than it gives, and random addresses would have all code translated again at each exec.
	cmd := exec.CommandContext(ctx, qemu,
		"-machine", "q35", "-accel", "tcg", "-cpu", "qemu64", "-smp", "1", "-m", "1024",
		"-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
		"-kernel", filepath.Join(built.kernel, "vmlinux"),
		"-initrd", filepath.Join(built.kernel, "initrd"),
		"-append", strings.Join(kernelArgs, " "),
		"-drive", "format=raw,if=virtio,"+drive,
		"-virtfs", "local,mount_tag=bed,security_model=none,multidevs=remap,path="+optionValue(j.dir),
		"-device", "virtio-rng-pci",
		"-chardev", "file,id=console,path=/dev/stderr", "-serial", "chardev:console",
		"-chardev", "file,id=output,path=/dev/stdout",
		"-device", "virtio-serial-pci", "-device", "virtserialport,chardev=output,nr=1",
	)
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	return boot(ctx, cmd, j)
}

// optionValue escapes the commas that would otherwise end a qemu option.
func optionValue(s string) string { return strings.ReplaceAll(s, ",", ",,") }
