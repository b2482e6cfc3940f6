package config

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/protocol"
)

// host is an installation of the example in a directory that this account administers.
type host struct {
	tree
	*testing.T
	deployment *Deployment
}

func (h host) do(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h host) write(path, content string) protocol.FileRef {
	h.do(os.MkdirAll(filepath.Dir(h.real(path)), 0o755))
	h.do(os.WriteFile(h.real(path), []byte(content), 0o644))
	return protocol.NewFileRef(path, []byte(content))
}

func (h host) document(path string, value any) protocol.FileRef {
	return h.write(path, string(must(json.Marshal(value))))
}

func newHost(t *testing.T, edit func(*UnitManifest)) host {
	h := host{tree{t.TempDir(), uint32(os.Geteuid())}, t, must(Parse(example))}
	h.do(os.Chmod(h.top, 0o755))
	h.do(os.Symlink("usr/bin", h.real("/bin")))
	h.write("/usr/bin/sh", "shell")
	program := h.write("/usr/bin/ace-slot", "slot")
	unit := func(name string) Unit {
		return Unit{name, h.write("/units/"+name, name), []protocol.FileRef{h.write("/units/"+name+".d/a.conf", "drop-in")}}
	}
	for id, m := range h.deployment.Mappings {
		scope := &m.ExecutionScope
		m.WorkerEntry = protocol.Entry{Interpreter: protocol.NewFileRef("/bin/sh", []byte("shell")), Wrapper: h.write(m.WorkerEntry.Wrapper.Path, "exec x")}
		m.BootstrapSHA256, m.Native.ExecutableSHA256 = program.SHA256, program.SHA256
		m.TaskContextEntry = TaskContextEntry{
			h.document(m.TaskContextEntry.Manifest.Path, TaskContextManifest{Schema: TaskContextManifestSchema, Adapter: protocol.Direct}), m.WorkerEntry.Wrapper,
		}
		units := UnitManifest{
			UnitManifestSchema, program, program, CellUnits{unit(scope.SliceUnit), unit(scope.ServiceUnit), []protocol.FileRef{h.write("/usr/bin/agent", "agent")}, nil},
			&ReviewUnits{
				CellUnits: CellUnits{Slice: unit("review-" + id + ".slice"), Service: unit("review-" + id + ".service")},
				Account:   Account{UID: m.WorkerUID + 50, GID: 950}, Entry: m.WorkerEntry, Cwd: "/work/checkout", NativeSocket: "/run/review/" + id,
			},
			InstalledChecks{Commands: []protocol.ReviewCheck{{Name: "lint", Command: "make lint"}, {Name: "test", Command: "make test"}}},
		}
		if edit != nil && id == "web-1" {
			edit(&units)
		}
		scope.UnitManifestSHA256 = h.document(UnitManifestPath(id), units).SHA256
		boundary := BoundaryManifest{BoundaryManifestSchema, scope.RootDirectory, scope.NetworkNamespacePath, []string{"/work"}, []string{"/tmp"}, ""}
		scope.BoundaryManifestSHA256 = h.document(BoundaryManifestPath(id), boundary).SHA256
		h.deployment.Mappings[id] = m
	}
	h.document(InstalledPath, h.deployment)
	return h
}

func TestLoadTrustsOnlyWhatOthersCannotChange(t *testing.T) {
	for _, path := range []string{"/", "/etc", "/etc/ace", InstalledPath} {
		for _, mode := range []fs.FileMode{0o775, 0o757, fs.ModeSticky | 0o777} {
			h := newHost(t, nil)
			must(h.load())
			h.do(os.Chmod(h.real(path), mode))
			_, err := h.load()
			wantRefusal(t, err, path+" is writable by other accounts")
		}
	}
	h := newHost(t, nil)
	_, err := tree{h.top, h.admin + 1}.load()
	wantRefusal(t, err, fmt.Sprint("belongs to uid ", h.admin))

	h.write("/open/ace/assignment-authorities.json", string(example))
	h.do(os.RemoveAll(h.real("/etc/ace")))
	_, err = h.load()
	wantRefusal(t, err, "not installed")

	h.do(os.Symlink("../open/ace", h.real("/etc/ace")))
	must(h.load())
	h.do(os.Chmod(h.real("/open"), 0o777))
	_, err = h.load()
	wantRefusal(t, err, "/open is writable")

	h.do(os.Remove(h.real("/etc/ace")))
	h.do(os.Symlink("/etc/ace", h.real("/etc/ace")))
	_, err = h.load()
	wantRefusal(t, err, "too many levels")
}

func TestEveryPinnedFileIsVerified(t *testing.T) {
	for _, path := range []string{
		"/bin/sh", "/usr/bin/ace-slot", "/usr/bin/agent", SlotsDir + "/web-1/worker.sh",
		"/units/ace-worker1.slice", "/units/ace-worker1.service", "/units/ace-worker1.slice.d/a.conf", "/units/ace-worker1.service.d/a.conf",
	} {
		h := newHost(t, nil)
		cell := &must(h.selectFrom(h.deployment, Selector{})).Slots[0].Worker
		h.do(h.verifyFiles(cell))
		h.do(os.Chmod(h.real(path), 0o664))
		wantRefusal(t, h.verifyFiles(cell), "is writable")
		h.do(os.Chmod(h.real(path), 0o644))
		h.write(path, "#"+string(must(h.read(path))[1:]))
		wantRefusal(t, h.verifyFiles(cell), path+": has changed")
	}
}

func TestBaselineMustBeOfThisBoot(t *testing.T) {
	h := newHost(t, nil)
	h.document(BaselinePath, Baseline{"one", 7})
	h.write(BootIDPath, "one\n")
	if got := must(h.readBaseline()); got.HostNetworkNamespace != 7 {
		t.Errorf("got %+v", got)
	}
	h.write(BootIDPath, "two\n")
	_, err := h.readBaseline()
	wantRefusal(t, err, "does not describe this boot")
}

func TestPlacementNamesEachUnprotectedDirectory(t *testing.T) {
	h := newHost(t, nil)
	i := &Installation{ProjectID: "web", AuthorityID: "web", Authority: h.deployment.Authorities["web"], Project: h.deployment.Projects["web"]}
	i.Authority.UID = h.admin
	i.Project.PeerCredentials = map[uint32]PeerCredentials{h.admin: {ScratchRoot: "/scratch"}}
	i.Project.ServiceReceivers = map[string]ServiceReceiver{"forge": {h.admin, "/forge/socket", "/staging"}}
	for _, dir := range i.Project.roots() {
		h.do(os.MkdirAll(h.real(dir), 0o700))
	}
	for _, dir := range []string{i.Authority.StateRoot, "/run/ace/web", "/scratch", "/forge", "/staging"} {
		h.do(os.MkdirAll(h.real(dir), 0o700))
	}
	h.do(h.checkPlacement(i))

	i.Project.PeerCredentials[h.admin+1] = PeerCredentials{ScratchRoot: "/scratch"}
	h.do(os.Chmod(h.real(i.Authority.StateRoot), 0o750))
	h.do(os.Chmod(h.real("/run/ace"), 0o777))
	h.do(os.Remove(h.real("/staging")))
	h.do(os.Remove(h.real(i.Project.JournalRepository)))
	h.do(os.Symlink("/scratch", h.real(i.Project.JournalRepository)))
	for _, want := range []string{
		"state_root: /var/lib/ace/state must belong", "socket_path: /run/ace is writable", "staging_root: lstat",
		"journal_repository: /var/lib/ace/journal.git is not itself a directory", fmt.Sprint(h.admin+1, ".scratch_root: /scratch must belong"),
	} {
		wantRefusal(t, h.checkPlacement(i), want)
	}
}

func TestLocalModeIsRefusedToEveryNamedAccount(t *testing.T) {
	for uid := 900; uid <= 906; uid++ {
		wantRefusal(t, allowLocal("testdata/example.json", uid), "reserves uid")
	}
	if err := allowLocal("testdata/example.json", 907); err != nil {
		t.Error(err)
	}
}
