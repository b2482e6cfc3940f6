package isolation

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/sandbox"
	"github.com/ace-authority/ace/protocol"
)

// hideRepository hides the git directory, every working tree and every checkout.
func (b *builder) hideRepository() {
	for _, path := range listPrivatePaths(b.Layout, b.Top, b.Env) {
		// With Landlock a missing path costs a rule for each of its siblings. An unused root may never be created.
		if b.policy.UsesLandlock && !linuxsec.Exists(path) {
			continue
		}
		// A repository of dotfiles has HOME as its working tree, and tools need that.
		if path = b.resolvePath(path); path != "/" && (b.home == "" || !sandbox.IsWithin(b.home, path)) {
			b.policy.Rules, b.private = append(b.policy.Rules, sandbox.Rule{Path: path, Access: sandbox.Hidden}), append(b.private, path)
		}
	}
}

// listPrivatePaths returns the directories that hold the user's work, the authority's state and the checkouts.
func listPrivatePaths(layout config.Local, top string, env map[string]string) []string {
	paths := append(ListCheckoutRoots(func(name string) string { return env[name] }), layout.GitDir, top, getTemporaryRoot())
	paths = append(paths, ListCheckoutRoots(func(name string) string { return map[string]string{"HOME": env["HOME"]}[name] })...)
	if filepath.Base(layout.GitDir) == ".git" {
		paths = append(paths, filepath.Dir(layout.GitDir))
	}
	entries, _ := os.ReadDir(filepath.Join(layout.GitDir, "worktrees"))
	for _, entry := range entries {
		directory := filepath.Join(layout.GitDir, "worktrees", entry.Name())
		if link, err := os.ReadFile(filepath.Join(directory, "gitdir")); err == nil {
			dotGit := strings.TrimSuffix(string(link), "\n")
			if !filepath.IsAbs(dotGit) {
				dotGit = filepath.Join(directory, dotGit)
			}
			paths = append(paths, listExisting(filepath.Dir(dotGit))...)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// CheckWritable refuses a value of --writable through which a scope could change the repository or the checkouts.
func CheckWritable(level protocol.Isolation, writable []string, layout config.Local, top string, env map[string]string) error {
	b := &builder{resolved: map[string]string{}}
	for _, path := range writable {
		resolved := b.resolvePath(path)
		if resolved == "/" || filepath.Base(resolved) == ".git" {
			return protocol.Invalid("--writable %s would expose what the sandbox exists to protect", path).WithNext("name another path, or use --sandbox off")
		}
		for _, private := range listPrivatePaths(layout, top, env) {
			isWorktree := private != layout.GitDir && linuxsec.Exists(filepath.Join(private, ".git"))
			switch private := b.resolvePath(private); {
			case resolved == private, sandbox.IsWithin(resolved, private) && !isWorktree:
				return protocol.Invalid("--writable %s would expose %s, which the sandbox exists to protect", path, private).WithNext("name another path, or use --sandbox off")
			case level == protocol.IsolationLandlock && sandbox.IsWithin(private, resolved):
				return protocol.Invalid("--writable %s contains %s, which Landlock could then not protect", path, private).WithNext("name a narrower path, or use --sandbox off")
			}
		}
	}
	return nil
}

// CheckHidden refuses a value of --hide that contains a directory which every scope needs.
func CheckHidden(hidden []string, top string, env map[string]string) error {
	b := &builder{resolved: map[string]string{}}
	for _, path := range hidden {
		for _, needed := range []string{env["HOME"], env["TMPDIR"], top, "/tmp", "/var/tmp", "/dev/null", "/proc", "/run", "/bin/sh"} {
			if filepath.IsAbs(needed) && sandbox.IsWithin(b.resolvePath(needed), b.resolvePath(path)) {
				return protocol.Invalid("--hide %s contains %s, which the sandbox needs", path, needed).WithNext("name a narrower path")
			}
		}
	}
	return nil
}
