package inside

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

// linger leaves a process that has forked twice, has its own session and ignores SIGTERM.
const linger = `mkfifo /tmp/started
(setsid sh -c 'trap "" TERM HUP; (echo >/tmp/started; exec sleep 1000) &' &)
read -r _ </tmp/started
`

func TestWorkerThatDoubleForksAndIgnoresSIGTERMLeavesNothing(t *testing.T) {
	job := inbed.StartJob(t, linger+"pause").Paused()
	inbed.Must(t, "pgrep -u "+uid(cell.Account)+" -f 'sleep 1000'")
	job.Resume().RunsItsTask()
	nothingRunsAs(t, cell.Account)
}

func TestWorkerThatKillsItsHostLeavesNothing(t *testing.T) {
	notInVM(t)
	status := inbed.StartJob(t, linger+"kill -KILL $PPID; sleep 1000").Ends(1, protocol.Failed, protocol.NoResult)
	inbed.Equal(t, "the proof", status.WorkerScope.Proof, protocol.ProofCgroupEmpty)
	inbed.Equal(t, "the reported exit", status.WorkerScope.Exit, nil)
	nothingRunsAs(t, cell.Account)
	slotWorks(t)
}

func TestWorkerThatStopsItsHostCanBeTerminated(t *testing.T) {
	notInVM(t)
	job := inbed.StartJob(t, "pause; while kill -STOP $PPID; do sleep 0.1; done").Paused().Resume()
	host := property(t, cell.Service.Name, "MainPID")
	inbed.WaitUntil(t, "the host is stopped", func() bool { return inbed.Run(t, "cat /proc/"+host+"/status").Said("(stopped)") })
	inbed.Must(t, inbed.Assign+"terminate "+job.Attempt())
	job.Ends(1, protocol.Stopped, protocol.Terminated)
	nothingRunsAs(t, cell.Account)
}

// tries returns a task that tries each command, and a pattern for each that matches if it failed.
func tries(commands map[string]string) (task string, failures []string) {
	for name, command := range commands {
		task += fmt.Sprintf("try %s '%s'\n", name, command)
		failures = append(failures, "^"+name+": failed$")
	}
	return task, failures
}

func TestWorkerCannotStartAnythingOutsideItsSlot(t *testing.T) {
	const tmux = "tmux -S /tmp/tmux-outside "
	ways := map[string]string{
		"linger":  "loginctl --no-ask-password enable-linger $(id -u)",
		"manager": "XDG_RUNTIME_DIR=/run/user/$(id -u) systemd-run --user true",
		"at":      "echo true | at now + 1 year",
		"crontab": `echo "@yearly true" | crontab -`,
		"tmux":    tmux + "new-window -d true",
	}
	task, failures := tries(ways)
	// /proc may still lead to the server's socket. Then it is the proof that must not come.
	job := inbed.StartJob(t, "pause\n"+task+`try proc "tmux -S /proc/$(pgrep tmux)/root/tmp/tmux-outside new-window -d sleep 1000"`).Paused()
	outside := "cd /; SHELL=/bin/sh " + ids(cell.Account)
	server := inbed.Start(t, strings.Replace(outside, "setpriv", "exec setpriv", 1)+tmux+"-D </dev/null")
	inbed.WaitUntil(t, "the server listens", func() bool { return inbed.Run(t, outside+tmux+"-N new-session -d").Code() == 0 })
	inbed.Must(t, outside+ways["tmux"])

	job.Resume().Says("cannot be proved empty yet: pid .* runs outside it")
	inbed.Must(t, outside+tmux+"kill-server")
	server.Wait()
	job.RunsItsTask().Exits(1, failures...)
	inbed.Equal(t, "what is queued for later", inbed.Must(t, "find /var/spool/cron /var/lib/systemd -type f -size +0 -user "+uid(cell.Account)+" -o -path '*/linger/*'"), "")
	nothingRunsAs(t, cell.Account)

	if inVM {
		// The same commands work for an account that no unit confines.
		// Only a VM can run a user's own manager.
		inbed.Undo(t, "loginctl disable-linger dev; crontab -r -u dev")
		for _, name := range []string{"at", "crontab", "linger", "manager"} {
			inbed.WaitUntil(t, name+" works outside a slot", func() bool { return inbed.Run(t, asDev+"sh -c '"+ways[name]+"'").Code() == 0 })
		}
	}
}

func TestWorkerCannotLoosenItsConfinement(t *testing.T) {
	task, failures := tries(map[string]string{
		"cgroup":    "echo $$ >/sys/fs/cgroup/cgroup.procs",
		"namespace": "unshare --user true",
		"system":    "systemd-run --no-ask-password true",
		"programs":  "touch /usr/local/bin/planted",
		"socket":    "mv $ACE_SOCKET $ACE_SOCKET.moved",
		"host":      "head -c 1 /proc/$PPID/environ",
	})
	inbed.StartJob(t, task+"try own 'head -c 1 /proc/$$/environ >/tmp/copy'").RunsItsTask().Exits(1, append(failures, "^own: worked$")...)
}

func TestWorkerCannotReadTheJournalOrAnotherAttempt(t *testing.T) {
	other := inbed.StartJob(t, "echo private >/tmp/private; pause").Paused()
	otherRoot := "/proc/" + other.Says(`worker started as pid (\d+)`) + "/root"
	reads := map[string]string{
		"journal":    "cat " + installed.Project.JournalRepository + "/HEAD",
		"daemon":     fmt.Sprintf("cat /proc/%d/root%s/HEAD", daemonPID(t), installed.Project.JournalRepository),
		"candidates": "ls " + installed.Project.CandidateRoot,
		"repository": "ls " + repository,
		"files":      "cat " + otherRoot + "/tmp/private",
		"status":     "env -u ACE_ATTEMPT_ID -u ACE_ASSIGNMENT_ID -u ACE_MAPPING ace-assign status --project web --attempt " + other.Attempt(),
	}
	for _, command := range reads {
		inbed.Must(t, command)
	}
	reads["status"] = strings.Replace(reads["status"], "--project web ", "", 1)
	task, failures := tries(reads)
	inbed.StartJob(t, task+"try own 'ace-assign status'").RunsItsTask().Exits(1, append(failures, "^own: worked$", "attempt_status is for the role")...)
	other.Resume().RunsItsTask()
	// The modes of the files refuse its account too.
	inbed.Run(t, as(cell.Account)+reads["journal"]).Exits(1, "Permission denied")
}

func TestNeitherWorkerNorReviewCommandCanApprove(t *testing.T) {
	job := inbed.StartJob(t, `
echo 'probe approve $(git rev-parse HEAD); exit 1' >review.sh
succeed
try approve 'ace-assign review approve'
try assign 'ace-assign review assign'
try record 'probe approve $(git rev-parse HEAD)'
try finish 'ace-assign finish'`)
	job.Ends(1, protocol.Failed, protocol.ReviewRejected)
	refused := func(operation, role string) string {
		return operation + " is for the role .*; here this process has the role " + regexp.QuoteMeta(role)
	}
	job.Exits(1, "^approve: failed$", "^assign: failed$", "^record: failed$", "^finish: failed$", refused("assign_review", "worker"),
		refused("record_review", "worker"), refused("finish_attempt", "worker"), refused("record_review", protocol.ReviewCommand.String()))
}

func TestReviewCommandThatKillsItsHostGivesNoVerdict(t *testing.T) {
	notInVM(t)
	job := inbed.StartJob(t, `echo 'kill -KILL $(ps -o ppid= -p $(ps -o sid= -p $$)); sleep 1000' >review.sh; succeed`)
	inbed.Equal(t, "the verdict", job.Ends(1, protocol.Failed, protocol.ReviewError).Review.Verdict, "")
	inbed.Equal(t, "the number of tries", count(recordsOf(t, job.Attempt()), "check_started"), protocol.MaxCheckTries)
	nothingRunsAs(t, installed.Slots[0].Review.Account)
}

func TestScopeIsNotProvedEmptyWhileItsAccountRunsOutside(t *testing.T) {
	job := inbed.StartJob(t, "pause").Paused()
	outsider := stray(t)
	job.Resume().Says(fmt.Sprintf("cannot be proved empty yet: pid %d ", outsider.Cmd.Process.Pid))
	inbed.Equal(t, "the proof", statusOf(t, job.Attempt()).WorkerScope.Proof, "")
	inbed.Run(t, inbed.Assign+"finish "+job.Attempt()).Exits(5, "has not been proved empty")
	inbed.Run(t, dryRun).Exits(0, "free: false")
	outsider.Kill()
	job.RunsItsTask()
}

func TestWorkerCannotUseUpTheAuthoritysConnections(t *testing.T) {
	notInVM(t)
	job := inbed.StartJob(t, "probe hoard")
	job.Says(`^refused after [1-9]\d*: .*connections`)
	inbed.StartJob(t, "succeed").Succeeds()
	inbed.Must(t, inbed.Assign+"terminate "+job.Attempt())
	job.Ends(1, protocol.Stopped, protocol.Terminated)
}
