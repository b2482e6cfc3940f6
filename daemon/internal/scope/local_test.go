package scope_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/ace-authority/ace/daemon/internal/daemontest"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/scope"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
	"github.com/ace-authority/ace/protocol/record"
)

// localHost is the test's own process as the slot host of a local scope.
type localHost struct {
	*testing.T
	driver   scope.Local
	state    *ledger.Scope
	listener *linuxsec.Listener
}

func newLocalHost(t *testing.T) *localHost {
	h := &localHost{T: t, driver: scope.Local{Layout: config.Local{GitDir: t.TempDir()}}, state: &ledger.Scope{Native: protocol.Native{Server: daemontest.GetProcess(t, os.Getpid())}}}
	err := os.MkdirAll(h.driver.Layout.Runtime(), 0o700)
	if err == nil {
		h.listener, err = linuxsec.Listen(h.driver.GetSocketPath(workerRef))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.listener.Close() })
	return h
}

// answerOnce serves one connection in the background. With a nil response it closes the connection unanswered.
func (h *localHost) answerOnce(response *native.Response) {
	go func() {
		conn, err := h.listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		if native.Read(conn, new(native.Request)) == nil && response != nil {
			_ = native.Write(conn, response)
		}
	}()
}

func (h *localHost) emptyScope() (record.Closure, error) {
	return h.driver.ProveEmpty(h.Context(), workerRef, h.state)
}

func TestTransientErrorDoesNotLoseALiveHost(t *testing.T) {
	h := newLocalHost(t)
	var descriptorErr error
	daemontest.RunWithoutDescriptors(t, func() { _, descriptorErr = h.emptyScope() })
	if !errors.Is(descriptorErr, syscall.EMFILE) {
		t.Errorf("with no descriptors Empty returned %v, expected EMFILE", descriptorErr)
	}
	h.answerOnce(nil)
	_, closedErr := h.emptyScope()
	for _, err := range []error{descriptorErr, closedErr} {
		if _, unprovable := errors.AsType[scope.UnprovableError](err); err == nil || unprovable {
			t.Errorf("Empty returned %v, expected an error that the controller retries", err)
		}
	}
	h.answerOnce(&native.Response{Result: &native.Result{Type: native.ScopeEmpty}})
	if closure, err := h.emptyScope(); err != nil || closure.Proof != protocol.ProofNoChildren {
		t.Errorf("the retry returned %+v and %v, expected the proof %s", closure, err, protocol.ProofNoChildren)
	}
}

func TestPermanentErrorLosesTheHost(t *testing.T) {
	for name, injectFault := range map[string]func(*localHost){
		"process exited":  func(h *localHost) { h.state.Native.Server.StartedAt += "0" },
		"socket removed":  func(h *localHost) { _ = os.Remove(h.driver.GetSocketPath(workerRef)) },
		"listener closed": func(h *localHost) { _ = h.listener.Close() },
		"socket replaced": func(h *localHost) { h.state.Native.Server = daemontest.GetProcess(h.T, os.Getppid()) },
		"request refused": func(h *localHost) { h.answerOnce(&native.Response{Error: &native.Error{Code: "invalid_request"}}) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newLocalHost(t)
			injectFault(h)
			if _, err := h.emptyScope(); !errors.Is(err, scope.UnprovableError(protocol.HostLost)) {
				t.Errorf("Empty returned %v, expected %s", err, protocol.HostLost)
			}
		})
	}
}

// startProcess returns a child that runs until it is killed, or until the test ends.
func startProcess(t *testing.T) protocol.Process {
	t.Helper()
	cmd := exec.Command("cat")
	stdin, err := cmd.StdinPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	})
	return daemontest.GetProcess(t, cmd.Process.Pid)
}

func TestNamespaceIsEndedWithoutItsHost(t *testing.T) {
	for name, injectFault := range map[string]func(*localHost) context.Context{
		"host exited": func(h *localHost) context.Context {
			h.state.Native.Server.StartedAt += "0"
			return h.Context()
		},
		"socket removed": func(h *localHost) context.Context {
			_ = os.Remove(h.driver.GetSocketPath(workerRef))
			return h.Context()
		},
		"no child recorded": func(h *localHost) context.Context {
			h.state.Child = protocol.Process{}
			return h.Context()
		},
		"deadline passed": func(h *localHost) context.Context {
			ctx, cancel := context.WithDeadline(h.Context(), time.Time{})
			h.Cleanup(cancel)
			return ctx
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newLocalHost(t)
			h.state.Isolation, h.state.Native.Server, h.state.Child = protocol.IsolationNamespaces, startProcess(t), startProcess(t)
			if closure, err := h.driver.ProveEmpty(injectFault(h), workerRef, h.state); err != nil || closure.Proof != protocol.ProofNamespaceEnded {
				t.Fatalf("ProveEmpty returned %+v and %v, expected the proof %s", closure, err, protocol.ProofNamespaceEnded)
			}
			for _, process := range []protocol.Process{h.state.Child, h.state.Native.Server} {
				if linuxsec.IsAlive(linuxsec.Identity(process)) {
					t.Errorf("pid %d is alive after the proof", process.PID)
				}
			}
		})
	}
}

func TestNothingIsKilledAtAnotherLevelOrInAShutdown(t *testing.T) {
	canceledCtx, cancel := context.WithCancel(t.Context())
	cancel()
	for isolation, ctx := range map[protocol.Isolation]context.Context{protocol.IsolationLandlock: t.Context(), protocol.IsolationNamespaces: canceledCtx} {
		h := newLocalHost(t)
		h.state.Isolation, h.state.Native.Server, h.state.Child = isolation, startProcess(t), startProcess(t)
		if closure, err := h.driver.ProveEmpty(ctx, workerRef, h.state); err == nil || !linuxsec.IsAlive(linuxsec.Identity(h.state.Child)) {
			t.Errorf("at the level %s ProveEmpty returned %+v and %v, expected an error and a live child", isolation, closure, err)
		}
	}
}
