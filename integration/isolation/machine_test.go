package isolation

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// machineScript is pid 1 of new namespaces, so no process, mount or packet of the tests leaves them. It gives the tests
// a /srv and a /tmp of their own, and the toolchains at paths that an ordinary uid can reach.
const machineScript = `set -e
mount -t proc proc /proc
mkdir -m 755 srv srv/bin srv/go srv/rust srv/node
mkdir -m 1777 tmp
mount --bind "$1" srv/bin
mount --bind "$2" srv/go
mount --bind "$3" srv/rust
mount --bind "$4" srv/node
mount --rbind srv /srv
mount --bind tmp /tmp
cd /
PATH=/srv/bin:/usr/bin:/bin:/usr/sbin inside.test -test.v -test.run "$5"
exit $?
`

func TestMachine(t *testing.T) {
	toolchains, err := findToolchains()
	if err == nil && os.Geteuid() != 0 {
		err = fmt.Errorf("the suite mounts and changes uids, which needs root, got uid %d", os.Geteuid())
	}
	if err != nil && os.Getenv("ACE_TEST_NO_SKIP") == "1" {
		t.Fatalf("ACE_TEST_NO_SKIP=1 forbids skipping: %v", err)
	} else if err != nil {
		t.Skip(err)
	}
	buildDirectory := t.TempDir()
	suite.Build(t, buildDirectory)
	warmBuildCache(t, filepath.Join(buildDirectory, "bin", "go-build"))
	// What follows the configuration's name in -run selects among the promises.
	pattern := "TestPromises//" + append(strings.SplitN(flag.Lookup("test.run").Value.String(), "/", 3), "", "")[2]
	for _, name := range []string{"namespaces-root", "namespaces-user", "landlock-root", "landlock-user"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := append([]string{"-c", machineScript, "sh", filepath.Join(buildDirectory, "bin")}, toolchains...)
			cmd := exec.CommandContext(t.Context(), "sh", append(args, pattern)...)
			cmd.Dir, cmd.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH"), "ACE_TEST_CONFIGURATION=" + name}
			cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNET, Unshareflags: unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
			runtime.LockOSThread() // Pdeathsig follows the thread that forked.
			defer runtime.UnlockOSThread()
			output, err := cmd.CombinedOutput()
			if t.Logf("\n%s", output); err != nil || !bytes.Contains(output, []byte("--- PASS: TestPromises/"+name)) {
				t.Errorf("the promises did not pass; inside.test ended with error %v", err)
			}
		})
	}
}

// findToolchains returns the installation prefixes of Go, Rust and Node.js.
func findToolchains() (prefixes []string, err error) {
	for _, script := range []string{"go env GOROOT", "rustc --print sysroot", `node -p 'path.resolve(process.execPath, "../..")'`} {
		output, err := exec.Command("sh", "-c", script).Output()
		if err != nil {
			return nil, fmt.Errorf("%s: %w; .ci/run lists what the suite needs", script, err)
		}
		prefixes = append(prefixes, strings.TrimSpace(string(output)))
	}
	return prefixes, nil
}

// warmBuildCache compiles what go test needs of the standard library into directory, once for all configurations.
func warmBuildCache(t *testing.T, directory string) {
	cmd := exec.Command("go", "build", "testing", "testing/internal/testdeps")
	cmd.Env = append(os.Environ(), "GOCACHE="+directory, "GOFLAGS=-trimpath", "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
}
