package inside

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// isLockHeld reports whether the process that backgroundScript started is alive.
func (f *fixture) isLockHeld(t *testing.T) bool {
	file, err := os.Open(f.root + "/shared/lock")
	requireNoError(t, err)
	defer file.Close()
	err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if !errors.Is(err, unix.EWOULDBLOCK) {
		requireNoError(t, err)
	}
	return err != nil
}

// getDaemonPID starts the daemon if there is none.
func (f *fixture) getDaemonPID(t *testing.T) int {
	return decodeJSON[protocol.AuthorityInfo](t, f.getOutput(t, "ace-assign", "authority", "status", "--json")).PID
}

func killProcess(t *testing.T, pid int) {
	process, err := linuxsec.Pin(pid)
	requireNoError(t, err)
	defer process.Close()
	requireNoError(t, process.Signal(unix.SIGKILL), process.Wait(t.Context()))
}

func testNothingSurvives(t *testing.T, c *configuration) {
	s := c.getSurvey(t)
	if isHeld, proof := s.isLockHeld(t), s.attempt.WorkerScope.Proof; !s.wasLockHeld || isHeld || proof != protocol.ProofNoChildren {
		t.Errorf("the orphan was alive during the scope: %t, and after it: %t, with the proof %q", s.wasLockHeld, isHeld, proof)
	}
}

func testWorkerSurvivesDaemonRestart(t *testing.T, c *configuration) {
	s := c.getSurvey(t)
	if exit := s.attempt.WorkerScope.Exit; s.daemonPIDs[0] == s.daemonPIDs[1] || exit == nil || !exit.Success() || s.attempt.Head == "" {
		t.Errorf("with the daemon pids %v, the worker ended with %+v and the candidate %q", s.daemonPIDs, exit, s.attempt.Head)
	}
}

// taskList has the fields of ace-assign tasks --json that the tests use.
type taskList struct {
	Tasks []struct {
		Attempts   []protocol.AttemptID `json:"attempts"`
		WaitingFor protocol.Wait        `json:"waiting_for"`
	} `json:"tasks"`
}

func (f *fixture) listTasks(t *testing.T) *taskList {
	return decodeJSON[taskList](t, f.getOutput(t, "ace-assign", "tasks", "--json"))
}

func testKilledSlotHost(t *testing.T, c *configuration) {
	killSlotHost := func(c *configuration, expectedState string) (*fixture, *attempt) {
		f := newFixture(t, c, nil)
		shared, pauses := f.listenForPauses(t)
		done := f.startTask(t, backgroundScript+pauseScript, "--writable", shared)
		awaitPause(t, pauses, done, nil)
		var pid int
		_, err := fmt.Sscanf(f.showAttempt(t, f.listTasks(t).Tasks[0].Attempts[0]).listEventDetails("native_bound"), "worker, host pid %d", &pid)
		requireNoError(t, err)
		killProcess(t, pid)
		return f, awaitTask(t, done, expectedState)
	}
	f, a := killSlotHost(c, "failed")
	if isHeld := f.isLockHeld(t); isHeld || a.WorkerScope.Proof != protocol.ProofNamespaceEnded {
		t.Errorf("the orphan is alive: %t, with the proof %q, expected %s", isHeld, a.WorkerScope.Proof, protocol.ProofNamespaceEnded)
	}
	if f, _ = killSlotHost(c.withoutSandbox(), "uncertain"); !f.isLockHeld(t) {
		t.Error("with --sandbox off the orphan has ended too, so the test shows nothing")
	}
}
