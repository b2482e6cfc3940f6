package checkinput

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/ace-authority/ace/protocol/lazy"
)

// textFields describes the fields that a candidate may change in a manifest that is a program, or whose readers disagree
// on its syntax. Each pattern matches only literal values, so that any other text remains an input.
type textFields []struct {
	pattern func() *regexp.Regexp
	// anchor matches the text after which the field is inserted if the base lacks it.
	anchor func() *regexp.Regexp
}

const (
	// cfgText excludes "@", which introduces a direct reference, and every character that Python takes for a line break.
	cfgText       = `[\t -?A-~\pL]*`
	pythonLiteral = `(?:"[^"\\\n\r@]*"|'[^'\\\n\r@]*')`
)

var (
	setupCfgFields = textFields{
		{lazy.Regexp(`(?m)^(?:version|description|author|author_email|url|license|keywords|classifiers) *=` + cfgText + `\n(?:[ \t]` + cfgText + `\n)*`), lazy.Regexp(`(?m)^\[metadata\]\n`)},
		{lazy.Regexp(`(?m)^(?:install_requires|python_requires) *=` + cfgText + `\n(?:[ \t]` + cfgText + `\n)*`), lazy.Regexp(`(?m)^\[options\]\n`)},
	}
	setupPyFields = textFields{
		{lazy.Regexp(`\s*\b(?:version|description|python_requires) *= *` + pythonLiteral + `,?`), lazy.Regexp(`\bsetup\(`)},
		{lazy.Regexp(`\s*\binstall_requires *= *\[(?:[\s,]|#[^\\\n\r]*\r?\n|` + pythonLiteral + `)*\],?`), lazy.Regexp(`\bsetup\(`)},
	}
)

// pythonText matches a comment or a string literal.
var pythonText = lazy.Regexp(`(?s)#[^\r\n]*|"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'`)

// mergeSetupPy masks "=" in comments and strings, where the quotes of an apparent field could enclose code.
func mergeSetupPy(base, head []byte) ([]byte, error) {
	equals, mask := []byte("="), []byte{0}
	if base == nil || bytes.Contains(base, mask) || bytes.Contains(head, mask) {
		return nil, errNotMergeable
	}
	maskText := func(text []byte) []byte { return bytes.ReplaceAll(text, equals, mask) }
	merged, err := setupPyFields.merge(pythonText().ReplaceAllFunc(base, maskText), pythonText().ReplaceAllFunc(head, maskText))
	return bytes.ReplaceAll(merged, mask, equals), err
}

func (fields textFields) merge(base, head []byte) ([]byte, error) {
	merged, baseRest, headRest := base, base, head
	for _, field := range fields {
		baseRest, headRest = field.pattern().ReplaceAll(baseRest, nil), field.pattern().ReplaceAll(headRest, nil)
		values := field.pattern().FindAll(head, -1)
		if slices.EqualFunc(values, field.pattern().FindAll(base, -1), bytes.Equal) {
			continue
		}
		rest := field.pattern().ReplaceAll(merged, nil)
		if anchor := field.anchor().FindIndex(rest); anchor != nil {
			for i, value := range values {
				// The last argument of a call need not end with a comma.
				if !bytes.HasSuffix(value, []byte("\n")) && !bytes.HasSuffix(value, []byte(",")) {
					values[i] = slices.Concat(value, []byte(","))
				}
			}
			merged = slices.Concat(rest[:anchor[1]], bytes.Join(values, nil), rest[anchor[1]:])
		}
	}
	if bytes.Equal(baseRest, headRest) && base != nil {
		return head, nil
	}
	return merged, nil
}

const (
	gradleLiteral       = `(?:"[\w.:/@+\[\], -]*(?:\$\{?\w+\}?)?"|'[\w.:/@+\[\], -]*'|libs\.[\w.]+)`
	gradleNamedArgument = `(?:group|name|version|classifier|ext) *[:=] *` + gradleLiteral
	// gradleLineEnd excludes from a comment what can end it early: an escape, or the end of an enclosing block comment.
	gradleLineEnd    = `[ \t]*(?://[^\\*\r\n]*)?\r?\n`
	gradleCoordinate = `[ (]+(?:(?:(?:project|files|platform)\()?` + gradleLiteral + `|` + gradleNamedArgument + `(?:, *` + gradleNamedArgument + `)*)\)*` + gradleLineEnd
)

var (
	gradleDependency = lazy.Regexp(`(?m)^[ \t]*(?:api|implementation|compileOnly|runtimeOnly|annotationProcessor|test(?:Implementation|CompileOnly|RuntimeOnly))` + gradleCoordinate)
	gradleMetadata   = lazy.Regexp(`(?m)^(?:version|description|group) *= *` + gradleLiteral + gradleLineEnd)
	// gradleBlankText matches blank lines, and a block from which every dependency has been removed.
	gradleBlankText = lazy.Regexp(`(?m)^(?:dependencies \{\s*\})?[ \t\r]*\n`)
	gradleVersion   = lazy.Regexp(`:[\d$][^:"']*["']|version *[:=] *["'][^"']*["']|//.*|\s`)
)

// mergeGradle keeps head's version and those of its dependencies that are declared on one line, but removes none of the tests'.
func mergeGradle(base, head []byte) ([]byte, error) {
	getRest := func(content []byte) []byte {
		return gradleBlankText().ReplaceAll(gradleMetadata().ReplaceAll(gradleDependency().ReplaceAll(content, nil), nil), nil)
	}
	getKey := func(line []byte) string { return string(gradleVersion().ReplaceAll(line, nil)) }
	isInBase, headKeys := map[string]bool{}, map[string]bool{}
	baseLines, headLines := gradleDependency().FindAll(base, -1), gradleDependency().FindAll(head, -1)
	for _, line := range baseLines {
		isInBase[string(line)] = true
	}
	var added []byte
	for _, line := range headLines {
		if headKeys[getKey(line)] = true; !isInBase[string(line)] {
			added = append(added, line...)
		}
	}
	removesTestDependency := slices.ContainsFunc(baseLines, func(line []byte) bool {
		return bytes.HasPrefix(bytes.TrimSpace(line), []byte("test")) && !headKeys[getKey(line)]
	})
	switch {
	case base != nil && !removesTestDependency && bytes.Equal(getRest(base), getRest(head)):
		return head, nil
	case base == nil, added == nil, removesTestDependency:
		return base, nil
	}
	// Gradle resolves two versions of one dependency to the higher.
	return slices.Concat(base, []byte("\ndependencies {\n"), added, []byte("}\n")), nil
}
