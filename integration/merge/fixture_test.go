package merge

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/integration/internal/puppet"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

// taskSpec is a task for testdata/shared/worker.sh. Its name starts with "task-".
type taskSpec struct {
	name string
	// file, unless empty, is overwritten. Two tasks with the same file have a textual conflict.
	file string
	// resource, unless empty, is locked. Two tasks with the same resource fail the check whose name it starts with.
	resource string
	// keepsLock makes a retry leave the lock in place.
	keepsLock            bool
	checks, dependencies []string
}

// breakpoint is a step at which a process of the merge queue blocks until the test resumes it.
type breakpoint string

const (
	// duringCheck is in a check of a batch.
	duringCheck breakpoint = "check"
	// beforeFetch is after the branch's head was read, both to prepare a batch and to move the branch.
	beforeFetch breakpoint = "fetch"
	// beforeMove is before the git command that moves the branch.
	beforeMove breakpoint = "move"
)

// fixture is a sandbox whose shared directory has the scripts of testdata/shared.
type fixture struct {
	*sandbox.Sandbox
	breakpoints, resume *os.File
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Sandbox: sandbox.New(t)}
	realGit, err := exec.LookPath("git")
	bin := filepath.Join(f.Shared, "bin")
	f.Check(err, os.CopyFS(f.Shared, os.DirFS("testdata/shared")), os.Mkdir(filepath.Join(bin, "real"), 0o700), os.Symlink(realGit, filepath.Join(bin, "real", "git")))
	f.Env[0] = strings.Replace(f.Env[0], ":", ":"+bin+":", 1)
	f.breakpoints, f.resume = f.openFIFO("breakpoints"), f.openFIFO("resume")
	return f
}

func (f *fixture) openFIFO(name string) *os.File {
	path := filepath.Join(f.Shared, name)
	f.Check(syscall.Mkfifo(path, 0o600))
	fifo, err := os.OpenFile(path, os.O_RDWR, 0)
	f.Check(err)
	context.AfterFunc(f.Context, func() { _ = fifo.Close() })
	return fifo
}

// runTasks returns once all of specs have succeeded.
func (f *fixture) runTasks(specs []taskSpec, flags ...string) {
	directory := filepath.Join(f.Root, "tasks")
	f.Check(os.Mkdir(directory, 0o700))
	for _, spec := range specs {
		text := "---\nreview:\n"
		for _, check := range spec.checks {
			text += fmt.Sprintf("  - '%s: $SHARED/check.sh %[1]s'\n", check)
		}
		if len(spec.dependencies) > 0 {
			text += "after: [" + strings.Join(spec.dependencies, ", ") + "]\n"
		}
		text += fmt.Sprintf("---\nname=%s file=%s resource=%s keeps_lock=%t\n", spec.name, spec.file, spec.resource, spec.keepsLock)
		f.Check(os.WriteFile(filepath.Join(directory, spec.name+".md"), []byte(text), 0o600))
	}
	args := append([]string{"ace-assign", "run", "--detach", "--task", directory, "--writable", f.Shared}, flags...)
	f.Output(append(args, "--", filepath.Join(f.Shared, "worker.sh"))...)
	f.Output("ace-assign", "queue", "wait")
	tasks := f.listTasks()
	for _, spec := range specs {
		if task := tasks[spec.name]; task.State != protocol.TaskSucceeded {
			f.T.Fatalf("task %s is %s before any merge, expected succeeded: %s", spec.name, task.State, task.Reason)
		}
	}
}

// listTasks returns the journal's tasks by name.
func (f *fixture) listTasks() map[string]protocol.Task {
	tasks, err := client.Collect(f.Client.ListTasks(f.Context, protocol.TaskListRequest{}))
	f.Check(err)
	tasksByName := map[string]protocol.Task{}
	for _, task := range tasks {
		tasksByName[task.Name] = task
	}
	return tasksByName
}

// runMerge runs ace-assign merge with args, and calls onBreakpoint while a process is blocked at one.
func (f *fixture) runMerge(onBreakpoint func(breakpoint), args ...string) puppet.Result {
	const exitLine = "exit"
	job := f.Start(f.Command(append([]string{"ace-assign", "merge"}, args...)...))
	go func() {
		job.Wait()
		_, _ = fmt.Fprintln(f.breakpoints, exitLine) // The FIFO is closed only after a timeout or a failure.
	}()
	lines := bufio.NewScanner(f.breakpoints)
	for lines.Scan() && lines.Text() != exitLine {
		onBreakpoint(breakpoint(lines.Text()))
		_, err := fmt.Fprintln(f.resume)
		f.Check(err)
	}
	f.Check(lines.Err(), f.Context.Err())
	return job.Wait()
}

func ignoreBreakpoint(breakpoint) {}

// checkRun is one run of a check on a commit of the merge queue.
type checkRun struct {
	commit, check string
	exitCode      int
	// lastTask is the task that commit merges.
	lastTask protocol.TaskID
}

func (f *fixture) readCheckLog() (runs []checkRun) {
	for line := range strings.Lines(f.Shell(`touch "$SHARED/check-log"; cat "$SHARED/check-log"`)) {
		var run checkRun
		_, err := fmt.Sscan(line, &run.commit, &run.check, &run.exitCode, &run.lastTask)
		f.Check(err)
		runs = append(runs, run)
	}
	return runs
}

// listTasksIn returns the names of the tasks whose work is in the tree of revision.
func (f *fixture) listTasksIn(revision string) []string {
	return strings.Fields(strings.ReplaceAll(f.Output("git", "ls-tree", "--name-only", revision, "markers/"), "markers/", ""))
}
