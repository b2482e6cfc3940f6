package isolation

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/sandbox"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// getTemporaryRoot returns the parent of the scopes' temporary directories. Landlock needs a rule for each of its
// siblings, of which /tmp would have many.
func getTemporaryRoot() string {
	return filepath.Join(persistentTemporaryDirectory, fmt.Sprintf("ace-scopes-%d", os.Geteuid()))
}

// addTemporaryDirectory gives a Landlock scope its own. Its path is short if it can be, since that of a socket has at most 107 bytes.
func (b *builder) addTemporaryDirectory() error {
	directory := filepath.Join(b.policy.Scratch, "tmp")
	if root := getTemporaryRoot(); linuxsec.MakePrivateDir(root) == nil {
		b.policy.Rules = append(b.policy.Rules, sandbox.Rule{Path: b.resolvePath(root), Access: sandbox.Hidden})
		directory = filepath.Join(b.resolvePath(root), fmt.Sprintf("tmp-%.12s", protocol.Sum([]byte(b.Checkout))))
	}
	b.policy.Rules = append(b.policy.Rules, sandbox.Rule{Path: directory, Access: sandbox.Writable, IsTemporary: true})
	for _, name := range []string{"TMPDIR", "TMP", "TEMP", "TMUX_TMPDIR", "XDG_RUNTIME_DIR"} {
		if _, isSet := b.env[name]; isSet || name == "TMPDIR" {
			b.env[name] = directory
		}
	}
	if err := linuxsec.RemoveAll(directory); err != nil {
		return err
	}
	return os.MkdirAll(directory, 0o700)
}

// relocateVariables points HOME, and the variables that name its parts, at Landlock's layers.
func (b *builder) relocateVariables() {
	if !b.policy.UsesLandlock {
		return
	}
	for _, moved := range append(b.relocations, relocation{variable: "HOME", path: b.home}) {
		if filepath.Clean(b.env[moved.variable]) == moved.path || moved.variable == "HOME" && b.home != "" {
			b.env[moved.variable] = b.locateInLayer(b.resolvePath(moved.path))
		}
	}
	// What names a part of the hidden working tree now names that of the checkout, as it does with namespaces.
	if top := b.resolvePath(cmp.Or(b.Top, "/")); slices.Contains(b.private, top) {
		for _, name := range append(slices.Collect(maps.Keys(relocations)), "PATH", "VIRTUAL_ENV", "PYTHONPATH") {
			paths := filepath.SplitList(b.env[name])
			for i, path := range paths {
				if filepath.IsAbs(path) && sandbox.IsWithin(b.resolvePath(path), top) {
					paths[i] = b.policy.Directory + strings.TrimPrefix(b.resolvePath(path), top)
					b.env[name] = strings.Join(paths, ":")
				}
			}
		}
	}
	// Java reads neither HOME nor TMPDIR.
	if _, err := subprocess.LookPath([]string{"PATH=" + b.Env["PATH"]}, "java"); err == nil && b.home != "" && !strings.Contains(b.env["HOME"]+b.env["TMPDIR"], `"`) {
		b.env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(b.env["JAVA_TOOL_OPTIONS"] + ` "-Duser.home=` + b.env["HOME"] + `" "-Djava.io.tmpdir=` + b.env["TMPDIR"] + `"`)
	}
	// The build cache is keyed by the paths of modules, which would differ in each scope.
	if modules := filepath.Join(b.home, "go/pkg/mod"); b.env["GOMODCACHE"]+b.env["GOPATH"] == "" && isDirectory(modules) {
		b.env["GOMODCACHE"] = modules
	}
}

// locateInLayer is Policy.Locate, also for a file that is replaced or hidden in a layer.
func (b *builder) locateInLayer(path string) string {
	if rule := b.policy.FindRule(path); rule != nil && rule.Path == path && (rule.Access == sandbox.Replaced || rule.Access == sandbox.Hidden) {
		return filepath.Join(b.policy.Locate(filepath.Dir(path)), filepath.Base(path))
	}
	return b.policy.Locate(path)
}
