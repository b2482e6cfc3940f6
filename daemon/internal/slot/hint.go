package slot

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/sandbox"
	"github.com/ace-authority/ace/protocol/lazy"
)

// maxHintCount bounds the hints of one kind.
const maxHintCount = 5

// These match the lower-case messages of tools that have met the sandbox.
var (
	readOnlyMessage    = lazy.Regexp(`read-only file system|erofs`)
	deniedMessage      = lazy.Regexp(`permission denied|permissionerror|eacces`)
	unreachableMessage = lazy.Regexp(`could not resolve|failure in name resolution|network is unreachable|name or service not known|no such host|eai_again|enetunreach|unknownhostexception|could not translate host name`)
	refusedMessage     = lazy.Regexp(`connection refused|econnrefused|connectionrefused|(failed to|couldn't|can't|cannot|could not) connect`)
	tcpAddress         = lazy.Regexp(`localhost|127\.0\.0\.1|::1`)
	socketMessage      = lazy.Regexp(`\.sock\b|\.s\.pgsql|docker daemon|authentication agent|failed to connect to bus`)
	renameMessage      = lazy.Regexp(`invalid cross-device link|exdev`)
	privilegeMessage   = lazy.Regexp(`no new privileges|cannot change ownership|sudo: .*(uid 0|setuid)|are you root|bwrap: `)
	notLoggedInMessage = lazy.Regexp(`not logged in|please run /login|unable to locate credentials|permission denied \(publickey|could not read username|e401|eneedauth`)
)

// explainFailure returns lines for the log of a failed command that name the flag for each way in which the sandbox may
// have caused that. output is the end of the command's.
func (c *sandboxedCommand) explainFailure(output []byte) string {
	denials := c.proxy.listDenials()
	hints := slices.Clone(denials[:min(len(denials), maxHintCount)])
	hints = append(hints, listHints(output, &c.policy, c.pane.Sandbox.Withheld, c.pane.Env["HOME"])...)
	if len(hints) == 0 {
		return ""
	}
	return "\nace: the sandbox may have caused this failure:\nace:   " + strings.Join(hints, "\nace:   ") + "\n"
}

func listHints(output []byte, policy *sandbox.Policy, withheld []string, home string) (hints []string) {
	addHint := func(isLikely bool, format string, args ...any) {
		if isLikely {
			hints = append(hints, fmt.Sprintf(format, args...))
		}
	}
	words := strings.FieldsFunc(string(output), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, name := range withheld {
		addHint(slices.Contains(words, name) && len(hints) < maxHintCount, "%s is withheld; pass it with --env %[1]s", name)
	}
	for _, rule := range policy.Rules {
		if rule.Access != sandbox.Hidden || sandbox.IsWithin(rule.Path, policy.Directory) || policy.HasRuleBelow(rule.Path, sandbox.Writable) || sandbox.IsWithin(policy.Scratch, rule.Path) {
			continue
		}
		isMentioned := mentionsPath(output, rule.Path) || mentionsPath(output, filepath.Join(policy.Locate(filepath.Dir(rule.Path)), filepath.Base(rule.Path))) ||
			sandbox.IsBelow(rule.Path, home) && mentionsPath(output, "~"+strings.TrimPrefix(rule.Path, home))
		switch {
		case !isMentioned || !linuxsec.Exists(rule.Path):
		case linuxsec.Exists(rule.Path + "/.git"):
			addHint(true, "the working tree %s is hidden; use paths within the checkout, or --sandbox off", rule.Path)
		default:
			// A git directory and a directory of checkouts cannot be revealed.
			addHint(!linuxsec.Exists(rule.Path+"/HEAD") && !strings.HasPrefix(filepath.Base(rule.Path), "ace-"), "%s is hidden; --writable %[1]s reveals it", rule.Path)
		}
	}
	if len(output) == 0 {
		return hints
	}
	text, hasProxy := bytes.ToLower(output), !policy.SharesNetwork
	addHint(readOnlyMessage().Match(text) || policy.UsesLandlock && deniedMessage().Match(text), "most paths outside the checkout are read-only; --writable PATH opens one")
	// A socket below an overlay refuses connections.
	isRefused := refusedMessage().Match(text)
	addHint(socketMessage().Match(text) || isRefused && !policy.UsesLandlock && !tcpAddress().Match(text), "the machine's sockets are hidden; --writable PATH reveals one")
	addHint(hasProxy && unreachableMessage().Match(text), "outside hosts are reached only through HTTP_PROXY; for a tool that cannot use it, add --network host")
	addHint(hasProxy && isRefused, "localhost is the scope's own; --allow-host localhost:PORT forwards a service of this machine")
	addHint(notLoggedInMessage().Match(text), "credentials are withheld; --env NAME passes a variable, and --writable PATH reveals a file")
	addHint(renameMessage().Match(text), "a directory outside the checkout cannot be renamed, nor a file linked from there; --writable PATH or --sandbox off allows more")
	addHint(privilegeMessage().Match(text), "no process has or can gain privileges; only --sandbox off allows that")
	return hints
}

// mentionsPath reports whether output has path, and not only a longer name that starts with it.
func mentionsPath(output []byte, path string) bool {
	for rest, found := output, true; found; {
		if _, rest, found = bytes.Cut(rest, []byte(path)); found && (len(rest) == 0 || strings.IndexByte("/:'\" \r\n)`", rest[0]) >= 0) {
			return true
		}
	}
	return false
}
