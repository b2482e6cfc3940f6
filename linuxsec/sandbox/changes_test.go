package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/linuxsec"
)

// newLayers returns a policy for root/home and the temporary root/tmp, whose layers have only what is never listed.
func newLayers(t *testing.T) (policy *Policy, root string) {
	root = t.TempDir()
	policy = &Policy{
		Scratch:  root + "/scratch",
		Rules:    []Rule{{Path: root + "/home", Access: CopyOnWrite, Layer: "home"}, {Path: root + "/tmp", Access: CopyOnWrite, Layer: "tmp", IsTemporary: true}},
		IsListed: map[string]bool{root + "/home/.cache": false, root + "/home/.agent": false, root + "/home/.agent/settings": true},
	}
	writeFiles(t, root, "home/.bashrc", "home/removed", "home/src/old", "home/recreated/old", "home/.agent/settings", "tmp/existing")
	writeFiles(t, policy.GetLayersDirectory(), "home/.cache/entry", "home/.agent/history", "home/src/__pycache__/old.pyc", "home/target/CACHEDIR.TAG", "tmp/new/file")
	writeFiles(t, policy.GetWorkDirectory(), "home/index")
	return policy, root
}

func listFiles(t *testing.T, directory string) (names []string) {
	requireNoError(t, fs.WalkDir(os.DirFS(directory), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func assertChanges(t *testing.T, policy *Policy, root string, expected ...Change) {
	t.Helper()
	actual := policy.ListChanges()
	for i := range actual {
		actual[i].Path = strings.TrimPrefix(actual[i].Path, root+"/")
	}
	if !slices.Equal(actual, expected) {
		t.Errorf("the changes are %+v, expected %+v", actual, expected)
	}
}

func TestListChangesOfAnOverlay(t *testing.T) {
	policy, root := newLayers(t)
	layers := policy.GetLayersDirectory()
	writeFiles(t, layers, "home/.bashrc", "home/.agent/settings", "home/added/a", "home/added/b", "home/src/new", "home/recreated/new", "tmp/existing")
	// A whiteout needs no privilege.
	requireNoError(t, unix.Mknod(layers+"/home/removed", unix.S_IFCHR, 0), unix.Setxattr(layers+"/home/recreated", "user.overlay.opaque", []byte("y"), 0))
	requireNoError(t, os.Chmod(layers+"/home/src", 0))
	assertChanges(t, policy, root,
		Change{Path: "home/.agent/settings"}, Change{Path: "home/.bashrc"}, Change{Path: "home/added", IsAdded: true}, Change{Path: "home/recreated"},
		Change{Path: "home/removed", IsRemoved: true}, Change{Path: "home/src/new", IsAdded: true}, Change{Path: "tmp/existing"})
}

func TestListChangesOfALinkTreeOmitsItsLinksAndUnchangedCopies(t *testing.T) {
	policy, root := newLayers(t)
	policy.UsesLandlock = true
	layer, copyTime := policy.GetLayersDirectory()+"/home", time.Unix(1e9, 0)
	writeFiles(t, layer, ".bashrc", ".agent/settings")
	for _, path := range []string{root + "/home/.bashrc", layer + "/.bashrc", root + "/home/.agent/settings"} {
		requireNoError(t, os.Chtimes(path, copyTime, copyTime))
	}
	requireNoError(t, os.Symlink(root+"/home/removed", layer+"/removed"), os.Symlink("anywhere", layer+"/link"))
	assertChanges(t, policy, root, Change{Path: "home/.agent/settings"}, Change{Path: "home/link", IsAdded: true})
}

func TestPruneKeepsOnlyTheListedChanges(t *testing.T) {
	for name, test := range map[string]struct {
		changed, expected []string
		keepsTemporary    bool
	}{
		"no change":       {},
		"changes":         {changed: []string{"home/.agent/settings", "home/src/new"}, expected: []string{"files/home/.agent/settings", "files/home/src/new"}},
		"temporary files": {keepsTemporary: true, expected: []string{"files/tmp/new/file"}},
	} {
		t.Run(name, func(t *testing.T) {
			policy, root := newLayers(t)
			layers := policy.GetLayersDirectory()
			writeFiles(t, layers, test.changed...)
			// A module cache has read-only directories, and a link must not be followed.
			requireNoError(t, os.Symlink(root+"/home", layers+"/home/.cache/link"), os.Chmod(layers+"/home/.cache", 0o500))
			changes, userFiles := policy.ListChanges(), listFiles(t, root+"/home")
			hasChanges, err := policy.Prune(test.keepsTemporary)
			if expected := test.expected != nil; err != nil || hasChanges != expected || linuxsec.Exists(policy.Scratch) != expected {
				t.Fatalf("Prune returned %t, %v, expected %t and the same for the existence of %s", hasChanges, err, expected, policy.Scratch)
			}
			if hasChanges && !slices.Equal(listFiles(t, policy.Scratch), test.expected) {
				t.Errorf("Prune left %q, expected %q", listFiles(t, policy.Scratch), test.expected)
			}
			if actual := policy.ListChanges(); !slices.Equal(actual, changes) {
				t.Errorf("the changes are %+v after Prune, expected %+v", actual, changes)
			}
			if actual := listFiles(t, filepath.Join(root, "home")); !slices.Equal(actual, userFiles) {
				t.Errorf("the user's files are %q after Prune, expected %q", actual, userFiles)
			}
		})
	}
}
