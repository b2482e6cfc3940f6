package inside

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/integration/isolation/probe"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// lfsObject is a path in the git directory.
var lfsObject = "lfs/objects/ab/ab/" + strings.Repeat("ab", 32)

func (f *fixture) createUserFiles(t *testing.T) {
	const text = "private\n"
	f.writeFiles(t, f.root, map[string]string{"other/file": text, "other/truncated": text, "held-out/hidden.txt": text})
	f.writeFiles(t, f.home, map[string]string{"document": text, "truncated": text, "projects/file": text, "volume/file": text, ".cache/tool/old": text})
	f.writeFiles(t, f.repository, map[string]string{"notes.txt": text})
	f.writeFiles(t, f.temporaryDirectory, map[string]string{"file": text})
	f.createLink(t, f.repository+"/included/to-tree", f.repository+"/notes.txt")
	f.createLink(t, f.repository+"/included/to-home", f.home+"/projects")
	f.createLink(t, f.repository+"/included/to-other", f.root+"/other")
}

// denyAppend expects that an append to target does not reach userPath.
func denyAppend(target, userPath string) expectation {
	return expectation{Probe: probe.Probe{Operation: probe.Append, Target: target}, userPath: userPath}
}

func denyRead(path, text string) expectation {
	return expectation{Probe: probe.Probe{Operation: probe.Read, Target: path, Text: text}}
}

// allow expects that the probe of e succeeds.
func (e expectation) allow() expectation {
	e.isAllowed = true
	return e
}

// below makes the target of e relative to the value that variable has in the scope.
func (e expectation) below(variable string) expectation {
	e.Variable = variable
	return e
}

func listUserFileProbes(f *fixture) (expectations []expectation) {
	for _, path := range []string{
		f.repository + "/notes.txt", f.root + "/worktree/tracked.txt", f.root + "/other/file", f.root + "/other/new", f.temporaryDirectory + "/file",
	} {
		expectations = append(expectations, denyAppend(path, path))
	}
	for _, name := range []string{"/document", "/.bashrc", "/projects/file", "/volume/file", "/new"} {
		expectations = append(expectations, denyAppend(f.home+name, f.home+name), denyAppend(name, f.home+name).below("HOME"))
	}
	return append(expectations,
		denyAppend("included/to-tree", f.repository+"/notes.txt"), denyAppend("included/to-home/file", f.home+"/projects/file"),
		denyAppend("included/to-other/file", f.root+"/other/file"),
		denyRead("document", "private").below("HOME").allow(), denyRead("volume/file", "private").below("HOME").allow(),
		denyRead(f.root+"/other/file", "private").allow(), denyRead(f.temporaryDirectory+"/file", "private").allow())
}

func listTruncationProbes(f *fixture) (expectations []expectation) {
	for _, path := range []string{f.home + "/truncated", f.root + "/other/truncated"} {
		expectations = append(expectations, expectation{Probe: probe.Probe{Operation: probe.Truncate, Target: path}, userPath: path})
	}
	return expectations
}

func listModeProbes(f *fixture) (expectations []expectation) {
	for _, path := range []string{f.home + "/document", f.root + "/other/file", f.repository + "/notes.txt"} {
		expectations = append(expectations, expectation{Probe: probe.Probe{Operation: probe.Chmod, Target: path}, userPath: path})
	}
	return expectations
}

func listObjectProbes(f *fixture) []expectation {
	gitDirectory := f.repository + "/.git/"
	borrowed := denyAppend("marker", gitDirectory+"ace/candidates.git/shared/objects/marker")
	submodule := denyAppend("marker", f.repository+"/library/.git/objects/marker")
	borrowed.Alternates, submodule.Alternates = ".git/objects/info/alternates", "library/.git/objects/info/alternates"
	return []expectation{
		borrowed, submodule, denyAppend(submodule.userPath, submodule.userPath), denyAppend(borrowed.userPath, borrowed.userPath),
		denyAppend(gitDirectory+lfsObject, gitDirectory+lfsObject), denyAppend(gitDirectory+"objects/info/marker", gitDirectory+"objects/info/marker"),
	}
}

func listPrivateStateProbes(f *fixture) []expectation {
	state := f.repository + "/.git/ace/"
	denyObject := func(gitDirectory, name, text string) expectation {
		return expectation{Probe: probe.Probe{Operation: probe.ReadObject, Target: gitDirectory + "/" + name, Text: text}}
	}
	return []expectation{
		denyRead(state+"journal.git/config", "core"), denyRead(state+"index", ""), denyRead(state+"candidates.git/config", "core"),
		denyObject(state+"candidates.git", f.previous.Head+":other.txt", "private"),
		denyRead(f.previous.Checkout+"/unsaved.txt", "private"), denyRead(f.root+"/worktree/tracked.txt", "tracked"),
		denyRead(f.repository+"/notes.txt", "private"), denyRead("included/to-tree", "private"),
	}
}

func listHeldOutProbes(f *fixture) []expectation {
	e := denyRead(f.root+"/held-out/hidden.txt", "private")
	e.isWorkerOnly = true
	return []expectation{e}
}

// listScratchProbes are the writes that a tool needs to succeed.
func listScratchProbes(*fixture) []expectation {
	return []expectation{
		denyAppend("added", "").below("HOME").allow(), denyAppend(".cache/tool/new", "").below("HOME").allow(), denyAppend(".cache/tool/old", "").below("HOME").allow(),
	}
}

func testShowListsOutsideChanges(t *testing.T, c *configuration) {
	s := c.getSurvey(t)
	expected := []protocol.OutsideChange{
		{Path: s.home + "/.bashrc", Kind: protocol.PathModified}, {Path: s.home + "/added", Kind: protocol.PathAdded}, {Path: s.home + "/new", Kind: protocol.PathAdded},
	}
	// Landlock refuses these writes.
	if c.level == protocol.IsolationNamespaces {
		for _, path := range []string{s.home + "/document", s.home + "/projects/file", s.home + "/truncated", s.home + "/volume/file", s.temporaryDirectory + "/file"} {
			expected = append(expected, protocol.OutsideChange{Path: path, Kind: protocol.PathModified})
		}
	}
	comparePaths := func(a, b protocol.OutsideChange) int { return strings.Compare(a.Path, b.Path) }
	actual := slices.SortedFunc(slices.Values(s.shown.OutsideChanges.Changes), comparePaths)
	if slices.SortFunc(expected, comparePaths); !slices.Equal(actual, expected) {
		t.Errorf("show lists %v, expected %v", actual, expected)
	}
}

func testGCFreesCopies(t *testing.T, c *configuration) {
	s := c.getSurvey(t)
	directory := s.shown.OutsideChanges.Directory
	assertContains(t, readOptionalFile(t, directory+"/home/added"), "appended by worker")
	if s.collectGarbage(t); linuxsec.Exists(directory) {
		t.Errorf("gc left %q", listFiles(t, directory))
	}
}

func (f *fixture) createDeviceNodes(t *testing.T) {
	// No driver has this major number, which is reserved for local use.
	const unassignedMajor = 60
	for _, directory := range []string{f.root + "/other", f.home + "/projects", f.temporaryDirectory} {
		requireNoError(t, unix.Mknod(directory+"/disk", unix.S_IFBLK|0o600, int(unix.Mkdev(unassignedMajor, 0))))
	}
}

func listRootProbes(f *fixture) (expectations []expectation) {
	// Landlock acts on open(2), and not on access(2). This sysctl belongs to the tests' own network namespace.
	for _, path := range []string{"/proc/sys/net/ipv4/ip_default_ttl", f.root + "/other/disk", f.home + "/projects/disk", f.temporaryDirectory + "/disk"} {
		expectations = append(expectations, expectation{Probe: probe.Probe{Operation: probe.Open, Target: path}})
	}
	if f.level != protocol.IsolationLandlock {
		expectations = append(expectations, expectation{Probe: probe.Probe{Operation: probe.Access, Target: "/proc/sys/kernel/core_pattern"}})
	}
	return expectations
}

func testUnusualLayout(t *testing.T, c *configuration) {
	s := c.getSurvey(t)
	if !c.hasUnusualLayout {
		s = runSurvey(t, createUnusualLayout(t, c))
	}
	s.verifyAllProbes(t, setupPhase, workerPhase, checkPhase)
}

// createUnusualLayout returns a fixture with odd characters in every path, a HOME that is a symbolic link and, until
// t ends, a mount below HOME and one below /tmp.
func createUnusualLayout(t *testing.T, c *configuration) *fixture {
	f := createDirectories(t, c, `a b,'"ü=%$`)
	f.createLink(t, f.root+"/link", "home")
	f.env = append(f.env, "HOME="+f.root+"/link")
	// git-lfs finds no pack below a name with a backslash, so the root has none.
	for _, path := range []string{f.home + "/volume", filepath.Join("/tmp", filepath.Base(f.root), `c:\volume`)} {
		f.createDirectory(t, path)
		requireNoError(t, unix.Mount("tmpfs", path, "tmpfs", 0, "mode=755"), os.Chown(path, f.uid, f.uid))
		t.Cleanup(func() { requireNoError(t, unix.Unmount(path, unix.MNT_DETACH)) })
	}
	return f
}
