package hosts

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/integration/bed"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/linuxsec"
)

// envFetched marks the second start of the test binary.
const envFetched = "ACE_TEST_HOSTS_FETCHED"

// notOffline is why the tests have no network namespace of their own, and so cannot run.
var notOffline error

func TestMain(m *testing.M) {
	if err := goOffline(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	if notOffline != nil {
		os.Exit(m.Run())
	}
	sandbox.Main(m)
}

// goOffline fetches what the tests need, and then starts this program again where there is only loopback.
func goOffline() error {
	if os.Getenv(envFetched) != "" {
		if offline, err := linuxsec.OnlyLoopback(); !offline {
			return errors.Join(fmt.Errorf("there is still a network; unset %s", envFetched), err)
		}
		return linuxsec.RaiseLoopback()
	}
	// Other goroutines keep the network. This thread's namespace is the one that outlives the exec.
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		notOffline = fmt.Errorf("a network namespace cannot be made: %w; run as root", err)
		return nil
	}
	var fetch errgroup.Group
	fetch.Go(func() error {
		if output, err := exec.Command("go", "list", "-deps", "github.com/ace-authority/ace/...").CombinedOutput(); err != nil {
			return fmt.Errorf("download the modules: %w\n%s", err, output)
		}
		return nil
	})
	if dir, err := installation(); err == nil {
		fetch.Go(func() error { return install(dir) })
		if bed.Unavailable(bed.Namespaces) == nil {
			fetch.Go(func() error { return bed.Build(context.Background(), bed.Namespaces) })
		}
	}
	if err := fetch.Wait(); err != nil {
		return err
	}
	return syscall.Exec("/proc/self/exe", os.Args, append(os.Environ(), envFetched+"=1"))
}

// need skips the test if it lacks something. With ACE_TEST_NO_SKIP=1 it fails the test instead.
func need(t *testing.T, lack error) {
	t.Helper()
	if lack != nil && os.Getenv("ACE_TEST_NO_SKIP") == "1" {
		t.Fatalf("ACE_TEST_NO_SKIP=1 forbids skipping: %v", lack)
	} else if lack != nil {
		t.Skipf("skipping: %v", lack)
	}
}
