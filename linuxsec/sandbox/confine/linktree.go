package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/sandbox"
)

// buildLinkTree fills the layer of rule with a link to each entry of rule.Path, unless an earlier sandbox has.
// So a process can add entries and read the existing ones, and does not find those that are hidden.
func buildLinkTree(policy *sandbox.Policy, rule *sandbox.Rule) error {
	layer := policy.GetLayerPath(rule)
	if linuxsec.Exists(layer) {
		return nil
	}
	return linkEntries(policy, rule.Path, layer, false)
}

// linkEntries mirrors directory in destination. Below a fresh directory, it leaves out what policy.Copies does not name.
func linkEntries(policy *sandbox.Policy, directory, destination string, isFresh bool) error {
	if err := os.MkdirAll(destination, 0o700); err != nil {
		return err
	}
	isFresh = isFresh || slices.Contains(policy.FreshDirectories, directory)
	entries, _ := os.ReadDir(directory) // What cannot be listed is absent from the layer.
	for _, entry := range entries {
		path := filepath.Join(directory, entry.Name())
		isNeeded := func(copied string) bool { return sandbox.IsWithin(copied, path) }
		if isFresh && !slices.ContainsFunc(policy.Copies, isNeeded) && policy.FindRule(path).Access != sandbox.Writable {
			continue
		}
		if err := linkEntry(policy, path, entry.Type(), filepath.Join(destination, entry.Name()), isFresh); ignoreNotExist(err) != nil {
			return err
		}
	}
	return nil
}

func linkEntry(policy *sandbox.Policy, path string, mode fs.FileMode, destination string, isFresh bool) error {
	isLink := mode == fs.ModeSymlink
	if isLink {
		target, err := filepath.EvalSymlinks(path)
		if err != nil {
			return nil //nolint:nilerr // A dangling link leads to nothing.
		}
		path = target
	}
	leadsToExceptions := func(paths []string) bool {
		return slices.ContainsFunc(paths, func(other string) bool { return sandbox.IsBelow(other, path) })
	}
	switch rule := policy.FindRule(path); {
	case rule != nil && rule.Access == sandbox.Replaced:
		return copyFile(path, destination, append([]byte{}, rule.Content...))
	case rule != nil && rule.Access == sandbox.Hidden && !policy.HasRuleBelow(path, sandbox.Writable):
		return nil
	case isLink:
		return os.Symlink(policy.Locate(path), destination)
	case mode.IsRegular() && rule.Access == sandbox.CopyOnWrite && slices.Contains(policy.Copies, path):
		return copyFile(path, destination, nil)
	case mode.IsDir() && rule.Access == sandbox.CopyOnWrite && !sandbox.IsWithin(path, policy.Scratch) &&
		(policy.HasRuleBelow(path) || slices.Contains(policy.FreshDirectories, path) || leadsToExceptions(policy.FreshDirectories) || leadsToExceptions(policy.Copies)):
		return linkEntries(policy, path, destination, isFresh && !slices.Contains(policy.Copies, path))
	}
	return os.Symlink(path, destination)
}
