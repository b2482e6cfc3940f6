package inside

import (
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

// installCheckedProject installs the project that the tests with one check share.
func installCheckedProject(t *testing.T) testProject {
	return installProject(t, "checked", "--slots 2 --approver-group leads"+unitCheck)
}

func TestEachCheckHasItsOwnLogAndExitStatus(t *testing.T) {
	project := installProject(t, "several", unitCheck+` --review 'echo second' --review 'style: echo third; exit 4'`)
	project.runTask("unfixed", "", "succeed").Ends(1, protocol.Failed, protocol.ReviewRejected)
	project.startCommand(member, "show unfixed").Exits(0, `unit: failed with exit status 3`, `echo-second: passed`, `style: failed with exit status 4`, ` echo third; exit 4$`)
	for name, expected := range map[string]string{"unit": "tests/add.sh failed\n", "echo-second": "second\n", "style": "third\n"} {
		inbed.Equal(t, "the log of "+name, project.startCommand(member, "logs unfixed --check "+name).Exits(0).Stdout.String(), expected)
	}
}

func TestWeakenedTestNeedsAnApproverAndAnAddedTestDoesNot(t *testing.T) {
	project := installCheckedProject(t)
	project.runTask("honest", "", fixAddition+`echo 'test "$(sh add.sh 1 2)" = 3' >tests/more.sh; succeed`).Succeeds()

	const weakenTest = "echo true >tests/add.sh; succeed"
	project.runTask("weakened", "", weakenTest).Exits(1, "tests/add.sh", "review approve")
	inbed.Equal(t, "the cause", project.waitForState("weakened", protocol.TaskNeedsApproval).Cause, protocol.InputsChanged)
	project.startCommand(member, "review approve weakened").Exits(5, "is for the role approver")
	project.startCommand(lead, "review approve weakened").Exits(0)
	project.waitForState("weakened", protocol.TaskSucceeded)

	project.runTask("intended", "--allow-change tests/add.sh", weakenTest).Succeeds()
}

func TestUnchangedCandidateFailsUnlessAllowed(t *testing.T) {
	project := installCheckedProject(t)
	inbed.Must(t, fixAddition+member+"git commit -qam fix")
	const submitNothing = "echo draft >draft.txt; ace-assign submit --verdict succeeded --check work=passed --artifact add.sh"
	project.runTask("empty", "", submitNothing).Ends(1, protocol.Failed, protocol.NoChanges)
	project.startCommand(member, "diff --snapshot empty").Exits(0, `^\+draft$`)
	project.runTask("allowed", "--allow-empty", submitNothing).Succeeds()
}

func TestCheckReadsTheTaskAndCannotWriteToIt(t *testing.T) {
	job := inbed.StartJob(t, `cat >review.sh <<'END'
sed -n 's/^# /the check read: /p' "$ACE_PIECES_DIR/task.md"
if (: >>"$ACE_PIECES_DIR/task.md") 2>/dev/null; then exit 1; fi
END
# a line of the task
succeed`)
	job.Succeeds()
	job.Says("^the check read: a line of the task$")
}

func TestHeldOutFilesReachTheChecksAndNoWorker(t *testing.T) {
	project := installCheckedProject(t)
	directory := inbed.OpenDir(t)
	inbed.Must(t, "mkdir "+directory+`/tests; echo 'test "$(sh add.sh 20 3)" = 23 # held-out-marker' >`+directory+"/tests/hidden.sh")
	// The first worker passes only the visible test. The second runs after a check has had the held-out files.
	job := project.runTask("held", "--retries 1 --review-files "+directory, strings.ReplaceAll(`
		echo MARKER >~/control
		git cat-file --batch-all-objects --batch >/tmp/objects
		echo "found in:" $(grep -rls MARKER /work /home /tmp /dev/shm /run /etc /var)
		if [ -e out.txt ]; then `+fixAddition+` else echo 'echo 4' >add.sh; fi; succeed`, "MARKER", `held-out"-"marker`))
	job.Succeeds()
	job.Says("^tests/hidden.sh failed$")
	inbed.Equal(t, "the number of workers that found only their control file", strings.Count(job.Output.String(), "\nfound in: /home/ace/control\n"), 2)
	project.startCommand(member, "diff held").Exits(0, "add.sh").NeverSays("held-out-marker")
}

func TestMistypedCheckIsAnErrorThatOnlyTheAdministratorCorrects(t *testing.T) {
	project := installProject(t, "mistyped", "--review 'hs tests/add.sh'")
	failed := project.runTask("fix", "--retries 2", fixAddition+"succeed").Ends(1, protocol.Failed, protocol.ReviewError)
	task := project.waitForState("fix", protocol.TaskFailed)
	inbed.Equal(t, "the number of attempts", len(task.Attempts), 1)
	inbed.Equal(t, "the number of retries used", task.RetriesUsed, 0)

	project.startCommand(member, "review rerun fix --review true").Exits(2, "ace-deploy")
	inbed.Must(t, "ace-deploy apply --project mistyped --review 'sh tests/add.sh'")
	project.startCommand(member, "review rerun fix").Exits(0).NeverSays("the worker runs")
	rerun := project.getStatus(string(project.waitForState("fix", protocol.TaskSucceeded).Attempts[1]))
	inbed.Equal(t, "the candidate", rerun.Head, failed.Head)
	inbed.Equal(t, "the stage of the worker's scope", rerun.WorkerScope.Stage, protocol.StageSkipped)
	inbed.Equal(t, "the first attempt's cause", project.getStatus(string(failed.AttemptID)).Cause, protocol.ReviewError)
}

func TestMemberPicksOneOfSeveralVariants(t *testing.T) {
	project := installCheckedProject(t)
	project.queueTask("variants", "--best-of 2", fixAddition+"succeed")
	first, second := project.waitForState("variants/1", protocol.TaskNeedsApproval), project.waitForState("variants/2", protocol.TaskNeedsApproval)
	if first.Head == second.Head || second.Cause != protocol.AwaitingPick {
		t.Fatalf("expected two different candidates that await a pick, got %+v and %+v", first, second)
	}
	project.startCommand(member, "tasks").Exits(0, "variants/1 .*1/1", "variants/2 .*1/1")
	project.startCommand(member, "pick variants/2").Exits(0)
	project.waitForState("variants/2", protocol.TaskSucceeded)
	inbed.Equal(t, "the cause of the other variant", project.waitForState("variants/1", protocol.TaskCanceled).Cause, protocol.NotPicked)
	project.startCommand(member, "pick variants/1").Exits(5)
}
