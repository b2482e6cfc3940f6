package inside

import (
	"slices"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

// installMergeProject installs the project that the merge tests share, in a repository whose check passes and whose branch is main.
func installMergeProject(t *testing.T) testProject {
	project := installProject(t, "merging", "--slots 4 --observer-group auditors"+unitCheck)
	inbed.Must(t, member+"git branch -M main")
	inbed.Must(t, fixAddition+member+"git commit -qam "+t.Name())
	return project
}

// formatSubmitScript returns a task that runs script and submits. Unlike succeed it writes no out.txt, in which any two tasks conflict.
func formatSubmitScript(script string) string {
	return script + "; git add -A; git commit -qm work; ace-assign submit --verdict succeeded --check work=passed --artifact /tmp/pieces/*.sh"
}

// requireMerged requires that main is at the task's commit, that the working tree matches it, and that alice owns every file.
func (p testProject) requireMerged(name string) {
	p.t.Helper()
	merge := p.waitForState(name, protocol.TaskMerged).Merge
	inbed.Equal(p.t, "the head of main", inbed.Must(p.t, member+"git rev-parse main"), string(merge.Commit))
	inbed.Equal(p.t, "the uncommitted changes", inbed.Must(p.t, member+"git status --porcelain"), "")
	inbed.Equal(p.t, "the files that alice does not own", inbed.Must(p.t, "find . ! -user alice"), "")
}

func TestMemberMergesCompatibleTasksAndRetriesTheOthers(t *testing.T) {
	project := installMergeProject(t)
	// rename and caller each pass the check, and fail it together.
	tasks := [][2]string{
		{"rename", `git mv add.sh sum.sh; sed -i s/add.sh/sum.sh/ tests/add.sh; echo rename >notes.txt`},
		{"caller", `echo "sh $(ls add.sh sum.sh 2>/dev/null) 1 1" >tests/caller.sh`},
		{"notes", `echo notes >notes.txt`},
	}
	for _, task := range tasks {
		project.queueTask(task[0], "--allow-change tests/add.sh", formatSubmitScript(task[1]))
	}
	for _, task := range tasks {
		project.waitForState(task[0], protocol.TaskSucceeded)
	}
	project.startCommand(member, "tasks").Exits(0, "notes +succeeded .*it would conflict with rename in notes.txt")

	project.startCommand(member, "merge --all").Exits(1, "1 of 3 tasks merged into main", "retry tsk-\\w+ --base main")
	project.requireMerged("rename")
	project.startCommand(member, "tasks").Exits(0, "rename +merged ", "caller +succeeded .*check unit: failed .* after the merge of rename")
	if conflicts := project.waitForState("notes", protocol.TaskSucceeded).ExpectedConflicts; !slices.Equal(conflicts, []string{"notes.txt"}) {
		t.Errorf("the expected conflicts of notes are %q, expected notes.txt", conflicts)
	}
	checkAttempt := project.waitForState("caller", protocol.TaskSucceeded).Merge.CheckAttempt
	project.startCommand(member, "logs --review "+string(checkAttempt)).Exits(0, "^tests/caller.sh failed$")

	for _, name := range []string{"caller", "notes"} {
		project.startCommand(member, "retry "+name+" --base main").Exits(0)
	}
	project.startCommand(member, "merge --all").Exits(0)
	project.requireMerged("notes")
	inbed.Equal(t, "the merged files", inbed.Must(t, "cat tests/caller.sh notes.txt"), "sh sum.sh 1 1\nnotes")
	project.startCommand("exec ", "journal verify").Exits(0)
}

func TestForegroundRunMergesIntoTheMembersClone(t *testing.T) {
	project := installMergeProject(t)
	project.runTask("foreground", "--deliver merge", "succeed").Exits(0, "merged into main as ")
	project.requireMerged("foreground")
}

func TestDetachedMergeWaitsForItsRequestersClone(t *testing.T) {
	project := installMergeProject(t)
	base := inbed.Must(t, member+"git rev-parse main")
	project.queueTask("detached", "--deliver merge", "succeed")
	task := project.waitForState("detached", protocol.TaskSucceeded)
	inbed.Equal(t, "what the task waits for", task.WaitingFor, protocol.WaitClone)

	inbed.Must(t, "useradd --create-home --groups agents carol")
	otherMember, queue := beginCommandAs("carol"), string(task.Merge.Queue)
	requireRefusals(t, otherMember+"probe merge "+project.name+" ", map[string]string{
		"build_merge_batch " + queue + " " + base:       "unauthorized: the branch of merge queue " + queue + " is not in a clone of yours",
		"report_merge " + queue + " " + string(task.ID): "unauthorized: the branch of merge queue " + queue + " is not in a clone of yours",
	})
	project.startCommand(observer+"env GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0=$PWD ", "merge detached").Exits(5, "request_merge .*this process has the role observer")
	inbed.Equal(t, "the task's generation after the refusals", project.waitForState("detached", protocol.TaskSucceeded).Generation, task.Generation)
	inbed.Equal(t, "the head of main before merge", inbed.Must(t, member+"git rev-parse main"), base)

	project.startCommand(member, "merge detached").Exits(0)
	project.requireMerged("detached")
}

func TestRootMergesInAMembersCloneAsItsOwner(t *testing.T) {
	project := installMergeProject(t)
	project.runTask("by-root", "", "succeed").Succeeds()
	project.startCommand("exec ", "merge by-root").Exits(0, "by-root +merged")
	project.requireMerged("by-root")
}
