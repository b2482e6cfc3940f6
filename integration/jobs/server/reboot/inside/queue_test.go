package inside

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

const (
	tasksPerMember = 10
	// runningDuringApply is the fifth task to start. runningDuringReboot does not end in the first boot.
	runningDuringApply, runningDuringReboot = "alice-2", "bob-4"
)

var members = []string{"alice", "bob"}

// dependencies has chains, merges, and a task that waits for another member's.
var dependencies = map[string][]string{
	"alice-5": {"alice-0"}, "alice-6": {"alice-1", "alice-2"}, "alice-7": {"alice-5", "alice-6"}, "alice-9": {"alice-7"},
	"bob-5": {"bob-4"}, "bob-6": {"bob-0", "bob-5"}, "bob-8": {"bob-1", "bob-2", "bob-3"}, "bob-9": {"bob-6", "alice-7"},
}

// assignAs begins a member's command, in that member's clone.
func assignAs(member string) string {
	return fmt.Sprintf("cd /home/%[1]s/web; exec setpriv --reuid %[1]s --regid %[1]s --init-groups --reset-env %[2]s", member, inbed.Assign)
}

func listTaskNames(member string) (names []string) {
	for index := range tasksPerMember {
		names = append(names, fmt.Sprintf("%s-%d", member, index))
	}
	return names
}

// writeTasks returns a directory with a member's task files.
func writeTasks(t *testing.T, member string) string {
	dir := inbed.OpenDir(t)
	for _, name := range listTaskNames(member) {
		text := ""
		if after := dependencies[name]; after != nil {
			text = "---\nafter: [" + strings.Join(after, ", ") + "]\n---\n"
		}
		inbed.Check(t, os.WriteFile(filepath.Join(dir, name+".md"), []byte(text+"Commit a file.\n"), 0o644))
	}
	return dir
}

// waitUntilPaused follows the log of a task until its worker has paused.
func waitUntilPaused(t *testing.T, task string) {
	logs := inbed.Start(t, assignAs("bob")+"logs -f "+task)
	logs.Says("^paused")
	logs.Kill()
}

// waitUntilNotified requires a notification of success for each of names. The timeout starts again with each new task that has one.
func waitUntilNotified(t *testing.T, names ...string) {
	t.Helper()
	states := map[string]protocol.TaskState{}
	for slices.ContainsFunc(names, func(name string) bool { return states[name] == "" }) {
		previousCount := len(states)
		inbed.WaitUntil(t, fmt.Sprint("a notification follows these: ", states), func() bool {
			text, _ := os.ReadFile(eventsPath) // The first notification creates it.
			var event protocol.TaskEvent
			for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.Decode(&event) == nil; {
				inbed.Equal(t, "the notified state of "+event.Name, event.State, protocol.TaskSucceeded)
				states[event.Name] = event.State
			}
			return len(states) > previousCount
		})
	}
}

// logStateOnFailure shows the tasks, the output of each failed attempt, and the logs of the daemon and the runner.
func logStateOnFailure(t *testing.T) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(&inbed.Run(t, inbed.Assign+`tasks; journalctl --no-pager -o cat -u ace-web-authority -u ace-web-runner
				for id in $(`+inbed.Assign+`status --state failed | grep -o '^att-[a-z0-9]*'); do `+inbed.Assign+`logs $id; done`).Output)
		}
	})
}

func TestBeforeTheReboot(t *testing.T) {
	logStateOnFailure(t)
	inbed.Must(t, inbed.Assign+"queue pause")
	for _, member := range members {
		inbed.Must(t, assignAs(member)+"run --detach --task "+writeTasks(t, member))
	}
	inbed.Must(t, inbed.Assign+"queue resume")

	waitUntilNotified(t, "bob-1")
	waitUntilPaused(t, runningDuringApply)
	inbed.Run(t, "ace-deploy apply --project web --slots 2").Exits(0, "web-1: keep; in use", "web-2: create")
	// The installation is not the authority's to make durable.
	inbed.Must(t, "sync")
	// The first slot is still held, so this runs in the new one.
	waitUntilNotified(t, "bob-2")
	inbed.Must(t, `echo >"/proc/$(systemctl show --value --property MainPID ace-web-worker1.service)/root/tmp/resume"`)
	waitUntilNotified(t, runningDuringApply, "bob-3")
	waitUntilPaused(t, runningDuringReboot)
}

func TestAfterTheReboot(t *testing.T) {
	logStateOnFailure(t)
	// No command connects before every task has ended, so the boot alone has started the daemon and the runner.
	waitUntilNotified(t, slices.Concat(listTaskNames("alice"), listTaskNames("bob"))...)
	tasks := map[string]protocol.Task{}
	for _, task := range inbed.Decode[struct{ Tasks []protocol.Task }](t, inbed.Must(t, assignAs("alice")+"tasks --json")).Tasks {
		tasks[task.Name] = task
	}
	inbed.Equal(t, "the number of tasks", len(tasks), len(members)*tasksPerMember)
	attempts := inbed.Decode[struct{ Attempts []protocol.Summary }](t, inbed.Must(t, assignAs("alice")+"status --json")).Attempts
	succeededCounts := map[protocol.TaskID]int{}
	for _, attempt := range attempts {
		if attempt.State == protocol.Succeeded {
			succeededCounts[attempt.Task]++
		}
	}

	for name, task := range tasks {
		if task.State != protocol.TaskSucceeded || succeededCounts[task.ID] != 1 || !strings.HasPrefix(name, task.SubmittedBy.Name+"-") {
			t.Fatalf("%s has %d succeeded attempts: %+v", name, succeededCounts[task.ID], task)
		}
		for _, dependency := range dependencies[name] {
			inbed.Must(t, fmt.Sprintf("git --git-dir /var/lib/ace/web/candidates/candidates.git merge-base --is-ancestor %s %s", tasks[dependency].Head, task.Head))
		}
	}
	inbed.Equal(t, "the number of attempts of "+runningDuringApply, len(tasks[runningDuringApply].Attempts), 1)
	inbed.Equal(t, "the number of attempts of "+runningDuringReboot, len(tasks[runningDuringReboot].Attempts), 2)

	slices.SortFunc(attempts, func(a, b protocol.Summary) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for index, expected := range []string{"alice-0", "bob-0", "alice-1", "bob-1", "alice-2", "bob-2"} {
		inbed.Equal(t, fmt.Sprint("the task of attempt ", index), attempts[index].Task, tasks[expected].ID)
	}
	inbed.Must(t, inbed.Assign+"journal verify")
}
