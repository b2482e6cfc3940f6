package inside

import (
	"strings"
	"syscall"
	"testing"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

// ownClone makes the test's directory a repository of the member's.
func ownClone(t *testing.T) {
	t.Chdir(inbed.OpenDir(t))
	inbed.Must(t, "git clone -q --no-hardlinks "+repository+" .; chown -R alice: .")
}

func TestMemberStartsAndWatchesWorkAndIsNamedInTheRecord(t *testing.T) {
	ownClone(t)
	job := inbed.StartJobWith(t, member+inbed.Assign+"run", "pause; succeed").Paused()
	attempt := job.Attempt()
	inbed.Run(t, member+inbed.Assign+"status").Exits(0, attempt+" .*running")
	job.Resume().Succeeds()
	inbed.Run(t, member+inbed.Assign+"show "+attempt).Exits(0, "review_recorded")
	inbed.Run(t, member+inbed.Assign+"diff "+attempt).Exits(0, `^\+`+attempt)
	inbed.Equal(t, "the artifact", inbed.Must(t, member+inbed.Assign+"evidence get report.txt --attempt "+attempt), "a report")
	inbed.Must(t, member+inbed.Assign+"candidate fetch "+attempt)
	inbed.Equal(t, "what others own in the clone", inbed.Must(t, "find . ! -user alice"), "")

	uid := inbed.Must(t, "id -u alice")
	submission := inbed.Must(t, "git -c safe.directory='*' -C /var/lib/ace/web/journal.git grep -h -e submit_tasks --and -e "+attempt+" ace/execution")
	if !strings.Contains(submission, `"role":"member","uid":`+uid+",") {
		t.Errorf("the submission does not name the member with uid %s:\n%s", uid, submission)
	}
	inbed.Run(t, member+inbed.Assign+"status --by alice").Exits(0, attempt)

	stuck := inbed.StartJobWith(t, member+inbed.Assign+"run", "pause").Paused()
	inbed.Must(t, member+inbed.Assign+"terminate "+stuck.Attempt())
	stuck.Ends(1, protocol.Stopped, protocol.Terminated)
}

func TestMembersInterruptStopsTheWorker(t *testing.T) {
	job := inbed.StartJobWith(t, member+inbed.Assign+"run", "pause").Paused()
	inbed.Check(t, job.Cmd.Process.Signal(syscall.SIGINT))
	job.Ends(130, protocol.Stopped, protocol.Interrupted)
}

// requireRefusals runs each command as a person, and requires a failure whose output has the command's text.
func requireRefusals(t *testing.T, person string, expectedTexts map[string]string) {
	t.Helper()
	for command, expected := range expectedTexts {
		if refused := inbed.Run(t, person+command); refused.Code() == 0 || !refused.Said(expected) {
			t.Errorf("%s exited with %d, expected a refusal with %q:\n%s", command, refused.Code(), expected, &refused.Output)
		}
	}
}

func TestOutsiderCanNeitherStartNorWatch(t *testing.T) {
	inbed.StartJobWith(t, outsider+inbed.Assign+"run", "true").Exits(5, "agents")
	inbed.Run(t, outsider+inbed.Assign+"status").Exits(5, "agents")
	// The probe makes none of the client's own checks, so these refusals are the daemon's.
	call := "probe call " + config.MemberSocketPath("web") + " $(id -u ace-web-authority) task_list"
	inbed.Must(t, observer+call)
	inbed.Run(t, outsider+call).Exits(1, "^unauthorized: .*is not in a group of project web")
	inbed.Run(t, "exec setpriv --reuid ace-web-worker1 --regid agents --clear-groups "+call).Exits(1, "^unauthorized: .*is not in a group of project web")
}

func TestObserverReadsAndChangesNothing(t *testing.T) {
	job := inbed.StartJobWith(t, member+inbed.Assign+"run", "pause; succeed").Paused()
	attempt := job.Attempt()
	inbed.Run(t, observer+inbed.Assign+"tasks").Exits(0, "running")
	inbed.Run(t, observer+inbed.Assign+"logs "+attempt).Exits(0, "^paused$")
	const refusal = "this process has the role observer"
	requireRefusals(t, observer+inbed.Assign, map[string]string{
		"run --detach --task " + inbed.TaskFile(t, "true"): refusal,
		"terminate " + attempt:                             refusal,
		"note " + attempt + " text":                        refusal,
		"finish " + attempt:                                refusal,
		"queue pause":                                      refusal,
	})
	job.Resume().Succeeds()
	inbed.Run(t, observer+inbed.Assign+"diff "+attempt).Exits(0, `^\+`+attempt)
}

func TestMemberCanDoNothingElse(t *testing.T) {
	inbed.Must(t, "ace-deploy init --project other --worker "+inbed.WorkerPath+" --apply")
	job := inbed.StartJob(t, "succeed; pause").Paused()
	const refusal = "this process has the role member, approver, observer"
	requireRefusals(t, member, map[string]string{
		inbed.Assign + "queue pause":                                            refusal,
		inbed.Assign + "queue resume":                                           refusal,
		inbed.Assign + "authority stop":                                         refusal,
		inbed.Assign + "journal rebuild-index":                                  refusal,
		inbed.Assign + "evidence redact " + job.Attempt() + " --all --reason x": refusal,
		inbed.Assign + "review assign " + job.Attempt():                         refusal,
		"ace-assign authority launch --mapping web-2 --dry-run":                 refusal,
		inbed.Assign + "review approve " + job.Attempt():                        "must pass its checks",
		inbed.Assign + "review reject " + job.Attempt():                         "must pass its checks",
		inbed.Assign + "journal backup /tmp/backup":                             "only root",
		inbed.Assign + "--as launcher status":                                   "--as is for root",
		"ace-assign --project other status":                                     "has no role in project other",

		"probe call " + config.MemberSocketPath("web") + " $(id -u ace-web-authority) claim_actions": refusal,
		"probe call /run/ace/authorities/web/socket $(id -u ace-web-authority) task_list":            "may not connect",
	})
	job.Resume().Succeeds()
}

func TestNoSlotSeesTheMembersSocket(t *testing.T) {
	look := "test -S " + config.MemberSocketPath("web")
	inbed.Must(t, look)
	job := inbed.StartJob(t, "try worker '"+look+"'; echo '"+look+" || echo review: failed' >review.sh; succeed")
	job.Succeeds()
	job.Exits(0, "^worker: failed$", "^review: failed$")
}

func TestApproversReviewWhereNoReviewIsInstalledUntilTheGroupsAreCleared(t *testing.T) {
	const manual, apply = "ace-assign --project by-hand ", "ace-deploy apply --project by-hand "
	inbed.Run(t, apply+"--worker "+inbed.WorkerPath+" --approver-group nobody-here").Exits(3, "create it with groupadd, or correct --approver-group")
	inbed.Must(t, apply+"--worker "+inbed.WorkerPath+" --group agents")
	job := inbed.StartJobWith(t, member+manual+"run", "succeed")
	job.Says("waiting for a review")
	inbed.Must(t, member+manual+"review approve "+job.Attempt())
	job.Succeeds()

	job = inbed.StartJobWith(t, member+manual+"run", "succeed")
	job.Says("waiting for a review")
	inbed.Must(t, apply+"--approver-group leads")
	inbed.Run(t, member+manual+"review approve "+job.Attempt()).Exits(5, "decide_review is for the role approver")
	inbed.StartJobWith(t, lead+manual+"run", "true").Exits(5, "this process has the role approver, observer")
	inbed.Must(t, lead+manual+"review approve "+job.Attempt())
	job.Succeeds()
	inbed.Run(t, manual+"show "+job.Attempt()).Exits(0, "(approver|lena).*review_")

	inbed.Must(t, apply+"--group '' --approver-group ''; ! systemctl is-active ace-by-hand-members.socket")
	inbed.Run(t, member+manual+"status").Exits(5, "has no role in project by-hand")
}

func TestDaemonInTheForegroundServesMembers(t *testing.T) {
	inbed.Undo(t, "systemctl start ace-web-authority.socket")
	inbed.Must(t, "systemctl stop ace-web-authority.socket ace-web-authority.service")
	daemon := inbed.Start(t, "exec ace-assign authority serve --authority web")
	daemon.Says(`"serving"`)
	t.Cleanup(func() { daemon.Signal(syscall.SIGTERM); daemon.Wait() })
	inbed.StartJobWith(t, member+inbed.Assign+"run", "succeed").Succeeds()
}
