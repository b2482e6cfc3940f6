package local_test

import (
	"errors"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/sandbox"
)

const module = "github.com/ace-authority/ace/"

// dependencies maps each package that matches pattern to all that it links, without the module's prefix.
func dependencies(t *testing.T, pattern string) map[string][]string {
	t.Helper()
	sandbox.DependOnSources()
	cmd := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, pattern)
	cmd.Dir, cmd.Env = sandbox.Module, append(cmd.Environ(), "CGO_ENABLED=0")
	out, err := cmd.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("list %s with cgo off: %v", pattern, err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "./")) {
		fields := strings.Fields(line)
		packages[fields[0]] = fields[1:]
	}
	return packages
}

// matches takes patterns as the go command does, where a last "/..." covers everything below.
func matches(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		root, tree := strings.CutSuffix(pattern, "/...")
		return name == root || tree && strings.HasPrefix(name, root+"/")
	})
}

func TestImportsPointOneWay(t *testing.T) {
	t.Parallel()
	for pattern, allowed := range map[string][]string{
		"./protocol/...":           {"./protocol/..."},
		"./linuxsec/...":           {"./linuxsec/..."},
		"./journal/...":            {"./journal/...", "./linuxsec/subprocess"},
		"./deploy/config":          {"./protocol/..."},
		"./client":                 {"./client/internal/git", "./protocol/...", "./linuxsec/...", "./deploy/config"},
		"./client/...":             {"./client/...", "./protocol/...", "./linuxsec/...", "./deploy/config"},
		"./daemon/...":             {"./daemon/...", "./client", "./client/gitmerge", "./client/workspace", "./client/internal/git", "./client/internal/input", "./client/internal/secrets", "./journal/...", "./protocol/...", "./linuxsec/...", "./deploy/config", "./deploy/egress", "./deploy/loaded"},
		"./daemon/internal/ledger": {"./protocol", "./protocol/lazy", "./protocol/record", "./daemon/internal/hint"},
		"./deploy/...":             {"./deploy/...", "./client", "./client/agent", "./client/internal/git", "./protocol/...", "./linuxsec/..."},
	} {
		for name, linked := range dependencies(t, pattern) {
			for _, dependency := range linked {
				if strings.HasPrefix(dependency, "./") && !matches(dependency, allowed...) {
					t.Errorf("%s depends on %s, but %s may use only %q", name, dependency, pattern, allowed)
				}
			}
		}
	}
}

// A worker starts ace-assign at every step, so what it links is listed, not left to chance.
func TestAceAssignLinksNoDaemonGitOrServerCode(t *testing.T) {
	t.Parallel()
	const command = "./client/cmd/ace-assign"
	for _, dependency := range dependencies(t, command)[command] {
		standard := !strings.Contains(strings.Split(dependency, "/")[0], ".")
		if matches(dependency, "net/http") || !standard && !matches(dependency,
			"./client", "./client/agent", "./client/gitmerge", "./client/internal/...", "./client/launcher/...", "./client/prepare", "./client/runspec", "./client/submission", "./client/workspace", "./client/projectcontext/handoff",
			"./protocol/...", "./linuxsec/...", "./deploy/config",
			"github.com/fxamacker/cbor/...", "github.com/x448/float16", "github.com/go-json-experiment/json/...", "github.com/spf13/...",
			"go.yaml.in/yaml/v3", "github.com/bmatcuk/doublestar/v4", "github.com/moby/sys/mountinfo", "github.com/google/renameio/v2", "golang.org/x/sys/...", "golang.org/x/sync/...", "golang.org/x/term", "golang.org/x/text/...") {
			t.Errorf("ace-assign links %s", dependency)
		}
	}
}

func TestOnlyTheExecutorLinksForgeCode(t *testing.T) {
	t.Parallel()
	for command, linked := range dependencies(t, "./daemon/cmd/...") {
		isExecutor := command == "./daemon/cmd/ace-executor"
		if slices.Contains(linked, "./daemon/internal/forge") != isExecutor {
			t.Errorf("%s links the forges: %t", command, !isExecutor)
		}
	}
}

func TestDaemonAndSlotLinkNoProxy(t *testing.T) {
	t.Parallel()
	for command, linked := range dependencies(t, "./daemon/cmd/...") {
		if isProxy := command == "./daemon/cmd/ace-proxy"; slices.Contains(linked, "./daemon/internal/proxy") != isProxy {
			t.Errorf("%s links the proxy: %t", command, !isProxy)
		}
	}
}

// The ledger and the scheduler's plan must give the same result in a replay or a simulation.
func TestLedgerAndPlanningImportNoIO(t *testing.T) {
	t.Parallel()
	sandbox.DependOnSources()
	allowed := []string{
		"cmp", "encoding/base32", "errors", "fmt", "iter", "maps", "reflect", "slices", "strconv", "strings", "time",
		module + "protocol", module + "protocol/record", module + "daemon/internal/hint", module + "daemon/internal/ledger",
	}
	// These files of the scheduler gather the facts for a plan, and perform its actions.
	exempt := []string{"scheduler/activity.go", "scheduler/claim.go", "scheduler/environment.go", "scheduler/scheduler.go"}
	sources := os.DirFS(filepath.Join(sandbox.Module, "daemon/internal"))
	for _, pattern := range []string{"ledger/*.go", "scheduler/*.go"} {
		paths, err := fs.Glob(sources, pattern)
		if err != nil || len(paths) == 0 {
			t.Fatalf("no file matches %s: %v", pattern, err)
		}
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") || slices.Contains(exempt, path) {
				continue
			}
			source, readErr := fs.ReadFile(sources, path)
			file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.ImportsOnly)
			if err := errors.Join(readErr, err); err != nil {
				t.Fatal(err)
			}
			for _, spec := range file.Imports {
				if !slices.Contains(allowed, strings.Trim(spec.Path.Value, `"`)) {
					t.Errorf("%s imports %s, expected only %q", path, spec.Path.Value, allowed)
				}
			}
			if call := regexp.MustCompile(`\btime\.(Now|Since|Until|Sleep|After|AfterFunc|NewTimer|NewTicker|Tick)\(`).Find(source); call != nil {
				t.Errorf("%s reads the clock with %s)", path, call)
			}
		}
	}
}
