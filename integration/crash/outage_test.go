package crash

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// While the file long-outage exists, each process takes an outage to have lasted a year. So a finite retry timeout expires at once.
func TestTaskContinuesAfterAnOutageOfAnyLength(t *testing.T) {
	for point, programs := range map[string][]string{
		"ace-authorityd: before bind_child #1":   {"ace-runner", "ace-slot init"},
		"ace-authorityd: after ack_piece #1":     {"ace-runner", "ace-assign piece"},
		"ace-authorityd: after submit_result #1": {"ace-assign submit"},
		"ace-authorityd: before report_exit #2":  {"ace-slot host"},
	} {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, point)
			// The running daemon keeps its lock, and the next one cannot open it.
			f.Start(f.Command("ace-authorityd", "--local", f.Layout.GitDir)).Await("serving")
			f.Check(os.Remove(f.Layout.Lock()), os.Mkdir(f.Layout.Lock(), 0o700), os.WriteFile(filepath.Join(f.pointDirectory, "long-outage"), nil, 0o600))
			run := f.Start(f.Command(append([]string{"ace-assign"}, f.buildRunArguments("task.md", "exec ./worker.sh", "true")...)...))
			run.Await(`^ace: waiting: `)
			for _, program := range programs {
				inbed.WaitUntil(t, program+" has retried twice", func() bool { return f.countReachedPoint(program+": during outage") > 2 })
			}

			f.Check(os.Remove(f.Layout.Lock()))
			f.Succeeded(run.Wait(), []string{"ace-assign run"})
			f.requireOutcomes(map[string]expectation{"task": succeededOnce})
			if attempts := f.listSettledTasks()[0].Attempts; len(attempts) != 1 {
				t.Errorf("the task has the attempts %v, expected 1", attempts)
			}
		})
	}
}

func TestWaitContinuesTasksAfterDaemonAndRunnerAreKilledTogether(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.writeTask("library")
	f.submitDetached(f.writeTask("caller", "after: [library]"), "exec puppet", "true", "--retries", "1")
	worker := f.Meet()
	f.verifyState()
	f.KillDaemonAndRunner()

	if task, err := f.Client.GetTask(f.Context, protocol.GetTaskID(worker.Attempt)); err != nil || task.State != protocol.TaskRunning {
		t.Fatalf("the task is %+v with the error %v, expected it to be running", task, err)
	}
	worker.Output("./worker.sh")
	worker.Exit(0)
	_, err := f.Client.AwaitTask(f.Context, protocol.GetTaskID(worker.Attempt), func(task *protocol.Task) bool { return task.WaitingFor == protocol.WaitResume })
	f.Check(err)

	wait := f.Start(f.Command("ace-assign", "wait", "caller"))
	worker = f.Meet()
	worker.Output("sh", "-c", appendingWorker)
	worker.Exit(0)
	f.Succeeded(wait.Wait(), []string{"ace-assign wait"})
	f.requireOutcomes(map[string]expectation{"library": succeededOnce, "caller": succeededOnce})
}

func TestSubmissionThatAStopInterruptsGivesItsEnvironmentAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.Start(f.Command("ace-authorityd", "--local", f.Layout.GitDir)).Await("serving")
	daemonPID := f.Authority().PID
	// No runner starts while the test holds its lock, so the daemon holds its reply.
	runnerLock, err := linuxsec.TryLock(f.Layout.Runtime())
	f.Check(err)
	defer runnerLock.Close()
	run := f.Start(f.Command(append([]string{"ace-assign"}, f.buildRunArguments("task.md", "exec ./worker.sh", "true", "--detach")...)...))
	inbed.WaitUntil(t, "the task is journaled", func() bool { return f.countReachedPoint("ace-authorityd: after submit_tasks") == 1 })
	f.Kill(daemonPID, syscall.SIGTERM)
	inbed.WaitUntil(t, "the submission is repeated", func() bool { return f.countReachedPoint("ace-authorityd: receiving submit_tasks") == 2 })
	f.Check(runnerLock.Close())
	f.Succeeded(run.Wait(), []string{"ace-assign run"})
	f.requireOutcomes(map[string]expectation{"task": succeededOnce})
}

func (f *fixture) countReachedPoint(point string) int {
	return len(slices.DeleteFunc(f.listReachedPoints(), func(reached string) bool { return reached != point }))
}

func TestWaitDoesNotReplaceAnEnvironmentThatTheRunnerHolds(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.writeTask("library")
	f.submitDetached(f.writeTask("caller", "after: [library]"), "exec puppet", "true")
	worker, runnerPID := f.Meet(), f.GetRunnerPID()
	f.Check(syscall.Kill(runnerPID, syscall.SIGSTOP))
	f.Kill(f.Authority().PID, syscall.SIGKILL)
	command := f.Command("ace-assign", "wait", "caller")
	command.Env = append(slices.Clone(command.Env), "MARKER=that of wait")
	wait := f.Start(command)
	inbed.WaitUntil(t, "wait offers its environment", func() bool { return f.countReachedPoint("ace-authorityd: receiving provide_environment") > 0 })
	f.Check(syscall.Kill(runnerPID, syscall.SIGCONT))
	inbed.WaitUntil(t, "the offer is answered", func() bool { return f.countReachedPoint("ace-assign wait: after provide_environment") > 0 })

	// The next runner has only the daemon's environment.
	f.Kill(runnerPID, syscall.SIGKILL)
	worker.Output("./worker.sh")
	worker.Exit(0)
	worker = f.Meet()
	worker.Output("sh", "-c", appendingWorker)
	worker.Exit(0)
	f.Succeeded(wait.Wait(), []string{"ace-assign wait"})
	f.requireOutcomes(map[string]expectation{"library": succeededOnce, "caller": succeededOnce})
}
