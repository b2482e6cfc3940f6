package inside

import (
	"fmt"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

const dryRun = "ace-assign authority launch --mapping web-1 --dry-run"

// launchCommand launches a task in the first slot. The assignment's name is also the mutation's.
func launchCommand(t *testing.T, assignment, task string) string {
	return fmt.Sprintf("ace-assign authority launch --json --mapping web-1 --assignment %[1]s --mutation %[1]s --base-head %[2]s "+
		"--definition %[3]s/definition.json --prepared-bundle %[3]s/prepared.bundle", assignment, head(t), prepared(t, assignment, task))
}

// journalHead stops the daemon first, so that git sees every record.
func journalHead(t *testing.T) string {
	return inbed.Must(t, restartDaemon+"; "+journalGit()+"rev-parse ace/execution")
}

func TestDryRunChangesNothing(t *testing.T) {
	notInVM(t)
	launch := launchCommand(t, "dry", "true")
	state := func() string {
		return journalHead(t) + inbed.Must(t, "systemctl show -p InvocationID,ActiveState "+cell.Service.Name+" "+cell.Slice.Name)
	}
	before := state()
	inbed.Run(t, launch+" --dry-run").Exits(0, `"free": ?true`)
	inbed.Equal(t, "the state after a dry run", state(), before)
	attempt := inbed.Watch(inbed.Run(t, launch).Exits(0)).Attempt()
	if state() == before {
		t.Error("a real launch changed nothing either")
	}
	inbed.Must(t, inbed.Assign+"authority terminate "+attempt)
}

func TestSameMutationLaunchesOnce(t *testing.T) {
	notInVM(t)
	launch := launchCommand(t, "once", "pause")
	attempt := inbed.Watch(inbed.Run(t, launch).Exits(0, `"replayed": ?false`)).Attempt()
	inbed.Run(t, launch).Exits(0, attempt, `"replayed": ?true`)
	inbed.Run(t, launch+" --step 020").Exits(5, "conflict")
	inbed.Run(t, launchCommand(t, "other", "true")).Exits(5, "no slot is free")
	inbed.Run(t, dryRun).Exits(0, "free: false")
	inbed.Equal(t, "the state", statusOf(t, attempt).State, protocol.Running)

	inbed.Must(t, inbed.Assign+"authority terminate "+attempt)
	inbed.Equal(t, "the outcome", statusOf(t, attempt).Outcome, protocol.Outcome{State: protocol.Stopped, Cause: protocol.Terminated})
	inbed.Run(t, launch).Exits(0, attempt, `"replayed": ?true`)
	nothingRunsAs(t, cell.Account)
	inbed.Equal(t, "the number of releases", count(recordsOf(t, attempt), "child_released"), 1)
}

func TestLaunchRefusesInputPastItsBounds(t *testing.T) {
	notInVM(t)
	launch, dir := launchCommand(t, "bounds", "true"), inbed.OpenDir(t)
	inbed.Must(t, fmt.Sprintf("cd %s; truncate -s %d definition; truncate -s %d bundle; : >empty; mkfifo fifo; ln -s %s/definition.json link",
		dir, protocol.MaxDefinitionBytes+1, protocol.MaxPreparedBundleBytes+1, prepared(t, "bounds", "true")))
	before := journalHead(t)
	for _, flags := range []string{
		"--definition " + dir + "/definition", "--prepared-bundle " + dir + "/bundle", "--definition " + dir + "/empty",
		"--definition " + dir + "/fifo", "--prepared-bundle " + dir, "--definition " + dir + "/link",
		"--base-head HEAD", "--mutation ../up", "--mutation ''", "--step 'a b'",
	} {
		inbed.Run(t, launch+" "+flags).Exits(2, "invalid_input")
	}
	inbed.Run(t, launch+" --prepared-bundle "+dir+"/empty").Exits(5, "invalid_input")
	inbed.Run(t, launch+" --mapping web-9").Exits(3, "web-9")
	inbed.Run(t, launch+" --assignment another").Exits(5, "the definition is for assignment bounds")
	inbed.Equal(t, "the journal's head", journalHead(t), before)
	inbed.Must(t, inbed.Assign+"authority terminate "+inbed.Watch(inbed.Run(t, launch).Exits(0)).Attempt())
}

func TestFinishDerivesTheOutcomeFromTheRecord(t *testing.T) {
	notInVM(t)
	attempt := inbed.Watch(inbed.Run(t, launchCommand(t, "unreviewed", "succeed")).Exits(0)).Attempt()
	awaitClosed(t, attempt)
	inbed.Run(t, inbed.Assign+"attempt finish "+attempt).Exits(5, "has no accepted review")
	inbed.Must(t, inbed.Assign+"review approve "+attempt)
	inbed.Equal(t, "the state", statusOf(t, attempt).State, protocol.Succeeded)

	attempt = inbed.Watch(inbed.Run(t, launchCommand(t, "silent", "true")).Exits(0)).Attempt()
	awaitClosed(t, attempt)
	inbed.Must(t, inbed.Assign+"attempt finish "+attempt)
	inbed.Equal(t, "the outcome", statusOf(t, attempt).Outcome, protocol.Outcome{State: protocol.Failed, Cause: protocol.NoResult})
}
