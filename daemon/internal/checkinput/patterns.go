package checkinput

import (
	_ "embed"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/pelletier/go-toml/v2"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/lazy"
)

//go:embed patterns.toml
var patternsFile string

// patterns is the content of patterns.toml, which documents each field.
type patterns struct {
	Tests, Sources, Configuration, Tooling, Tools []string
	TestSupport                                   []string `toml:"test_support"`
	TestData                                      []string `toml:"test_data"`
	ConfigurationFiles                            []string `toml:"configuration_files"`
	ToolingDirectories                            []string `toml:"tooling_directories"`
	PassivePrograms                               []string `toml:"passive_programs"`
	CommandRunners                                []string `toml:"command_runners"`
	TestRunners                                   []string `toml:"test_runners"`
	PythonModules                                 string   `toml:"python_modules"`
	Manifests                                     map[string]editableKeys
}

type editableKeys struct{ Unrestricted, Additive, Dependencies []string }

var getPatterns = sync.OnceValue(func() (p patterns) {
	if err := toml.NewDecoder(strings.NewReader(patternsFile)).DisallowUnknownFields().Decode(&p); err != nil {
		panic(err)
	}
	return p
})

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
}

// isTool reports whether name is a test runner, or another package or program that checks rely on.
func isTool(name string) bool {
	return matchesAny(getPatterns().TestRunners, name) || matchesAny(getPatterns().Tools, name)
}

func isSourceFile(name string) bool { return matchesAny(getPatterns().Sources, path.Base(name)) }

var goTestImport = lazy.Regexp(`"(testing|github\.com/(stretchr|onsi)/.*)"`)

// isTest reports whether name is a test, or data or a helper of one.
func (f *finder) isTest(name string) bool {
	switch {
	case f.testSupport.matches(name), f.testData.matches(name) && (f.tests.matches(name) || !isSourceFile(name)):
		return true
	case path.Ext(name) == ".log" && !f.existsInBase(name):
		// A new test.log is the output of a run.
		return f.tests.matches(getParent(name))
	case path.Ext(name) != ".go" || !f.tests.matches(name):
		return f.tests.matches(name)
	}
	return f.tests.matches(path.Base(name)) || f.tooling.matches(path.Base(name)) || goTestImport().MatchString(f.readBase(name))
}

func (f *finder) isConfiguration(name string) bool {
	return f.configuration.matches(name) || matchesAny(getPatterns().ConfigurationFiles, path.Base(name))
}

// pathMatcher matches paths against the patterns of patterns.toml.
type pathMatcher struct {
	// globsByDepth has the patterns by their number of segments.
	globsByDepth [][]string
	results      map[string]bool
}

func newPathMatcher(globs []string) *pathMatcher {
	m := &pathMatcher{results: map[string]bool{".": false}}
	for _, glob := range globs {
		depth := strings.Count(glob, "/")
		for len(m.globsByDepth) <= depth {
			m.globsByDepth = append(m.globsByDepth, nil)
		}
		m.globsByDepth[depth] = append(m.globsByDepth[depth], glob)
	}
	return m
}

// matches reports whether a pattern matches the last segments of name or of one of its directories.
func (m *pathMatcher) matches(name string) bool {
	isMatch, isCached := m.results[name]
	if isCached {
		return isMatch
	}
	isMatch = m.matches(getParent(name))
	for depth, end := 0, len(name); !isMatch && depth < len(m.globsByDepth) && end >= 0; depth++ {
		end = strings.LastIndexByte(name[:end], '/')
		isMatch = matchesAny(m.globsByDepth[depth], name[end+1:])
	}
	m.results[name] = isMatch
	return isMatch
}

// expandAllowedGlobs converts globs with .gitignore semantics, in which braces are literal, to doublestar patterns.
func expandAllowedGlobs(globs []string) (expanded []string) {
	for _, glob := range globs {
		pathPattern, descendantPattern := protocol.ExpandGlob(strings.NewReplacer(`\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`).Replace(glob))
		expanded = append(expanded, pathPattern, descendantPattern)
	}
	return expanded
}
