package checkinput

import "testing"

type commandCase struct{ command, inputs, others string }

func assertCommandInputs(t *testing.T, base files, cases []commandCase) {
	t.Helper()
	for _, c := range cases {
		assertInputs(t, Request{Commands: []string{c.command}}, base, c.inputs, c.others)
	}
}

func TestOnlyExaminedOutputMakesAProgramTheProduct(t *testing.T) {
	base := files{"a": "sh b", "app": "", "answers.txt": "", "Makefile": "all:\n\tsh a", "main.go": "", "testdata/sum": ""}
	assertCommandInputs(t, base, []commandCase{
		{"sh a >log 2>&1", "a b", ""},
		{"./a >log 2>&1 || { cat log; exit 1; }", "a b", ""},
		{"make >log 2>&1; tail log", "a b", ""},
		{`f=$(mktemp); { sh a; } >"$f"`, "a b", ""},
		{"sh app >out; grep -q 4 <out", "", "app"},
		{`sh app >out; [ "$(cat out)" = 4 ]`, "", "app"},
		{"sh ci/x.sh | grep -q PASS; x=$(sh verify.sh)", "ci/x.sh verify.sh", ""},
		{"sh app | diff - answers.txt", "answers.txt", "app"},
		{"sh app >out; cmp answers.txt out", "answers.txt", "app"},
		{"gofmt main.go | diff main.go -; cmp answers.txt testdata/sum", "", "main.go answers.txt"},
	})
}

func TestScriptsBehindWrappersAreInputs(t *testing.T) {
	base := files{"a": "sh b", "wrap": `shift; exec "$@"`, "list": "c.py\n", "cases/a.sh": ""}
	assertCommandInputs(t, base, []commandCase{
		{"sh <a", "a b", ""},
		{"cat a | sh; python3 - <c", "a b c", ""},
		{"flock f sh a", "a b", "f"},
		{"ionice -c 3 taskset 1 python3 c; su -c 'sh a'", "a b c", ""},
		{"ls cases/*.sh | xargs -n1 sh", "cases/a.sh", "a"},
		{`find cases -name '*.sh' -exec sh {} \;`, "cases/a.sh", "a"},
		{`f() { sh "$1"; }; g() { "$@"; g; }; g f a`, "a b", ""},
		{"./wrap x ./c", "wrap c", "x"},
		{`sh -c 'sh "$1"' name a`, "a b", "name"},
		{"xargs pytest <list", "list c.py", ""},
		{"pytest $(cat list)", "list c.py", ""},
		{`echo sh a; pip install pytest c; [ "$(cat list)" = 1 ]`, "", "a c list"},
	})
}

func TestToolingIsInput(t *testing.T) {
	base := files{
		"ci/a.sh": "sh b", "ci/data/c": "", "scripts/x.sh": "", "src/common.c": "", "lint.conf": "", "tools/a.sh": "", "tools/cli/main.go": "",
		"verify.py": "import calc, helpers", "checks/main.py": "import json, steps\nfrom calc import add", "checks/steps.py": "from more import x",
		"checks/main.js": `require("./args"); require("../calc")`,
	}
	assertCommandInputs(t, base, []commandCase{
		{"sh $(unknown)/ci/a.sh", "ci/a.sh ci/data/c b", "ci/new scripts/x.sh"},
		{"sh tools/a.sh", "tools/a.sh", "tools/cli/main.go"},
		{"unknown --rules=lint.conf $ROOT/scripts/x.sh src/common.c", "lint.conf scripts/x.sh", "src/common.c"},
		{"shellcheck scripts/x.sh; sh -n ci/a.sh; timeout 5 grep a lint.conf", "", "scripts/x.sh ci/a.sh lint.conf"},
		{"python3 checks/main.py", "checks/steps.py checks/steps/__init__.py checks/more.py", "calc.py"},
		{"python3 verify.py", "helpers.py", "calc.py"},
		{"node checks/main.js", "checks/args.js", "calc.js"},
	})
}

func TestScriptsOfTaskRunnersAreInputs(t *testing.T) {
	base := files{
		"Makefile": "HERE := $(dir $(abspath $(lastword $(MAKEFILE_LIST))))\ninclude sub/rules\n" +
			"top:\n\tsh $(shell git rev-parse --show-toplevel)/a\nhere:\n\tsh $(HERE)a\npython:\n\t$(shell command -v python3) a\n" +
			"args:\n\tpytest $(shell cat list)\nother:\n\t$(call f,lint.sh)\n1.2 TERM:\n\tsh a$@\n" +
			"CASES = $(wildcard cases/*.sh)\nall: $(CASES:.sh=.ok)\n%.ok: %.sh\n\tsh $<\n",
		"sub/rules": "", "list": "", "lint.sh": "", "cases/a.sh": "",
		"justfile":       "shell := 'sh'\ntest flag='': lint\n  {{shell}} a\nlint:\n    @sh b\nserve:\n  sh c\n",
		"package.json":   `{"scripts": {"test": "run-s unit:*", "unit:a": "sh a", "start": "sh c"}}`,
		"p/package.json": `{"scripts": {"test": "sh b"}}`,
	}
	assertCommandInputs(t, base, []commandCase{
		{"make top", "a", "b"},
		{"make here", "a", "sub/a"},
		{"make python", "a", "b"},
		{"make args", "list", "a"},
		{"make other", "lint.sh", "a"},
		{"make 1.2 TERM", "a1.2 aTERM", "a"},
		{"make all", "cases/a.sh cases/a.ok", "a"},
		{"just test", "a b", "c"},
		{"npm test", "a", "c p/b"},
		{"npm test --workspaces", "p/b", "c"},
	})
}

func TestTestsThatARunnerNamesAreInputs(t *testing.T) {
	assertCommandInputs(t, files{"calc/verify.py": "TestCase", "calc/sum.py": ""}, []commandCase{
		{"python3 -m unittest -v calc.verify.Case.method", "calc/verify.py calc/verify/__init__.py", "calc/sum.py"},
		{`python3 -m unittest discover -s calc -p "verify*.py"`, "calc/verify.py calc/verify_new.py", "calc/sum.py verify.py"},
		{"python3 -m unittest discover calc '*.py'", "calc/verify.py", "calc/sum.py"},
		{"mocha calc", "calc/a.js", "a.js"},
	})
}
