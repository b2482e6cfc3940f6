package store

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

// mergeFixture is a store, and a source repository whose first commit is the imported base.
type mergeFixture struct {
	*Store
	t        *testing.T
	workTree string
	base     protocol.Commit
}

func newMergeFixture(t *testing.T) *mergeFixture {
	f := &mergeFixture{t: t, workTree: t.TempDir()}
	f.base = protocol.Commit(f.runShell("git init -q --template=; mkdir d; seq 20 >a; echo 1 >d/x; echo 2 >d/y; git add -A; git commit -qm Base; git rev-parse HEAD"))
	var err error
	f.Store, err = Open(t.Context(), filepath.Join(t.TempDir(), "store"), filepath.Join(f.workTree, ".git"))
	f.requireNoError(err)
	f.requireNoError(f.ImportBase(t.Context(), f.base))
	return f
}

func (f *mergeFixture) requireNoError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *mergeFixture) runShell(script string) string {
	f.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = f.workTree, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=A", "GIT_AUTHOR_EMAIL=a@example.invalid",
		"GIT_COMMITTER_NAME=A", "GIT_COMMITTER_EMAIL=a@example.invalid", "GIT_COMMITTER_DATE=@1000 +0100",
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (f *mergeFixture) runGit(args ...string) string {
	f.t.Helper()
	output, err := f.repo.Run(f.t.Context(), nil, args...)
	f.requireNoError(err)
	return strings.TrimSpace(string(output))
}

// addCandidate admits a child of parent with the changes that script makes.
func (f *mergeFixture) addCandidate(parent protocol.Commit, script string) protocol.Commit {
	f.t.Helper()
	head := protocol.Commit(f.runShell("git fetch -q '" + f.repo.GitDir + "' " + string(parent) + "; git checkout -q FETCH_HEAD; " + script +
		"; git add -A; git commit -q --allow-empty -m Work; git bundle create -q .git/bundle HEAD ^" + string(parent) + "; git rev-parse HEAD"))
	f.requireNoError(f.AdmitCandidate(f.t.Context(), parent, head, func() (io.ReadCloser, error) { return os.Open(f.workTree + "/.git/bundle") }, Rules{}))
	return head
}

func (f *mergeFixture) merge(heads ...protocol.Commit) protocol.Commit {
	f.t.Helper()
	merged, err := f.MergeCommits(f.t.Context(), f.base, heads)
	f.requireNoError(err)
	return merged
}

func (f *mergeFixture) listObjects() string {
	return f.runGit("cat-file", "--batch", "--batch-all-objects")
}

func TestChainNeedsNoMergeCommit(t *testing.T) {
	t.Parallel()
	f := newMergeFixture(t)
	first := f.addCandidate(f.base, "echo 1 >b")
	second := f.addCandidate(first, "echo 2 >b")
	if merged := f.merge(second, first, second, f.base); merged != second || !f.HasBase(t.Context(), second) || f.HasBase(t.Context(), first) {
		t.Errorf("merged to %s, expected %s as the only new base", merged, second)
	}
	if merged := f.merge(); merged != f.base {
		t.Errorf("merged no heads to %s, expected the base", merged)
	}
}

func TestMergeFollowsRenamesAndIsDeterministic(t *testing.T) {
	t.Parallel()
	f := newMergeFixture(t)
	renamed := f.addCandidate(f.base, "git mv a moved; sed -i 1d moved")
	edited := f.addCandidate(f.base, "echo 21 >>a; export GIT_COMMITTER_DATE='@2000 -0500'")
	added := f.addCandidate(f.base, "echo new >b")
	merged := f.merge(renamed, edited, added)
	if content := f.runGit("show", string(merged)+":moved", string(merged)+":b"); content != f.runShell("seq 2 21; echo new") {
		t.Errorf("the merged files contain %q", content)
	}
	if header := f.runGit("log", "-1", "--date=raw", "--format=%an %ad %cn %cd", string(merged)); header != "ACE 2000 +0000 ACE 2000 +0000" {
		t.Errorf("the merge has the author and committer %q, expected ACE with the latest parent date", header)
	}
	f.runGit("fsck", "--strict")

	var err error
	f.Store, err = Open(t.Context(), f.repo.GitDir, f.source)
	f.requireNoError(err)
	if !f.HasBase(t.Context(), merged) {
		t.Error("the merge is not a base after Open")
	}
	if repeated := f.merge(added, edited, renamed); repeated != merged {
		t.Errorf("the repeated merge is %s, expected %s", repeated, merged)
	}
	if known, err := f.ListKnownBases(t.Context()); !slices.Equal(known, []protocol.Commit{f.base}) {
		t.Errorf("ListKnownBases returned %s, %v, expected only the imported base", known, err)
	}
	f.addCandidate(merged, "echo dependent >c")
}

func TestTruncatedHistoryOfMergeCanBeCheckedOut(t *testing.T) {
	t.Parallel()
	f := newMergeFixture(t)
	merged := f.merge(f.addCandidate(f.base, "echo 1 >b"), f.addCandidate(f.base, "echo 1 >c"))
	for _, commitCount := range []int{1, 2, 4} {
		history, err := f.truncateHistory(t.Context(), merged, commitCount)
		f.requireNoError(err)
		source, err := f.CreatePack(t.Context(), merged, "", history.boundaries)
		f.requireNoError(err)
		var pack bytes.Buffer
		f.requireNoError(source.Send(&pack))
		receiver, err := Open(t.Context(), filepath.Join(t.TempDir(), "store"), "")
		f.requireNoError(err)
		f.requireNoError(receiver.ImportPack(t.Context(), protocol.ImportBaseRequest{Head: merged, Shallow: history.boundaries}, &pack, func() error { return nil }))
	}
}

func TestConflictNamesPathsAndLeavesStoreUnchanged(t *testing.T) {
	t.Parallel()
	const addSubmodule = "mkdir -p lib; git update-index --add --cacheinfo 160000,000000000000000000000000000000000000000"
	for name, test := range map[string]struct {
		first, second string
		expected      []string
	}{
		"content":         {"echo 1 >a; echo 1 >'né w'; echo 1 >b", "echo 2 >a; echo 2 >'né w'", []string{"a", "né w"}},
		"deletion":        {"rm a", "echo 2 >a", []string{"a"}},
		"merge attribute": {"echo '* merge=union' >.gitattributes; echo 1 >a", "echo '* merge=union' >.gitattributes; echo 2 >a", []string{"a"}},
		"split directory": {"mkdir e f; git mv d/x e; git mv d/y f", "echo 3 >d/z", []string{"d"}},
		"submodule":       {addSubmodule + "1,lib", addSubmodule + "2,lib", []string{"lib"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newMergeFixture(t)
			heads := []protocol.Commit{f.addCandidate(f.base, test.first), f.addCandidate(f.base, test.second)}
			objects := f.listObjects()
			_, err := f.MergeCommits(t.Context(), f.base, heads)
			if conflict, isConflict := errors.AsType[*MergeConflictError](err); !isConflict || !slices.Equal(conflict.Paths, test.expected) {
				t.Errorf("the error is %v, expected a conflict in %q", err, test.expected)
			}
			if f.listObjects() != objects {
				t.Error("the conflicting merge added objects to the store")
			}
		})
	}
}

func TestMergeRefusesHistoriesWithoutCommonAncestor(t *testing.T) {
	t.Parallel()
	for expected, script := range map[string]string{
		"unrelated":   "git checkout -q --orphan other; git commit -qm Other",
		"too shallow": "git commit -q --allow-empty -m Second; git commit -q --allow-empty -m Third; git rev-parse HEAD >.git/shallow",
	} {
		f := newMergeFixture(t)
		head := f.addCandidate(f.base, "echo 1 >b")
		otherBase := protocol.Commit(f.runShell("git checkout -q HEAD^; " + script + "; git rev-parse HEAD"))
		f.requireNoError(f.ImportBase(t.Context(), otherBase))
		if _, err := f.MergeCommits(t.Context(), otherBase, []protocol.Commit{head}); !errors.Is(err, protocol.Conflict) || !strings.Contains(err.Error(), expected) {
			t.Errorf("the error is %v, expected a conflict with %q", err, expected)
		}
	}
}

func TestOldGitRefusesOnlyMergeCommits(t *testing.T) {
	f := newMergeFixture(t)
	first, second := f.addCandidate(f.base, "echo 1 >b"), f.addCandidate(f.base, "echo 1 >c")
	program, err := exec.LookPath("git")
	f.requireNoError(err)
	directory := t.TempDir()
	script := "#!/bin/sh\ncase \"$*\" in *version) echo git version 2.37.7;; *) exec '" + program + "' \"$@\";; esac"
	f.requireNoError(os.WriteFile(filepath.Join(directory, "git"), []byte(script), 0o700))
	t.Setenv("PATH", directory)
	f.merge(first)
	if _, err := f.MergeCommits(t.Context(), f.base, []protocol.Commit{first, second}); !errors.Is(err, protocol.PolicyUnmet) || !strings.Contains(err.Error(), "2.38") {
		t.Errorf("the error is %v, expected PolicyUnmet with the required version", err)
	}
}

func TestPurgeErasesDependencyWithItsDerivedBases(t *testing.T) {
	t.Parallel()
	f, ctx := newMergeFixture(t), t.Context()
	dependency, other := f.addCandidate(f.base, "echo MARKER >>a"), f.addCandidate(f.base, "sed -i 1d a")
	chained, unaffected, merged := f.merge(dependency), f.merge(other), f.merge(dependency, other)
	dependent := f.addCandidate(merged, "echo 1 >b")
	heads := []protocol.Commit{dependency}
	if err := f.CheckPurge(ctx, heads, nil); !errors.Is(err, protocol.Conflict) {
		t.Errorf("with a dependent candidate the error is %v, expected Conflict", err)
	}
	f.requireNoError(f.CheckPurge(ctx, []protocol.Commit{dependent}, nil))
	f.requireNoError(f.Purge(ctx, []protocol.Commit{dependent}))
	if err := f.CheckPurge(ctx, heads, []protocol.Commit{merged}); !errors.Is(err, protocol.Busy) {
		t.Errorf("with a dependent attempt in progress the error is %v, expected Busy", err)
	}
	f.requireNoError(f.CheckPurge(ctx, heads, []protocol.Commit{unaffected}))
	f.requireNoError(f.Purge(ctx, heads))
	if strings.Contains(f.listObjects(), "MARKER") {
		t.Error("the store still contains the dependency's content")
	}
	if f.HasBase(ctx, chained) || f.HasBase(ctx, merged) || !f.HasBase(ctx, unaffected) {
		t.Error("expected Purge to delete exactly the derived bases that contain the dependency")
	}
	if _, err := f.MergeCommits(ctx, f.base, heads); !errors.Is(err, protocol.EvidenceUnavailable) {
		t.Errorf("for a redacted head the error is %v, expected EvidenceUnavailable", err)
	}
}

func TestMergeWorkKeepsASnapshotWithoutItsRecoveredFiles(t *testing.T) {
	t.Parallel()
	f := newMergeFixture(t)
	oldBase := f.merge(f.addCandidate(f.base, "echo 1 >library"), f.addCandidate(f.base, "echo 1 >other"))
	newBase := f.merge(f.addCandidate(protocol.Commit(f.runGit("rev-parse", string(oldBase)+"^1")), "echo 2 >later"), protocol.Commit(f.runGit("rev-parse", string(oldBase)+"^2")))
	snapshot := protocol.Commit(f.runShell("git fetch -q '" + f.repo.GitDir + "' " + string(oldBase) + "; git checkout -q FETCH_HEAD; echo 1 >work; git add -A; git commit -qm Work" +
		"; mkdir " + protocol.RecoveryDirectory + "; echo 1 >" + protocol.RecoveryDirectory + `/stash; git add -A; git commit -qm "` + protocol.RecoverySubject + `"` +
		"; git bundle create -q .git/bundle HEAD ^" + string(oldBase) + "; git rev-parse HEAD"))
	f.requireNoError(f.ImportDescendant(t.Context(), oldBase, snapshot, false))
	start, err := f.MergeWork(t.Context(), snapshot, oldBase, newBase)
	f.requireNoError(err)
	if actual, expected := strings.Fields(f.runGit("ls-tree", "--name-only", string(start))), []string{"a", "d", "later", "library", "other", "work"}; !slices.Equal(actual, expected) {
		t.Errorf("the merge has %v, expected %v", actual, expected)
	}
}
