package inside

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

const (
	local = "/srv/local"
	// localWorker succeeds, after it has committed a variable that only the environment of queue resume has.
	localWorker = `sh -ec 'ace-assign piece all --into "$(mktemp -d)"; echo "$RESUMED" >>out.txt; git add out.txt; git commit -qm work
		ace-assign submit --verdict succeeded --check work=passed --artifact out.txt'`
)

// The power is cut while this writes. Each line that it prints is an acknowledgement.
func TestBeforeThePowerCut(t *testing.T) {
	only(t, true)
	isFirstBoot := "grep -q " + inbed.Must(t, "cat /proc/sys/kernel/random/boot_id") + " /proc/sys/kernel/random/boot_id"
	protected := inbed.StartJob(t, "if "+isFirstBoot+"; then pause; fi; succeed").Paused()
	inbed.Must(t, "git clone -q "+repository+" "+local)
	run := "cd " + local + "; exec ace-assign run --task " + inbed.TaskFile(t, "pause") + " --assignment "
	running := inbed.Start(t, run+`running --review true -- sh -c 'if `+isFirstBoot+`; then sleep 9999; fi; exec "$@"' sh `+localWorker)
	running.Says("worker started")
	inbed.Must(t, run+"queued --detach --review true --after "+running.Says(`(att-\w+)`)+" -- "+localWorker)
	// One that is uncertain already, which only a reboot can settle.
	lost := inbed.Run(t, run+`lost --sandbox off -- sh -c 'kill -9 $PPID'`)
	lost.Exits(6)
	// The installation is not the authority's to make durable.
	inbed.Must(t, "sync")
	script := fmt.Sprintf(`notes() { for i in $(seq 9999); do ace-assign $1 note --attempt $2 --json "note $i" | sed "s/^/ack $2 /"; done; }
		notes --project=web %s & cd %s; notes '' %s`, protected.Attempt(), local, running.Says(`(att-\w+)`))
	cmd := exec.Command("sh", "-c", script)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stdout
	t.Fatalf("the power was never cut: %v", cmd.Run())
}

func TestAfterThePowerCut(t *testing.T) {
	only(t, true)
	acks, err := os.ReadFile("/bed/acknowledged")
	inbed.Check(t, err)
	localAssign := "cd " + local + "; ace-assign "
	// A protected task goes on by itself. A local one has lost its environment, and no worker starts without that.
	inbed.Must(t, inbed.Assign+"queue wait")
	inbed.WaitUntil(t, "the local task waits for resume", func() bool {
		return slices.ContainsFunc(listTasks(t, localAssign), func(task protocol.Task) bool { return task.WaitingFor == protocol.WaitResume })
	})
	inbed.Must(t, "export RESUMED=resumed; "+localAssign+"queue resume; unset RESUMED; ace-assign queue wait")
	for _, assign := range []string{inbed.Assign, localAssign} {
		// Nobody edits or reconciles anything.
		inbed.WaitUntil(t, "every attempt settles", func() bool { return !inbed.Run(t, assign+"resume --dry-run").Exits(0).Said("att-") })
		var interrupted []protocol.AttemptID
		for _, task := range listTasks(t, assign) {
			expectedState, expectedAttemptCount := protocol.TaskSucceeded, 2
			switch task.AssignmentID {
			case "lost":
				expectedState, expectedAttemptCount = protocol.TaskFailed, 1
			case "queued":
				expectedAttemptCount = 1
				inbed.Equal(t, "the lines of out.txt", inbed.Must(t, "git --git-dir "+local+"/.git/ace/candidates.git show "+string(task.Head)+":out.txt"), "resumed\nresumed")
			}
			if task.State != expectedState || len(task.Attempts) != expectedAttemptCount || task.RetriesUsed != 0 {
				t.Fatalf("the task is %+v, expected it to be %s with %d attempts and no retry used", task, expectedState, expectedAttemptCount)
			}
			if task.AssignmentID != "queued" {
				interrupted = append(interrupted, task.Attempts[0])
			}
		}
		last := ""
		for _, id := range interrupted {
			status := inbed.Decode[protocol.Status](t, inbed.Run(t, assign+"status --json "+string(id)).Stdout.String())
			inbed.Equal(t, "the outcome of "+string(id), status.Outcome, protocol.Outcome{State: protocol.Failed, Cause: protocol.Rebooted})
			for line := range strings.Lines(string(acks)) {
				if reply, found := strings.CutPrefix(line, "ack "+string(id)+" "); found {
					last = string(inbed.Decode[protocol.Position](t, reply).JournalCommit)
				}
			}
		}
		if last == "" {
			t.Fatalf("no note of %v was acknowledged", interrupted)
		}
		// A commit's id covers all before it.
		inbed.Must(t, assign+"journal verify --against "+last)
	}
	inbed.Must(t, inbed.Assign+"doctor")
	inbed.StartJobWith(t, "exec ace-assign run --mapping web-1", "succeed").Succeeds()
	inbed.Run(t, "cd "+local+"; ace-assign run --assignment lost -- true").Exits(1, "proved empty")
}

func listTasks(t *testing.T, assign string) []protocol.Task {
	return inbed.Decode[struct{ Tasks []protocol.Task }](t, inbed.Must(t, assign+"tasks --json")).Tasks
}
