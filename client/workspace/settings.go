package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/lazy"
)

// Identity is the author of the commits that are made in a checkout.
type Identity struct{ Name, Email string }

// unattendedConfig keeps git from waiting for a person, from signing with the user's key, and from packing the
// objects that an inspection looks for. It is in the checkout because an agent may pass its tools no environment.
const unattendedConfig = `[core]
	editor = true
	pager = cat
	logAllRefUpdates = true
[sequence]
	editor = true
[commit]
	gpgSign = false
[tag]
	gpgSign = false
	forceSignAnnotated = false
[gc]
	auto = 0
[maintenance]
	auto = false
`

// UnattendedEnvironment returns the variables that keep editors, pagers and git's prompts from waiting for a person.
func UnattendedEnvironment() map[string]string {
	env := map[string]string{"TERM": "dumb", "GIT_TERMINAL_PROMPT": "0"}
	for _, name := range []string{"EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"} {
		env[name] = "true"
	}
	for _, name := range []string{"PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER", "AWS_PAGER", "SYSTEMD_PAGER", "PSQL_PAGER", "BAT_PAGER", "DELTA_PAGER"} {
		env[name] = "cat"
	}
	return env
}

// NoSigningParameters is a value for GIT_CONFIG_PARAMETERS. It also covers the repositories that a worker creates.
const NoSigningParameters = "'commit.gpgsign=false' 'tag.gpgsign=false' 'tag.forcesignannotated=false'"

// Configure writes identity and settings, except the tags, into the git directory of checkout.
func Configure(checkout string, identity Identity, settings protocol.CheckoutSettings) error {
	config := fmt.Sprintf("%s[user]\n\tname = %s\n\temail = %s\n", unattendedConfig, protocol.QuoteGitValue(identity.Name), protocol.QuoteGitValue(identity.Email))
	// The user's global configuration may define such a filter. It would be applied to files that were checked out without it.
	for _, name := range settings.UnavailableFilters {
		config += filter{name: name, clean: "cat", smudge: "cat"}.formatConfig()
	}
	// Tools expect these two directories, which only a template would have made.
	return errors.Join(os.MkdirAll(joinGitPath(checkout, "hooks"), 0o777), os.MkdirAll(joinGitPath(checkout, "info"), 0o777),
		appendFile(joinGitPath(checkout, "config"), []byte(config)),
		appendFile(joinGitPath(checkout, "info", "attributes"), settings.Attributes), AddIgnoreRules(checkout, settings.Exclude))
}

var globSyntax = lazy.Regexp(`[\\*?\[ ]`)

// FormatIgnoreRule returns the line of an ignore file that matches only relativePath.
func FormatIgnoreRule(relativePath string) string {
	return "/" + globSyntax().ReplaceAllString(relativePath, `\$0`) + "\n"
}

// AddIgnoreRules appends rules to checkout's info/exclude. It must be called before the worker starts.
func AddIgnoreRules(checkout string, rules []byte) error {
	return errors.Join(appendFile(joinGitPath(checkout, "info", "exclude"), rules), appendFile(joinGitPath(checkout, initialExcludeFile), rules))
}

// WriteTags gives checkout, which has no tags yet, those of tags whose commits it has. env is as Options.Env.
func WriteTags(ctx context.Context, checkout string, env []string, tags protocol.Tags) error {
	if len(tags.Refs) == 0 {
		return nil
	}
	repo := openRepository(env, checkout, joinGitPath(checkout))
	if len(tags.Pack) > 0 {
		if err := repo.Run(ctx, bytes.NewReader(tags.Pack), nil, "index-pack", "--stdin"); err != nil {
			return err
		}
	}
	var queries []string
	for line := range strings.Lines(string(tags.Refs)) {
		id, _, _ := strings.Cut(line, " ")
		queries = append(queries, id+"^{commit} "+strings.TrimSuffix(line, "\n"))
	}
	// A shallow checkout lacks the older commits. The line for such a tag ends in "missing".
	lines, err := repo.Lines(ctx, queries, "cat-file", "--buffer", "--batch-check=%(rest)")
	if err != nil {
		return err
	}
	var packedRefs bytes.Buffer
	for _, line := range lines {
		if !strings.HasSuffix(line, " missing") {
			packedRefs.WriteString(line + "\n")
		}
	}
	return appendFile(joinGitPath(checkout, "packed-refs"), packedRefs.Bytes())
}
