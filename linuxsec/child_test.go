package linuxsec_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/ace-authority/ace/linuxsec"
)

// envChild makes the test binary play one of these parts.
const envChild = "LINUXSEC_TEST_CHILD"

var parts = map[string]func(arg string) error{
	// It hands its connection to a child of its own, and exits.
	"bequeath": func(path string) error {
		conn, err := dialPlainly(path)
		if err != nil {
			return err
		}
		socket, err := conn.File()
		if err != nil {
			return err
		}
		heir := exec.Command("sh", "-c", "read -r line; echo inherited")
		heir.Stdin, heir.Stdout = socket, socket
		if err := heir.Start(); err != nil {
			return err
		}
		_, err = io.ReadAll(os.Stdin)
		return err
	},
	// It adopts what a script leaves behind.
	"adopt": func(script string) error {
		if err := linuxsec.BecomeSubreaper(); err != nil {
			return err
		}
		cmd := exec.Command("sh", "-c", script)
		cmd.Stdout, cmd.ExtraFiles = os.Stdout, []*os.File{os.Stdin}
		if err := cmd.Run(); err != nil {
			return err
		}
		_, _ = os.Stdout.WriteString("orphaned\n")
		_, err := syscall.Wait4(-1, nil, 0, nil)
		return err
	},
	"exec": func(script string) error {
		shell, err := os.Open("/bin/sh")
		if err != nil {
			return err
		}
		return linuxsec.ExecSealed(shell, "sh", []byte(script), os.Environ())
	},
}

// dialPlainly connects without this package, however long the path is.
func dialPlainly(path string) (*net.UnixConn, error) {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))})
}

func TestMain(m *testing.M) {
	if part := os.Getenv(envChild); part != "" {
		if err := parts[part](os.Args[1]); err != nil {
			log.Fatal(err)
		}
		return
	}
	m.Run()
}

func child(part, arg string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], arg)
	cmd.Env, cmd.Stderr = append(os.Environ(), envChild+"="+part, "GORACE=atexit_sleep_ms=0"), os.Stderr
	return cmd
}

// start returns what ends cmd's standard input. That also happens when the test ends.
func start(t *testing.T, cmd *exec.Cmd) (stdin io.Closer) {
	t.Helper()
	stdin, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	})
	return stdin
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bounded turns a hang into a failure.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func listenIn(t *testing.T, dir string) (*linuxsec.Listener, string) {
	t.Helper()
	path := filepath.Join(dir, "socket")
	listener, err := linuxsec.Listen(path)
	check(t, err)
	context.AfterFunc(bounded(t), func() { _ = listener.Close() })
	return listener, path
}

func accept(t *testing.T, listener *linuxsec.Listener) *linuxsec.Conn {
	t.Helper()
	conn, err := listener.Accept()
	check(t, err)
	context.AfterFunc(bounded(t), func() { _ = conn.Close() })
	return conn
}
