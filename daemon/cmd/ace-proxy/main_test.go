package main

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/daemon/internal/proxywire"
	"github.com/ace-authority/ace/linuxsec"
)

const (
	// envRole is "proxy" where the test binary runs main, and "tests" inside the namespaces.
	envRole = "ACE_TEST_PROXY_ROLE"
	// privateIP is a second address of the namespace's loopback interface.
	privateIP = "10.1.2.3"
	hostsFile = "127.0.0.1 localhost loopback.test\n" + privateIP + " private.test\n"
	ioTimeout = time.Minute
)

// namespaceErr is why the tests cannot run.
var namespaceErr error

// TestMain runs the tests in user, mount and network namespaces, where every address and name is the tests' own.
func TestMain(m *testing.M) {
	switch os.Getenv(envRole) {
	case "proxy":
		main()
		return
	case "tests":
		namespaceErr = configureNamespaces()
	default:
		cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), envRole+"=tests"), os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
		if namespaceErr = cmd.Run(); cmd.ProcessState != nil {
			os.Exit(cmd.ProcessState.ExitCode())
		}
	}
	m.Run()
}

func configureNamespaces() error {
	directory, err := os.MkdirTemp("", "ace-proxy-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	socket, socketErr := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	alias, err := unix.NewIfreq("lo:1")
	if err := errors.Join(socketErr, err); err != nil {
		return err
	}
	defer unix.Close(socket)
	path := filepath.Join(directory, "hosts")
	return errors.Join(
		linuxsec.RaiseLoopback(), alias.SetInet4Addr(net.ParseIP(privateIP).To4()), unix.IoctlIfreq(socket, unix.SIOCSIFADDR, alias),
		os.WriteFile(path, []byte(hostsFile), 0o644), unix.Mount(path, "/etc/hosts", "", unix.MS_BIND, ""),
	)
}

func checkError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listenTCP listens on a free port of ip. It skips the test outside the namespaces.
func listenTCP(t *testing.T, ip string) (listener *net.TCPListener, port int) {
	t.Helper()
	if namespaceErr != nil && os.Getenv("ACE_TEST_NO_SKIP") == "1" {
		t.Fatalf("ACE_TEST_NO_SKIP=1 forbids skipping: %v", namespaceErr)
	} else if namespaceErr != nil {
		t.Skipf("skipping, since user namespaces are unavailable: %v", namespaceErr)
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(ip)})
	checkError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).Port
}

// startServer calls handle for each connection to a free port of ip, and returns the port.
func startServer(t *testing.T, ip string, handle func(net.Conn)) int {
	listener, port := listenTCP(t, ip)
	go acceptConnections(listener, handle)
	return port
}

func acceptConnections(listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			handle(conn)
		}()
	}
}

// serveGreeting responds to one HTTP request with the body "hello".
func serveGreeting(conn net.Conn) {
	if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 5\r\n\r\nhello")
	}
}

// proxyProcess is a running ace-proxy --local. The test is its slot host.
type proxyProcess struct {
	t *testing.T
	// addresses has those of the HTTP listener and then of the forwarded listeners.
	addresses []string
	encoder   *gob.Encoder
	decoder   *gob.Decoder
	// stop closes stdin and waits for the exit.
	stop func() error

	mu      sync.Mutex
	reports []proxywire.Report
}

// startUnacknowledgedProxy starts a proxy whose reports the caller must read.
func startUnacknowledgedProxy(t *testing.T, config proxywire.Config, environment ...string) *proxyProcess {
	p := &proxyProcess{t: t}
	cmd := exec.Command("/proc/self/exe", "--local")
	cmd.Env, cmd.Stderr = append([]string{envRole + "=proxy"}, environment...), os.Stderr
	for range 1 + len(config.ForwardedPorts) {
		listener, _ := listenTCP(t, "127.0.0.1")
		file, err := listener.File()
		checkError(t, err)
		defer file.Close()
		cmd.ExtraFiles, p.addresses = append(cmd.ExtraFiles, file), append(p.addresses, listener.Addr().String())
	}
	stdin, stdinErr := cmd.StdinPipe()
	stdout, err := cmd.StdoutPipe()
	checkError(t, errors.Join(stdinErr, err, cmd.Start()))
	p.encoder, p.decoder = gob.NewEncoder(stdin), gob.NewDecoder(stdout)
	p.stop = sync.OnceValue(func() error { return errors.Join(stdin.Close(), cmd.Wait()) })
	t.Cleanup(func() { checkError(t, p.stop()) })
	checkError(t, p.encoder.Encode(config))
	return p
}

// startProxy starts a proxy, and collects and acknowledges its reports.
func startProxy(t *testing.T, config proxywire.Config, environment ...string) *proxyProcess {
	p := startUnacknowledgedProxy(t, config, environment...)
	go func() {
		for {
			var report proxywire.Report
			if p.decoder.Decode(&report) != nil {
				return
			}
			p.mu.Lock()
			p.reports = append(p.reports, report)
			p.mu.Unlock()
			_ = p.encoder.Encode(true)
		}
	}()
	return p
}

func (p *proxyProcess) expectReports(expected ...proxywire.Report) {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(p.reports, expected) {
		p.t.Errorf("the reports are %q, expected %q", p.reports, expected)
	}
}

func (p *proxyProcess) dialListener(index int) *net.TCPConn {
	p.t.Helper()
	conn, err := net.Dial("tcp", p.addresses[index])
	checkError(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close() })
	checkError(p.t, conn.SetDeadline(time.Now().Add(ioTimeout)))
	return conn.(*net.TCPConn)
}

// fetchResponse requests / from destination with method, and returns all that the proxy sent. A CONNECT is followed by a GET.
func (p *proxyProcess) fetchResponse(method, destination string) string {
	p.t.Helper()
	conn := p.dialListener(0)
	request := fmt.Sprintf("%s http://%s/ HTTP/1.0\r\n\r\n", method, destination)
	if method == http.MethodConnect {
		request = fmt.Sprintf("CONNECT %s HTTP/1.0\r\n\r\nGET / HTTP/1.0\r\n\r\n", destination)
	}
	_, writeErr := io.WriteString(conn, request)
	response, err := io.ReadAll(conn)
	checkError(p.t, errors.Join(writeErr, err))
	return string(response)
}
