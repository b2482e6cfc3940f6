package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/linuxsec"
)

// Change is one path that differs in a layer. An added directory stands for all below it.
type Change struct {
	Path               string
	IsAdded, IsRemoved bool
}

// ListChanges returns the changes in the layers of p, in which no process may still run.
func (p *Policy) ListChanges() (changes []Change) {
	for _, rule := range p.Rules {
		if rule.Access == CopyOnWrite {
			changes = append(changes, p.walkLayer(&rule, rule.Path, p.GetLayerPath(&rule), func(string) {})...)
		}
	}
	return changes
}

// Prune removes all of p.Scratch but the changes that ListChanges reports and, if keepsTemporary is set, the temporary
// layers. It reports whether it left anything.
func (p *Policy) Prune(keepsTemporary bool) (hasChanges bool, err error) {
	remove := func(path string) { err = errors.Join(err, linuxsec.RemoveAll(path)) }
	for _, rule := range p.Rules {
		switch layer := p.GetLayerPath(&rule); {
		case rule.Access != CopyOnWrite:
		case rule.IsTemporary && keepsTemporary || len(p.walkLayer(&rule, rule.Path, layer, remove)) > 0:
			hasChanges = true
		default:
			remove(layer)
		}
	}
	if !hasChanges {
		remove(p.Scratch)
	} else {
		remove(p.GetWorkDirectory())
	}
	return hasChanges, err
}

// GetWorkDirectory returns the directory for what the kernel needs beside the layers. It is new for each sandbox.
func (p *Policy) GetWorkDirectory() string { return filepath.Join(p.Scratch, "work") }

// walkLayer returns the changes below directory, whose counterpart in the layer of rule is layerDirectory. It passes
// each entry of the layer that holds no change to onUnlisted.
func (p *Policy) walkLayer(rule *Rule, directory, layerDirectory string, onUnlisted func(layerPath string)) (changes []Change) {
	entries, err := os.ReadDir(layerDirectory)
	if errors.Is(err, fs.ErrPermission) && os.Chmod(layerDirectory, 0o700) == nil {
		entries, _ = os.ReadDir(layerDirectory)
	}
	for _, entry := range entries {
		path, layerPath := filepath.Join(directory, entry.Name()), filepath.Join(layerDirectory, entry.Name())
		original, err := os.Lstat(path)
		isListed, hasException := p.getListing(path)
		var found []Change
		switch isAdded := err != nil; {
		case isAdded && rule.IsTemporary && directory == rule.Path, p.UsesLandlock && !isAdded && isPrefilled(entry, path):
		case entry.IsDir() && isCacheDirectory(layerPath):
		case entry.IsDir() && (hasException || isListed && !isAdded && original.IsDir() && !p.isRecreated(path, layerPath)):
			found = p.walkLayer(rule, path, layerPath, onUnlisted)
		case isListed:
			// An overlay marks a removal with a character device.
			isRemoved := entry.Type()&fs.ModeCharDevice != 0
			found = []Change{{Path: path, IsAdded: isAdded && !isRemoved, IsRemoved: isRemoved}}
		}
		if changes = append(changes, found...); len(found) == 0 {
			onUnlisted(layerPath)
		}
	}
	return changes
}

// getListing returns the value of p.IsListed for path, and whether a path below it has a value of its own.
func (p *Policy) getListing(path string) (isListed, hasException bool) {
	isListed, matchLength := true, 0
	for other, value := range p.IsListed {
		if hasException = hasException || IsBelow(other, path); IsWithin(path, other) && len(other) > matchLength {
			isListed, matchLength = value, len(other)
		}
	}
	return isListed, hasException
}

// isRecreated reports whether a directory of an overlay was removed and made again, which hides all that it had.
func (p *Policy) isRecreated(path, layerPath string) bool {
	size, err := unix.Lgetxattr(layerPath, "user.overlay.opaque", nil)
	rule := p.FindRule(path)
	return err == nil && size > 0 && rule.Access != Hidden
}

func isCacheDirectory(path string) bool {
	return filepath.Base(path) == "__pycache__" || linuxsec.Exists(filepath.Join(path, "CACHEDIR.TAG"))
}

// isPrefilled reports whether entry, in one of Landlock's layers, is a link or an unchanged copy of the file at path.
func isPrefilled(entry fs.DirEntry, path string) bool {
	info, err := entry.Info()
	original, originalErr := os.Stat(path)
	return entry.Type() == fs.ModeSymlink || err == nil && originalErr == nil && !entry.IsDir() && info.ModTime().Equal(original.ModTime())
}
