package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

const (
	environmentSecret = "q7Zx9Kd2Lm4Np8Rs"
	fileSecret        = "w3Hb6Jc1Vt5Yg0Fe"
)

// newNotifyRepository returns a repository whose included .env has fileSecret.
func newNotifyRepository(t *testing.T) (top string) {
	t.Helper()
	top = t.TempDir()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", "git init -q; echo .env | tee .gitignore >.worktreeinclude; echo DB_PASSWORD="+fileSecret+" >.env")
	cmd.Dir = top
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return top
}

func performNotification(ctx context.Context, top, command string) *protocol.Error {
	action := notification
	action.Spec.Notify, action.Spec.Worktree = command, top
	environment := protocol.Environment{"PATH=" + os.Getenv("PATH"), "MY_API_TOKEN=" + environmentSecret}
	return Perform(ctx, nil, &Local{Layout: config.Local{GitDir: filepath.Join(top, ".git")}}, action, environment)
}

func TestNotificationErrorHasNoSecret(t *testing.T) {
	t.Parallel()
	top := newNotifyRepository(t)
	for command, expectedSuffix := range map[string]string{
		`echo "token $MY_API_TOKEN"`: "token ******", "cat .env": "DB_PASSWORD=******",
		fmt.Sprintf(`printf '%%0%dd%%s' 0 "$MY_API_TOKEN"`, maxNotifyErrorBytes-10): "0******",
	} {
		if failure := performNotification(t.Context(), top, command+" >&2; exit 1"); failure == nil || !strings.HasSuffix(failure.Message, expectedSuffix) {
			t.Errorf("%s: the failure is %v, expected the suffix %q", command, failure, expectedSuffix)
		}
	}
}

func TestFailureIsMaskedWithoutARepository(t *testing.T) {
	t.Parallel()
	p := &performer{
		backend:     &Local{Layout: config.Local{GitDir: filepath.Join(t.TempDir(), "missing")}},
		environment: protocol.Environment{"A_TOKEN=" + environmentSecret, "B_TOKEN=" + environmentSecret + "Suffix"},
	}
	failure := p.describeFailure(t.Context(), protocol.Invalid("a %sSuffix", environmentSecret).WithDetails([]string{"b " + environmentSecret}).WithNext("c %s", environmentSecret))
	if actual, expected := fmt.Sprint(failure.Message, failure.Details, failure.Next), "a ******[b ******]c ******"; actual != expected {
		t.Errorf("the failure is %q, expected %q", actual, expected)
	}
}

func TestNotificationLeavesNoBackgroundProcess(t *testing.T) {
	t.Parallel()
	for name, lastCommand := range map[string]string{"exit": "exit 0", "cancellation": "wait"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top := newNotifyRepository(t)
			path := filepath.Join(top, "fifo")
			if err := syscall.Mkfifo(path, 0o600); err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			results := make(chan *protocol.Error, 1)
			go func() { results <- performNotification(ctx, top, "exec >fifo; sleep 120 & echo; "+lastCommand) }()
			fifo, err := os.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer fifo.Close()
			_ = fifo.SetReadDeadline(time.Now().Add(eventTimeout))
			if _, err := fifo.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
			if name == "cancellation" {
				cancel()
			}
			if failure := <-results; (failure == nil) != (name == "exit") {
				t.Errorf("the failure is %v", failure)
			}
			// The end of the file means that every process that had it open has exited.
			if _, err := fifo.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
				t.Errorf("reading the background process's output gives %v, expected %v", err, io.EOF)
			}
		})
	}
}
