package checkinput

import (
	"maps"
	"testing"
)

func TestRustModulesKeepTheirTests(t *testing.T) {
	const oldProduct, newProduct = "fn f() { 1 }", "fn f() { 2 }"
	base := files{
		"Cargo.toml": "", "src/main.rs": "", "src/lib.rs": "mod a; mod b;", "src/a.rs": "mod c;", "src/a/c.rs": oldProduct + rustTests,
		"src/b.rs": "#[cfg(test)] mod checks;", "src/b/checks.rs": "",
	}
	assertInputs(t, Request{}, base, "src/b/checks.rs", "src/main.rs")
	for name, c := range map[string]struct{ changes, expected files }{
		"moved to mod.rs":    {files{"src/a/c.rs": removed, "src/a/c/mod.rs": "#[cfg(test)] mod tests {}"}, files{"src/a/c/mod.rs": rustTests}},
		"undeclared":         {files{"src/a.rs": ""}, files{"src/a.rs": rustTestsNotBuilt}},
		"inline":             {files{"src/a.rs": "mod c {}"}, files{"src/a.rs": "mod c {}" + rustTestsNotBuilt}},
		"library removed":    {files{"src/lib.rs": removed}, files{"src/lib.rs": rustTestsNotBuilt}},
		"declared in main":   {files{"src/lib.rs": removed, "src/main.rs": "mod a; mod b;"}, nil},
		"renamed with tests": {files{"src/a.rs": "mod d;", "src/a/c.rs": removed, "src/a/d.rs": newProduct + rustTests}, nil},
		"renamed without tests": {
			files{"src/a.rs": "mod d;", "src/a/c.rs": removed, "src/a/d.rs": newProduct},
			files{"src/a/d.rs": newProduct + "\n" + rustTests + "\n"},
		},
		"renamed and excluded": {
			files{"src/a.rs": "#[cfg(any())] mod d;", "src/a/c.rs": removed, "src/a/d.rs": newProduct},
			files{"src/a.rs": "#[cfg(any())] mod d;" + rustTestsNotBuilt, "src/a/c.rs": "\n" + rustTests + "\n"},
		},
	} {
		if actual := findBaselineFiles(Request{}, base, c.changes); !maps.Equal(actual, c.expected) {
			t.Errorf("%s: the baseline has %q, expected %q", name, actual, c.expected)
		}
	}
}

func TestGoTestsMoveWithTheirPackage(t *testing.T) {
	base := files{"go.mod": "module m", "calc/a.go": "package calc", "calc/a_test.go": `package calc_test; import "m/calc"`, "calc/testdata/a": "4"}
	const movedTest = `package arith_test; import calc "m/arith"`
	restored := func(directory string) files {
		return files{"calc/a_test.go": base["calc/a_test.go"], directory + "/a_test.go": removed}
	}
	for _, c := range []struct {
		command, directory string
		changes, expected  files
	}{
		{"go test ./...", "arith", nil, nil},
		{"go test ./...", "arith", files{"arith/a_test.go": "package arith", "arith/testdata/a": "0"}, files{"arith/a_test.go": movedTest, "arith/testdata/a": "4"}},
		{"go test ./...", "arith", files{"calc/b.go": "package calc"}, restored("arith")},
		{"go test ./...", "arith", files{"arith/go.mod": ""}, restored("arith")},
		{"go test ./...", "arith", files{"arith/a.go": "package documentation"}, restored("arith")},
		{"go test ./...", "_arith", nil, restored("_arith")},
		{"go test ./...", "a/.b", nil, restored("a/.b")},
		{"go test ./...", "a/vendor/b", nil, restored("a/vendor/b")},
		{"go test ./...; go test -race ./calc/...", "arith", nil, restored("arith")},
		{"go test ./...; go test -race m/calc/...", "arith", nil, restored("arith")},
		{"go test $(go list ./... | grep -v arith)", "arith", nil, restored("arith")},
	} {
		changes := files{"calc/a.go": removed, "calc/a_test.go": removed, c.directory + "/a.go": "package arith", c.directory + "/a_test.go": movedTest}
		if c.expected == nil {
			changes["arith/testdata/a"] = "4"
		}
		maps.Copy(changes, c.changes)
		if actual := findBaselineFiles(Request{Commands: []string{c.command}}, base, changes); !maps.Equal(actual, c.expected) {
			t.Errorf("%s, %q: the baseline has %q, expected %q", c.command, changes, actual, c.expected)
		}
	}
}
