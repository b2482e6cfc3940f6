package isolation

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/sandbox"
)

// addCaches makes the caches and the tools' own directories writable, wherever the user keeps them.
func (b *builder) addCaches() {
	caches := b.expandPaths(cachePaths...)
	for _, moved := range b.relocations {
		// A tool creates a cache that is missing, which it could not do in a read-only parent.
		if path := b.resolvePath(moved.path); slices.Contains(caches, path) && b.policy.FindRule(path) == nil {
			_ = os.MkdirAll(path, 0o777)
		}
		b.addCopyOnWrite(sandbox.Rule{Path: b.resolvePath(moved.path)})
	}
	for _, path := range caches {
		b.policy.IsListed[path] = false
		holdsPrivatePath := sandbox.IsWithin(b.home, path) || slices.ContainsFunc(b.private, func(private string) bool { return sandbox.IsWithin(private, path) })
		if !b.policy.UsesLandlock {
			b.addCopyOnWrite(sandbox.Rule{Path: path})
		} else if linuxsec.Exists(path) && !holdsPrivatePath {
			b.addRule(sandbox.Rule{Path: path, Access: sandbox.Writable, IsCache: true})
		}
	}
	for _, path := range b.expandPaths(toolStatePaths...) {
		b.addCopyOnWrite(sandbox.Rule{Path: path})
		b.addToolState(path)
	}
}

// splitCaches replaces the rule of each cache that holds a credential by rules for its other entries, since Landlock
// cannot withhold a right below a directory that has it.
func (b *builder) splitCaches() {
	// The loop also visits the rules that it adds.
	for i := 0; i < len(b.policy.Rules); i++ {
		cache := b.policy.Rules[i]
		if !cache.IsCache || !slices.ContainsFunc(b.policy.Rules, func(rule sandbox.Rule) bool {
			return (rule.Access == sandbox.Hidden || rule.Access == sandbox.Replaced) && sandbox.IsBelow(rule.Path, cache.Path) && linuxsec.Exists(rule.Path)
		}) {
			continue
		}
		b.policy.Rules, i = slices.Delete(b.policy.Rules, i, i+1), i-1
		entries, _ := os.ReadDir(cache.Path) // What cannot be listed stays read-only.
		for _, entry := range entries {
			path := filepath.Join(cache.Path, entry.Name())
			if rule := b.policy.FindRule(path); (entry.IsDir() || entry.Type().IsRegular()) && (rule == nil || rule.Path != path) {
				b.addRule(sandbox.Rule{Path: path, Access: sandbox.Writable, IsCache: true})
			}
		}
	}
}

func (b *builder) addToolState(path string) {
	if b.policy.IsListed[path] = false; isDirectory(path) {
		b.policy.FreshDirectories = append(b.policy.FreshDirectories, path)
	} else {
		b.policy.Copies = append(b.policy.Copies, path)
	}
}
