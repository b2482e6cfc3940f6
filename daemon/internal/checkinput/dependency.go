package checkinput

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol/lazy"
)

// dependency is an entry of a manifest's list of dependencies.
type dependency struct {
	// name is normalized, and source is "" for the default registry.
	name, source string
	// key and value are the entry as the manifest has it. key is "" in an array, and the location in a lock file of npm.
	key   string
	value any
}

var (
	// versionRange matches a version constraint or a tag, and no path, URL, alias or archive.
	versionRange = lazy.Regexp(`^(?:(?:v\d|[\s\d^~<>=!*|,xX-])[\w\s.^~<>=!*|,+-]*|[a-z]*)$`)
	archiveName  = lazy.Regexp(`(?i)\.(tgz|tar|gz|whl|zip)\s*$`)
	// pythonRequirement captures a requirement's name and its direct reference, if it has one.
	pythonRequirement = lazy.Regexp(`^\s*([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*(?:(@.*)|[<>=!~;(#\\].*|)$`)
)

func normalizeName(name string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(name), "_", "-"), ".", "-")
}

// listDependencies decodes a table from names to specifications, or an array of Python requirements.
func listDependencies(value any) (dependencies []dependency) {
	entries, _ := value.(table)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		dependencies = append(dependencies, dependency{name: normalizeName(key), source: formatSource(entries[key]), key: key, value: entries[key]})
	}
	elements, _ := value.([]any)
	for _, element := range elements {
		text := fmt.Sprint(element)
		if match := pythonRequirement().FindStringSubmatch(text); match != nil && !archiveName().MatchString(match[1]) {
			dependencies = append(dependencies, dependency{name: normalizeName(match[1]), source: match[2], value: element})
		} else {
			dependencies = append(dependencies, dependency{name: text, source: text, value: element})
		}
	}
	return dependencies
}

// formatSource returns the parts of a specification that determine where the package comes from.
func formatSource(specification any) string {
	if text, isText := specification.(string); isText && versionRange().MatchString(text) && !archiveName().MatchString(text) {
		return ""
	}
	fields, isTable := specification.(table)
	if !isTable {
		return fmt.Sprint(specification)
	}
	fields = maps.Clone(fields)
	for _, name := range []string{"version", "features", "default-features", "default_features", "optional", "extras", "markers", "python", "rev", "tag", "branch"} {
		delete(fields, name)
	}
	if len(fields) == 0 {
		return ""
	}
	return fmt.Sprint(fields)
}

// selectDependencies returns head without the entries that change a source in baseSources or give a tool one, and with
// base's entry for each of those and for each tool that head lacks. isChanged is false if that is head.
func selectDependencies(base, head []dependency, baseSources map[string]string) (selected []dependency, isChanged bool) {
	isInBase, isSelected, isRefused := map[[2]string]bool{}, map[string]bool{}, map[string]bool{}
	for _, d := range base {
		isInBase[[2]string{d.name, d.source}] = true
	}
	for _, d := range head {
		source, isKnown := baseSources[d.name]
		if isInBase[[2]string{d.name, d.source}] || d.source == source || d.source == "" || !isKnown && !isTool(d.name) {
			selected, isSelected[d.name] = append(selected, d), true
		} else {
			isRefused[d.name], isChanged = true, true
		}
	}
	for _, d := range base {
		if !isSelected[d.name] && (isRefused[d.name] || isTool(d.name)) {
			selected, isChanged = append(selected, d), true
		}
	}
	return selected, isChanged
}

// mergeDependencies is selectDependencies for the values of a decoded manifest.
func (m documentMerger) mergeDependencies(base, head any) any {
	dependencies := listDependencies(head)
	for i, d := range dependencies {
		if m.workspaceSources != nil && m.workspaceSources[d.name] == "" && d.source == formatSource(table{"workspace": true}) {
			dependencies[i].source = ""
		}
	}
	selected, isChanged := selectDependencies(listDependencies(base), dependencies, m.baseSources)
	if !isChanged {
		return head
	}
	entries, elements := table{}, []any{}
	for _, d := range selected {
		entries[d.key], elements = d.value, append(elements, d.value)
	}
	if len(selected) == 0 {
		return base
	} else if selected[0].key == "" {
		return elements
	}
	return entries
}

func collectSources(dependencies []dependency) map[string]string {
	sources := map[string]string{}
	for _, d := range dependencies {
		sources[d.name] = d.source
	}
	return sources
}

// pipOption matches a line of a requirements file with an option that can change the source of other requirements.
var pipOption = lazy.Regexp(`^\s*(-[^e-]|--(?:[^eh]|ex))`)

// mergeRequirements merges pip's requirements files.
func mergeRequirements(base, head []byte) ([]byte, error) {
	parse := func(content []byte) (options []string, dependencies []dependency) {
		var lines []any
		for line := range strings.FieldsFuncSeq(strings.ReplaceAll(string(content), "\\\n", " "), isLineBreak) {
			if pipOption().MatchString(line) {
				options = append(options, line)
			} else {
				lines = append(lines, line)
			}
		}
		return options, listDependencies(lines)
	}
	baseOptions, baseDependencies := parse(base)
	headOptions, headDependencies := parse(head)
	selected, isChanged := selectDependencies(baseDependencies, headDependencies, collectSources(baseDependencies))
	if !isChanged && slices.Equal(baseOptions, headOptions) {
		return head, nil
	}
	lines := baseOptions
	for _, d := range selected {
		lines = append(lines, fmt.Sprint(d.value))
	}
	return []byte(strings.Join(lines, "\n") + "\n"), nil
}

// isLineBreak reports whether Python's str.splitlines splits at r.
func isLineBreak(r rune) bool {
	return strings.ContainsRune("\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029", r)
}
