package scope_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ace-authority/ace/daemon/internal/daemontest"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/scope"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

const attemptID protocol.AttemptID = "attempt"

var (
	errInjected = errors.New("injected driver failure")
	workerRef   = scope.Ref{Attempt: attemptID, Scope: protocol.WorkerScope}
)

type fixture struct{ *daemontest.Authority }

func newFixture(t *testing.T) fixture {
	t.Parallel()
	return fixture{daemontest.NewAuthority(t)}
}

// reserveScope does what the handler of reserve_attempt does in a running daemon.
func (f fixture) reserveScope() {
	f.StartControllers()
	f.Controllers.StartController(f.ReserveAttempt(attemptID))
}

// launchScope returns once the slot host is bound.
func (f fixture) launchScope() {
	f.reserveScope()
	f.WaitForStage(attemptID, protocol.StageNativeBound)
}

// stopDaemon stops the controller and consumes its exit.
func (f fixture) stopDaemon() {
	f.StopControllers()
	daemontest.Receive(f.T, f.ControllerExits, "the stopped controller's exit")
}

func (f fixture) terminateAttempt() {
	f.RequireNoError(f.Engine.MutateInternal("terminate_attempt", attemptID, func(a *ledger.Attempt) (record.Events, error) { return a.Terminate(protocol.Terminated) }))
}

// failFirstCall makes the first call of method return err.
func (f fixture) failFirstCall(method string, err error) {
	var failed atomic.Bool
	f.Driver.OnCall = func(_ context.Context, called string) error {
		if called == method && !failed.Swap(true) {
			return err
		}
		return nil
	}
}

func (f fixture) getSpoolPath() string { return filepath.Join(f.SpoolDir, workerRef.String()+".log") }

// waitForExit returns the attempt once its controller has returned, having made exactly expectedCalls.
func (f fixture) waitForExit(expectedCalls ...string) *ledger.Attempt {
	f.Helper()
	daemontest.Receive(f.T, f.ControllerExits, "the controller's exit")
	if calls := f.Driver.GetCalls(); !slices.Equal(calls, expectedCalls) {
		f.Errorf("the driver's calls are %q, expected %q", calls, expectedCalls)
	}
	return f.GetAttempt(attemptID)
}

// requireClosed checks that the worker's scope is released with expectedProof, and that its log contains expectedText.
func (f fixture) requireClosed(attempt *ledger.Attempt, expectedProof protocol.Proof, expectedText string) {
	f.Helper()
	worker := attempt.Scopes[0]
	if !worker.Closed || worker.Proof != expectedProof {
		f.Fatalf("the scope is %+v, expected it closed with the proof %s", worker.ScopeStatus, expectedProof)
	}
	var id journal.ObjectID
	f.RequireNoError(id.UnmarshalText([]byte(worker.Log.ID)))
	reader, _, err := f.Journal.OpenPayload(id)
	f.RequireNoError(err)
	defer reader.Close()
	if log, err := io.ReadAll(reader); err != nil || !strings.Contains(string(log), expectedText) {
		f.Errorf("the log is %q with the error %v, expected it to contain %q", log, err, expectedText)
	}
}

func TestIntentIsJournaledBeforeEachDriverCall(t *testing.T) {
	f := newFixture(t)
	f.Driver.OnCall = func(_ context.Context, method string) error {
		worker := f.Engine.ListActiveAttempts()[0].Scopes[0]
		if method == "Start" && worker.Stage != protocol.StageAdmitted || method == "ProveEmpty" && !worker.Sealed || method == "RemoveResources" && worker.Proof == "" {
			t.Errorf("%s was called on the scope %+v", method, worker.ScopeStatus)
		}
		return nil
	}
	f.launchScope()
	f.RequireNoError(f.Controllers.GetSpool(workerRef).Append(0, []byte("output")))
	released := f.Controllers.WatchRelease()
	f.terminateAttempt()
	f.requireClosed(f.waitForExit("BindParent", "Start", "ProveEmpty", "RemoveResources"), protocol.ProofNoChildren, "output")
	daemontest.Receive(t, released, "the announcement of the release")
	if _, err := os.Stat(f.getSpoolPath()); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("stat of the spool returned %v, expected it to be removed", err)
	}
}

func TestFailedLaunchClosesTheScope(t *testing.T) {
	for method, expectedCalls := range map[string][]string{"BindParent": {"BindParent", "ProveEmpty", "RemoveResources"}, "Start": {"BindParent", "Start", "ProveEmpty", "RemoveResources"}} {
		t.Run(method, func(t *testing.T) {
			f := newFixture(t)
			f.failFirstCall(method, errInjected)
			f.reserveScope()
			attempt := f.waitForExit(expectedCalls...)
			if f.requireClosed(attempt, protocol.ProofNeverBound, errInjected.Error()); attempt.StopCause != protocol.LaunchFailed {
				t.Errorf("StopCause is %q, expected %s", attempt.StopCause, protocol.LaunchFailed)
			}
		})
	}
}

func TestFailedStopIsRetried(t *testing.T) {
	for method, expectedCalls := range map[string][]string{"ProveEmpty": {"ProveEmpty", "ProveEmpty", "RemoveResources"}, "RemoveResources": {"ProveEmpty", "RemoveResources", "RemoveResources"}} {
		t.Run(method, func(t *testing.T) {
			f := newFixture(t)
			f.failFirstCall(method, errInjected)
			f.launchScope()
			f.terminateAttempt()
			f.requireClosed(f.waitForExit(append([]string{"BindParent", "Start"}, expectedCalls...)...), protocol.ProofNoChildren, "")
		})
	}
}

func TestDeadHostWithNoProofMakesTheAttemptUncertain(t *testing.T) {
	f := newFixture(t)
	f.failFirstCall("ProveEmpty", scope.UnprovableError(protocol.HostLost))
	f.launchScope()
	f.Driver.KillHost()
	attempt, expected := f.waitForExit("BindParent", "Start", "ProveEmpty", "RemoveResources"), protocol.Outcome{State: protocol.Uncertain, Cause: protocol.HostLost}
	if attempt.Outcome != expected || attempt.Scopes[0].Closed {
		t.Errorf("the outcome is %v and the scope %+v, expected %v and an unreleased scope", attempt.Outcome, attempt.Scopes[0].ScopeStatus, expected)
	}
}

func TestSpoolThatCannotBeCreatedFailsTheLaunch(t *testing.T) {
	f := newFixture(t)
	f.RequireNoError(os.MkdirAll(filepath.Join(f.getSpoolPath(), "entry"), 0o700))
	f.reserveScope()
	attempt := f.waitForExit("ProveEmpty", "RemoveResources")
	if f.requireClosed(attempt, protocol.ProofNeverBound, "is a directory"); attempt.StopCause != protocol.LaunchFailed {
		t.Errorf("StopCause is %q, expected %s", attempt.StopCause, protocol.LaunchFailed)
	}
}

func TestAdoptedScopeKeepsItsOutputWhileTheSpoolCannotBeOpened(t *testing.T) {
	f := newFixture(t)
	emptyCalls := make(chan struct{})
	f.Driver.OnCall = func(ctx context.Context, method string) error {
		if method == "ProveEmpty" {
			select {
			case emptyCalls <- struct{}{}:
			case <-ctx.Done():
			}
		}
		return nil
	}
	f.launchScope()
	f.RequireNoError(f.Controllers.GetSpool(workerRef).Append(0, []byte("output")))
	f.stopDaemon()
	path, savedPath := f.getSpoolPath(), filepath.Join(f.SpoolDir, "saved")
	f.RequireNoError(errors.Join(os.Rename(path, savedPath), os.Symlink(path, path)))

	f.StartControllers()
	if err := f.Controllers.GetSpool(workerRef).Append(6, []byte("more")); !errors.Is(err, protocol.EvidenceUnavailable) {
		t.Errorf("Append returned %v, expected %s, on which a slot host retries", err, protocol.EvidenceUnavailable)
	}
	f.terminateAttempt()
	daemontest.Receive(t, emptyCalls, "the first call of Empty")
	daemontest.Receive(t, emptyCalls, "the retry of Empty")
	f.RequireNoError(os.Rename(savedPath, path))
	for closed := false; !closed; {
		select {
		case <-emptyCalls:
		case <-f.ControllerExits:
			closed = true
		}
	}
	f.requireClosed(f.GetAttempt(attemptID), protocol.ProofNoChildren, "output")
}

func TestScopeClosesAfterItsSpoolDirectoryWasRemoved(t *testing.T) {
	f := newFixture(t)
	f.launchScope()
	f.stopDaemon()
	f.RequireNoError(os.RemoveAll(f.SpoolDir))
	f.StartControllers()
	f.terminateAttempt()
	f.requireClosed(f.waitForExit("BindParent", "Start", "ProveEmpty", "RemoveResources"), protocol.ProofNoChildren, "no such file")
}

func TestNextDaemonResumesAtEachDriverCall(t *testing.T) {
	for _, test := range []struct {
		interruptedMethod string
		expectedCalls     []string
		expectedProof     protocol.Proof
	}{
		{"BindParent", []string{"BindParent", "BindParent", "Start", "ProveEmpty", "RemoveResources"}, protocol.ProofNoChildren},
		// A start that was admitted is never repeated.
		{"Start", []string{"BindParent", "Start", "ProveEmpty", "RemoveResources"}, protocol.ProofNeverBound},
		{"ProveEmpty", []string{"BindParent", "Start", "ProveEmpty", "ProveEmpty", "RemoveResources"}, protocol.ProofNoChildren},
		{"RemoveResources", []string{"BindParent", "Start", "ProveEmpty", "RemoveResources", "RemoveResources"}, protocol.ProofNoChildren},
	} {
		t.Run(test.interruptedMethod, func(t *testing.T) {
			f := newFixture(t)
			reached := make(chan struct{})
			f.Driver.OnCall = func(ctx context.Context, method string) error {
				if method != test.interruptedMethod {
					return nil
				}
				close(reached)
				<-ctx.Done()
				return ctx.Err()
			}
			terminateWhenBound := func() {
				f.WaitForStage(attemptID, protocol.StageNativeBound)
				f.terminateAttempt()
			}
			if f.reserveScope(); test.interruptedMethod == "ProveEmpty" || test.interruptedMethod == "RemoveResources" {
				terminateWhenBound()
			}
			daemontest.Receive(t, reached, "the call of "+test.interruptedMethod)
			f.stopDaemon()
			f.Driver.OnCall = nil
			if f.StartControllers(); test.interruptedMethod == "BindParent" {
				terminateWhenBound()
			}
			f.requireClosed(f.waitForExit(test.expectedCalls...), test.expectedProof, "")
		})
	}
}

func TestScopeOfAnEarlierBootIsProvedEmptyWithoutTheDriver(t *testing.T) {
	f := newFixture(t)
	f.CreateAttempt(attemptID, record.AttemptReserved{Launcher: protocol.Process{PID: 10, StartedAt: "linux:earlier-boot:1"}}, record.ScopeReserved{Scope: protocol.WorkerScope})
	f.StartControllers()
	attempt, expected := f.waitForExit("RemoveResources"), protocol.Outcome{State: protocol.Failed, Cause: protocol.Rebooted}
	if f.requireClosed(attempt, protocol.ProofRebooted, ""); attempt.Outcome != expected {
		t.Errorf("the outcome is %v, expected %v", attempt.Outcome, expected)
	}
}
