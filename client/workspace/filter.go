package workspace

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/lazy"
)

// filter is a driver in the user's git configuration.
type filter struct {
	name, clean, smudge, process string
	required                     bool
}

// encryptionAttribute matches the filters of encryption tools, which are required even where a clone is still locked
// and so has no configuration for them.
var encryptionAttribute = lazy.Regexp(`\bfilter=((?:git-crypt|git-agecrypt|crypt|sops|strongbox)(?:-[\w-]+)?)(?:\s|$)`)

func (f filter) formatConfig() string {
	return fmt.Sprintf("[filter %s]\n\tclean = %s\n\tsmudge = %s\n%s\trequired = %t\n",
		protocol.QuoteGitValue(f.name), protocol.QuoteGitValue(f.clean), protocol.QuoteGitValue(f.smudge), f.formatProcess(), f.required)
}

// formatProcess overrides a long-running filter, which git would prefer. An empty command also disables clean and
// smudge, so a filter that must run does not get one. Nor does git-crypt, which has none and which a set-up may unlock.
func (f filter) formatProcess() string {
	if f.required || strings.HasPrefix(f.name, "git-crypt") {
		return ""
	}
	return "\tprocess =\n"
}

// isCleanOnly reports whether checked-out files equal the stored ones, as with a filter that strips a notebook's
// output. A checkout can run such a filter. Any other would need the user's keys, and would expose what they protect.
func (f filter) isCleanOnly() bool {
	return f.clean != "" && f.process == "" && (f.smudge == "" || f.smudge == "cat")
}

// listRequiredFilters returns the required filters, other than LFS, in config. attributes is the text of attribute files.
func listRequiredFilters(config map[string]string, attributes string) (required []filter) {
	names := map[string]bool{}
	for key, value := range config {
		subsection, isFilter := strings.CutPrefix(key, "filter.")
		if name, isRequired := strings.CutSuffix(subsection, ".required"); isFilter && isRequired && name != "lfs" && isTrue(value) {
			names[name] = true
		}
	}
	for _, match := range encryptionAttribute().FindAllStringSubmatch(attributes, -1) {
		names[match[1]] = true
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		prefix := "filter." + name + "."
		required = append(required, filter{name, config[prefix+"clean"], config[prefix+"smudge"], config[prefix+"process"], true})
	}
	return required
}

func isTrue(value string) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(value))
}
