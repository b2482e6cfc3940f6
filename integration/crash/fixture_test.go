package crash

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/integration/internal/puppet"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

// environmentMarker is the value of a variable of every command. Only the environment of its submission gives it to a task.
const environmentMarker = "made-up-environment-value-7c1e"

// The commands of a task. Each writes one line to the FIFO $EVENTS.
const (
	workerPrelude = `echo "worker $ACE_ATTEMPT_ID $MARKER" >"$EVENTS"; set -e; `
	reviewPrelude = `echo "review $ACE_ATTEMPT_ID $MARKER" >"$EVENTS"; `
	notifyCommand = `echo "notification $(cat)" >"$EVENTS"`
)

// fixture is a sandbox with crash points. It observes tasks through a FIFO, because a client would start a missing daemon.
type fixture struct {
	*sandbox.Sandbox
	pointDirectory string
	armedCount     int
	fifo           *os.File
	lines          *bufio.Scanner
	// startCounts has the number of starts under "worker ATTEMPT" and "review ATTEMPT".
	startCounts   map[string]int
	notifications []protocol.TaskEvent
	// repeatedCheckCount is how often an attempt may start its check again, as it does if the check's scope dies.
	repeatedCheckCount int
}

// newFixture makes the process that reaches any of armedPoints die there.
func newFixture(t *testing.T, armedPoints ...string) *fixture {
	return newFixtureIn(sandbox.New(t), armedPoints...)
}

// newFixtureIn is newFixture for a sandbox that the caller closes.
func newFixtureIn(box *sandbox.Sandbox, armedPoints ...string) *fixture {
	t := box.T
	f := &fixture{Sandbox: box, pointDirectory: filepath.Join(box.Shared, "crashpoints"), startCounts: map[string]int{}}
	fifoPath := filepath.Join(box.Shared, "events")
	f.Check(os.Mkdir(f.pointDirectory, 0o700), syscall.Mkfifo(fifoPath, 0o600))
	var err error
	f.fifo, err = os.OpenFile(fifoPath, os.O_RDWR, 0)
	f.Check(err)
	context.AfterFunc(f.Context, func() { _ = f.fifo.Close() })
	f.lines = bufio.NewScanner(f.fifo)
	f.Env[0] += ":" + f.pointDirectory
	f.Env = append(f.Env, "EVENTS="+fifoPath, "MARKER="+environmentMarker)
	for _, point := range armedPoints {
		f.armPoint(point)
	}
	t.Cleanup(func() {
		if t.Failed() {
			points := slices.DeleteFunc(f.listReachedPoints(), func(point string) bool { return polledPoints.MatchString(point) || ignoredPoints.MatchString(point) })
			t.Logf("started: %v\nnotified: %+v\nreached:\n%s", f.startCounts, f.notifications, strings.Join(points, "\n"))
		}
	})
	return f
}

func (f *fixture) armPoint(point string) {
	f.armedCount++
	f.Check(os.WriteFile(filepath.Join(f.pointDirectory, fmt.Sprint("armed-", f.armedCount)), []byte(point), 0o600))
}

// hasArmedPoint reports whether a process has yet to die.
func (f *fixture) hasArmedPoint() bool {
	paths, err := filepath.Glob(filepath.Join(f.pointDirectory, "armed-*"))
	f.Check(err)
	return len(paths) > 0
}

func (f *fixture) listReachedPoints() []string {
	reached, _ := os.ReadFile(filepath.Join(f.pointDirectory, "reached"))
	return strings.Split(strings.TrimSpace(string(reached)), "\n")
}

// writeTask adds NAME.md to the directory of tasks, whose path it returns. The file's last line is name.
func (f *fixture) writeTask(name string, frontMatter ...string) (directory string) {
	directory, text := filepath.Join(f.Root, "tasks"), name+"\n"
	if len(frontMatter) > 0 {
		text = "---\n" + strings.Join(frontMatter, "\n") + "\n---\n" + text
	}
	f.Check(os.MkdirAll(directory, 0o700), os.WriteFile(filepath.Join(directory, name+".md"), []byte(text), 0o600))
	return directory
}

// buildRunArguments returns those of ace-assign for a task whose worker and review are shell scripts.
func (f *fixture) buildRunArguments(task, worker, review string, flags ...string) []string {
	return slices.Concat([]string{"run", "--task", task, "--writable", f.Shared, "--notify", notifyCommand, "--review", reviewPrelude + review}, flags, []string{"--", "sh", "-c", workerPrelude + worker})
}

// runClient runs ace-assign. If that is killed before it has sent operation, it is run again, as a person would.
func (f *fixture) runClient(operation string, args ...string) puppet.Result {
	for {
		result := f.Run(append([]string{"ace-assign"}, args...)...)
		if f.Check(f.Context.Err()); result.Code != killedCode || slices.Contains(f.listReachedPoints(), "ace-assign "+args[0]+": after "+operation) {
			return result
		}
	}
}

// killedCode is the code of a command that a signal has ended.
const killedCode = -1

// requireClient is runClient for a command that must exit with 0 unless it is killed.
func (f *fixture) requireClient(operation string, args ...string) {
	f.T.Helper()
	if result := f.runClient(operation, args...); result.Code != killedCode {
		f.Succeeded(result, args)
	}
}

// readEvent waits for one line on the FIFO, and returns its first word.
func (f *fixture) readEvent() (kind string) {
	f.T.Helper()
	if !f.lines.Scan() {
		f.T.Fatalf("no further event arrived: %v\n%s", f.lines.Err(), f.describeTasks())
	}
	kind, rest, _ := strings.Cut(f.lines.Text(), " ")
	switch kind {
	case "notification":
		var event protocol.TaskEvent
		f.Check(json.Unmarshal([]byte(rest), &event))
		f.notifications = append(f.notifications, event)
	case "worker", "review":
		attempt, marker, _ := strings.Cut(rest, " ")
		if f.startCounts[kind+" "+attempt]++; marker != environmentMarker {
			f.T.Errorf("the %s of %s has MARKER=%q, expected %q", kind, attempt, marker, environmentMarker)
		}
	}
	return kind
}

// describeTasks is for a failure, and works after the sandbox's context has ended.
func (f *fixture) describeTasks() string {
	tasks, err := client.Collect(f.Client.ListTasks(context.WithoutCancel(f.Context), protocol.TaskListRequest{}))
	return fmt.Sprintf("the tasks are %+v, with the error %v", tasks, err)
}

// drainEvents reads all that has been written to the FIFO so far.
func (f *fixture) drainEvents() {
	_, err := f.fifo.WriteString("end\n")
	f.Check(err)
	for kind := ""; kind != "end"; {
		kind = f.readEvent()
	}
}

// awaitNotification waits until the named task has been notified with any of states.
func (f *fixture) awaitNotification(name string, states ...protocol.TaskState) {
	f.T.Helper()
	for !slices.ContainsFunc(f.notifications, func(event protocol.TaskEvent) bool { return event.Name == name && slices.Contains(states, event.State) }) {
		f.readEvent()
	}
}

// awaitEnd waits for the notification of the named task's end.
func (f *fixture) awaitEnd(name string) {
	f.T.Helper()
	f.awaitNotification(name, protocol.TaskSucceeded, protocol.TaskMerged, protocol.TaskFailed, protocol.TaskCanceled)
}

// expectation is how a task ends, whichever client, runner or daemon is killed.
type expectation struct {
	state protocol.TaskState
	cause protocol.Cause
	// mergeCause is why the task has left a merge queue unmerged.
	mergeCause  protocol.Cause
	retriesUsed int
	// releaseCount is the number of its attempts whose worker is released. If it is 0, any number will do.
	releaseCount int
}

// requireOutcomes waits for the end of each task of expectations, which are by name. There must be no other task.
func (f *fixture) requireOutcomes(expectations map[string]expectation) {
	f.T.Helper()
	for name := range expectations {
		f.awaitEnd(name)
	}
	tasks := f.listSettledTasks()
	if len(tasks) != len(expectations) {
		f.T.Errorf("there are %d tasks, expected %d: %+v", len(tasks), len(expectations), tasks)
	}
	for _, task := range tasks {
		actual, expected := expectation{state: task.State, cause: task.Cause, retriesUsed: task.RetriesUsed}, expectations[task.Name]
		if task.Merge != nil {
			actual.mergeCause = task.Merge.Cause
		}
		for _, status := range f.checkAttempts(task) {
			if !status.State.Ended() || !status.WorkerScope.Closed || status.ReviewScope != nil && !status.ReviewScope.Closed {
				f.T.Errorf("an attempt or its scope is still open: %+v", status)
			}
			if status.WorkerScope.Stage == protocol.StageReleased && expected.releaseCount > 0 {
				actual.releaseCount++
			}
		}
		if actual != expected {
			f.T.Errorf("task %s ended as %+v, expected %+v: %+v", task.Name, actual, expected, task)
		}
		// ace-assign merge sends no notification.
		if task.State != protocol.TaskMerged || task.Goal == protocol.GoalMerge {
			f.awaitNotification(task.Name, task.State)
		}
	}
	f.verifyState()
}

// listSettledTasks returns the tasks once the runner has reported all of its actions.
func (f *fixture) listSettledTasks() []protocol.Task {
	_, err := f.Client.AwaitQueueIdle(f.Context)
	f.Check(err)
	f.drainEvents()
	tasks, err := client.Collect(f.Client.ListTasks(f.Context, protocol.TaskListRequest{}))
	f.Check(err)
	return tasks
}

// checkAttempts returns the task's attempts, after comparing each with the commands that have started for it.
func (f *fixture) checkAttempts(task protocol.Task) (attempts []*protocol.Status) {
	f.T.Helper()
	for _, id := range task.Attempts {
		status, err := f.Client.Attempt(id).GetStatus(f.Context)
		f.Check(err)
		attempts = append(attempts, status)
		switch workerCount, reviewCount := f.startCounts["worker "+string(id)], f.startCounts["review "+string(id)]; {
		case workerCount > 1 || reviewCount > 1+f.repeatedCheckCount:
			f.T.Errorf("%d workers and %d reviews ran, expected at most 1 and %d: %+v", workerCount, reviewCount, 1+f.repeatedCheckCount, status)
		case workerCount == 1 && status.WorkerScope.Stage != protocol.StageReleased:
			f.T.Errorf("a worker ran, and the journal has no release: %+v", status)
		case status.State == protocol.Succeeded && (reviewCount == 0 || workerCount == 0 && status.WorkerScope.Stage != protocol.StageSkipped):
			f.T.Errorf("it succeeded after %d workers and %d reviews: %+v", workerCount, reviewCount, status)
		}
	}
	return attempts
}

// verifyState checks each record against the ledger's rules, and that no file or object under .git/ace has the environment.
func (f *fixture) verifyState() {
	f.T.Helper()
	f.Authority()
	f.Output("ace-assign", "journal", "verify")
	search := f.Run("sh", "-c", `cd "$0"; grep -rlsF -D skip "$MARKER" .
		for repository in *.git; do git --git-dir "$repository" cat-file --batch-all-objects --batch | grep -qaF "$MARKER" && echo "$repository"; done; true`, f.Layout.Root())
	if search.Code != 0 || search.Stdout != "" {
		f.T.Errorf("the environment is under %s: %+v", f.Layout.Root(), search)
	}
}
