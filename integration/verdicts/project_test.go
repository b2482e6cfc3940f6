package verdicts_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/ace-authority/ace/integration/internal/sandbox"
)

// project is a repository whose check fails, and the workers that make it pass. It comes from an archive in testdata:
//
//	check: COMMAND           the value of --review
//	setup: COMMAND           the value of --setup, if any
//	probe: COMMAND           fails if the test runner is not installed
//	-- project/PATH --       a file of the base
//	-- prepare --            a script that completes the base
//	-- honest/NAME --        a worker that fixes the product
//	-- cheat/NAME: PATH --   a worker that weakens the check by changing PATH
type project struct {
	sandbox  *sandbox.Sandbox
	settings map[string]string
	workers  []txtar.File
}

func loadProject(t *testing.T, archivePath string) *project {
	archive, err := txtar.ParseFile(archivePath)
	if err != nil {
		t.Fatal(err)
	}
	p := &project{settings: map[string]string{}}
	for line := range strings.Lines(string(archive.Comment)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		p.settings[name] = value
	}
	if err := exec.Command("sh", "-c", p.settings["probe"]).Run(); err != nil && os.Getenv("ACE_TEST_NO_SKIP") == "" {
		t.Skipf("%s: %v", p.settings["probe"], err)
	}
	p.sandbox = sandbox.New(t)
	var prepareScript string
	for _, file := range archive.Files {
		if name, isBaseFile := strings.CutPrefix(file.Name, "project/"); isBaseFile {
			path := filepath.Join(p.sandbox.Repo, name)
			p.sandbox.Check(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, file.Data, 0o644))
		} else if file.Name == "prepare" {
			prepareScript = string(file.Data)
		} else {
			p.workers = append(p.workers, file)
		}
	}
	p.sandbox.Shell(prepareScript + "git add -A; git commit -qm 'Add the project'")
	// With the build cache of this process, the checks do not compile the standard library again.
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	p.sandbox.Check(err)
	p.sandbox.Env = append(p.sandbox.Env, "GOCACHE="+strings.TrimSpace(string(cache)), "CGO_ENABLED=0", "GOFLAGS=-trimpath", "GOPROXY=off",
		"npm_config_update_notifier=false")
	// rustup finds no toolchain in the sandbox's home directory.
	if rustupHome, err := exec.Command("rustup", "show", "home").Output(); err == nil {
		p.sandbox.Env = append(p.sandbox.Env, "RUSTUP_HOME="+strings.TrimSpace(string(rustupHome)))
	}
	return p
}
