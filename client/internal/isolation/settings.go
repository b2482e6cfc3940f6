package isolation

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/internal/secrets"
	"github.com/ace-authority/ace/linuxsec/sandbox"
	"github.com/ace-authority/ace/protocol/lazy"
)

// maxSettingsBytes bounds a file of settingsPaths. A larger one is hidden.
const maxSettingsBytes = 1 << 20

var (
	// gitInclude matches the setting by which a git configuration includes another file.
	gitInclude = lazy.Regexp(`(?m)^[ \t]*path[ \t]*=[ \t]*"?([^"\r\n]*[^"\s])`)
	// credentialSetting matches, as its last group, the values that only their context shows to be secrets:
	// those of an HTTP header, and of an element of Maven's settings.
	credentialSetting = lazy.Regexp(`(?i)(?:(?:authorization|private-token|x-api-key):[ \t]*(?:(?:bearer|basic|token)[ \t]+)?|<pass(?:word|phrase)>\s*|(?:token|authorization)</name>\s*<value>\s*(?:(?:bearer|basic) )?)([^\s"'<$][^\s"'<]{7,})`)
	// fishAssignment matches the start of an assignment in fish.
	fishAssignment = lazy.Regexp(`(?m)^[ \t]*set(?:[ \t]+-\S+)*[ \t]+(\w+)[ \t]+`)
)

// filterSettings shows each file of settingsPaths, and each that a git configuration includes, without its secret values.
func (b *builder) filterSettings() {
	// The loop also visits the paths that it adds.
	for paths, i := b.expandPaths(settingsPaths...), 0; i < len(paths); i++ {
		path := paths[i]
		info, err := os.Stat(path)
		if rule := b.policy.FindRule(path); err != nil || !info.Mode().IsRegular() || rule != nil && rule.Access == sandbox.Hidden {
			continue
		}
		if info.Size() > maxSettingsBytes {
			b.addRule(sandbox.Rule{Path: path, Access: sandbox.Hidden})
			continue
		}
		original, _ := os.ReadFile(path) // The scope cannot read it either.
		if content := b.removeSecretValues(filepath.Base(path), original); len(content) != len(original) {
			b.addRule(sandbox.Rule{Path: path, Access: sandbox.Replaced, Content: content})
		}
		if !bytes.Contains(original, []byte("[include")) {
			continue
		}
		for _, match := range gitInclude().FindAllSubmatch(original, -1) {
			included := string(match[1])
			if rest, isInHome := strings.CutPrefix(included, "~/"); isInHome {
				included = filepath.Join(b.home, rest)
			} else if !filepath.IsAbs(included) {
				included = filepath.Join(filepath.Dir(path), included)
			}
			if included = b.resolvePath(included); !slices.Contains(paths, included) {
				paths = append(paths, included)
			}
		}
	}
}

// removeSecretValues returns the content of the file with the given name, less the secrets that the scope's environment lacks.
func (b *builder) removeSecretValues(name string, content []byte) []byte {
	var values []string
	// Under its own name, each long value of a file such as .npmrc would count.
	for _, secret := range secrets.FindInFile("settings"+strings.TrimPrefix(filepath.Ext(name), name), fishAssignment().ReplaceAll(content, []byte("$1="))) {
		values = append(values, string(secret.Value))
	}
	for _, match := range credentialSetting().FindAllSubmatch(content, -1) {
		values = append(values, string(match[1]))
	}
	// One value can be a part of another.
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		// A shell that reads the file would otherwise clear a variable that was passed.
		isPassed := func(name string) bool { return b.env[name] == value }
		if !slices.ContainsFunc(b.Options.Env, isPassed) && (b.Agent == nil || !slices.ContainsFunc(b.Agent.Credentials, isPassed)) {
			content = bytes.ReplaceAll(content, []byte(value), nil)
		}
	}
	return content
}
