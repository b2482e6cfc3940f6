package inside

import (
	"path/filepath"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

const (
	// unitCheck is a --review flag that runs every script in tests. It fails on the base commit, until fixAddition has run.
	unitCheck   = ` --review 'unit: for script in tests/*.sh; do sh "$script" || { echo "$script failed"; exit 3; }; done; echo tests passed'`
	fixAddition = `echo 'echo $(($1 + $2))' >add.sh; `
)

// testProject is an installed project other than web, which members use from a repository of alice's.
type testProject struct {
	t    *testing.T
	name string
	// submitter begins the commands that submit tasks, as beginCommandAs returns it.
	submitter string
}

// installProject applies flags to the project name, and changes to a new repository in which tests/add.sh fails.
// Its worker executes a task file of any name that ends in .sh.
func installProject(t *testing.T, name, flags string) testProject {
	t.Chdir(inbed.OpenDir(t))
	inbed.Must(t, `git init -q; mkdir tests; echo 'echo 5' >add.sh; echo 'test "$(sh add.sh 2 2)" = 4' >tests/add.sh
		git add -A; git commit -qm first; chown -R alice: .
		sed 's|pieces/task.md|pieces/*.sh|' `+inbed.WorkerPath+` >/root/named-worker.sh
		ace-deploy apply --project `+name+` --worker /root/named-worker.sh --disk 16M --group agents `+flags)
	return testProject{t, name, member}
}

// startCommand starts ace-assign with args. person is a result of beginCommandAs.
func (p testProject) startCommand(person, args string) *inbed.Process {
	p.t.Helper()
	return inbed.Start(p.t, person+"ace-assign --project "+p.name+" "+args)
}

// runTask starts the submitter's run, with flags, of a task called name whose worker executes script.
func (p testProject) runTask(name, flags, script string) inbed.Job {
	p.t.Helper()
	source := inbed.TaskFile(p.t, script)
	path := filepath.Join(filepath.Dir(source), name+".sh")
	inbed.Must(p.t, "mv "+source+" "+path)
	return inbed.Watch(p.startCommand(p.submitter, "run --json --task "+path+" "+flags))
}

// queueTask submits a task as runTask does, and does not follow it.
func (p testProject) queueTask(name, flags, script string) {
	p.t.Helper()
	p.runTask(name, "--detach "+flags, script).Exits(0)
}

// waitForState returns the task called name once it is in the state expected. It fails if the task ends in another state.
func (p testProject) waitForState(name string, expected protocol.TaskState) (task protocol.Task) {
	p.t.Helper()
	inbed.WaitUntil(p.t, "task "+name+" is "+string(expected), func() bool {
		output := p.startCommand(member, "tasks --json "+name).Exits(0).Stdout.String()
		task = inbed.Decode[struct{ Tasks []protocol.Task }](p.t, output).Tasks[0]
		return task.State == expected || task.State.IsEnded()
	})
	if task.State != expected {
		p.t.Fatalf("task %s is %s (%s), expected %s:\n%s", name, task.State, task.Reason, expected, &p.startCommand(member, "show "+name).Wait().Output)
	}
	return task
}

// getStatus returns the status of the attempt that target names.
func (p testProject) getStatus(target string) *protocol.Status {
	p.t.Helper()
	return inbed.Decode[protocol.Status](p.t, p.startCommand(member, "status --json "+target).Exits(0).Stdout.String())
}
