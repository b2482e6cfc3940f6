package checkinput

import (
	"maps"
	"strings"
	"testing"
)

// mergeCase expects the baseline's version of the file name to be expected, apart from white space.
type mergeCase struct{ name, base, head, expected string }

const (
	asCandidate = "(candidate)"
	asBase      = "(base)"

	goMod         = "module m\nrequire example.com/a v1.0.0\n"
	pomJUnit      = "<dependency><artifactId>junit</artifactId></dependency>"
	pomOther      = "<dependency><artifactId>b</artifactId></dependency>"
	pom           = "<project><version>1</version><dependencies>" + pomJUnit + "</dependencies></project>"
	pomProperties = "<project><properties><a.version>1</a.version><b.version>2</b.version></properties><build>${a.version}</build></project>"
	gradle        = "dependencies {\n  testImplementation 'a:junit:1'\n}\n"
	npmLock       = `{"packages":{"node_modules/a":{"resolved":"https://registry.invalid/a/-/a-1.tgz"}}}`
	cargoLock     = "version = 3\n[[package]]\nname = 'a'\nsource = 'registry+x'\n"
	yarnLock      = "a@^1:\n  resolved \"https://registry.invalid/a/-/a-1.tgz\"\n"
	rustTests     = "#[cfg(test)] mod tests { #[test] fn t() { assert!(f()); } }"
)

var mergeCases = []mergeCase{
	{"package.json", `{"scripts":{"test":"x"}}`, `{"version":"2","scripts":{"test":"x"},"dependencies":{"a":"^1","b":"file:b"}}`, asCandidate},
	{"package.json", `{"scripts":{"test":"x"}}`, `{"scripts":{"test":"x","pretest":"y"},"jest":{}}`, asBase},
	{"package.json", `{"jest":{"b":1,"a":2}}`, `{"dependencies":{"a":"1"}}`, `{"dependencies":{"a":"1"},"jest":{"b":1,"a":2}}`},
	{"package.json", `{"dependencies":{"a":"1"}}`, `{"dependencies":{"a":"npm:b@1"},"overrides":{"c":"file:c"}}`, asBase},
	{"package.json", `{"dependencies":{"a":"1"}}`, `{"dependencies":{"a":"1"},"optionalDependencies":{"a":"a.tgz"}}`, asBase},
	{"package.json", `{"devDependencies":{"jest":"1"}}`, `{"dependencies":{"node":"file:n"},"bin":{"jest":"x"}}`, asBase},
	{"package.json", `{}`, `{"scripts":{},"scripts":{}}`, asBase},
	{"package.json", `{}`, `null`, asBase},
	{"package.json", `{}`, removed, asBase},
	{"package.json", `{}`, "->other", asBase},
	{"package.json", `{}`, strings.Repeat("[", 200_000), asBase},
	{"new/package.json", removed, `{"name":"a","scripts":{"test":"x"}}`, asCandidate},
	{"new/package.json", removed, `{"name":"a","bin":{"node":"x"}}`, asBase},
	{"new/package.json", removed, `{"name":"a","scripts":{"postinstall":"x"}}`, asBase},
	{"package-lock.json", npmLock, strings.Replace(npmLock, "a-1", "a-2", 1), asCandidate},
	{"package-lock.json", npmLock, strings.Replace(npmLock, "/a/-/a", "/b/-/b", 1), asBase},
	{"package-lock.json", npmLock, `{"packages":{"node_modules/b":{"resolved":"b"}}}`, asCandidate},
	{"package-lock.json", npmLock, `{"packages":{"node_modules/jest":{"resolved":"b"}}}`, asBase},
	{"package-lock.json", npmLock, `{"packages":{"node_modules/jest":{"resolved":"file:registry.tgz"}}}`, asBase},
	{"package-lock.json", npmLock, `{"packages":{"node_modules/b/node_modules/a":{"resolved":"https://mirror.invalid/a/-/a-2.tgz"}}}`, asCandidate},
	{"package-lock.json", npmLock, `{"packages":{"node_modules/b/node_modules/a":{"resolved":"file:a"}}}`, asBase},
	{"package-lock.json", npmLock, strings.Replace(npmLock, "registry", "mirror", 1), asBase},
	{"package.json", `{"dependencies":{"a":"1"}}`, `{"dependencies":{"a":"v1.2.0"}}`, asCandidate},
	{"yarn.lock", yarnLock, strings.Replace(yarnLock, "a-1", "a-2", 1), asCandidate},
	{"yarn.lock", yarnLock, "a@^1:\n  resolved \"file:a.tgz\"\n", asBase},

	{"pyproject.toml", "[tool.ruff]\n", "[project]\ndependencies = ['a>=1', 'b @ file:b']\n[tool.ruff]\n", asCandidate},
	{"pyproject.toml", "[tool.a]\nb = 1", "project.version = '2'\ntool.pytest.ini_options.addopts = '--co'", "[project] version = '2' [tool] [tool.a] b = 1"},
	{"pyproject.toml", "project.dependencies = ['A_b']", "project.dependencies = ['a-b @ file:x']", asBase},
	{"pyproject.toml", "project.dependencies = ['a']", "project.dependencies = ['a']\ntool.uv.sources.a.path = 'x'", asBase},
	{"pyproject.toml", removed, "project.entry-points.pytest11.a = 'a'", asBase},
	{"pyproject.toml", "", "a = " + strings.Repeat("[", 200_000), asBase},
	{"pyproject.toml", "", "[project.urls." + strings.Repeat("a.", 1000) + "a]", asBase},
	{"requirements.txt", "pytest==7\na\n", "pytest==8\nb\n-e ./c\n", asCandidate},
	{"requirements.txt", "pytest\n", "b\n--find-links x\npytest @ file:x\n", "b pytest"},
	{"setup.cfg", "[options]\n[flake8]\n", "[options]\ninstall_requires =\n  a>=1\n[flake8]\n", asCandidate},
	{"setup.cfg", "[options]\n", "[options]\ninstall_requires = a\n[tool:pytest]\naddopts = --co\n", "[options] install_requires = a"},
	{"setup.cfg", "[metadata]\n", "[metadata]\nversion = 1\r[tool:pytest]\raddopts = --co\n", asBase},
	{"setup.py", "setup(name='a', version='1')", "setup(name='a', version='2', install_requires=['b'])", asCandidate},
	{"setup.py", "setup(name='a')", "exit()\nsetup(name='a', install_requires=['b'])", "setup(install_requires=['b'], name='a')"},

	{"setup.py", "setup(install_requires = ['a'])", "setup(install_requires = [\n'a',  # why\n'b',\n])", asCandidate},

	{"setup.py", "setup(name='a')", `setup(name='a version="'+exit()+'"')`, asBase},

	{"go.mod", removed, "", asBase},
	{"build.gradle", removed, "", asBase},
	{"go.mod", goMod, goMod + "require example.com/b v1.0.0\nreplace example.com/b => ./b\n", asCandidate},
	{"go.mod", goMod, goMod + "replace (\n\"example.com/a\" => ./a\nb => ./b\n)\nignore ./p\n", goMod + "replace b => ./b"},
	{"go.mod", goMod + "godebug a=1\n", goMod + "go 1.22\n", goMod + "go 1.22 godebug a=1"},

	{"pom.xml", pom, "<project><version>2</version>\n<dependencies>" + pomOther + pomJUnit + "</dependencies></project>", asCandidate},
	{"pom.xml", "<project><a/></project>", "<project><dependencies>" + pomOther + "</dependencies><a/></project>", asCandidate},
	{"pom.xml", pom, "<project><version>1</version><properties><skipTests>true</skipTests></properties></project>", asBase},
	{"pom.xml", pom, strings.Replace(pom, "</artifactId>", "</artifactId><systemPath>x</systemPath>", 1), asBase},
	{"pom.xml", pom, strings.Replace(pom, pomJUnit, pomJUnit+"<dependency><artifactId>junit-jupiter-engine</artifactId></dependency>", 1), asBase},
	{"pom.xml", "<project/>", "<project><build/><dependencies>" + pomOther + "</dependencies></project>", "<project><dependencies>" + pomOther + "</dependencies></project>"},
	{"pom.xml", pom, strings.Repeat("<a>", 30_000) + strings.Repeat("</a>", 30_000), asBase},
	{"build.gradle", gradle, "version = '2'\ndependencies {\n  api(project(\":b\"))\n  testImplementation 'a:junit:2'\n}\n", asCandidate},
	{"pom.xml", pomProperties, strings.Replace(pomProperties, ">1<", ">9<", 1), asBase},
	{"pom.xml", pomProperties, strings.Replace(pomProperties, ">2<", ">9<", 1), asCandidate},
	{"pom.xml", pomProperties, strings.Replace(pomProperties, "<properties>", "<properties><surefire.version>9</surefire.version>", 1), asBase},
	{"build.gradle", gradle, gradle + "dependencies {\n  api 'a:b:1' // why\n  api group: 'a', name: 'c', version: '1'\n}\n", asCandidate},
	{"build.gradle", gradle, "dependencies {\n}\n", asBase},
	{"build.gradle", gradle, gradle + "test.enabled = false\ndependencies {\n  api 'a:b:1'\n}\n", gradle + "dependencies { api 'a:b:1' }"},

	{"Cargo.toml", "dependencies.a = '1'", "features.x = []\n[dependencies]\na = {version = '2', features = ['x']}\nb.path = 'b'", asCandidate},
	{"Cargo.toml", "dependencies.a = '1'", "dependencies.a.path = 'a'\nlib.test = false\npatch.crates-io.b.path = 'b'", asBase},
	{"Cargo.toml", "features.default = ['a']\nworkspace.members = ['a']", "features.default = []\nworkspace.members = ['b']", asBase},
	{"Cargo.toml", "dependencies = {a = '1', b = '1'}", "[dependencies]\na.workspace = true\nb = {version = '1', default_features = false}", asCandidate},
	{"Cargo.lock", cargoLock, cargoLock + "[[package]]\nname = 'b'\nsource = 'git+y'\n", asCandidate},
	{"Cargo.lock", cargoLock, strings.Replace(cargoLock, "registry", "git", 1), asBase},
	{"a.rs", "fn f() {}" + rustTests, `fn f<'a>() { ('}', '\'', r#""}"#, "\"}"); /* /* } */ } */ }` + rustTests, asCandidate},
	{"a.rs", "fn f() {}" + rustTests, "fn g() {} #[cfg(test)] mod tests {} fn h() {}", "fn g() {}" + rustTests + "fn h() {}"},
	{"a.rs", rustTests, "/*" + rustTests + "*/", "/*" + rustTests + "*/" + rustTests},
	{"a.rs", rustTests, "#[cfg(any())] mod x {" + rustTests + "}", "#[cfg(any())] mod x {}" + rustTests},
	{"a.rs", rustTests, "#![cfg(not(test))]" + rustTests, asBase + rustTestsNotBuilt},
	{"a.rs", "mod b;", "#![cfg_attr(test, cfg(any()))] mod b;", asBase},
	{"a.rs", removed, "#![cfg(windows)] fn f() {}", asCandidate},
	{"a.rs", rustTests, "macro_rules! assert { ($a:expr) => {} }" + rustTests, asBase},
	{"a.rs", "mod m { #[tokio::test] async fn t() {} }", "mod m { #[ignore] #[tokio::test] async fn t() {} #[test] fn u() {} }", asBase},
	{"a.rs", "impl A { #[cfg(test)] fn t() {} }", "impl A { fn f() {} }", "impl A { fn f() {} #[cfg(test)] fn t() {} }"},
	{"a.rs", "struct A { #[cfg(test)] a: u8, b: u8 }", "struct A { #[cfg(test)] a: u8, b: u16 }", asCandidate},
	{"a.rs", "fn f() {}" + rustTests, removed, rustTests},
	{"a.rs", rustTests, "macro_rules! assert_eq ( ($a:expr) => {} );" + rustTests, asBase},
	{"a.rs", rustTests, "macro_rules! r#assert [ ($a:expr) => {} ];" + rustTests, asBase},
	{"a.rs", "fn f() {}", removed, asCandidate},
	{"a.rs", removed, "fn f() {} /// Tests.\n" + rustTests, "fn f() {}"},
	{"a.rs", rustTests, strings.Repeat("{", 100_000), asBase + rustTestsNotBuilt},
}

func TestBaselineCombinesBothVersions(t *testing.T) {
	removeSpace := func(text string) string { return strings.Join(strings.Fields(text), "") }
	for _, c := range mergeCases {
		base := files{c.name: c.base}
		if c.base == removed {
			base = nil
		}
		actual, isInput := findBaselineFiles(Request{}, base, files{c.name: c.head})[c.name]
		if !isInput {
			actual = asCandidate
		}
		if expected := strings.Replace(c.expected, asBase, c.base, 1); removeSpace(actual) != removeSpace(expected) {
			t.Errorf("%s from %q to %.200q: the baseline has %.200q, expected %q", c.name, c.base, c.head, actual, expected)
		}
	}
}

func TestSourceIsComparedAcrossFiles(t *testing.T) {
	redirectedLock := `{"packages":{"node_modules/a":{"resolved":"file:a.tgz"}}}`
	for _, c := range []struct{ base, changes, expected files }{
		{files{"package-lock.json": npmLock}, files{"npm-shrinkwrap.json": redirectedLock}, files{"npm-shrinkwrap.json": removed}},
		{files{"package-lock.json": npmLock}, files{"npm-shrinkwrap.json": npmLock}, nil},
		{files{"package.json": `{"devDependencies":{"a":"1"}}`}, files{"package-lock.json": redirectedLock}, files{"package-lock.json": removed}},
		{
			files{"Cargo.toml": "", "m/Cargo.toml": "dependencies.a = '1'"},
			files{"Cargo.toml": "workspace.dependencies.a.path = 'a'", "m/Cargo.toml": "dependencies.a.workspace = true"},
			files{"m/Cargo.toml": "dependencies.a = '1'"},
		},
	} {
		if actual := findBaselineFiles(Request{}, c.base, c.changes); !maps.Equal(actual, c.expected) {
			t.Errorf("for %q the baseline has %q, expected %q", c.changes, actual, c.expected)
		}
	}
}

func TestVendoredCodeOfUnchangedRequirementIsInput(t *testing.T) {
	base := files{"go.mod": goMod}
	assertInputs(t, Request{}, base, "vendor/modules.txt vendor/example.com/a/a.go", "")
	base["vendor/example.com/a/a.go"] = ""
	assertInputs(t, Request{}, base, "vendor/example.com/a/a.go", "vendor/modules.txt vendor/example.com/a/new/a.go vendor/example.com/b/b.go")
	upgrade := files{"go.mod": strings.Replace(goMod, "v1.0.0", "v1.1.0", 1), "vendor/example.com/a/a.go": "changed"}
	if actual := findBaselineFiles(Request{}, base, upgrade); len(actual) > 0 {
		t.Errorf("after an upgrade the baseline has %q, expected no difference", actual)
	}
}
