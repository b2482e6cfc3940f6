package checkinput

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ace-authority/ace/deploy/config"

	"github.com/bmatcuk/doublestar/v4"
)

// files maps paths to content. "->TARGET" is a symbolic link, and removed is a deletion.
type files = map[string]string

const removed = "(removed)"

// inlineBlobs reads blobs whose id is "#" and their content.
type inlineBlobs struct{}

func (inlineBlobs) ReadBlob(id string, maxBytes int) ([]byte, bool) {
	if len(id)-1 > maxBytes {
		return nil, false
	}
	return []byte(id[1:]), true
}

func newEntry(content string) Entry {
	if target, isLink := strings.CutPrefix(content, "->"); isLink {
		return Entry{Mode: symlinkMode, ID: "#" + target}
	} else if content == removed {
		return Entry{}
	}
	return Entry{Mode: "100644", ID: "#" + content}
}

// findBaselineFiles returns the baseline's content at each path where it differs from the candidate.
func findBaselineFiles(request Request, base, changes files) files {
	request.Base, request.Changes = map[string]Entry{}, map[string]Entry{}
	for name, content := range base {
		request.Base[name] = newEntry(content)
		for directory := range listParents(name) {
			request.Base[directory] = Entry{Mode: DirectoryMode}
		}
	}
	for name, content := range changes {
		request.Changes[name] = newEntry(content)
	}
	baseline := files{}
	for name, replacement := range FindReplacements(request, inlineBlobs{}) {
		if baseline[name] = strings.TrimPrefix(replacement.ID, "#") + string(replacement.Content); replacement.Mode == "" {
			baseline[name] = removed
		}
	}
	return baseline
}

// assertInputs changes each of the space-separated paths in inputs and others, and expects only the former to be replaced.
func assertInputs(t *testing.T, request Request, base files, inputs, others string) {
	t.Helper()
	changes := files{}
	for name := range strings.FieldsSeq(inputs + " " + others) {
		changes[name] = "changed"
	}
	actual := slices.Sorted(maps.Keys(findBaselineFiles(request, base, changes)))
	if expected := slices.Sorted(strings.FieldsSeq(inputs)); !slices.Equal(actual, expected) {
		t.Errorf("commands %q: the inputs are %q, expected %q", request.Commands, actual, expected)
	}
}

func TestPatternsAreValid(t *testing.T) {
	p := getPatterns()
	globs := slices.Concat(p.Tests, p.Configuration, p.Tooling, p.Tools, p.TestRunners,
		p.TestSupport, p.TestData, p.Sources, p.ConfigurationFiles, p.ToolingDirectories, p.PassivePrograms, p.CommandRunners)
	for _, keys := range p.Manifests {
		globs = slices.Concat(globs, keys.Unrestricted, keys.Additive, keys.Dependencies)
	}
	for _, glob := range globs {
		if !doublestar.ValidatePattern(glob) || strings.Contains(glob, "**") {
			t.Errorf("%q is not a glob with a fixed number of segments", glob)
		}
	}
}

func TestConventionalFilesAreInputs(t *testing.T) {
	base := files{"p/p.go": "", "app/__init__.py": "", "Cargo.toml": "", "src/lib.rs": "", "queue.py": "", "app/testing.py": "",
		"app/lib.py": "", "p/test.log": "", "e2e/driver.go": `import "testing"`}
	for _, c := range []struct{ inputs, others string }{
		{".ace-run .gitattributes a/.gitignore GNUmakefile Makefile.sh a/b.mk test", "README.md taskfile.go contest.c latest/x"},
		{"p/p_test.go p/testdata/a/b p/go.mod go.work vendor/github.com/stretchr/testify/a.go", "p/p.go new/go.mod vendor/example.com/a/a.go"},
		{"a/conftest.py pytest.ini tox.ini setup.cfg sitecustomize.py x.dist-info/entry_points.txt app/__pycache__/a.pyc testing.py", "app/a.py app/testing.py"},
		{"pytest.py unittest/__init__.py argparse.py src/json.py", "app/types.py app/json/__init__.py other/types.py queue.py html/index.html"},
		{".npmrc node_modules/a/package.json jest.config.js .mocharc.yml src/__mocks__/a.js src/a.test.ts", "src/a.ts spec/openapi.yaml"},
		{".cargo/config.toml rust-toolchain build.rs tests/a.rs", "src/build.rs src/lib.rs"},
		{".mvn/maven.config gradlew settings.gradle src/test/java/A.java src/main/resources/junit-platform.properties", "src/main/java/A.java"},
		{"spec/a.js a_spec.js spec/helpers/h.js src/spec.js testing/cases.py", "src/inspec.js"},
		{"org/__init__.py org/python/core.py nt.py msvcrt.py _winapi.py app/bin/activate app/conda-meta/history", "app/org.py src/org/A.java"},
		{"configure x/snapshots/a.txt tests/fixtures/a.go tests/helpers.go e2e/a_test.go e2e/driver.go testutil/a.go",
			"cmd/configure/p.go internal/makefile/p.go internal/snapshots/p.go src/features/fixtures/list.ts src/e2e/crypto.go"},
		{"p/test.log tests/a.log", "test.log p/test-run.log"},
		{"lib/types.py", "app/lib/__init__.py app/lib/types.py"},
		{"src/json.py", "src/__init__.py"},
	} {
		assertInputs(t, Request{}, base, c.inputs, c.others)
	}
}

func TestPackageThatHidesTestsIsInput(t *testing.T) {
	base := files{"a/__init__.py": "a", "a/b/test_b.py": "", "c/__init__.py": "c"}
	for content, expected := range map[string]files{
		removed: {"a/__init__.py": "a"}, "->missing": {"a/__init__.py": "a"}, "def load_tests(*_): pass": {"a/__init__.py": "a"}, "x = 1": {},
	} {
		if actual := findBaselineFiles(Request{}, base, files{"a/__init__.py": content, "c/__init__.py": content}); !maps.Equal(actual, expected) {
			t.Errorf("for %q the baseline has %q, expected %q", content, actual, expected)
		}
	}
}

func TestAllowedGlobsRemainTheCandidates(t *testing.T) {
	request := Request{AllowedGlobs: []string{"*.snap", "/tests/unit/", "a/*_test.go", "{Makefile,x}"}}
	assertInputs(t, request, nil, "tests/a b/tests/unit/a a/b/c_test.go Makefile", "x/y.snap tests/unit/a/b a/b_test.go")
}

func TestTargetOfLinkedInputIsInput(t *testing.T) {
	base := files{
		"tests/data": "->../shared", "shared/next": "->../deep/file", "Makefile": "->build/rules", "tests/top": "->..", "tests/loop": "->loop",
		"node_modules/a": "->../packages/a", "docs": "->manual", "bin": "->programs", "programs/go.sh": "",
	}
	assertInputs(t, Request{Commands: []string{"sh bin/go.sh"}}, base, "shared/a deep/file build/rules bin programs/go.sh", "a packages/a/a.js manual/a programs/b")
}

func TestScriptsOfCommandsAreInputs(t *testing.T) {
	base := files{
		"ci/all.sh":    "#!/bin/sh\nhere=$(cd \"$(dirname \"$0\")\" && pwd)\n. \"$here/a.sh\"\ncd \"$here/..\"\nfor s in steps/*.sh; do sh $s; done\nx=$(./app)\n",
		"ci/a.sh":      "python3 b.py; sh ci/all.sh",
		"steps/one.sh": "",
		"tests/t.sh":   ". ./lib.sh; . ./assert.sh; ./app || exit 1",
		"app":          "", "pkg/__main__.py": "",
		"web/package.json": `{"scripts": {"pretest": "node a", "test": "npm run unit", "unit": "sh u.sh", "start": "node app.js"}}`,
	}
	for _, c := range []struct{ command, inputs, others string }{
		{"sh a.sh b; ./c && . d", "a.sh c d", "b"},
		{"(cd x && bash -eu -o pipefail a); node b", "x/a b.js", "a x/b"},
		{"env A=1 timeout -s KILL 5 sh -ec 'cd x; python3 -u a.py b.py'", "x/a.py x/json.py", "x/b.py"},
		{"python3 -m pkg; python3 -m a.b", "pkg/__main__.py a/b.py a/b/__init__.py", "pkg/__init__.py"},
		{"go run ./x arg.go; go vet ./y", "x/a.go", "x/sub/a.go arg.go y/a.go"},
		{"grep -q x a; cat b; test -f c; gcc d.c; sh -n e; node --check f; python3 -c g", "", "a b c d.c e f g"},
		{`[ "$(sh a)" = 4 ]; ./b | grep -q 4; ./c >out; grep 4 out; diff <(./d) e`, "", "a b c d e"},
		{"./a | tee log; ./b >/dev/null 2>log; echo | ./c", "a b c", ""},
		{"uv run pytest -c my.ini checks/a.py::f src; node --test b.js", "my.ini checks/a.py b.js", "src/a.py"},
		{"PYTHONPATH=x python3 -m pytest", "x/pytest.py", "y/pytest.py"},
		{"./ci/all.sh", "ci/all.sh ci/a.sh b.py steps/one.sh steps/new.sh", "app"},
		{"sh tests/t.sh", "assert.sh", "lib.sh app"},
		{"npm --prefix web test", "web/a.js web/u.sh", "web/app.js"},
		{"sh a\n(", "a", ""},
	} {
		assertInputs(t, Request{Commands: []string{c.command}}, base, c.inputs, c.others)
	}
	assertInputs(t, Request{Commands: []string{"sh a; sh ../b; sh ../../c"}, Workdir: "x"}, base, "x/a b", "a c")
	assertInputs(t, Request{Commands: []string{config.JoinCommands("--setup", []string{"sh a", "true", "sh b"})}}, base, "a b", "c")
}

func TestManyNewScriptsDoNotHideALaterOne(t *testing.T) {
	changes := files{"last": "changed"}
	for i := range maxSteps {
		changes["s/"+strconv.Itoa(i)] = ""
	}
	if _, isInput := findBaselineFiles(Request{Commands: []string{"for s in s/*; do sh $s; done; sh last"}}, nil, changes)["last"]; !isInput {
		t.Error("last is not an input")
	}
}

func TestScriptsOfRecipesAreInputs(t *testing.T) {
	base := files{
		"Makefile": "PY ?= python3\n.PHONY: all\nall: verify\ninclude rules\nverify: lint # comment\n\t@$(PY) \\\n\t  v.py\n\t$(MAKE) -C sub go\n" +
			"\t[ \"$$(./app)\" = 1 ]\nserve: ; ./server\n",
		"rules":        "lint: l.sh\nifdef X\n\t-sh $<\nendif\n",
		"sub/Makefile": "go:\n\t./s\n",
	}
	for _, c := range []struct{ command, inputs, others string }{
		{"make -j 2", "rules rules.sh verify lint/x v.py l.sh sub/go sub/s", "all app server serve"},
		{"make verify >log", "v.py", "app"},
		{"make serve | grep x", "serve", "server"},
		{"make -f rules lint", "rules l.sh", "v.py"},
		{"make verify PY=cat", "l.sh", "v.py"},
	} {
		assertInputs(t, Request{Commands: []string{c.command}}, base, c.inputs, c.others)
	}
}

// FuzzFindReplacements checks that no content causes a panic, and that the result is deterministic.
func FuzzFindReplacements(f *testing.F) {
	for _, c := range mergeCases {
		f.Add(c.name, c.base, c.head)
	}
	for _, source := range []string{"sh run; sh run x$1; sh run y$1", "a=$a$a; eval $a; : ${b:=1} $((c=1)) ~ {1..99999999}", "A=$(A)$(A)\ninclude Makefile\na: a\n\t$(A) make a$$x"} {
		f.Add("run", source, "")
		f.Add("Makefile", source, "")
	}
	f.Fuzz(func(t *testing.T, name, base, head string) {
		if !slices.Contains([]string{"run", "Makefile"}, name) && !slices.ContainsFunc(mergeCases, func(c mergeCase) bool { return c.name == name }) {
			return
		}
		request := Request{Commands: []string{"sh run; make; npm test"}}
		first := findBaselineFiles(request, files{name: base}, files{name: head})
		if second := findBaselineFiles(request, files{name: base}, files{name: head}); !maps.Equal(first, second) {
			t.Errorf("the results %q and %q differ", first, second)
		}
	})
}
