package repopath

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/lazy"
)

var (
	// escapeOrBrace finds the braces that git reads literally and doublestar would expand.
	escapeOrBrace = lazy.Regexp(`\\.|[{}]`)
	// intendedPunctuation finds escapes, character classes and the start of a negated bracket.
	intendedPunctuation = lazy.Regexp(`\\[^\w*./]|\[:\w+:\]|\[\^`)
)

// foreignSyntax lists the characters that mark a value as something other than one .gitignore glob.
var foreignSyntax = []struct{ characters, cause, next string }{
	{"#", "has a comment", "remove the comment"},
	{"{}", "has braces, which are not expanded", "give one --protect for each alternative"},
	{"'\"`“”‘’", "has quotes", "remove the quotes"},
	{" \u00a0,;:|", "is a list, or has white space", "give one --protect for each glob"},
	{`\`, "has a backslash", "separate directories with /"},
	{"$^()", "has a variable or a regular expression", "give a glob such as '*_test.go'"},
}

// ResolveProtect returns the globs that enforce one --protect value, and whether any matches a path of the tree.
// A value with a directory starts at the top of the repository and at each of startDirectories. One that matches
// nothing is valid, because it forbids adding a file, unless its syntax shows that it was meant to match something else.
func (t Tree) ResolveProtect(value string, startDirectories ...string) (globs []string, matched bool, err error) {
	primary := value
	relative, isAbsolute := t.trimTop(value)
	if isAbsolute {
		primary = "/" + relative
	}
	if err := protocol.CheckProtectGlob(primary); err != nil {
		return nil, false, err
	}
	listReadings := func(toGlob func(string) string) []string {
		readings := []string{toGlob(primary)}
		for _, directory := range startDirectories {
			if path.Clean(directory) != "." && HasDirectory(value) && !isAbsolute {
				readings = append(readings, anchorGlob(directory, toGlob(value)))
			}
		}
		return slices.Compact(readings)
	}
	readings := listReadings(func(glob string) string { return glob })
	// A name such as app/[id] is also read literally. In a repository at /app, /app/models is also a glob from the top.
	for _, glob := range slices.Concat(readings, listReadings(escapeGlob), []string{value}) {
		if !slices.Contains(globs, glob) && !isBracketed(glob) && t.hasMatch(escapeBraces(glob)) {
			globs = append(globs, glob)
		}
	}
	if len(globs) > 0 {
		// A reading that matches nothing stays, so that it still forbids adding a file.
		for _, glob := range readings {
			if !slices.Contains(globs, glob) {
				globs = append(globs, glob)
			}
		}
		return globs, true, nil
	}
	if cause, next := t.diagnoseUnmatched(primary, isAbsolute); cause != "" {
		return nil, false, protocol.Invalid("--protect %.200q matches no file of the base commit, and %s", value, cause).WithNext("%s", next)
	}
	return readings, false, nil
}

// hasMatchingSuffix reports whether glob matches from the top once some of its leading directories are removed,
// as an absolute path from another machine does.
func (t Tree) hasMatchingSuffix(glob string) bool {
	for _, suffix, found := strings.Cut(glob, "/"); found; _, suffix, found = strings.Cut(suffix, "/") {
		if !strings.HasPrefix(suffix, "*") && t.hasMatch("/"+escapeBraces(suffix)) {
			return true
		}
	}
	return false
}

// ListLinkTargets returns a glob for the target of each symbolic link that globs match, and for their targets in turn.
// A write through a protected link changes only its target.
func (t Tree) ListLinkTargets(ctx context.Context, globs []string) (targets []string, err error) {
	pending := slices.Clone(t.Links)
	for index := 0; index < len(globs)+len(targets); index++ {
		glob := escapeBraces(slices.Concat(globs, targets)[index])
		for i, link := range pending {
			if link.Path == "" || !matchGlob(glob, link.Path) {
				continue
			}
			pending[i].Path = ""
			target, err := git.Git{}.Text(ctx, "cat-file", "blob", link.ID)
			if err != nil {
				return nil, err
			}
			if resolved := path.Join(path.Dir(link.Path), target); !path.IsAbs(target) && resolved != "." && protocol.CheckProtectGlob(resolved) == nil {
				targets = append(targets, "/"+escapeGlob(resolved))
			}
		}
	}
	return targets, nil
}

// isBracketed detects a list such as [a.txt], which as a glob matches unrelated names of one character.
func isBracketed(glob string) bool {
	return glob[0] == '[' && strings.IndexByte(glob, ']') == len(glob)-1
}

func escapeBraces(glob string) string {
	return escapeOrBrace().ReplaceAllStringFunc(glob, func(match string) string { return `\` + strings.TrimPrefix(match, `\`) })
}

// diagnoseUnmatched returns why a glob that matches nothing is a mistake and how to correct it, or "" if it is not.
func (t Tree) diagnoseUnmatched(glob string, isInRepository bool) (cause, next string) {
	plainText := intendedPunctuation().ReplaceAllString(glob, "")
	for _, syntax := range foreignSyntax {
		if strings.ContainsAny(plainText, syntax.characters) {
			return syntax.cause, syntax.next + `; if the character is part of a name, put \ before it`
		}
	}
	relative := strings.Trim(glob, "/")
	if isBracketed(glob) {
		return "is in brackets, so it matches one character", "remove the brackets"
	}
	if !doublestar.ValidatePattern(escapeBraces(glob)) {
		return "has a malformed [ ]", `close the bracket, or write \[`
	}
	if relative == "." {
		return "names the top of the repository", "name the files or directories below it"
	}
	first, _, hasMore := strings.Cut(relative, "/")
	_, statErr := os.Stat("/" + first)
	if !isInRepository && hasMore && (first[0] == '~' || glob[0] == '/' && !t.hasDirectory(first) && (statErr == nil || t.hasMatchingSuffix(relative))) {
		return "is a path outside this repository", "give it from the top of the repository, with no leading / or ~"
	}
	for parent := path.Dir(relative); parent != "."; parent = path.Dir(parent) {
		if slices.Contains(t.Paths, parent) {
			return parent + " is a file, a symbolic link or a submodule", "protect " + parent + " itself, or the link's target"
		}
	}
	return "", ""
}
