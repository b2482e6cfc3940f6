package merge

import (
	"fmt"
	"slices"
	"testing"
)

func TestNumberOfCheckRunsIsBounded(t *testing.T) {
	t.Parallel()
	const taskCount, log2TaskCount = 16, 4
	var specs []taskSpec
	var names []string
	var allIndexes []int
	for index := range taskCount {
		spec := taskSpec{name: fmt.Sprintf("task-%02d", index), resource: fmt.Sprint("unit-", index), checks: []string{"unit"}}
		if index == 5 || index == 6 {
			spec.checks = []string{"unit", "lint"}
		}
		specs, names, allIndexes = append(specs, spec), append(names, spec.name), append(allIndexes, index)
	}
	f := newFixture(t)
	f.runTasks(specs)

	// Each case merges the same tasks into a branch of its own, which has a lock on the resource of each bad task.
	for _, c := range []struct {
		branch      string
		badIndexes  []int
		maxRunCount int
	}{
		{"none-bad", nil, 1},
		{"first-bad", []int{0}, 2 * log2TaskCount},
		{"middle-bad", []int{7}, 2 * log2TaskCount},
		{"last-bad", []int{taskCount - 1}, 2 * log2TaskCount},
		{"all-bad", allIndexes, taskCount + 2*log2TaskCount + 2},
	} {
		f.Output("git", "checkout", "-q", "-b", c.branch, "main")
		expectedTasks, expectedCode := slices.Clone(names), min(len(c.badIndexes), 1)
		for _, index := range c.badIndexes {
			f.Shell(formatLockScript(specs[index].resource))
			expectedTasks = slices.DeleteFunc(expectedTasks, func(name string) bool { return name == names[index] })
		}
		f.Shell(`git add -A; git commit -q --allow-empty -m 'Lock resources'; : >"$SHARED/check-log"`)
		result := f.runMerge(ignoreBreakpoint, names...)
		if actual := f.listTasksIn(c.branch); result.Code != expectedCode || !slices.Equal(actual, expectedTasks) {
			t.Errorf("%s: exit code %d and the tasks %v, expected %d and %v", c.branch, result.Code, actual, expectedCode, expectedTasks)
		}
		runCounts := map[string]int{}
		for _, run := range f.readCheckLog() {
			runCounts[run.check]++
		}
		t.Logf("%s: %v", c.branch, runCounts)
		for _, check := range []string{"unit", "lint"} {
			if count := runCounts[check]; count < 1 || count > c.maxRunCount {
				t.Errorf("%s: the check %s ran %d times, expected 1 to %d", c.branch, check, count, c.maxRunCount)
			}
		}
	}
	f.Output("ace-assign", "journal", "verify")
}
