package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	mergeTaskCount = 32
	mergeFileCount = 1000
	mergeRounds    = 3
	// mergeWorker adds one file, whose name is the task's text.
	mergeWorker = `p=$(mktemp -d) && ace-assign piece all --into "$p" && echo new >"$(cat "$p"/tasks/*)" && git add -A && git commit -qm Work &&
		ace-assign submit --check nothing=passed --artifact task.md --verdict succeeded`
	// mergeCheck adds one byte to $RUNS, and reads every file. It fails if the files first and second both exist.
	mergeCheck = `echo >>"$RUNS"; git ls-files -z | xargs -0 cat | sha256sum >/dev/null; sleep "$DELAY"; ! test -e first -a -e second`
	// mergeScript merges each branch in a working tree of its own, and keeps the merge if the check $0 passes.
	mergeScript = `git worktree add -q --detach ../by-hand "$1"; cd ../by-hand
		for branch in $(git for-each-ref --sort=refname --format='%(refname)' refs/heads/candidates); do
			git merge -q --no-ff --no-edit "$branch"; sh -c "$0" || git reset -q --hard HEAD~
		done
		git update-ref "refs/heads/$1" HEAD; cd -; git worktree remove ../by-hand`
)

// mergeComparison has accepted tasks in a repository, and merges them into a new branch for each measurement.
type mergeComparison struct {
	repository
	runLogPath  string
	branchCount int
}

// measureMerge compares merge with merging and checking the same candidates one by one. The check takes about a second.
func measureMerge(ctx context.Context, w workspace) (row result, err error) {
	r, err := newRepository(ctx, w, "merge", mergeFileCount)
	defer r.stop()
	if err != nil {
		return row, err
	}
	m := &mergeComparison{repository: r, runLogPath: filepath.Join(w.scratch, "shared", "runs")}
	names, err := m.createTasks()
	if err != nil {
		return row, err
	}
	// The last task conflicts in meaning with the first.
	compatible, withBadTask := names[:mergeTaskCount], slices.Concat(names[:mergeTaskCount/2], names[mergeTaskCount/2+1:])
	for _, variant := range []struct {
		label, delay string
		names        []string
		mergedCount  int
	}{{"", "1", compatible, mergeTaskCount}, {" with one bad task", "1", withBadTask, mergeTaskCount - 1}, {" with a check that takes no time", "0", compatible, mergeTaskCount}} {
		if err := m.fetchCandidates(variant.names); err != nil {
			return row, err
		}
		var ownRunCount, peerRunCount int
		ours := m.measureSide(variant.delay, variant.mergedCount, &ownRunCount, func(branch string) []string {
			return append([]string{r.command("ace-assign"), "merge", "--into", branch}, variant.names...)
		})
		peer := m.measureSide(variant.delay, variant.mergedCount, &peerRunCount, func(branch string) []string { return []string{"sh", "-ec", mergeScript, mergeCheck, branch} })
		measured, err := compare(mergeRounds, ours, peer)
		if err != nil {
			return row, err
		}
		if variant.label == "" {
			row = measured
		} else {
			row.Also = append(row.Also, figure{"ms" + variant.label, measured.Ours, goal{}}, figure{"ratio" + variant.label, measured.Ratio, goal{}})
		}
		row.Also = append(row.Also, figure{"runs" + variant.label, float64(ownRunCount), goal{}}, figure{"the peer's runs", float64(peerRunCount), goal{}})
	}
	return row, nil
}

// createTasks runs mergeTaskCount + 1 tasks, and returns their names.
func (m *mergeComparison) createTasks() (names []string, err error) {
	directory := filepath.Join(m.dir, "tasks")
	for _, path := range []string{directory, filepath.Dir(m.runLogPath)} {
		if err := os.Mkdir(path, 0o755); err != nil {
			return nil, err
		}
	}
	for i := range mergeTaskCount + 1 {
		name, file := fmt.Sprintf("task-%02d", i), fmt.Sprint("new-", i)
		if special := map[int]string{0: "first", mergeTaskCount: "second"}[i]; special != "" {
			file = special
		}
		if err := os.WriteFile(filepath.Join(directory, name+".md"), []byte(file), 0o644); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	cmd := m.process("sh", "-ec", `git config user.name Bench; git config user.email bench@example.invalid
		ace-assign run --detach --task tasks --writable "$(dirname "$RUNS")" --review "$0" -- sh -c "$1"; ace-assign queue wait`, mergeCheck, mergeWorker)
	cmd.Env = append(cmd.Env, "RUNS="+m.runLogPath, "DELAY=0")
	return names, run(cmd)
}

// fetchCandidates makes the branches below candidates/ those of names.
func (m *mergeComparison) fetchCandidates(names []string) error {
	const script = `git for-each-ref --format='delete %(refname)' refs/heads/candidates | git update-ref --stdin
		for name; do ace-assign candidate fetch "$name" --branch "candidates/$name"; done`
	return run(m.process("sh", append([]string{"-ec", script, "sh"}, names...)...))
}

// measureSide times the command for a new branch, and sets runCount. The branch must gain mergedCount merges.
func (m *mergeComparison) measureSide(delay string, mergedCount int, runCount *int, buildCommand func(branch string) []string) side {
	return func() (time.Duration, error) {
		m.branchCount++
		branch := fmt.Sprint("target-", m.branchCount)
		if err := run(m.process("sh", "-ec", `git branch "$0"; : >"$1"`, branch, m.runLogPath)); err != nil {
			return 0, err
		}
		argv := buildCommand(branch)
		cmd := m.process(argv[0], argv[1:]...)
		cmd.Env = append(cmd.Env, "RUNS="+m.runLogPath, "DELAY="+delay)
		start := time.Now()
		output, _ := cmd.CombinedOutput() // A bad task gives the exit status 1.
		elapsed := time.Since(start)
		count, err := m.process("git", "rev-list", "--count", "--first-parent", "HEAD.."+branch).Output()
		if err != nil || string(count) != fmt.Sprintln(mergedCount) {
			return 0, fmt.Errorf("%s gained %q merges, expected %d: %s", branch, count, mergedCount, output)
		}
		runs, err := os.ReadFile(m.runLogPath)
		*runCount = len(runs)
		return elapsed, err
	}
}
