package merge

import (
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// oracle derives what the queue has done from the reflog of main and the check log. It uses the journal only for the claims to test.
type oracle struct {
	*user
	specs     []taskSpec
	tasks     map[string]protocol.Task
	checkRuns []checkRun
	// mergeCounts has, for each task, the number of its commits that the queue has added to the branch's first-parent history.
	mergeCounts map[protocol.TaskID]int
	// isDropped has the names of the tasks that the user has removed from the branch.
	isDropped map[string]bool
}

// checkInvariants is for a merge of all of specs into main that has exited with exitCode.
func checkInvariants(u *user, specs []taskSpec, exitCode int) {
	o := &oracle{user: u, specs: specs, tasks: u.listTasks(), checkRuns: u.readCheckLog(), mergeCounts: map[protocol.TaskID]int{}, isDropped: map[string]bool{}}
	reflog := o.Output("git", "reflog", "--format=%H %gs", "main")
	o.checkReflog(reflog)
	expectedCode := 0
	for _, spec := range specs {
		if o.checkOutcome(spec); o.tasks[spec.name].State != protocol.TaskMerged {
			expectedCode = 1
		}
	}
	if exitCode != expectedCode {
		o.T.Errorf("merge exited with %d, expected %d", exitCode, expectedCode)
	}
	history := o.Output("git", "rev-list", "--first-parent", "main")
	for commit := range o.commits {
		if !strings.Contains(history, commit) {
			o.T.Errorf("main lacks the user's commit %s", commit)
		}
	}
	if status := o.Output("git", "status", "--porcelain"); status != "" {
		o.T.Errorf("the working tree differs from HEAD:\n%s", status)
	}
	if o.Output("ace-assign", "journal", "verify"); o.T.Failed() {
		o.T.Logf("the reflog:\n%sthe check runs: %+v\n%s", reflog, o.checkRuns, o.Output("git", "log", "--graph", "--oneline", "main"))
	}
}

func (o *oracle) checkReflog(reflog string) {
	previous := ""
	for _, line := range slices.Backward(slices.Collect(strings.Lines(reflog))) {
		commit, message, _ := strings.Cut(line, " ")
		if strings.HasPrefix(message, "ace-assign merge") {
			o.checkQueueMove(previous, commit)
		} else if previous != "" {
			for _, name := range o.listAddedTasks(commit, previous) {
				o.isDropped[name] = true
			}
		}
		previous = commit
	}
}

// listAddedTasks returns the names of the tasks whose work is in the commit to and not in the commit from.
func (o *oracle) listAddedTasks(from, to string) []string {
	earlier := o.listTasksIn(from)
	return slices.DeleteFunc(o.listTasksIn(to), func(name string) bool { return slices.Contains(earlier, name) })
}

// checkQueueMove requires that the move adds only commits of the queue, and that the last has passed the checks of each added task.
func (o *oracle) checkQueueMove(from, to string) {
	if !strings.Contains(o.Output("git", "rev-list", "--first-parent", to), from) {
		o.T.Errorf("the queue moved main from %s to %s, which does not descend from it", from, to)
	}
	for line := range strings.Lines(o.Output("git", "log", "--first-parent", "--format=%H %(trailers:key="+protocol.MergeTrailer+",valueonly,separator=%x2C)", from+".."+to)) {
		commit, task, _ := strings.Cut(strings.TrimSpace(line), " ")
		if o.mergeCounts[protocol.TaskID(task)]++; task == "" {
			o.T.Errorf("the queue restored the commit %s, which the user had dropped", commit)
		}
	}
	addedTasks := o.listAddedTasks(from, to)
	for _, spec := range o.specs {
		for _, check := range spec.checks {
			hasPassed := slices.ContainsFunc(o.checkRuns, func(run checkRun) bool { return run.commit == to && run.check == check && run.exitCode == 0 })
			if slices.Contains(addedTasks, spec.name) && !hasPassed {
				o.T.Errorf("the queue added %s with the commit %s, which has not passed its check %s", spec.name, to, check)
			}
		}
	}
}

// checkOutcome requires that the task was merged once, or else is not in the branch for a cause that applies to it.
func (o *oracle) checkOutcome(spec taskSpec) {
	task, isInBranch := o.tasks[spec.name], slices.Contains(o.listTasksIn("main"), spec.name)
	switch mergeCount := o.mergeCounts[task.ID]; {
	case task.State == protocol.TaskMerged:
		if mergeCount != 1 || !isInBranch && !o.isDropped[spec.name] {
			o.T.Errorf("%s is merged with %d commits, expected 1; main has its work: %t", spec.name, mergeCount, isInBranch)
		}
	case mergeCount > 0 || isInBranch:
		o.T.Errorf("%s is %s, but the queue added %d commits for it; main has its work: %t", spec.name, task.State, mergeCount, isInBranch)
	case task.Merge == nil || task.Merge.State != protocol.Unmerged || !o.isCauseValid(spec, task):
		o.T.Errorf("%s is %s without a valid cause: %+v", spec.name, task.State, task.Merge)
	}
}

func (o *oracle) isCauseValid(spec taskSpec, task protocol.Task) bool {
	closure := listWithDependencies(o.specs, spec)
	switch task.Merge.Cause {
	case protocol.MergeConflict:
		return len(task.Merge.Conflicts) > 0 && slices.ContainsFunc(closure, func(member taskSpec) bool { return slices.Contains(task.Merge.Conflicts, member.file) })
	case protocol.MergeCheckFailed:
		return slices.ContainsFunc(o.checkRuns, func(run checkRun) bool { return run.lastTask == task.ID && run.exitCode != 0 })
	case protocol.DependencyUnmerged:
		return slices.ContainsFunc(closure[1:], func(dependency taskSpec) bool { return o.tasks[dependency.name].State != protocol.TaskMerged })
	}
	return false
}
