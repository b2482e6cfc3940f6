// Command sandbox-probe is what the workers and checks of the sandbox's acceptance suite run.
//
//	sandbox-probe run PLAN PHASE            performs the probes in the JSON file PLAN, and prints each result
//	sandbox-probe pause SOCKET              connects to SOCKET, and returns when the test closes the connection
//	sandbox-probe serve ADDRESS [SOCKET]    listens on ADDRESS, pauses, and requires its own response from there
//	sandbox-probe without-landlock ARG...   executes a command for which the kernel has no Landlock
package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/integration/isolation/probe"
)

func main() {
	err := fmt.Errorf("invalid arguments %q", os.Args[1:])
	switch args := os.Args[1:]; {
	case len(args) == 3 && args[0] == "run":
		err = runPlan(args[1], args[2])
	case len(args) == 2 && args[0] == "pause":
		err = awaitRelease(args[1])
	case len(args) >= 2 && args[0] == "serve":
		err = serveOnce(args[1], args[2:])
	case len(args) >= 2 && args[0] == "without-landlock":
		err = executeWithoutLandlock(args[1:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox-probe:", err)
		os.Exit(1)
	}
}

func runPlan(path, phase string) error {
	document, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var probes []probe.Probe
	if err := json.Unmarshal(document, &probes); err != nil {
		return err
	}
	var output []byte
	for index, p := range probes {
		result := probe.Result{Phase: phase, Index: index}
		if err := p.Run(probe.FormatMarker(phase, index)); err != nil {
			result.Error = err.Error()
		}
		line, err := json.Marshal(result)
		if err != nil {
			return err
		}
		output = fmt.Appendf(output, "%s%s\n", probe.ResultPrefix, line)
	}
	_, err = os.Stdout.Write(output)
	return err
}

func awaitRelease(socket string) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.Copy(io.Discard, conn)
	return err
}

func serveOnce(address string, sockets []string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	nonce := rand.Text()
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, nonce) }))
	}()
	for _, socket := range sockets {
		if err := awaitRelease(socket); err != nil {
			return err
		}
	}
	return probe.Probe{Operation: probe.Fetch, Target: "http://" + address, Text: nonce}.Run("")
}

// executeWithoutLandlock installs a seccomp filter that fails landlock_create_ruleset with ENOSYS.
func executeWithoutLandlock(argv []string) error {
	program, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	header := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&header))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return unix.Exec(program, argv, os.Environ())
}
