package inside

import (
	"fmt"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

const unsubmitted = "echo committed >a.txt; git add a.txt; git commit -qm 'half done'; echo dirty >b.txt; "

// fetchSnapshot requires the commit of unsubmitted in it, and returns its id.
func fetchSnapshot(t *testing.T, status *protocol.Status) string {
	t.Helper()
	inbed.Must(t, inbed.Assign+"candidate fetch "+string(status.AttemptID))
	inbed.Equal(t, "the commit", inbed.Must(t, "git show "+string(status.Snapshot)+":a.txt"), "committed")
	return string(status.Snapshot)
}

func terminated(t *testing.T, task string) (inbed.Job, *protocol.Status) {
	job := inbed.StartJob(t, task+"; echo paused; sleep infinity").Paused()
	inbed.Must(t, inbed.Assign+"terminate "+job.Attempt())
	return job, job.Ends(1, protocol.Stopped, protocol.Terminated)
}

func TestTerminatedWorkerThatFilledItsDiskLosesNothing(t *testing.T) {
	job, status := terminated(t, unsubmitted+"try fill 'cat /dev/urandom >large'; git hash-object large")
	snapshot := fetchSnapshot(t, status)
	inbed.Equal(t, "the dirty file", inbed.Must(t, "git show "+snapshot+":b.txt"), "dirty")
	inbed.Equal(t, "the file that filled the disk", inbed.Must(t, "git rev-parse "+snapshot+":large"), job.Says("No space left on device\nfill: failed\n(\\w+)"))
}

func TestFileThatCannotBeSavedCostsNothingElse(t *testing.T) {
	job, status := terminated(t, unsubmitted+"chmod 0 b.txt; echo other >c.txt")
	inbed.Equal(t, "the other file", inbed.Must(t, "git show "+fetchSnapshot(t, status)+":c.txt"), "other")
	job.Says(`the snapshot leaves out the unreadable path "b.txt"`)
}

func TestHiddenWorkOfASucceededWorkerIsInItsSnapshot(t *testing.T) {
	job := inbed.StartJob(t, "succeed; echo stashed >out.txt; git stash -q; git init -q app; echo nested >app/main.js")
	job.Succeeds()
	inbed.Run(t, inbed.Assign+"diff --snapshot "+job.Attempt()).Exits(0, `^\+stashed$`, `b/.ace-recovered/files/app/main.js`, `^\+nested$`)
	// The retry can read it, and does not commit it.
	retry := inbed.Watch(inbed.Start(t, "exec "+inbed.Assign+"retry --json "+job.Attempt()))
	retry.Succeeds()
	inbed.Run(t, inbed.Assign+"diff --stat "+retry.Attempt()).Exits(0, "out.txt").NeverSays("ace-recovered")
}

func TestSlotHasTheUsersIgnoreRulesAndTagsAndSavesNoSetupOutput(t *testing.T) {
	inbed.Undo(t, "git tag -d v1; rm .git/info/exclude; git reset -q --hard HEAD^")
	inbed.Must(t, "git tag -a v1 -m One; echo .state >.git/info/exclude; echo 'echo {} >lock.json' >setup.sh; git add setup.sh; git commit -qm Setup")
	job := inbed.StartJob(t, `git describe; git commit --allow-empty -e -m Empty; git reset -q HEAD^; echo s >.state; git log -1`)
	if status := job.Ends(1, protocol.Failed, protocol.NoResult); status.Snapshot != "" {
		t.Errorf("the snapshot is %s, expected none", status.Snapshot)
	}
	job.Says(`^v1-1-g(.|\n)*Setup`)
}

func TestTimedOutWorkerLosesNothing(t *testing.T) {
	// A busy machine may use up a short timeout before the worker has done its part.
	for seconds := 2; ; seconds *= 2 {
		job := inbed.StartJobWith(t, fmt.Sprintf("exec %srun --timeout %ds", inbed.Assign, seconds), unsubmitted+"pause")
		if job.Wait().Said("paused") || seconds > 30 {
			snapshot := fetchSnapshot(t, job.Paused().Ends(1, protocol.Stopped, protocol.TimedOut))
			inbed.Equal(t, "the dirty file", inbed.Must(t, "git show "+snapshot+":b.txt"), "dirty")
			return
		}
	}
}
