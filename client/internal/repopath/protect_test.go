package repopath_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/internal/repopath"
)

// newTree returns a tree at $HOME/repo, to which $HOME/link is a symbolic link.
func newTree(t *testing.T) repopath.Tree {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	top := filepath.Join(home, "repo")
	if err := os.Mkdir(top, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(top, filepath.Join(home, "link")); err != nil {
		t.Fatal(err)
	}
	return repopath.Tree{Location: repopath.Location{Top: top}, Paths: []string{
		"a.txt", "b.txt", "my notes.md", "{{name}}/x", "app/[id]/page.tsx", "apps/web/tests/unit/case", "tests/case", "vendored",
	}}
}

func TestResolveProtectReturnsGlobsThatMatch(t *testing.T) {
	tree := newTree(t)
	for _, test := range []struct {
		value, startDirectory string
		expectedGlobs         []string
		expectedMatch         bool
	}{
		{"a.txt", "apps/web", []string{"a.txt"}, true},
		{"/tests/", "", []string{"/tests/"}, true},
		{"my notes.md", "", []string{"my notes.md"}, true},
		{tree.Top + "/a.txt", "apps/web", []string{"/a.txt"}, true},
		{filepath.Dir(tree.Top) + "/link/tests/*", "", []string{"/tests/*"}, true},
		{"~/repo/a.txt", "", []string{"/a.txt"}, true},
		{"tests/unit", "apps/web", []string{"/apps/web/tests/unit", "tests/unit"}, true},
		{"tests/case", "apps/web", []string{"tests/case", "/apps/web/tests/case"}, true},
		{"tests/*", "apps/web", []string{"tests/*", "/apps/web/tests/*"}, true},
		{"app/[id]", "", []string{`app/\[id\]`, "app/[id]"}, true},
		{"{{name}}", "", []string{"{{name}}", `\{\{name\}\}`}, true},
		{"conftest.py", "", []string{"conftest.py"}, false},
		{"/.github/workflows/", "", []string{"/.github/workflows/"}, false},
		{`new\ file[[:digit:]]`, "", []string{`new\ file[[:digit:]]`}, false},
		{"ci/run", "apps/web", []string{"ci/run", "/apps/web/ci/run"}, false},
	} {
		globs, matched, err := tree.ResolveProtect(test.value, test.startDirectory)
		if err != nil || !slices.Equal(globs, test.expectedGlobs) || matched != test.expectedMatch {
			t.Errorf("%q in %q: got %q, %t, %v; expected %q, %t", test.value, test.startDirectory, globs, matched, err, test.expectedGlobs, test.expectedMatch)
		}
	}
}

func TestResolveProtectRefusesValuesThatProtectNothing(t *testing.T) {
	tree := newTree(t)
	for expected, values := range map[string][]string{
		"has a comment":           {"a.txt # keep"},
		"is a list":               {"a.txt b.txt", "a.txt,b.txt", "a.txt;b.txt", "a.txt ", "[a.txt, b.txt]"},
		"has braces":              {"{a,b}.txt", "*.{txt,md}"},
		"has quotes":              {`"a.txt"`, "'*.txt'", "“a.txt”", `["a.txt"]`},
		"has a backslash":         {`tests\case`, `tests\*`, `.\a.txt`},
		"regular expression":      {"^tests/.*$", "$PWD/a.txt"},
		"is in brackets":          {"[a.txt]"},
		"malformed [ ]":           {"[ab.txt"},
		"outside this repository": {filepath.Dir(tree.Top) + "/other/a.txt", "~/a.txt", "~root/a.txt"},
		"or a submodule":          {"vendored/main.c"},
		"names the top":           {"./"},
		"cannot be protected":     {"", "./a.txt", "../a.txt", "!a.txt", "a.txt\nb.txt", tree.Top},
	} {
		for _, value := range values {
			if globs, _, err := tree.ResolveProtect(value); err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("%q: got %q, %v; expected an error with %q", value, globs, err, expected)
			}
		}
	}
}

func TestResolveWorkdir(t *testing.T) {
	tree := newTree(t)
	// The start directory is apps/web. An empty result is a refusal.
	for value, expected := range map[string]string{
		".": "apps/web", "tests/": "apps/web/tests", "apps/web": "apps/web", "../..": ".", tree.Top: ".", tree.Top + "/tests": "tests",
		"": "", "missing": "", "a.txt": "", "vendored": "", "../../..": "", "/tests": "",
	} {
		if actual, err := tree.ResolveWorkdir(value, "apps/web"); actual != expected || (err != nil) != (expected == "") {
			t.Errorf("%q: got %q, %v; expected %q", value, actual, err, expected)
		}
	}
}
