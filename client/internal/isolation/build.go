// Package isolation decides what a local scope may see and change, and which level the machine allows.
package isolation

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec/sandbox"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/native"
)

// socketDirectory is where a scope with namespaces finds the authority's socket.
const socketDirectory = "/run/ace"

const persistentTemporaryDirectory = "/var/tmp"

// Request describes one sandboxed scope.
type Request struct {
	protocol.Confinement
	Options protocol.SandboxOptions
	// Env is the user's environment.
	Env    map[string]string
	Layout config.Local
	// Top is the user's working tree, or "".
	Top string
	// Checkout is the scope's, and Inputs are the files and links beside it that its command needs.
	Checkout string
	Inputs   []string
	// ProgramDirectory, if set, is beside Checkout and has a copy of the command, which may write there.
	ProgramDirectory string
	// HiddenPaths are hidden beside the usual ones and those of Options.
	HiddenPaths []string
	// Agent is the preset that the scope runs, or nil.
	Agent *agent.Preset
}

// Result is the sandbox of one scope.
type Result struct {
	native.Sandbox
	// Env is the command's environment, and Socket the authority's as the command reaches it.
	Env    map[string]string
	Socket string
	// Directory is the checkout as the command sees it.
	Directory string
}

type builder struct {
	Request
	native.Sandbox
	policy sandbox.Policy
	env    map[string]string
	// home is "" if there is none that could be copied on write.
	home                 string
	relocations          []relocation
	temporaryDirectories []string
	// private has the paths that no default may expose: the repository's and the checkouts'.
	private []string
	logins  []string
	// resolved caches resolvePath.
	resolved map[string]string
}

// Build returns the sandbox for request, and saves its policy for LoadPolicy.
func Build(request Request) (*Result, error) {
	catalog, err := agent.LoadShipped()
	if err != nil {
		return nil, err
	}
	b, shipped := newBuilder(request), slices.Collect(maps.Values(catalog.Presets))
	for _, preset := range append(shipped, b.Agent) {
		if preset != nil {
			b.relocations = append(b.relocations, listRelocations(b.Env, preset.Sandbox.Relocations)...)
		}
	}
	if err := CheckWritable(b.Isolation, b.Options.Writable, b.Layout, b.Top, b.Env); err != nil {
		return nil, err
	}
	b.filterEnvironment()
	// Of two rules for one path the later applies, so the order is from the defaults to the user's exceptions.
	b.hideRepository()
	b.addDefaults()
	b.addCaches()
	b.hideCredentials(shipped)
	b.filterSettings()
	b.splitCaches()
	if b.Agent != nil {
		b.addAgent()
	}
	socket, err := b.addScopeFiles()
	if err != nil {
		return nil, err
	}
	for _, path := range b.Options.Writable {
		if _, err := os.Stat(path); err != nil {
			return nil, protocol.Invalid("--writable %s cannot be used: %v", path, err).WithNext("create it, and retry the task")
		}
		b.addWritable(b.resolvePath(path))
	}
	if !b.SharesNetwork() {
		b.addProxy()
	}
	if err := b.policy.Normalize(); err != nil {
		return nil, err
	}
	b.exportLogins()
	b.relocateVariables()
	if b.Policy, err = savePolicy(b.Checkout, &b.policy); err != nil {
		return nil, err
	}
	return &Result{Sandbox: b.Sandbox, Env: b.env, Socket: socket, Directory: b.policy.Directory}, nil
}

func newBuilder(request Request) *builder {
	b := &builder{Request: request, env: maps.Clone(request.Env), relocations: listRelocations(request.Env, relocations), resolved: map[string]string{}}
	if home := b.Env["HOME"]; filepath.IsAbs(home) && isDirectory(home) && b.resolvePath(home) != "/" {
		b.home = b.resolvePath(home)
	}
	b.policy = sandbox.Policy{
		UsesLandlock: b.Isolation == protocol.IsolationLandlock, SharesNetwork: b.SharesNetwork(),
		Scratch: GetScratchDirectory(b.resolvePath(b.Checkout)), Directory: b.resolvePath(b.Checkout), IsListed: map[string]bool{},
	}
	return b
}

// addRule leaves out a rule within the repository or a checkout, whose files are out of view already.
func (b *builder) addRule(rule sandbox.Rule) {
	if !protocol.IsWithin(rule.Path, b.private) {
		b.policy.Rules = append(b.policy.Rules, rule)
	}
}

// addCopyOnWrite adds rule for an existing directory that is still read-only, or temporary.
func (b *builder) addCopyOnWrite(rule sandbox.Rule) {
	current := b.policy.FindRule(rule.Path)
	isCovered := current != nil && (current.Path == rule.Path || current.Access == sandbox.Writable || current.Access == sandbox.CopyOnWrite && !current.IsTemporary && !rule.IsTemporary)
	if rule.Access = sandbox.CopyOnWrite; !isCovered && rule.Path != "/" && isDirectory(rule.Path) {
		b.addRule(rule)
	}
}

// addWritable adds a value of --writable, which also reveals the credentials below it if it names their very directory.
func (b *builder) addWritable(path string) {
	b.policy.Rules = slices.DeleteFunc(b.policy.Rules, func(rule sandbox.Rule) bool {
		return sandbox.IsWithin(rule.Path, path) && (rule.Access == sandbox.CopyOnWrite && !b.policy.UsesLandlock || rule.Access == sandbox.Replaced && rule.Path == path)
	})
	// In the working tree it names the user's file, and not the checkout's.
	b.policy.Rules = append(b.policy.Rules, sandbox.Rule{Path: path, Access: sandbox.Writable})
}

// addDefaults makes HOME and the temporary directories writable in private, and hides the machine's runtime directories.
func (b *builder) addDefaults() {
	if b.home != "" {
		b.addCopyOnWrite(sandbox.Rule{Path: b.home, Layer: "home"})
	}
	for _, path := range []string{"/tmp", persistentTemporaryDirectory, b.Env["TMPDIR"], b.Env["TMUX_TMPDIR"]} {
		if filepath.IsAbs(path) && isDirectory(path) {
			b.temporaryDirectories = append(b.temporaryDirectories, b.resolvePath(path))
		}
	}
	runtimeDirectory := b.Env["XDG_RUNTIME_DIR"]
	hasRuntimeDirectory := filepath.IsAbs(runtimeDirectory) && isDirectory(runtimeDirectory) && !sandbox.IsWithin(b.home, b.resolvePath(runtimeDirectory)) &&
		!slices.Contains(b.temporaryDirectories, b.resolvePath(runtimeDirectory))
	// PATH has links below /run on NixOS and with some version managers, and the resolver's settings often are there.
	needed := append(filepath.SplitList(b.Env["PATH"]), "/run/current-system", "/run/opengl-driver", "/run/media", b.resolvePath("/etc/resolv.conf"))
	for _, path := range needed {
		if filepath.IsAbs(path) && (sandbox.IsBelow(filepath.Clean(path), "/run") || sandbox.IsBelow(filepath.Clean(path), "/mnt/wslg")) && !protocol.IsWithin(b.resolvePath(path), b.private) {
			if _, err := os.Stat(path); err == nil {
				b.addRule(sandbox.Rule{Path: filepath.Clean(path), Access: sandbox.ReadOnly})
			}
		}
	}
	if b.policy.UsesLandlock {
		if hasRuntimeDirectory {
			b.addRule(sandbox.Rule{Path: b.resolvePath(runtimeDirectory), Access: sandbox.Hidden})
		}
		return
	}
	b.addRule(sandbox.Rule{Path: "/run", Access: sandbox.Empty})
	if hasRuntimeDirectory {
		b.addRule(sandbox.Rule{Path: b.resolvePath(runtimeDirectory), Access: sandbox.Empty})
	}
	for _, path := range b.temporaryDirectories {
		// An overlay costs several milliseconds, and /var/tmp is usually unused.
		if path == persistentTemporaryDirectory && path != b.resolvePath(cmp.Or(b.Env["TMPDIR"], "/tmp")) && !hasUserEntries(path) {
			b.addRule(sandbox.Rule{Path: path, Access: sandbox.Empty})
		} else {
			b.addCopyOnWrite(sandbox.Rule{Path: path, IsTemporary: true})
		}
	}
	if temporary := b.Env["TMPDIR"]; !filepath.IsAbs(temporary) || protocol.IsWithin(b.resolvePath(temporary), b.private) {
		delete(b.env, "TMPDIR")
	}
}

// addScopeFiles shows the scope its checkout, its inputs and the authority's socket, whose path it returns.
func (b *builder) addScopeFiles() (socket string, err error) {
	checkout := sandbox.Rule{Path: b.policy.Directory, Access: sandbox.Writable, Source: b.policy.Directory}
	authority := sandbox.Rule{Path: socketDirectory, Access: sandbox.ReadOnly, Source: b.resolvePath(filepath.Dir(b.Layout.SandboxSocket()))}
	if b.policy.UsesLandlock {
		authority.Path, err = authority.Source, b.addTemporaryDirectory()
	} else if b.Top != "" && slices.Contains(b.private, b.resolvePath(b.Top)) {
		checkout.Path = b.resolvePath(b.Top)
	}
	b.policy.Directory, b.policy.Rules = checkout.Path, append(b.policy.Rules, checkout, authority)
	for _, path := range b.Inputs {
		b.policy.Rules = append(b.policy.Rules, sandbox.Rule{Path: filepath.Join(b.resolvePath(filepath.Dir(path)), filepath.Base(path)), Access: sandbox.ReadOnly, Source: b.resolvePath(path)})
	}
	if b.ProgramDirectory != "" {
		path := b.resolvePath(b.ProgramDirectory)
		b.policy.Rules = append(b.policy.Rules, sandbox.Rule{Path: path, Access: sandbox.Writable, Source: path})
	}
	return filepath.Join(authority.Path, filepath.Base(b.Layout.SandboxSocket())), err
}

// hasUserEntries reports whether directory has more than the private directories of systemd's services and of sandboxes.
func hasUserEntries(directory string) bool {
	entries, _ := os.ReadDir(directory)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return !strings.HasPrefix(entry.Name(), "systemd-private-") && filepath.Join(directory, entry.Name()) != getTemporaryRoot()
	})
}
