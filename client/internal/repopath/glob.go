package repopath

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/lazy"
)

var metacharacter = lazy.Regexp(`[\\*?\[\]{}]`)

// escapeGlob returns the glob that matches exactly literal.
func escapeGlob(literal string) string { return metacharacter().ReplaceAllString(literal, `\$0`) }

// HasDirectory reports whether glob has a slash before its end. As in a .gitignore, such a glob starts at one
// directory, and any other matches at every depth.
func HasDirectory(glob string) bool { return strings.Contains(strings.TrimRight(glob, "/"), "/") }

// matchGlob reports whether glob matches filePath or one of its parent directories. A malformed glob matches nothing.
func matchGlob(glob, filePath string) bool {
	pathPattern, descendantPattern := protocol.ExpandGlob(glob)
	return doublestar.MatchUnvalidated(pathPattern, filePath) || doublestar.MatchUnvalidated(descendantPattern, filePath)
}

// anchorGlob returns glob as it reads from the top of the repository if it starts in directory.
func anchorGlob(directory, glob string) string { return path.Join("/", escapeGlob(directory), glob) }

// Filter selects paths by the values of one flag, and records which values matched.
type Filter struct {
	values []filterValue
}

type filterValue struct {
	text    string
	globs   []string
	matched bool
	// isOutside is set if text may be an absolute path outside the repository. /tmp alone is a glob from its top.
	isOutside bool
}

// NewFilter compiles the values of flag. A value matches as a glob and as a literal path. One that has a directory
// starts at the top of the repository or at the current directory, and may be absolute.
func (l Location) NewFilter(flag string, values []string) (*Filter, error) {
	filter := new(Filter)
	for _, value := range values {
		if strings.Trim(value, "/") == "" || value[0] == '!' || !doublestar.ValidatePattern(value) {
			return nil, protocol.Invalid("%s %.200q is not a valid glob", flag, value).
				WithNext("give a glob such as '*.svg' or docs/archive/, with no leading ! and with every [ and { closed")
		}
		var globs []string
		relative, isAbsolute := l.trimTop(value)
		for _, toGlob := range []func(string) string{path.Clean, escapeGlob} {
			if !strings.HasPrefix(value, "./") {
				globs = append(globs, toGlob(value))
			}
			if isAbsolute {
				globs = append(globs, anchorGlob("", toGlob(relative)))
			} else if HasDirectory(value) && value[0] != '/' {
				globs = append(globs, anchorGlob(l.Subdirectory, toGlob(value)))
			}
		}
		filter.values = append(filter.values, filterValue{
			text: value, globs: slices.Compact(slices.Sorted(slices.Values(globs))),
			isOutside: value[0] == '/' && !isAbsolute && HasDirectory(value[1:]) && !strings.HasPrefix(l.Top+"/", path.Clean(value)+"/"),
		})
	}
	return filter, nil
}

// Match reports whether any value matches filePath, which starts at the top of the repository, or else the same file's
// absolutePath, which only an absolute value can.
func (f *Filter) Match(filePath, absolutePath string) (matched bool) {
	for i, value := range f.values {
		if slices.ContainsFunc(value.globs, func(glob string) bool { return matchGlob(glob, filePath) }) ||
			value.isOutside && matchGlob(value.text, strings.TrimPrefix(absolutePath, "/")) {
			f.values[i].matched, matched = true, true
		}
	}
	return matched
}

// ListUnmatched returns the values that no call of Match has matched.
func (f *Filter) ListUnmatched() (values []string) {
	for _, value := range f.values {
		if !value.matched {
			values = append(values, value.text)
		}
	}
	return values
}
