package crash

import (
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// mergeDeliveryScenario tries each step of one batch. The task itself has the first attempt and the first two scopes.
var mergeDeliveryScenario = scenario{
	name: "merge delivery", run: deliverByMerge, selectsOnlyCheckScopes: true,
	selector: strings.Join([]string{
		`^ace-assign run: after submit_tasks`,
		`^ace-authorityd: .*(end_task|merge|reserve_attempt #2)`,
		`^ace-authorityd: after (plan_checks|record_check_verdict|finish_task_attempt) #2`,
		`^ace-runner: (after (.*merge|import_base|reserve_attempt #2)|.*move_branch|before release_child #3)`,
		`^ace-slot host: (before checkout_fetch|.* report_exit) #3`,
	}, "|"),
	requiredPoints: []string{
		"ace-runner: after build_merge_batch", "ace-runner: before move_branch", "ace-runner: after move_branch", "ace-authorityd: after commit_merge_batch",
		"ace-authorityd: after submit_merge_check", "ace-authorityd: before report_merge", "ace-authorityd: after empty_merge_queue",
	},
}

// mergeBisectionScenario tries the request, and the steps that follow a failed batch. The two tasks themselves have four scopes.
var mergeBisectionScenario = scenario{
	name: "merge bisection", run: mergeWithBadTask, selectsOnlyCheckScopes: true,
	selector: strings.Join([]string{
		`request_merge|end_merge_batch|move_branch|^ace-assign merge: after merge_queue_status`,
		`^ace-authorityd: (.* report_merge|before end_task #3|after (build_merge_batch #2|commit_merge_batch #3|release_child #6))`,
		`^ace-slot host: before report_exit #[567]`,
	}, "|"),
	requiredPoints: []string{
		"ace-assign merge: after request_merge", "ace-authorityd: answering request_merge", "ace-authorityd: before end_merge_batch", "ace-runner: after move_branch",
	},
}

const (
	// namingWorker adds a file that has its task's name.
	namingWorker = `pieces=$(mktemp -d); ace-assign piece all --into "$pieces"; name=$(find "$pieces" -name '*.md' -exec tail -n 1 {} +)
		echo "$name" >"$name"; git add -A; git commit -qm Work; ace-assign submit --verdict succeeded --check work=passed --artifact "$name"`
	// logPassedCommit ends a check that has passed.
	logPassedCommit = `git rev-parse HEAD >>"$SHARED/passed"`
)

// mergeWithBadTask has three batches: both tasks fail together, 1-good passes, and 2-bad fails alone.
func mergeWithBadTask(f *fixture) map[string]expectation {
	f.writeTask("1-good")
	f.submitDetached(f.writeTask("2-bad"), namingWorker, "! { test -e 1-good && test -e 2-bad; } && "+logPassedCommit)
	f.awaitEnd("1-good")
	f.awaitEnd("2-bad")
	if result := f.runClient("request_merge", "merge", "--all"); result.Code != 1 && result.Code != killedCode {
		f.T.Errorf("merge gave %+v, expected the exit code 1", result)
	}
	f.requireSingleMerge("1-good")
	return map[string]expectation{
		"1-good": {state: protocol.TaskMerged, releaseCount: 1},
		"2-bad":  {state: protocol.TaskSucceeded, mergeCause: protocol.MergeCheckFailed, releaseCount: 1},
	}
}

// deliverByMerge gives the task a retry, which no crash may use.
func deliverByMerge(f *fixture) map[string]expectation {
	args := f.buildRunArguments("task.md", "exec ./worker.sh", logPassedCommit, "--retries", "1", "--deliver", "merge")
	if result := f.runClient("submit_tasks", args...); result.Code != 0 && result.Code != killedCode {
		f.T.Errorf("run gave %+v, expected the exit code 0", result)
	}
	f.awaitEnd("task")
	f.requireSingleMerge("hello.txt")
	return map[string]expectation{"task": {state: protocol.TaskMerged, releaseCount: 1}}
}

// requireSingleMerge waits for the queue, and requires that it has moved main and the working tree once, to a commit that
// has passed its check and adds only addedPath.
func (f *fixture) requireSingleMerge(addedPath string) {
	f.T.Helper()
	tasks := f.listSettledTasks()
	reflog := strings.Fields(f.Output("git", "reflog", "--format=%H", "main"))
	if len(reflog) != 2 || !strings.Contains(f.Shell(`cat "$SHARED/passed"`), reflog[0]) {
		f.T.Fatalf("the reflog of main is %v, expected one move to a commit that has passed its check: %+v", reflog, tasks)
	}
	if actual := f.Shell("git diff --name-only main@{1} main; git status --porcelain"); actual != addedPath+"\n" {
		f.T.Errorf("the changed paths and the status of the working tree are %q, expected only %s", actual, addedPath)
	}
	if !slices.ContainsFunc(tasks, func(task protocol.Task) bool { return task.Merge != nil && string(task.Merge.Commit) == reflog[0] }) {
		f.T.Errorf("no task is merged as %s: %+v", reflog[0], tasks)
	}
	f.checkMergeAttempts(tasks)
}

// checkMergeAttempts is checkAttempts for the attempts of the merge queue's checks, which belong to none of tasks.
func (f *fixture) checkMergeAttempts(tasks []protocol.Task) {
	f.T.Helper()
	var checkTask protocol.Task
	for key := range f.startCounts {
		_, id, _ := strings.Cut(key, " ")
		if !slices.ContainsFunc(tasks, func(task protocol.Task) bool { return slices.Contains(task.Attempts, protocol.AttemptID(id)) }) {
			checkTask.Attempts = append(checkTask.Attempts, protocol.AttemptID(id))
		}
	}
	attempts := f.checkAttempts(checkTask)
	for _, status := range attempts {
		if !status.State.Ended() || status.State == protocol.Uncertain || !status.ReviewScope.Closed {
			f.T.Errorf("a merge check has not ended with its scope proved empty: %+v", status)
		}
	}
	if f.repeatedCheckCount > 0 && !slices.ContainsFunc(attempts, f.hasEndedNamespace) {
		f.T.Errorf("no merge check has the proof %s, although a slot host died: %+v", protocol.ProofNamespaceEnded, attempts)
	}
}
