package runspec

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/lazy"
)

// frontMatter is the YAML block at the start of a task file.
type frontMatter struct {
	options layer
	ignored []ignoredKey

	file, top string
	// lines are the file's up to the closing delimiter, with the opening one blanked, so that line numbers are the file's.
	lines []string
}

// ignoredKey is a key that sets no option. reason continues a sentence that starts with the key.
type ignoredKey struct {
	name, reason string
	origin
}

var (
	lineEnd = lazy.Regexp(`\r\n?`)
	// leadingKey matches a key after any indentation, list marker, opening brace or quote, which are its first group.
	leadingKey = lazy.Regexp(`^(\s*(?:-\s+)*(?:\{(?:.*,)?\s*)?["']?)([a-z_-]+)["']?\s*[:=]`)
	// proseLine matches an unindented line whose first word is no key.
	proseLine        = lazy.Regexp(`^\pL[^:=\s]*(?:\s+[^:=\s]|\s*$)`)
	openingDelimiter = lazy.Regexp(`^\s*---(?:\s+#.*|\s*)$`)
	closingDelimiter = lazy.Regexp(`^(?:---|\.\.\.)(?:\s+#.*|\s*)$`)
	yamlErrorPrefix  = lazy.Regexp(`^yaml: (line \d+: )?`)
)

// parseFrontMatter returns the options at the start of content, which is that of file. Paths start at top.
// A block that is not a YAML mapping is part of the task's prose, unless one of its lines starts with an option's key.
func parseFrontMatter(file string, content []byte, top string) (*frontMatter, error) {
	f := &frontMatter{file: file, top: top}
	text := strings.TrimPrefix(string(content), "\ufeff")
	if !strings.HasPrefix(strings.TrimLeft(text, " \t\r\n"), "---") {
		return f, nil
	}
	lines := strings.Split(lineEnd().ReplaceAllString(text, "\n"), "\n")
	isBlank := func(line string) bool { return strings.TrimSpace(line) == "" }
	hasText := func(line string) bool { return !isBlank(line) }
	start := slices.IndexFunc(lines, hasText)
	if !openingDelimiter().MatchString(lines[start]) {
		return f, nil
	}
	clear(lines[:start+1])
	end := slices.IndexFunc(lines, closingDelimiter().MatchString)
	if end < 0 {
		// What follows a Markdown rule is prose, so only the first paragraph counts.
		start = max(slices.IndexFunc(lines, hasText), 0)
		f.lines = lines[:start+slices.IndexFunc(append(lines[start:], ""), isBlank)]
		if line := f.findOptionLine(); line > 0 {
			return nil, protocol.Invalid("%s: the front matter has no closing line", f.locate(line)).WithNext("end it with a line of ---")
		}
		return f, nil
	}
	f.lines = lines[:end]
	mapping, err := parseMapping(f.lines)
	if err == nil {
		return f, f.readMapping(mapping)
	}
	if f.findOptionLine() == 0 {
		return f, nil
	}
	return nil, protocol.Invalid("%s: the front matter is not valid YAML: %s", f.locate(f.findInvalidLine()), yamlErrorPrefix().ReplaceAllString(err.Error(), "")).
		WithNext("write KEY: VALUE at the start of each line, and quote a value that has a colon or starts with punctuation, as in protect: '*.lock'")
}

func (f *frontMatter) locate(line int) origin { return origin{sourceFrontMatter, f.file, line} }

// parseMapping returns the keys and values of a YAML mapping, in turn. Lines with only comments are an empty mapping.
func parseMapping(lines []string) ([]*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(strings.Join(lines, "\n")+"\n"), &document); err != nil || len(document.Content) == 0 {
		return nil, err
	}
	if document.Content[0].Kind != yaml.MappingNode {
		return nil, errors.New("it is not a mapping of keys to values")
	}
	return document.Content[0].Content, nil
}

// findOptionLine returns the number of the first line that starts with an option's key, or 0.
// Below a line of prose, a key counts only in the first column, because a Markdown list or code block may have one.
func (f *frontMatter) findOptionLine() int {
	isBelowProse := false
	for index, line := range f.lines {
		if match := leadingKey().FindStringSubmatch(line); match != nil && (match[1] == "" || !isBelowProse) {
			if _, isKnown := findKey(match[2]); isKnown {
				return index + 1
			}
		}
		isBelowProse = isBelowProse || proseLine().MatchString(line)
	}
	return 0
}

// findInvalidLine returns the number of the line after the longest valid prefix. The parser's errors have no line, or
// that of the enclosing node.
func (f *frontMatter) findInvalidLine() int {
	for count := len(f.lines) - 1; count > 0; count-- {
		if _, err := parseMapping(f.lines[:count]); err == nil {
			return count + 1
		}
	}
	return 1
}

func findKey(key string) (option, bool) {
	return findOption(strings.ReplaceAll(key, "_", "-"), sourceFrontMatter)
}

func (f *frontMatter) readMapping(mapping []*yaml.Node) error {
	for pair := range slices.Chunk(mapping, 2) {
		key, value, from := pair[0].Value, pair[1], f.locate(pair[0].Line)
		switch option, isKnown := findKey(key); {
		case !isKnown:
			f.ignored = append(f.ignored, ignoredKey{key, explainUnknownKey(key), from})
		case option.getField(&f.options).getOrigin().isSet():
			return protocol.Invalid("%s: %s is given twice", from, key).WithNext("give it once, with a list if it has several values")
		case value.ShortTag() == "!!null" && !f.hasTag(value):
			f.ignored = append(f.ignored, ignoredKey{key, "has no value, so it is ignored", from})
		default:
			if line, err := f.readValue(option, value, from); err != nil {
				return protocol.Invalid("%s: %s %v", f.locate(line), key, err).WithNext("correct the line; ace-assign run --help describes the keys as flags")
			}
		}
	}
	f.options.anchorWorker(f.top)
	return nil
}

// readValue sets option from the literal text of each scalar in value. It returns the line of a value that it refuses.
func (f *frontMatter) readValue(option option, value *yaml.Node, from origin) (line int, err error) {
	values, isList := option.getField(&f.options).(*list)
	nodes := []*yaml.Node{value}
	switch value = resolveAlias(value); {
	case value.Kind == yaml.SequenceNode && isList && !f.hasTag(value):
		nodes, values.origin = value.Content, from
	case value.Kind == yaml.SequenceNode && !isList:
		return from.line, errors.New("takes one value, got a list")
	case option.name == "worker" && strings.ContainsAny(value.Value, " \t\n"):
		return from.line, errors.New("must be a list of the program and its arguments, such as [./worker.sh, --fast]")
	}
	for _, node := range nodes {
		target, prefix := resolveAlias(node), ""
		// YAML reads an unquoted "NAME: COMMAND" as a mapping.
		if option.name == "review" && target.Kind == yaml.MappingNode && len(target.Content) == 2 {
			if name, _ := protocol.SplitCheckName(target.Content[0].Value + ": "); name == target.Content[0].Value && name != "" {
				target, prefix = resolveAlias(target.Content[1]), name+": "
			}
		}
		switch {
		case f.hasTag(target):
			// YAML would drop the ! of "! grep x", and so invert the command.
			err = errors.New("starts with !, which YAML reads as a tag; put the value in quotes")
		case target.Kind != yaml.ScalarNode:
			err = errors.New("must be text, got a nested list or mapping; put a value that has a colon or a bracket in quotes")
		case option.traits&(shellCommand|additive) != 0 && f.isFolded(target):
			err = errors.New("has several lines, which YAML would join into one; write a list with - before each item, or start one script with |")
		default:
			err = f.options.parseFileValue(option, prefix+target.Value, f.locate(node.Line), f.top)
		}
		if err != nil {
			return node.Line, err
		}
	}
	return 0, nil
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// hasTag reports whether node starts with a !. The parser does not report a tag that has no name.
func (f *frontMatter) hasTag(node *yaml.Node) bool {
	if node.Line < 1 || node.Line > len(f.lines) {
		return false
	}
	line := []rune(f.lines[node.Line-1])
	return node.Column >= 1 && node.Column <= len(line) && line[node.Column-1] == '!'
}

// isFolded reports whether node is a plain scalar that continues on another line.
func (f *frontMatter) isFolded(node *yaml.Node) bool {
	return node.Style == 0 && node.Line >= 1 && node.Line <= len(f.lines) && !strings.Contains(f.lines[node.Line-1], node.Value)
}
