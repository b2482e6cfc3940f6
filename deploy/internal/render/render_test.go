package render

import (
	"bytes"
	"cmp"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/spec"
	"github.com/ace-authority/ace/protocol"
)

var update = flag.Bool("update", false, "rewrite testdata/web.txtar")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func pin(path string) protocol.FileRef { return protocol.NewFileRef(path, []byte(path)) }

var host = Host{
	Runner: pin("/opt/ace/ace-runner"),
	Daemon: pin("/opt/ace/ace-authorityd"), Slot: pin("/opt/ace/ace-slot"), Assign: pin("/opt/ace/ace-assign"), Deploy: pin("/opt/ace/ace-deploy"),
	MCP: pin("/opt/ace/ace-mcp"), Proxy: pin("/opt/ace/ace-proxy"), Shell: pin("/usr/bin/dash"), TopLinks: map[string]string{"/bin": "usr/bin"}, TopDirs: []string{"/lib"},
	DropIns: map[string][]protocol.FileRef{"ace-web-worker1.service": {pin("/etc/systemd/system/service.d/site.conf")}},
}

func parseChecks(values ...string) []protocol.ReviewCheck { return must(protocol.ParseChecks(values)) }

func web() spec.Project {
	p := spec.Defaults()
	p.Worker, p.Checks, p.NetworkNamespace = pin(spec.WorkerPath("web", "agent.sh")), parseChecks("make test", "lint: make lint"), "/run/netns/agents"
	p.RequiresApproval = true
	p.Secrets, p.BindReadOnly = map[string]string{"key": "/etc/keys/model"}, []string{"/opt/go"}
	p.ReviewAllowHosts = []string{"mirror.example:443"}
	p.Caches, p.Setup, p.Group = []spec.Cache{{Source: "/srv/warm", Path: ".npm"}}, "npm ci", spec.Group{Name: "agents", GID: 2000}
	p.ApproverGroup, p.ObserverGroup = spec.Group{Name: "leads", GID: 2001}, spec.Group{Name: "auditors", GID: 2002}
	return p
}

func install(t rapid.TB, projects map[string]spec.Project) *Installation {
	input := spec.New()
	input.Projects = projects
	if faults := input.Faults(); faults != nil {
		t.Fatal(faults)
	}
	if err := input.Allocate(spec.Directory{}); err != nil {
		t.Fatal(err)
	}
	return must(All(input, host))
}

func (i *Installation) files() []File {
	files := append([]File{i.Configuration}, i.Shared...)
	for _, own := range i.Projects {
		files = append(files, own...)
	}
	return files
}

func TestInstallationIsAsReviewed(t *testing.T) {
	var archive txtar.Archive
	for _, file := range install(t, map[string]spec.Project{"web": web()}).files() {
		archive.Files = append(archive.Files, txtar.File{Name: file.Path, Data: file.Content})
	}
	const golden = "testdata/web.txtar"
	if *update {
		if err := os.WriteFile(golden, txtar.Format(&archive), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if changes := diff.Diff(golden, must(os.ReadFile(golden)), "rendered", txtar.Format(&archive)); changes != nil {
		t.Errorf("%s\nif this is intended, run go test -update", changes)
	}
}

func TestAnyProjectsFitSideBySide(t *testing.T) {
	schema := jsonschema.NewCompiler().MustCompile("../../config/assignment-authorities.schema.json")
	names := []string{"web", "web-1", "web-worker1", "web-authority", "baseline", "sixteen-letters1"}
	rapid.Check(t, func(t *rapid.T) {
		projects := map[string]spec.Project{}
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(names), 1, 4).Draw(t, "names") {
			p := spec.Defaults()
			p.Slots, p.Worker = rapid.IntRange(1, 3).Draw(t, "slots"), pin(spec.WorkerPath(name, "agent"))
			p.Checks = parseChecks(rapid.SliceOfN(rapid.Just("true"), 0, 2).Draw(t, "checks")...)
			p.AllowHosts = rapid.SampledFrom([][]string{nil, {"api.example:443"}}).Draw(t, "hosts")
			p.ObserverGroup.Name = rapid.SampledFrom([]string{"", "auditors"}).Draw(t, "observers")
			projects[name] = p
		}
		installation := install(t, projects)
		if err := schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(installation.Configuration.Content)))); err != nil {
			t.Fatal(err)
		}
		digests := map[string]protocol.Digest{}
		for _, file := range installation.files() {
			if _, twice := digests[file.Path]; twice {
				t.Fatalf("%s is rendered twice", file.Path)
			}
			digests[file.Path] = protocol.Sum(file.Content)
		}
		for _, m := range must(config.Parse(installation.Configuration.Content)).Mappings {
			scope, wrapper := m.ExecutionScope, m.WorkerEntry.Wrapper
			if digests[config.UnitManifestPath(scope.SlotID)] != scope.UnitManifestSHA256 || digests[wrapper.Path] != wrapper.SHA256 ||
				digests[config.BoundaryManifestPath(scope.SlotID)] != scope.BoundaryManifestSHA256 {
				t.Fatalf("slot %s pins something other than its files", scope.SlotID)
			}
		}
	})
}

func findFile(files []File, path string) string {
	if index := slices.IndexFunc(files, func(file File) bool { return file.Path == path }); index >= 0 {
		return string(files[index].Content)
	}
	return ""
}

func TestRunnerHasANetworkOnlyForTheNotificationCommand(t *testing.T) {
	for _, hasNotify := range []bool{false, true} {
		p := web()
		p.HasNotify = hasNotify
		unit := findFile(install(t, map[string]spec.Project{"web": p}).files(), unitPath("ace-web-runner.service"))
		if strings.Contains(unit, "\nPrivateNetwork=yes\n") == hasNotify || strings.Contains(unit, "AF_INET") != hasNotify {
			t.Errorf("with HasNotify %t, the unit is:\n%s", hasNotify, unit)
		}
	}
}

func TestAnyGroupAddsTheMemberSocket(t *testing.T) {
	group := spec.Group{Name: "people", GID: 2000}
	for expectedRoles, groups := range map[protocol.Role][3]spec.Group{
		0: {},
		protocol.Member | protocol.Approver | protocol.Observer: {0: group},
		protocol.Approver | protocol.Observer:                   {1: group},
		protocol.Observer:                                       {2: group},
	} {
		p := web()
		p.Group, p.ApproverGroup, p.ObserverGroup = groups[0], groups[1], groups[2]
		files := install(t, map[string]spec.Project{"web": p}).files()
		var team *config.Team
		if err := json.Unmarshal([]byte(cmp.Or(findFile(files, config.TeamPath("web")), "null")), &team); err != nil {
			t.Fatal(err)
		}
		hasSocket := findFile(files, unitPath("ace-web-members.socket")) != ""
		if roles := team.GetRoles([]uint32{group.GID}); roles != expectedRoles || hasSocket != (expectedRoles != 0) {
			t.Errorf("groups %v: roles %v, socket %t; expected roles %v", groups, roles, hasSocket, expectedRoles)
		}
	}
}

var awkward = rapid.StringOfN(rapid.SampledFrom([]rune("'\"`$%\\\n\r\t ;#{}()=-aé")), 0, 30, -1)

func TestUsersTextReachesNoUnit(t *testing.T) {
	plain := install(t, map[string]spec.Project{"web": web()}).Projects["web"]
	rapid.Check(t, func(t *rapid.T) {
		p, text := web(), "x"+awkward.Draw(t, "text")
		p.Checks, p.Setup, p.Env = parseChecks(text), text, map[string]string{"TEXT": text}
		for i, file := range install(t, map[string]spec.Project{"web": p}).Projects["web"] {
			if !config.Within(config.SlotsDir, file.Path) && !bytes.Equal(file.Content, plain[i].Content) {
				t.Fatalf("%s depends on the text:\n%s", file.Path, file.Content)
			}
			var units config.UnitManifest
			if file.Path == config.UnitManifestPath("web-1") && (json.Unmarshal(file.Content, &units) != nil || units.Review.Env["TEXT"] != text) {
				t.Fatalf("the variable did not survive:\n%s", file.Content)
			}
		}
	})
}

func TestWrappersRunExactlyWhatWasGiven(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		p, text := web(), awkward.Draw(t, "text")
		p.Setup, p.Caches = "cat <<'END'\n"+text+"\nEND", nil
		p.Checks = parseChecks(slices.Repeat([]string{p.Setup}, rapid.IntRange(1, 2).Draw(t, "check count"))...)
		p.Worker.Path = filepath.Join(dir, "w"+strings.NewReplacer("\n", "", "\r", "", "\t", "").Replace(text))
		if err := os.WriteFile(p.Worker.Path, []byte("#!/bin/sh\nprintf %s \"$0$*\""), 0o755); err != nil {
			t.Fatal(err)
		}
		files := install(t, map[string]spec.Project{"web": p}).files()
		for name, want := range map[string]string{"review.sh": strings.Repeat(text+"\n", len(p.Checks)), "worker.sh": p.Worker.Path} {
			wrapper := files[slices.IndexFunc(files, func(f File) bool { return filepath.Base(f.Path) == name })]
			// The ace-assign that the wrapper calls after the set-up is not installed here.
			script := strings.Replace(string(wrapper.Content), "\n'/opt/ace/ace-assign' setup-done\n", "\n", 1)
			if got, err := exec.Command("/bin/sh", "-c", script).CombinedOutput(); err != nil || string(got) != text+"\n"+want {
				t.Fatalf("%s printed %q (%v), want %q", name, got, err, want)
			}
		}
	})
}
