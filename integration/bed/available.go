package bed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// tool is a program that the host needs, and the Debian package that has it.
type tool struct{ program, debianPackage string }

var (
	commonTools = []tool{{"mmdebstrap", "mmdebstrap"}, {"mount", "mount"}, {"pivot_root", "util-linux"}}
	vmTools     = []tool{{qemu, "qemu-system-x86"}, {"mke2fs", "e2fsprogs"}, {"xz", "xz-utils"}, {"zstd", "zstd"}}
)

// Require skips the test, saying why, if this machine cannot run the bed.
// With ACE_TEST_NO_SKIP=1 it fails the test instead.
func Require(t testing.TB, kind Kind) {
	t.Helper()
	err := Unavailable(kind)
	switch {
	case err == nil:
	case os.Getenv("ACE_TEST_NO_SKIP") == "1":
		t.Fatalf("ACE_TEST_NO_SKIP=1 forbids skipping the %s bed: %v", kind, err)
	default:
		t.Skipf("skipping the %s bed: %v", kind, err)
	}
}

// Unavailable returns nil if this machine can build and run the bed, and
// otherwise the reason that it cannot.
func Unavailable(kind Kind) error {
	if !slices.Contains(Kinds(), kind) {
		return fmt.Errorf("there is no bed %q; choose one of %v", kind, Kinds())
	}
	if os.Geteuid() != 0 {
		return errors.New("beds need root to install packages and to mount; run as root")
	}
	if !mayMount() {
		return errors.New("beds need CAP_SYS_ADMIN to mount; run on the host or in a privileged container")
	}
	if osRelease("ID") != "debian" || osRelease("VERSION_CODENAME") == "" {
		return errors.New("beds are built from this machine's apt sources; run on a Debian release")
	}
	if kind == Namespaces {
		if _, err := ownCgroup(); err != nil {
			return err
		}
		return missingTools(commonTools)
	}
	if runtime.GOARCH != "amd64" || osRelease("VERSION_ID") != "12" {
		return errors.New("the VMs boot kernels from this machine's apt sources; run on Debian 12 for amd64")
	}
	return missingTools(slices.Concat(commonTools, vmTools))
}

func missingTools(tools []tool) error {
	var packages []string
	for _, t := range tools {
		if _, err := exec.LookPath(t.program); err != nil {
			packages = append(packages, t.debianPackage)
		}
	}
	if len(packages) > 0 {
		return fmt.Errorf("programs are missing from PATH; run: apt-get install %s", strings.Join(packages, " "))
	}
	return nil
}

func mayMount() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
}

// osRelease returns one field of /etc/os-release, or "" if there is none.
func osRelease(field string) string {
	text, _ := os.ReadFile("/etc/os-release")
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, field+"="); ok {
			return strings.Trim(value, "\"\n")
		}
	}
	return ""
}
