package inbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

// Assign begins a command of the project that each suite installs.
const Assign = "ace-assign --project web "

// TaskFile holds a script for the installed worker.
func TaskFile(t *testing.T, task string) string {
	path := filepath.Join(OpenDir(t), "task.md")
	Check(t, os.WriteFile(path, []byte(task+"\n"), 0o644))
	return path
}

// Job is a command that makes an attempt.
type Job struct{ *Process }

// StartJob runs a task as root.
func StartJob(t *testing.T, task string) Job {
	t.Helper()
	return StartJobWith(t, "exec "+Assign+"run", task)
}

// StartJobWith gives a task to a command that ends in run and its flags.
func StartJobWith(t *testing.T, command, task string) Job {
	t.Helper()
	return Watch(Start(t, command+" --json --task "+TaskFile(t, task)))
}

// Watch keeps a failing test from leaving a slot taken.
func Watch(p *Process) Job {
	p.t.Cleanup(func() {
		if p.t.Failed() {
			_ = Shell(`for id in $(` + Assign + `status | awk '/running|reserved/ { print $1 }'); do timeout 20 ` + Assign + `terminate $id || true; done`)
			log, _ := exec.Command("journalctl", "--no-pager", "-n", "20", "-o", "cat").CombinedOutput()
			p.t.Logf("the system's log ends:\n%s", log)
		}
	})
	return Job{p}
}

// Attempt waits for the attempt's id.
func (j Job) Attempt() string { return j.Says(`(att-\w+)`) }

// Paused waits until the task has called pause.
func (j Job) Paused() Job {
	j.t.Helper()
	j.Says("^paused$")
	return j
}

// Resume lets a paused task go on.
func (j Job) Resume() Job {
	j.t.Helper()
	fifo, err := os.OpenFile("/proc/"+j.Says(`worker started as pid (\d+)`)+"/root/tmp/resume", os.O_WRONLY, 0)
	Check(j.t, err)
	defer fifo.Close()
	_, err = fifo.WriteString("\n")
	Check(j.t, err)
	return j
}

// Ends requires the outcome, and that the worker's scope is closed.
func (j Job) Ends(code int, state protocol.State, cause protocol.Cause) *protocol.Status {
	j.t.Helper()
	status := Decode[protocol.Status](j.t, j.Exits(code).Stdout.String())
	if status.Outcome != (protocol.Outcome{State: state, Cause: cause}) || !status.WorkerScope.Closed {
		j.Fail("did not end as %s %s with its scope closed", state, cause)
	}
	return status
}

// Succeeds requires that outcome.
func (j Job) Succeeds() *protocol.Status {
	j.t.Helper()
	return j.Ends(0, protocol.Succeeded, "")
}

// RunsItsTask is for a task that submits nothing, which spares the review.
func (j Job) RunsItsTask() Job {
	j.t.Helper()
	status := j.Ends(1, protocol.Failed, protocol.NoResult)
	if scope := status.WorkerScope; scope.Exit == nil || !scope.Exit.Success() || scope.Proof != protocol.ProofCgroupEmpty {
		j.Fail("did not run its task to the end")
	}
	return j
}
