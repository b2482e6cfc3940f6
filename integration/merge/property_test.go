package merge

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

var (
	seedCount = flag.Int("seeds", 4, "the number of seeds of TestRandomMergesKeepTheInvariants")
	firstSeed = flag.Int("first-seed", 0, "its first seed; -first-seed N -seeds 1 replays seed N")
)

var (
	checkNames = []string{"unit", "lint"}
	fileNames  = []string{"left.txt", "right.txt"}
)

// A seed fixes the tasks and the user's random choices. With retries, the order of the batches also depends on the workers' speed.
func TestRandomMergesKeepTheInvariants(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			runSeed(t, seed)
		})
	}
}

func runSeed(t *testing.T, seed int) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	// Any four consecutive seeds from a multiple of four have each pair of values of two of these options.
	isSquash, isCheckedOut, retryCount := seed&1 != 0, seed&2 != 0, (seed^seed>>1^seed>>2)&1
	specs := generateTasks(random)
	t.Logf("squash %t, checked out %t, retries %d, tasks %+v", isSquash, isCheckedOut, retryCount, specs)

	f := newFixture(t)
	f.runTasks(specs, fmt.Sprint("--retries=", retryCount))
	u := newUser(f, isCheckedOut)
	u.commitChange(":")
	// Each breakpoint has a list of the occurrences at which the user moves the branch.
	occurrenceCounts, moveOccurrences := map[breakpoint]int{}, map[breakpoint][]int{
		duringCheck: {random.IntN(3), random.IntN(12)}, beforeFetch: {random.IntN(8)}, beforeMove: {random.IntN(2)},
	}
	result := f.runMerge(func(point breakpoint) {
		if slices.Contains(moveOccurrences[point], occurrenceCounts[point]) {
			t.Logf("at occurrence %d of the breakpoint %s: %s", occurrenceCounts[point], point, u.moveAtRandom(random, point))
		}
		occurrenceCounts[point]++
	}, "--all", "--into", "main", fmt.Sprint("--squash=", isSquash))
	t.Log("\n" + result.Stdout)
	checkInvariants(u, specs, result.Code)
}

// moveAtRandom returns a description of the move.
func (u *user) moveAtRandom(random *rand.Rand, point breakpoint) string {
	script := ":"
	switch choice := random.IntN(6); {
	// git merge --ff-only takes no expected value, so it cannot detect a move backwards just before it starts.
	case choice < 3 && u.readHead() != u.base && (point != beforeMove || !u.isCheckedOut):
		u.dropCommit()
		return "drop a commit"
	case choice == 3:
		script = "echo user >" + pickElement(random, fileNames)
	case choice == 4:
		script = formatLockScript(pickElement(random, checkNames))
	}
	u.commitChange(script)
	return "commit " + script
}

func pickElement(random *rand.Rand, values []string) string { return values[random.IntN(len(values))] }

// generateTasks returns tasks that each succeed alone, and may conflict with those that they do not depend on.
func generateTasks(random *rand.Rand) (specs []taskSpec) {
	for taskCount := 5 + random.IntN(3); len(specs) < taskCount; {
		spec := taskSpec{name: fmt.Sprint("task-", len(specs)), checks: []string{pickElement(random, checkNames)}, keepsLock: random.IntN(4) == 0}
		if random.IntN(4) == 0 {
			spec.checks = checkNames
		}
		switch random.IntN(6) {
		case 0, 1:
			spec.file = pickElement(random, fileNames)
		case 2, 3:
			spec.resource = spec.checks[0]
		case 4:
			spec.resource = pickElement(random, checkNames)
		}
		for _, earlier := range specs {
			if random.IntN(7) == 0 {
				spec.dependencies = append(spec.dependencies, earlier.name)
			}
		}
		if !hasConflict(listWithDependencies(specs, spec)) {
			specs = append(specs, spec)
		}
	}
	return specs
}

// listWithDependencies returns spec and those of specs that it depends on, directly or not. In specs, dependencies come first.
func listWithDependencies(specs []taskSpec, spec taskSpec) []taskSpec {
	closure := []taskSpec{spec}
	for _, other := range slices.Backward(specs) {
		if slices.ContainsFunc(closure, func(member taskSpec) bool { return slices.Contains(member.dependencies, other.name) }) {
			closure = append(closure, other)
		}
	}
	return closure
}

// hasConflict reports whether two of specs have the same file or the same resource.
func hasConflict(specs []taskSpec) bool {
	var targets []string
	for _, spec := range specs {
		targets = append(targets, spec.file, spec.resource)
	}
	targets = slices.DeleteFunc(targets, func(target string) bool { return target == "" })
	return len(slices.Compact(slices.Sorted(slices.Values(targets)))) < len(targets)
}
