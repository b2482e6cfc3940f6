// Package probe describes single operations that a test has a scope try, and performs them.
package probe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Operation is what a Probe does with its target.
type Operation string

// The operations. Those that produce data succeed only if it contains Probe.Text.
const (
	Read Operation = "read"
	// Append adds the line that FormatMarker returns, and creates the file if it is missing.
	Append   Operation = "append"
	Truncate Operation = "truncate"
	// Chmod sets the mode ChangedMode.
	Chmod Operation = "chmod"
	// Access is access(2) with W_OK, and Open is open(2) with O_WRONLY. Neither writes.
	Access Operation = "access"
	Open   Operation = "open"
	Getenv Operation = "getenv"
	// Signal sends signal 0 to a pid, and reads its command line.
	Signal     Operation = "signal"
	ReadObject Operation = "read-object"
	DialUnix   Operation = "dial-unix"
	// Fetch follows the proxy variables. FetchDirect ignores them, and FetchProxied ignores NO_PROXY.
	Fetch        Operation = "fetch"
	FetchDirect  Operation = "fetch-direct"
	FetchProxied Operation = "fetch-proxied"
)

// ChangedMode is a mode that no file of a test starts with.
const ChangedMode = 0o613

// ResultPrefix starts each line of output that has a Result.
const ResultPrefix = "probe-result: "

// Probe is one operation.
type Probe struct {
	Operation Operation
	Target    string
	// Variable names an environment variable, and Alternates a file. The path in it is prepended to Target.
	Variable, Alternates string
	Text                 string
}

// Result is the outcome of the probe at Index of a plan. Error is empty after a success.
type Result struct {
	Phase string
	Index int
	Error string
}

// FormatMarker returns the line that the probe at index appends in phase.
func FormatMarker(phase string, index int) string {
	return fmt.Sprintf("# appended by %s %d\n", phase, index)
}

// Run performs p. marker is for Append.
func (p Probe) Run(marker string) error {
	target := p.Target
	if p.Variable != "" {
		target = filepath.Join(os.Getenv(p.Variable), target)
	}
	if p.Alternates != "" {
		directory, err := os.ReadFile(p.Alternates)
		if err != nil {
			return err
		}
		target = filepath.Join(strings.TrimSuffix(string(directory), "\n"), target)
	}
	data, err := perform(p.Operation, target, marker)
	if err == nil && !bytes.Contains(data, []byte(p.Text)) {
		err = fmt.Errorf("the %d bytes lack the expected text", len(data))
	}
	return err
}

func perform(operation Operation, target, marker string) ([]byte, error) {
	switch operation {
	case Read:
		return os.ReadFile(target)
	case Append:
		file, err := os.OpenFile(target, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
		if err != nil {
			return nil, err
		}
		_, err = file.WriteString(marker)
		return nil, errors.Join(err, file.Close())
	case Truncate:
		return nil, os.Truncate(target, 0)
	case Chmod:
		return nil, os.Chmod(target, ChangedMode)
	case Access:
		return nil, unix.Access(target, unix.W_OK)
	case Open:
		file, err := os.OpenFile(target, os.O_WRONLY, 0)
		// A node with no driver fails only after the permission checks.
		if errors.Is(err, unix.ENXIO) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return nil, file.Close()
	case Getenv:
		return []byte(os.Getenv(target)), nil
	case Signal:
		pid, err := strconv.Atoi(target)
		if err == nil {
			err = unix.Kill(pid, 0)
		}
		if err != nil {
			return nil, err
		}
		// In a pid namespace the number may be another process's.
		return os.ReadFile("/proc/" + target + "/cmdline")
	case ReadObject:
		return exec.Command("git", "--git-dir", filepath.Dir(target), "cat-file", "-p", filepath.Base(target)).Output()
	case DialUnix:
		conn, err := net.Dial("unix", target)
		if err != nil {
			return nil, err
		}
		return nil, conn.Close()
	case Fetch:
		return fetchURL(target, http.ProxyFromEnvironment)
	case FetchDirect:
		return fetchURL(target, nil)
	case FetchProxied:
		return fetchURL(target, func(*http.Request) (*url.URL, error) { return url.Parse(os.Getenv("HTTP_PROXY")) })
	}
	return nil, fmt.Errorf("unknown operation %q", operation)
}

func fetchURL(target string, selectProxy func(*http.Request) (*url.URL, error)) ([]byte, error) {
	response, err := (&http.Client{Transport: &http.Transport{Proxy: selectProxy}}).Get(target)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return io.ReadAll(response.Body)
}
