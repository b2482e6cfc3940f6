package checkinput

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol/lazy"
)

var (
	makeAssignment = lazy.Regexp(`^(?:(?:export|override)\s+)*([\w.-]+)\s*([:?+]*)=\s*(.*)$`)
	makeInclude    = lazy.Regexp(`^[-s]?include\s+(.*)$`)
	// makeSubstitution matches the content of $(NAME:OLD=NEW).
	makeSubstitution = lazy.Regexp(`^([\w.@<^*-]+):([^=]*)=(.*)$`)
	// makeNumericOption matches an option with the number that follows it.
	makeNumericOption = lazy.Regexp(`^(-[a-z]*[jl]|--jobs|--load-average) [\d.\x01]+$`)
	// makeReference matches an innermost reference to a variable or a function.
	makeReference = lazy.Regexp(`\$\([^$()]*\)|\$\{[^${}]*\}|\$[@<^*]`)
)

const (
	// maxRuleTargets limits the targets of one rule, each of which gets a copy of its recipe.
	maxRuleTargets = 64
	// maxIncludeDepth and maxExpansionDepth limit the nesting of included files and of references.
	maxIncludeDepth   = 8
	maxExpansionDepth = 16
)

// makefile is an approximation of a parsed makefile, in which every conditional is true.
type makefile struct {
	*shell
	// overrides has the variables of the command line, which take precedence over definitions.
	definitions, overrides map[string]string
	prerequisites, recipes map[string][]string
	// patterns has the targets that contain "%".
	patterns      []string
	defaultTarget string
}

// followMake follows the recipes that make runs for args.
func (s *shell) followMake(args []string) {
	directories, args := listOptionValues(args, "-C", "--directory")
	for _, directory := range directories {
		s.directory = s.getAbsolutePath(directory)
	}
	files, args := listOptionValues(args, "-f", "--file", "--makefile")
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if len(files) == 0 && s.existsInBase(s.getTreePath(name)) {
			files = []string{name}
		}
	}
	if !s.markVisited("make", files, args) {
		return
	}
	m := s.newMakefile()
	targets := m.parseArguments(args)
	for _, file := range files {
		m.parseFile(file, 0)
	}
	m.followGoals(targets)
}

func (s *shell) newMakefile() *makefile {
	m := &makefile{shell: s, definitions: maps.Clone(s.variables), overrides: map[string]string{}, prerequisites: map[string][]string{}, recipes: map[string][]string{}}
	m.definitions["MAKE"], m.definitions["CURDIR"], m.definitions["SHELL"] = "make", s.directory, "sh"
	return m
}

// parseArguments stores the assignments in args, and returns the targets.
func (m *makefile) parseArguments(args []string) (targets []string) {
	for i, argument := range args {
		isOptionValue := i > 0 && makeNumericOption().MatchString(args[i-1]+" "+argument)
		if name, value, isAssignment := strings.Cut(argument, "="); isAssignment {
			m.overrides[name] = value
		} else if !isOptionValue && !strings.HasPrefix(argument, "-") {
			targets = append(targets, argument)
		}
	}
	return targets
}

// followGoals follows targets, or the default target if there is none.
func (m *makefile) followGoals(targets []string) {
	if len(targets) == 0 {
		targets = []string{cmp.Or(m.definitions[".DEFAULT_GOAL"], m.defaultTarget)}
	}
	for _, target := range targets {
		m.enterTarget(target)
		m.followTarget(target, map[string]bool{})
	}
}

func (m *makefile) parseFile(file string, includeDepth int) {
	// A built-in rule can make the file from one with a suffix.
	for _, source := range m.expandGlob(m.getTreePath(file) + ".*") {
		m.markIfNew(source)
	}
	for _, name := range m.expandGlob(m.getTreePath(file)) {
		resolved := m.markFile(name)
		if !m.existsInBase(resolved) || includeDepth > maxIncludeDepth || !m.consumeStep() {
			continue
		}
		m.definitions["MAKEFILE_LIST"] += " " + m.getAbsolutePath(file)
		m.parseSource(m.readBase(resolved), includeDepth)
	}
}

func (m *makefile) parseSource(source string, includeDepth int) {
	var targets []string
	for line := range strings.SplitSeq(strings.ReplaceAll(source, "\\\n", " "), "\n") {
		if !strings.HasPrefix(line, "\t") {
			targets = m.parseLine(line, targets, includeDepth)
			continue
		}
		for _, target := range targets {
			m.recipes[target] = append(m.recipes[target], line)
		}
	}
}

// parseLine parses a line that is not part of a recipe. It returns the targets to which a recipe after it belongs.
func (m *makefile) parseLine(line string, targets []string, includeDepth int) []string {
	line, _, _ = strings.Cut(line, "#")
	line = strings.TrimSpace(line)
	if match := makeAssignment().FindStringSubmatch(line); match != nil {
		if name, previous := match[1], m.definitions[match[1]]; match[2] == "+" {
			m.definitions[name] = previous + " " + match[3]
		} else if match[2] == ":" && strings.Contains(match[3], "MAKEFILE_LIST") { // A later include changes that variable.
			m.definitions[name] = m.expandText(match[3])
		} else if match[2] != "?" || previous == "" {
			m.definitions[name] = match[3]
		}
		return nil
	}
	if match := makeInclude().FindStringSubmatch(line); match != nil {
		for file := range strings.FieldsSeq(m.expandText(match[1])) {
			m.parseFile(file, includeDepth+1)
		}
		return nil
	}
	rule, recipe, hasRecipe := strings.Cut(line, ";")
	left, right, isRule := strings.Cut(m.expandText(rule), ":")
	if !isRule {
		return targets
	}
	targets = strings.Fields(left)
	targets = targets[:min(len(targets), maxRuleTargets)]
	right = strings.TrimPrefix(right, ":")
	if pattern, prerequisites, isStatic := strings.Cut(right, ":"); isStatic && strings.Contains(pattern, "%") {
		targets, right = strings.Fields(pattern), prerequisites
	}
	for _, target := range targets {
		if _, isKnown := m.prerequisites[target]; !isKnown && strings.Contains(target, "%") {
			m.patterns = append(m.patterns, target)
		}
		m.prerequisites[target] = append(m.prerequisites[target], strings.Fields(right)...)
		if hasRecipe {
			m.recipes[target] = append(m.recipes[target], recipe)
		}
		if m.defaultTarget == "" && !strings.HasPrefix(target, ".") && !strings.Contains(target, "%") {
			m.defaultTarget = target
		}
	}
	return targets
}

// escapedDollar stands for "$$" during an expansion.
const escapedDollar = "\x02"

// expandText expands variables and functions.
func (m *makefile) expandText(text string) string {
	for range maxExpansionDepth {
		text = strings.ReplaceAll(text, "$$", escapedDollar)
		if len(text) > 4*maxWordBytes || !strings.Contains(text, "$") {
			break
		}
		text = makeReference().ReplaceAllStringFunc(text, func(reference string) string {
			value := m.evaluateReference(strings.Trim(reference, "$(){}"))
			return value[:min(len(value), maxWordBytes)]
		})
	}
	return strings.ReplaceAll(text, escapedDollar, "$")
}

// evaluateReference returns the value of a variable or a function. The glob of $(wildcard) remains unexpanded.
func (m *makefile) evaluateReference(reference string) string {
	if match := makeSubstitution().FindStringSubmatch(reference); match != nil {
		if !strings.Contains(match[2], "%") {
			match[2], match[3] = "%"+match[2], "%"+match[3]
		}
		return "$(patsubst " + match[2] + "," + match[3] + ",$(" + match[1] + "))"
	}
	function, argument, isFunction := strings.Cut(reference, " ")
	words := strings.Fields(argument)
	convert := func(word string) string { return word }
	switch parts := strings.SplitN(argument, ",", 3); {
	case !isFunction:
		return cmp.Or(m.overrides[reference], m.definitions[reference])
	case function == "shell":
		return m.captureOutput(func(child *shell) { child.followSource(strings.ReplaceAll(argument, escapedDollar, "$")) })
	case function == "wildcard", function == "sort", function == "strip":
	case function == "firstword":
		words = words[:min(len(words), 1)]
	case function == "lastword":
		words = words[max(len(words)-1, 0):]
	case function == "abspath", function == "realpath":
		convert = m.getAbsolutePath
	case function == "dir":
		convert = func(word string) string { return path.Dir(word) + "/" }
	case function == "patsubst" && len(parts) == 3:
		words, convert = strings.Fields(parts[2]), func(word string) string {
			if stem, isMatch := matchStem(parts[0], word); isMatch {
				return strings.Replace(parts[1], "%", stem, 1)
			}
			return word
		}
	default:
		m.markTooling(strings.Fields(strings.ReplaceAll(argument, ",", " ")))
		return unknownValue
	}
	for i, word := range words {
		words[i] = convert(word)
	}
	return strings.Join(words, " ")
}

// matchStem returns the part of word that "%" in pattern matches. An unknown word matches every pattern.
func matchStem(pattern, word string) (stem string, isMatch bool) {
	prefix, suffix, _ := strings.Cut(strings.TrimSpace(pattern), "%")
	stem, hasPrefix := strings.CutPrefix(word, prefix)
	stem, hasSuffix := strings.CutSuffix(stem, suffix)
	return stem, hasPrefix && hasSuffix || word == unknownValue
}

func (m *makefile) followTarget(target string, visited map[string]bool) {
	if visited[target] || !m.consumeStep() {
		return
	}
	visited[target] = true
	if _, hasRule := m.prerequisites[target]; hasRule {
		m.followRule(target, target, "", visited)
	}
	for _, pattern := range m.patterns {
		// make uses a pattern rule at most once in a chain.
		if stem, isMatch := matchStem(pattern, target); isMatch && len(m.recipes[target]) == 0 && !visited[pattern] {
			visited[pattern] = true
			m.followRule(pattern, target, stem, visited)
			visited[pattern] = false
		}
	}
}

// followRule follows the prerequisites and the recipe of rule, which is target itself or a pattern that matches it with stem.
func (m *makefile) followRule(rule, target, stem string, visited map[string]bool) {
	if !slices.Contains(m.prerequisites[".PHONY"], target) {
		// If a file with this name exists, make can skip the recipe.
		m.markIfNew(m.getTreePath(target))
		if rule != target && rule != "%" {
			for _, name := range m.expandGlob(m.getTreePath(target)) {
				m.markIfNew(name)
			}
		}
	}
	prerequisites := strings.ReplaceAll(strings.Join(m.prerequisites[rule], " "), "%", stem)
	for prerequisite := range strings.FieldsSeq(prerequisites) {
		m.followTarget(prerequisite, visited)
	}
	m.definitions["@"], m.definitions["*"], m.definitions["^"] = target, stem, prerequisites
	m.definitions["<"], _, _ = strings.Cut(prerequisites, " ")
	for _, line := range m.recipes[rule] {
		m.createSubshell(false).followSource(strings.TrimLeft(m.expandText(line), "\t @+-"))
	}
}
