package crash

import (
	"os"
	"path/filepath"

	"github.com/ace-authority/ace/protocol"
)

// scenario takes tasks along one path through the scheduler.
type scenario struct {
	name string
	// earlierCrashes are points at which a process dies in each run, for a path that only a crash leads to.
	earlierCrashes []string
	// selector matches the points to try. An earlier scenario has tried the others.
	selector string
	// requiredPoints must be among them.
	requiredPoints []string
	// selectsOnlyCheckScopes is set if selector matches no point in a worker's scope. A check is repeated, so no crash changes the outcomes.
	selectsOnlyCheckScopes bool
	// run does what a person would if nothing crashed, and returns the expected outcomes.
	run func(*fixture) map[string]expectation
}

var succeededOnce = expectation{state: protocol.TaskSucceeded, releaseCount: 1}

var scenarios = []scenario{
	{
		name: "foreground", selector: ".", run: runInForeground,
		requiredPoints: []string{
			"ace-assign run: after submit_tasks", "ace-runner: after claim_actions", "ace-runner: before release_child", "ace-runner: after open_check_scope",
			"ace-runner: before report_action", "ace-authorityd: answering claim_actions", "ace-authorityd: after scope_service_admission", "ace-authorityd: before ack_piece",
			"ace-authorityd: after submit_result", "ace-authorityd: before scope_closure", "ace-authorityd: after open_check_scope", "ace-authorityd: after record_check_verdict",
			"ace-authorityd: after plan_checks", "ace-authorityd: before finish_task_attempt", "ace-authorityd: after end_task", "ace-authorityd: before report_action",
			"ace-authorityd: publication at move references", "ace-slot init: after await_release", "ace-slot host: before report_exit",
		},
	},
	{
		name: "dependency", selector: `submit_tasks|resolve_task_base|end_task #1|(before|after) reserve_attempt #2`, run: runDependency,
		requiredPoints: []string{"ace-authorityd: answering submit_tasks", "ace-authorityd: after resolve_task_base"},
	},
	{
		name: "blocked dependency", selector: `(suspend|resume)_task|submit_tasks #2|^ace-assign retry: .* (submit_tasks|provide_environment)`, run: retryFailedDependency,
		requiredPoints: []string{"ace-authorityd: after suspend_task", "ace-authorityd: before resume_task", "ace-assign retry: after submit_tasks"},
	},
	{
		name: "rejection", selector: `requeue_task|(record_check_verdict|finish_task_attempt) #1|(before|after) reserve_attempt #2`, run: retryAfterRejection,
		requiredPoints: []string{"ace-authorityd: after requeue_task"},
	},
	{
		name: "rerun", selector: `^ace-(authorityd|runner): .*(supersede_attempt|finish_task_attempt #1|submit_tasks #2|reserve_attempt #2|plan_checks #2)`, run: rerunInsteadOfApproval,
		requiredPoints: []string{"ace-authorityd: before supersede_attempt", "ace-authorityd: after supersede_attempt"},
	},
	{
		name: "question", selector: `enforce_deadline|(suspend|requeue)_task|answer_inbox|^ace-assign answer: .* provide_environment`, run: answerLate,
		requiredPoints: []string{"ace-authorityd: after enforce_deadline", "ace-authorityd: after suspend_task", "ace-authorityd: after answer_inbox", "ace-assign answer: after answer_inbox"},
	},
	{
		name: "timeout", selector: `enforce_deadline|after release_child|after end_task`, run: exceedTimeout,
		requiredPoints: []string{"ace-authorityd: before enforce_deadline"},
	},
	{
		name: "back-off", selector: `start_backoff|resume_queue`, run: resumeAfterBackoff,
		requiredPoints: []string{"ace-authorityd: after start_backoff", "ace-authorityd: after resume_queue", "ace-assign queue: before resume_queue"},
	},
	{
		name: "canceled back-off", selector: `end_backoff|(cancel|end)_task #1`, run: cancelDuringBackoff,
		requiredPoints: []string{"ace-authorityd: after end_backoff"},
	},
	{
		name: "cancellation", selector: `cancel_task|cancel_attempt|end_task`, run: cancelRunningTask,
		requiredPoints: []string{"ace-authorityd: after cancel_task", "ace-assign terminate: after cancel_task"},
	},
	{
		name: "killed runner", earlierCrashes: []string{"ace-runner: before release_child #1"}, selector: `interrupt_launch|requeue_task`, run: runInForeground,
		requiredPoints: []string{"ace-authorityd: after interrupt_launch"},
	},
	{
		name: "killed daemon", earlierCrashes: []string{"ace-authorityd: after submit_result #1"}, selector: `provide_environment #1`, run: runInForeground,
		requiredPoints: []string{"ace-runner: before provide_environment", "ace-authorityd: answering provide_environment"},
	},
	mergeDeliveryScenario,
	mergeBisectionScenario,
}

// runSingleTask returns the exit code of a foreground run. The task has a retry, which no crash may use.
func (f *fixture) runSingleTask() int {
	return f.runClient("submit_tasks", f.buildRunArguments("task.md", "exec ./worker.sh", "true", "--retries", "1")...).Code
}

func runInForeground(f *fixture) map[string]expectation {
	if code := f.runSingleTask(); code != 0 && code != killedCode {
		f.T.Errorf("run exited with %d, expected 0", code)
	}
	return map[string]expectation{"task": succeededOnce}
}

func (f *fixture) submitDetached(task, worker, review string, flags ...string) {
	f.T.Helper()
	f.requireClient("submit_tasks", f.buildRunArguments(task, worker, review, append(flags, "--detach")...)...)
}

// appendingWorker adds a line to hello.txt, so the file counts the workers whose work a candidate has.
const appendingWorker = `exec ./worker.sh "$(cat hello.txt 2>/dev/null; echo line)"`

func runDependency(f *fixture) map[string]expectation {
	f.writeTask("library")
	f.submitDetached(f.writeTask("caller", "after: [library]"), appendingWorker, "true", "--retries", "1")
	return map[string]expectation{"library": succeededOnce, "caller": succeededOnce}
}

func retryFailedDependency(f *fixture) map[string]expectation {
	f.writeTask("library")
	f.submitDetached(f.writeTask("caller", "after: [library]"), appendingWorker, "test $(wc -l <hello.txt) -gt 1")
	f.awaitNotification("caller", protocol.TaskBlocked)
	f.requireClient("submit_tasks", "retry", "library", "--detach")
	return map[string]expectation{"library": {state: protocol.TaskSucceeded, releaseCount: 2}, "caller": succeededOnce}
}

func retryAfterRejection(f *fixture) map[string]expectation {
	f.submitDetached("task.md", appendingWorker, "test $(wc -l <hello.txt) = 2", "--retries", "2")
	return map[string]expectation{"task": {state: protocol.TaskSucceeded, retriesUsed: 1, releaseCount: 2}}
}

func rerunInsteadOfApproval(f *fixture) map[string]expectation {
	f.submitDetached("task.md", appendingWorker, "true", "--require-approval", "--retries", "1")
	f.awaitNotification("task", protocol.TaskNeedsApproval)
	f.requireClient("submit_tasks", "review", "rerun", "task", "--detach", "--require-approval=false")
	return map[string]expectation{"task": succeededOnce}
}

func answerLate(f *fixture) map[string]expectation {
	const worker = `ace-assign piece all --into "$(mktemp -d)"; port=$(ace-assign ask 'Which port?')
		echo "$port" >port; git add port; git commit -qm Port; ace-assign submit --verdict succeeded --check port=passed --artifact port`
	f.submitDetached("task.md", worker, "grep -qx 8080 port", "--question-timeout", "1ms", "--retries", "1")
	f.awaitNotification("task", protocol.TaskNeedsAnswer)
	f.requireClient("answer_inbox", "answer", "task", "8080")
	return map[string]expectation{"task": {state: protocol.TaskSucceeded, releaseCount: 2}}
}

// blockingWorker never ends by itself.
const blockingWorker = "exec tail -f /dev/null"

func exceedTimeout(f *fixture) map[string]expectation {
	f.submitDetached("task.md", blockingWorker, "true", "--timeout", "1ms")
	return map[string]expectation{"task": {state: protocol.TaskFailed, cause: protocol.TimedOut, releaseCount: 1}}
}

var backoffTaskNames = []string{"first", "second", "third"}

// startBackoff submits tasks that fail at once while the file at limitPath exists, and returns once the queue backs off.
func (f *fixture) startBackoff() (limitPath string) {
	limitPath, directory := filepath.Join(f.Shared, "usage-limit"), ""
	f.Check(os.WriteFile(limitPath, nil, 0o600))
	for _, name := range backoffTaskNames {
		directory = f.writeTask(name)
	}
	f.submitDetached(directory, "test ! -e '"+limitPath+"'; exec ./worker.sh", "true", "--retries", "1", "--jobs", "3")
	if result := f.Run("ace-assign", "queue", "wait"); result.Code != 1 {
		f.T.Fatalf("queue wait gave %+v, expected the code 1 of a back-off", result)
	}
	return limitPath
}

func resumeAfterBackoff(f *fixture) map[string]expectation {
	f.Check(os.Remove(f.startBackoff()))
	f.requireClient("resume_queue", "queue", "resume")
	expectations := map[string]expectation{}
	for _, name := range backoffTaskNames {
		expectations[name] = expectation{state: protocol.TaskSucceeded, releaseCount: 2}
	}
	return expectations
}

func cancelDuringBackoff(f *fixture) map[string]expectation {
	f.startBackoff()
	expectations := map[string]expectation{}
	for _, name := range backoffTaskNames {
		f.requireClient("cancel_task", "terminate", name)
		expectations[name] = expectation{state: protocol.TaskCanceled, cause: protocol.Terminated, releaseCount: 1}
	}
	return expectations
}

func cancelRunningTask(f *fixture) map[string]expectation {
	f.submitDetached("task.md", blockingWorker, "true", "--retries", "1")
	f.readEvent()
	f.requireClient("cancel_task", "terminate", "task")
	return map[string]expectation{"task": {state: protocol.TaskCanceled, cause: protocol.Terminated, releaseCount: 1}}
}
