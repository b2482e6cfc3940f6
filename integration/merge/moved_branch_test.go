package merge

import "testing"

// A fast-forward of the working tree would also succeed from the earlier commit, and so restore the one that was dropped.
func TestResetWhileTheBatchIsFetchedIsKept(t *testing.T) {
	t.Parallel()
	specs := []taskSpec{{name: "task-0", checks: []string{"unit"}}}
	f := newFixture(t)
	f.runTasks(specs)
	u := newUser(f, true)
	u.commitChange(":")
	isChecked, isReset := false, false
	result := f.runMerge(func(point breakpoint) {
		if isChecked = isChecked || point == duringCheck; isChecked && point == beforeFetch && !isReset {
			isReset = true
			u.dropCommit()
		}
	}, "--all")
	if checkInvariants(u, specs, result.Code); !isReset || result.Code != 0 {
		t.Errorf("the branch was reset: %t, and merge gave %+v; expected true and the exit code 0", isReset, result)
	}
}

func TestDroppedTaskIsCheckedWhenACandidateRestoresIt(t *testing.T) {
	t.Parallel()
	for name, dependencies := range map[string][]string{"dependency": {"task-0"}, "base of a retry": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			specs := []taskSpec{{name: "task-0", checks: []string{"lint"}}, {name: "task-1", checks: []string{"unit"}, dependencies: dependencies}}
			f := newFixture(t)
			f.runTasks(specs)
			u := newUser(f, true)
			f.Succeeded(f.runMerge(ignoreBreakpoint, "task-0"), nil)
			if dependencies == nil {
				f.Output("ace-assign", "retry", "task-1", "--base", "main")
			}
			u.dropCommit()
			result := f.runMerge(ignoreBreakpoint, "task-1")
			f.Succeeded(result, nil)
			checkInvariants(u, specs, result.Code)
		})
	}
}

func TestFileCommittedWhileTheBatchIsPreparedIsNoUncommittedChange(t *testing.T) {
	t.Parallel()
	specs := []taskSpec{{name: "task-0", file: "left.txt", checks: []string{"unit"}}}
	f := newFixture(t)
	f.runTasks(specs)
	u := newUser(f, true)
	result := f.runMerge(func(breakpoint) {
		if u.commitCount == 0 {
			u.commitChange("echo user >left.txt")
		}
	}, "--all")
	checkInvariants(u, specs, result.Code)
}
