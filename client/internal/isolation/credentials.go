package isolation

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/client/internal/secrets"
	"github.com/ace-authority/ace/linuxsec/sandbox"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/secretfile"
)

// hideCredentials hides the files that hold credentials. shipped has the presets whose logins are among them.
func (b *builder) hideCredentials(shipped []*agent.Preset) {
	names := slices.Clone(credentialPaths)
	for _, preset := range shipped {
		if b.Agent == nil || b.Agent.Program != preset.Program {
			names = append(names, preset.Sandbox.State...)
		}
	}
	entries, _ := os.ReadDir(b.home)
	for _, entry := range entries {
		// A virtual environment may be called .env.
		if name := entry.Name(); !entry.IsDir() && secretfile.IsSecretName(name) && !slices.Contains(settingsPaths, name) {
			names = append(names, name)
		}
	}
	paths := append(b.expandPaths(names...), listLinkedFiles(b.expandPaths(credentialPaths...))...)
	if account, err := user.LookupId(strconv.Itoa(os.Geteuid())); err == nil && filepath.IsAbs(account.HomeDir) && b.resolvePath(account.HomeDir) != b.home {
		for _, name := range names {
			paths = append(paths, listExisting(filepath.Join(account.HomeDir, name))...)
		}
	}
	for _, pattern := range systemCredentialPatterns {
		matches, _ := filepath.Glob(pattern)
		paths = append(paths, matches...)
	}
	paths = slices.Concat(paths, b.HiddenPaths, b.Options.Hidden, listExisting("/tmp/krb5cc_"+strconv.Itoa(os.Geteuid())))
	for name, value := range b.Env {
		if secrets.IsSecretFileVariable(name) && filepath.IsAbs(value) && !b.isPassedExplicitly(name) {
			if info, err := os.Stat(value); err == nil && info.Mode().IsRegular() {
				paths = append(paths, value)
			}
		}
	}
	for _, path := range paths {
		// A variable may name /dev/null or HOME itself, to say that there is no such file.
		if path = b.resolvePath(path); !sandbox.IsWithin(b.home, path) && !sandbox.IsWithin(path, "/dev") && !slices.Contains(b.temporaryDirectories, path) {
			b.addRule(sandbox.Rule{Path: path, Access: sandbox.Hidden})
		}
	}
}

// listLinkedFiles returns the symbolic links directly in directories that lead to a regular file, as a manager of dotfiles
// makes them. It leaves out those to the system's files, such as a bundle of certificates.
func listLinkedFiles(directories []string) (links []string) {
	for _, directory := range directories {
		entries, _ := os.ReadDir(directory)
		for _, entry := range entries {
			if entry.Type() != os.ModeSymlink {
				continue
			}
			link := filepath.Join(directory, entry.Name())
			target, _ := filepath.EvalSymlinks(link)
			if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() && !protocol.IsWithin(target, []string{"/etc", "/usr", "/nix"}) {
				links = append(links, link)
			}
		}
	}
	return links
}

func (b *builder) isPassedExplicitly(name string) bool {
	return slices.Contains(b.Options.Env, name) || b.Agent != nil && slices.Contains(b.Agent.Credentials, name)
}
