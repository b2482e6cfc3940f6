package store

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

// requireShared shares base, and checks that the shared directory then has exactly the history of expectedBase.
func (f *mergeFixture) requireShared(base, expectedBase protocol.Commit) {
	f.t.Helper()
	sharedBase, err := f.ShareBase(f.t.Context(), base)
	f.requireNoError(err)
	actual := f.runShell("GIT_OBJECT_DIRECTORY='" + f.GetSharedPath() + "/objects' git cat-file --batch-all-objects --batch-check='%(objectname)'")
	if expected := f.runShell("git rev-list --objects --no-object-names " + string(expectedBase) + " | sort"); sharedBase != expectedBase || actual != expected {
		f.t.Fatalf("shared %s with the objects\n%s\nexpected %s with\n%s", sharedBase, actual, expectedBase, expected)
	}
}

func (f *mergeFixture) importChild(parent protocol.Commit, content string) protocol.Commit {
	f.t.Helper()
	child := protocol.Commit(f.runShell("git checkout -q " + string(parent) + "; echo " + content + " >a; git commit -qam Child; git rev-parse HEAD"))
	f.requireNoError(f.ImportBase(f.t.Context(), child))
	return child
}

func TestSharedDirectoryHasOnlyImportedBases(t *testing.T) {
	f := newMergeFixture(t)
	merged := f.merge(f.addCandidate(f.base, "echo 1 >b"), f.addCandidate(f.base, "echo 3 >c"))
	f.requireShared(merged, f.base)
	child := f.importChild(f.base, "child")
	f.requireShared(child, child)

	// The store of an earlier release, or a restored one, has no shared directory.
	f.requireNoError(os.RemoveAll(f.GetSharedPath()))
	f.requireShared(merged, f.base)
	f.requireShared(child, child)
}

func TestSharedBaseNeedsNoProcess(t *testing.T) {
	f := newMergeFixture(t)
	t.Setenv("PATH", t.TempDir())
	_, err := f.ShareBase(t.Context(), f.base)
	f.requireNoError(err)
}

func TestSharedDirectoryIsRepacked(t *testing.T) {
	f := newMergeFixture(t)
	f.addCandidate(f.base, "echo candidate >b")
	base := f.base
	for i := range repackThreshold {
		base = f.importChild(base, strconv.Itoa(i))
		_, err := f.ShareBase(t.Context(), base)
		f.requireNoError(err)
	}
	f.requireShared(base, base)
	if packCount := len(listPackFiles(f.GetSharedPath(), ".pack")); packCount >= repackThreshold {
		t.Errorf("the shared directory has %d packs, expected fewer than %d", packCount, repackThreshold)
	}
}

func TestPurgeErasesUnreachableSharedObjects(t *testing.T) {
	f := newMergeFixture(t)
	blob := f.runShell("echo leaked | git hash-object -w --stdin")
	var err error
	f.Store, err = Open(t.Context(), filepath.Join(t.TempDir(), "store"), f.source)
	f.requireNoError(err)
	f.requireNoError(f.ImportBase(t.Context(), f.base))
	if content := f.runShell("GIT_OBJECT_DIRECTORY='" + f.GetSharedPath() + "/objects' git cat-file blob " + blob); !strings.Contains(content, "leaked") {
		t.Fatalf("the linked blob has %q, expected leaked", content)
	}
	f.requireNoError(f.Purge(t.Context(), []protocol.Commit{f.addCandidate(f.base, "echo leaked >b")}))
	f.requireShared(f.base, f.base)
}
