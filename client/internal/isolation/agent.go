package isolation

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/ace-authority/ace/linuxsec/sandbox"
)

// addAgent lets the agent keep its state in the scope's copy, and has its logins synchronized with the user's.
func (b *builder) addAgent() {
	access := b.Agent.Sandbox
	for _, path := range append(b.expandPaths(access.Settings...), b.listLinks(access.Settings)...) {
		b.policy.IsListed[path], b.policy.Copies = true, append(b.policy.Copies, path)
	}
	b.policy.Copies = append(b.policy.Copies, b.listLinks(access.Logins)...)
	for _, path := range b.expandPaths(access.State...) {
		b.addCopyOnWrite(sandbox.Rule{Path: path})
		b.addToolState(path)
	}
	for _, directory := range b.temporaryDirectories {
		for _, pattern := range access.TemporaryState {
			names, _ := fs.Glob(os.DirFS(directory), pattern) // ParsePreset has checked the pattern.
			for _, name := range names {
				b.policy.IsListed[filepath.Join(directory, name)] = false
			}
		}
	}
	for _, path := range listExisting(b.expandPaths(access.Logins...)...) {
		b.addCopyOnWrite(sandbox.Rule{Path: filepath.Dir(path)})
		if rule := b.policy.FindRule(path); rule != nil && rule.Access == sandbox.CopyOnWrite && !slices.Contains(b.logins, path) {
			b.policy.IsListed[path], b.policy.Copies, b.logins = false, append(b.policy.Copies, path), append(b.logins, path)
		}
	}
}

// exportLogins follows Normalize. A login that --writable covers needs no synchronization.
func (b *builder) exportLogins() {
	for _, path := range b.logins {
		if b.policy.FindRule(path).Access == sandbox.CopyOnWrite {
			b.Logins, b.policy.Export = append(b.Logins, path), append(b.policy.Export, filepath.Dir(b.policy.Locate(path)))
		}
	}
}
