package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

func (f *mergeFixture) buildBaseline(base, head protocol.Commit, allowedGlobs ...string) Baseline {
	f.t.Helper()
	baseline, err := f.BuildBaseline(f.t.Context(), BaselineRequest{Base: base, Head: head, Commands: []string{"sh check.sh"}, AllowedGlobs: allowedGlobs})
	f.requireNoError(err)
	return baseline
}

const baselineProject = `mkdir -p tests p; echo 1 >tests/t; echo 1 >p/p_test.go; echo 1 >check.sh; echo '{"version":"1","scripts":{"test":"x"}}' >package.json`

func TestProductChangeHasNoBaseline(t *testing.T) {
	t.Parallel()
	f := newMergeFixture(t)
	base := f.addCandidate(f.base, baselineProject)
	head := f.addCandidate(base, "echo 2 >a; echo 2 >tests/t")
	objects := f.listObjects()
	baseline := f.buildBaseline(base, head, "tests/")
	if baseline.CandidateTree != f.runGit("rev-parse", string(head)+"^{tree}") || baseline.Head != "" || baseline.Tree != "" || baseline.ChangedInputs != nil {
		t.Errorf("the baseline is %+v, expected only the candidate's tree", baseline)
	}
	if f.listObjects() != objects {
		t.Error("the store has new objects")
	}
}

func TestBaselineHasInputsOfBase(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script   string
		expected []string
	}{
		"changed, added and removed": {"echo 2 >tests/t; echo 2 >tests/new; rm check.sh", []string{"check.sh", "tests/new", "tests/t"}},
		"mode":                       {"chmod +x check.sh", []string{"check.sh"}},
		"file to link":               {"ln -sf a check.sh", []string{"check.sh"}},
		"file to directory":          {"rm check.sh; mkdir check.sh; echo 1 >check.sh/x", []string{"check.sh", "check.sh/x"}},
		"directory to link":          {"rm -r p; ln -s d p", []string{"p", "p/p_test.go"}},
		"directory to submodule":     {"git rm -qr p; git init -q --template= p; git -C p commit -q --allow-empty -m P; git add p 2>/dev/null", []string{"p", "p/p_test.go"}},
		"unusual names":              {`echo 1 >"$(printf 'tests/\377\n\t"*')"`, []string{"tests/\xff\n\t\"*"}},
		"malformed manifest":         {"echo { >package.json", []string{"package.json"}},
		"oversized manifest":         {"head -c 300000 /dev/zero | tr '\\0' ' ' >>package.json", []string{"package.json"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newMergeFixture(t)
			base := f.addCandidate(f.base, baselineProject)
			expectedTree := f.runGit("rev-parse", string(f.addCandidate(base, "echo 2 >a"))+"^{tree}")
			baseline := f.buildBaseline(base, f.addCandidate(base, "echo 2 >a; "+c.script))
			if baseline.Tree != expectedTree || !slices.Equal(baseline.ChangedInputs, c.expected) {
				t.Errorf("the baseline is %q, expected the tree %s and the inputs %q", baseline, expectedTree, c.expected)
			}
			f.runGit("fsck", "--strict")
		})
	}
}

func TestBaselineCommitIsReproducibleAndPurgedWithCandidate(t *testing.T) {
	t.Parallel()
	f := newMergeFixture(t)
	base := f.addCandidate(f.base, baselineProject)
	objects := f.listObjects()
	head := f.addCandidate(base, `echo '{"version":"2","scripts":{"test":"true"}}' >package.json`)
	baseline := f.buildBaseline(base, head)
	if repeated := f.buildBaseline(base, head); repeated.Head != baseline.Head {
		t.Errorf("the second call returned %s, expected %s", repeated.Head, baseline.Head)
	}
	f.requireNoError(f.Purge(t.Context(), []protocol.Commit{f.addCandidate(base, "echo unrelated >a")}))
	expected := strings.Replace(f.runGit("cat-file", "commit", string(head)), baseline.CandidateTree, baseline.Tree, 1)
	if actual := f.runGit("cat-file", "commit", string(baseline.Head)); actual != expected {
		t.Errorf("the commit is\n%s\nexpected\n%s", actual, expected)
	}
	if manifest := strings.Join(strings.Fields(f.runGit("show", string(baseline.Head)+":package.json")), ""); manifest != `{"scripts":{"test":"x"},"version":"2"}` {
		t.Errorf("package.json is %s, expected the base's script and the candidate's version", manifest)
	}
	f.requireNoError(f.CheckPurge(t.Context(), []protocol.Commit{head}, nil))
	f.requireNoError(f.Purge(t.Context(), []protocol.Commit{head}))
	if f.listObjects() != objects {
		t.Error("objects of the candidate or of its baseline remain after Purge")
	}
}

func TestBaselineOfLargeChange(t *testing.T) {
	t.Parallel()
	const fileCount = 100_000
	f := newMergeFixture(t)
	var stream strings.Builder
	fmt.Fprintf(&stream, "blob\nmark :1\ndata 18\n#[test] fn t() {}\n\ncommit refs/heads/large\ncommitter A <a@example.invalid> 0 +0000\ndata 0\nfrom %s\n", f.base)
	for i := range fileCount {
		fmt.Fprintf(&stream, "M 100644 :1 %d/%d%s\n", i/100, i, map[bool]string{true: ".rs", false: "_test.go"}[i%1000 == 0])
	}
	_, err := f.repo.Run(t.Context(), strings.NewReader(stream.String()), "fast-import", "--quiet")
	f.requireNoError(err)
	if count := len(f.buildBaseline(f.base, protocol.Commit(f.runGit("rev-parse", "large"))).ChangedInputs); count != fileCount {
		t.Errorf("%d inputs changed, expected %d", count, fileCount)
	}
}

func TestBaselineOfMissingCandidateFails(t *testing.T) {
	t.Parallel()
	f := newMergeFixture(t)
	if _, err := f.BuildBaseline(t.Context(), BaselineRequest{Base: f.base, Head: protocol.Commit(strings.Repeat("1", 40))}); err == nil {
		t.Error("BuildBaseline returned no error")
	}
}

func TestBaselineCommitHasNoSignature(t *testing.T) {
	t.Parallel()
	if actual := removeSignatures("author A\ngpgsig x\n \n y\nencoding e\n\ngpgsig text\n"); actual != "author A\nencoding e\n\ngpgsig text\n" {
		t.Errorf("the commit is %q, expected only its gpgsig header removed", actual)
	}
}
