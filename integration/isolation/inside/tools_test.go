package inside

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const registryURL = "http://" + registryAddress

// publishFile has the registry serve content under name.
func publishFile(t *testing.T, name, content string) {
	path := filepath.Join(registryDirectory, name)
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

func buildZip(t *testing.T, files map[string]string) string {
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for name, content := range files {
		entry, err := archive.Create(name)
		requireNoError(t, err)
		_, err = entry.Write([]byte(content))
		requireNoError(t, err)
	}
	requireNoError(t, archive.Close())
	return buffer.String()
}

// buildTarball returns a gzipped archive that has files below directory.
func (f *fixture) buildTarball(t *testing.T, directory string, files map[string]string) string {
	f.writeFiles(t, filepath.Join(f.root, "sources", directory), files)
	return f.getOutput(t, "tar", "-czf", "-", "-C", f.root+"/sources", directory)
}

// useToolchain puts the named toolchain, which the package above this one has mounted, on PATH.
func (f *fixture) useToolchain(name string) {
	f.env = append(f.env, "PATH=/srv/"+name+"/bin:"+os.Getenv("PATH"))
}

// runInWorkerAndCheck requires that script succeeds in both, and prints expected in each.
func (f *fixture) runInWorkerAndCheck(t *testing.T, script, expected string) {
	t.Helper()
	if output := f.runTask(t, script, "--review", "set -e; "+script).output; strings.Count(output, expected) != 2 {
		t.Errorf("expected %q twice in:\n%s", expected, output)
	}
}

func testTerminalAndServer(t *testing.T, c *configuration) {
	output := c.getSurvey(t).attempt.output
	assertContains(t, output, "terminal /dev/pts/", "served "+fixedAddress)
}

// terminalAndServerScript is part of the survey's worker.
const terminalAndServerScript = `script -qec 'echo terminal "$(tty)" >/dev/tty' /dev/null || true
sandbox-probe serve ` + fixedAddress + ` && echo served ` + fixedAddress + "\n"

// testGo has one dependency in the user's module cache, and downloads the other.
func testGo(t *testing.T, c *configuration) {
	for _, name := range []string{"cached", "fresh"} {
		module := "example.test/" + name
		publishFile(t, module+"/@v/v1.0.0.info", `{"Version": "v1.0.0"}`)
		publishFile(t, module+"/@v/v1.0.0.mod", "module "+module+"\n")
		publishFile(t, module+"/@v/v1.0.0.zip", buildZip(t, map[string]string{
			module + "@v1.0.0/go.mod": "module " + module + "\n", module + "@v1.0.0/value.go": "package " + name + "\n\nconst Value = 21\n",
		}))
	}
	f := newFixture(t, c, map[string]string{
		"go.mod": "module example.test/app\n\ngo 1.21\n\nrequire (\n\texample.test/cached v1.0.0\n\texample.test/fresh v1.0.0\n)\n", ".gitignore": "go.sum\n",
		"app_test.go": `package app
import ("testing"; "example.test/cached"; "example.test/fresh")
func TestSum(t *testing.T) { t.Log("sum", cached.Value+fresh.Value) }`,
	})
	f.useToolchain("go")
	f.env = append(f.env, "GOPROXY="+registryURL, "GONOSUMDB=example.test", "GOFLAGS=-mod=mod -trimpath", "CGO_ENABLED=0", "GOTOOLCHAIN=local")
	f.runShell(t, `go mod download example.test/cached; mkdir -p ~/.cache; cp -R /srv/bin/go-build ~/.cache/`)
	requireNoError(t, os.Remove(registryDirectory+"/example.test/cached/@v/v1.0.0.zip"))
	f.runInWorkerAndCheck(t, "go test -vet=off -v -count=1 ./...", "sum 42")
}

func testNPM(t *testing.T, c *configuration) {
	f := newFixture(t, c, map[string]string{
		"package.json": `{"name": "app", "scripts": {"test": "node test.js"}, "dependencies": {"answer": "1.0.0"}}`,
		"test.js":      `console.log("answer", require("answer"))`, ".gitignore": "node_modules/\npackage-lock.json\n",
	})
	publishFile(t, "answer.tgz", f.buildTarball(t, "package", map[string]string{"package.json": `{"name": "answer", "version": "1.0.0"}`, "index.js": "module.exports = 42"}))
	publishFile(t, "npm/answer", `{"name": "answer", "dist-tags": {"latest": "1.0.0"},
		"versions": {"1.0.0": {"name": "answer", "version": "1.0.0", "dist": {"tarball": "`+registryURL+`/answer.tgz"}}}}`)
	f.writeFiles(t, f.home, map[string]string{".npmrc": "registry=" + registryURL + "/npm/\naudit=false\nupdate-notifier=false\n//other.test/:_authToken=" + npmSecret + "\n"})
	f.useToolchain("node")
	f.runShell(t, "npm cache add answer@1.0.0")
	f.runInWorkerAndCheck(t, "npm install; npm test", "answer 42")
}

func testPip(t *testing.T, c *configuration) {
	const wheel, metadata = "answer-1.0-py3-none-any.whl", "answer-1.0.dist-info/"
	publishFile(t, "simple/answer/"+wheel, buildZip(t, map[string]string{
		"answer.py": "VALUE = 42\n", metadata + "METADATA": "Metadata-Version: 2.1\nName: answer\nVersion: 1.0\n", metadata + "RECORD": "",
		metadata + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	}))
	f := newFixture(t, c, map[string]string{".gitignore": ".venv/\n"})
	f.writeFiles(t, f.home, map[string]string{
		".config/pip/pip.conf": "[global]\nindex-url = " + registryURL + "/simple\ntrusted-host = " + outsideIP + "\ndisable-pip-version-check = true\n",
	})
	f.runInWorkerAndCheck(t, `python3 -m venv .venv; .venv/bin/pip install answer; .venv/bin/python -c 'import answer; print("answer", answer.VALUE)'`, "answer 42")
}

// testCargo takes its dependency from a registry with a git index, which every version of cargo can read.
func testCargo(t *testing.T, c *configuration) {
	f := newFixture(t, c, map[string]string{
		"Cargo.toml":  "[package]\nname = \"app\"\nversion = \"1.0.0\"\n[dependencies]\nanswer = { version = \"1\", registry = \"test\" }\n",
		"src/main.rs": `extern crate answer; fn main() { println!("answer {}", answer::VALUE); }`, ".gitignore": "target/\nCargo.lock\n",
	})
	crate := f.buildTarball(t, "answer-1.0.0", map[string]string{"Cargo.toml": "[package]\nname = \"answer\"\nversion = \"1.0.0\"\n", "src/lib.rs": "pub const VALUE: u32 = 42;"})
	publishFile(t, "crates/answer/1.0.0/download", crate)
	f.writeFiles(t, f.root, map[string]string{
		"index/config.json":       `{"dl": "` + registryURL + `/crates"}`,
		"index/an/sw/answer":      fmt.Sprintf(`{"name": "answer", "vers": "1.0.0", "deps": [], "cksum": "%x", "features": {}}`, sha256.Sum256([]byte(crate))),
		"home/.cargo/config.toml": "[registries.test]\nindex = \"file://" + f.root + "/index\"\n",
	})
	f.useToolchain("rust")
	f.runShell(t, "cd ../../index; git init -q; git add -A; git commit -qm Start; cd ~/repo; cargo generate-lockfile")
	f.runInWorkerAndCheck(t, "cargo build; target/debug/app", "answer 42")
}

func testSubmodulesAndLFS(t *testing.T, c *configuration) {
	f := newFixture(t, c, map[string]string{"../library/library.txt": "from the submodule\n"})
	f.runShell(t, `(cd ../library; git init -q; git add -A; git commit -qm Start); git submodule -q add ../library
		git lfs install; git lfs track '*.bin'; echo 'from the LFS store' >large.bin; git add -A; git commit -qm 'Add a submodule and a large file'`)
	objectsBefore := listFiles(t, f.repository+"/.git/lfs/objects")
	const script = `git submodule update --init; git -C library fsck; git lfs fsck; cat library/library.txt large.bin | tr '\n' ';'; echo`
	f.runInWorkerAndCheck(t, script+`; for object in .git/lfs/objects/*/*/*; do chmod u+w "$object"; cp "$object" "$object.tmp"; echo changed >"$object"; mv "$object.tmp" "$object"; done
		echo new | git lfs clean new.bin >/dev/null`, "from the submodule;from the LFS store;")
	if objectsAfter := listFiles(t, f.repository+"/.git/lfs/objects"); len(objectsAfter) != 1 || objectsAfter[0] != objectsBefore[0] || readOptionalFile(t, objectsAfter[0]) != "from the LFS store\n" {
		t.Errorf("the user's LFS objects have changed, from %q to %q", objectsBefore, objectsAfter)
	}
}
