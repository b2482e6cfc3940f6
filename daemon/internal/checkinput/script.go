package checkinput

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// invocation is the way in which a command runs a script.
type invocation int

const (
	executedDirectly invocation = iota
	runByShell
	runByInterpreter
	sourced
)

// followScript marks the scripts that the argument or glob script names, and follows those that are shell scripts.
func (s *shell) followScript(script string, args []string, invocationKind invocation) {
	for _, name := range s.expandGlob(s.resolveWord(script)) {
		isTest := s.isTest(name)
		if !isTest && (s.isOutputCaptured || s.isInTest) && !s.tooling.matches(name) {
			continue
		}
		resolved := s.markFile(name)
		if !s.existsInBase(resolved) {
			continue
		}
		if !s.isOutputCaptured && !s.isInTest && s.toolingDirectories.matches(getParent(resolved)) {
			s.scriptDirectories[getParent(resolved)] = true
		}
		if s.tooling.matches(resolved) && (!isTest || s.toolingDirectories.matches(resolved)) {
			s.markImports(resolved, getParent(resolved))
		}
		if invocationKind == runByInterpreter || !s.markVisited("script", name, args) {
			continue
		}
		source := s.readBase(resolved)
		if invocationKind == executedDirectly && (strings.HasPrefix(source, "#!") && !shellShebang().MatchString(source) || strings.Contains(source, "\x00")) {
			continue
		}
		child := s
		if invocationKind != sourced {
			child = s.createSubshell(false)
			child.isOutputCaptured, child.isInTest = s.isOutputCaptured && !isTest, s.isInTest || isTest
			child.variables["0"], child.parameters = path.Join(virtualRoot, name), args
		}
		child.variables["BASH_SOURCE"] = path.Join(virtualRoot, name)
		child.followSource(source)
	}
}

// markVisited reports whether the shell follows what key identifies for the first time in its present state.
func (s *shell) markVisited(key ...any) bool {
	text := fmt.Sprintf("%q %q %t %t", key, s.directory, s.isOutputCaptured, s.isInTest)
	isFirst := !s.visited[text]
	s.visited[text] = true
	return isFirst && s.consumeStep()
}

// expandGlob returns glob itself and the paths of the base and of the candidate that match it.
func (f *finder) expandGlob(glob string) []string {
	names := []string{glob}
	if matches := f.globMatches[glob]; matches != nil {
		return matches
	} else if !strings.ContainsAny(glob, "*?[") || f.remainingSteps <= 0 {
		return names
	}
	f.remainingSteps -= 100 + len(f.Base)/1000
	for _, entries := range []map[string]Entry{f.Base, f.Changes} {
		for name := range entries {
			if doublestar.MatchUnvalidated(glob, name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	f.globMatches[glob] = slices.Compact(names)
	return f.globMatches[glob]
}

// enterTarget notes that a target or package script with a check's name runs checks, even if its output is captured.
func (s *shell) enterTarget(name string) {
	if matchesAny([]string{"{test,check,lint,verify}*", "ci"}, name) {
		s.isOutputCaptured, s.isInTest = false, false
	}
}
