package checkinput

import (
	"path"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol/lazy"
)

// resolveWord is getTreePath for a word that can have an unknown prefix. It then returns the longest suffix that is a
// tooling file of the base.
func (s *shell) resolveWord(word string) string {
	name := s.getTreePath(word)
	if name != ".." && !strings.Contains(word, unknownValue) {
		return name
	}
	for suffix := word[strings.LastIndex(word, unknownValue)+1:]; suffix != ""; _, suffix, _ = strings.Cut(suffix, "/") {
		for _, file := range []string{s.getTreePath(suffix), suffix} {
			if s.Base[file].isRegular() && s.tooling.matches(file) {
				return file
			}
		}
	}
	return name
}

// markOperands records the files that program reads, and marks those that are tooling.
func (s *shell) markOperands(program string, args []string) {
	isDisplayed := slices.Contains(logPrograms, program) && !s.isOutputCaptured || slices.Contains([]string{"echo", "printf", "rm", "touch"}, program)
	for _, argument := range args {
		if !isDisplayed {
			s.examinedPaths[s.getAbsolutePath(argument)] = true
		}
	}
	// followCommand handles the arguments of a wrapper, of "python -m" and of a syntax check.
	isDelegated := slices.ContainsFunc(args, func(argument string) bool {
		return matchesAny(getPatterns().PassivePrograms, argument) && argument != "test" || isRunner(program) && (argument == "-n" || argument == "--check")
	})
	if !isDelegated && !matchesAny(getPatterns().PassivePrograms, program) {
		s.markTooling(args)
	}
}

// markTooling marks the tooling files of the base that words name. It omits manifests, and source files outside a
// tooling directory, since products have files such as common.c too.
func (s *shell) markTooling(words []string) {
	for _, word := range words {
		name := s.resolveWord(strings.TrimPrefix(word[strings.IndexByte(word, '=')+1:], "@"))
		if s.existsInBase(name) && s.Base[name].Mode != DirectoryMode && s.tooling.matches(name) && !s.isManifest(name) &&
			(!isSourceFile(name) || s.toolingDirectories.matches(name)) {
			s.markFile(name)
		}
	}
}

// isManifest reports whether name is a file that changes with a dependency.
func (f *finder) isManifest(name string) bool {
	merge, _ := f.selectMerger(name)
	return merge != nil || path.Base(name) == "go.sum"
}

// isBesideScript reports whether the base has name in a tooling directory with an executed script. Below that directory,
// a source file is an input only if a script imports it.
func (f *finder) isBesideScript(name string) bool {
	for directory := range listParents(name) {
		if f.scriptDirectories[directory] && f.existsInBase(name) && !f.isManifest(name) && (directory == getParent(name) || !isSourceFile(name)) {
			return true
		}
	}
	return false
}

// markExpectedOutput marks the base's operands of diff or cmp, unless one of them is a test's data already. A source
// file or a manifest is the subject of such a comparison, with its formatted or generated version.
func (s *shell) markExpectedOutput(args []string) {
	var names []string
	for _, argument := range args {
		if name := s.resolveWord(argument); s.isTest(name) {
			return
		} else if name != "." && s.existsInBase(name) && !isSourceFile(name) && !s.isManifest(name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if resolved := s.markFile(name); !isSourceRoot(resolved) {
			s.inputTrees[resolved] = true
		}
	}
}

// isSourceRoot reports whether directory usually has the product's modules.
func isSourceRoot(directory string) bool {
	return slices.Contains([]string{".", "src", "lib"}, path.Base(directory))
}

var (
	pythonImport     = lazy.Regexp(`(?m)^[ \t]*(?:from +([\w.]+) +)?import +\(?\s*([\w., ]+)`)
	javaScriptImport = lazy.Regexp(`\b(?:require|import|from)[ (]*["'](\.\.?/[^"']+)["']`)
)

// markImports marks the modules in the directory root that the base's Python or JavaScript file script imports, directly
// or not. If the product can be in root too, it marks only tooling.
func (s *shell) markImports(script, root string) {
	if !s.markVisited("imports", script) {
		return
	}
	source := s.readBase(script)
	var names []string
	for _, match := range pythonImport().FindAllStringSubmatch(source, -1) {
		directory := root
		if strings.HasPrefix(match[1], ".") {
			directory = getParent(script)
		}
		for imported := range strings.SplitSeq(match[2], ",") {
			imported, _, _ = strings.Cut(strings.TrimSpace(imported), " ")
			module := path.Join(directory, strings.ReplaceAll(match[1]+"."+imported, ".", "/"))
			for ; module != directory && module != "."; module = getParent(module) {
				names = append(names, module+".py", module+"/__init__.py")
			}
		}
	}
	for _, match := range javaScriptImport().FindAllStringSubmatch(source, -1) {
		for _, suffix := range []string{"", ".js", ".json", ".ts", "/index.js", "/index.ts"} {
			names = append(names, path.Join(getParent(script), match[1])+suffix)
		}
	}
	canHaveProduct := !s.toolingDirectories.matches(root) && (isSourceRoot(root) || s.existsInBase(path.Join(root, "__init__.py")))
	for _, name := range names {
		if (root == "." || strings.HasPrefix(name, root+"/")) && (!canHaveProduct || s.tooling.matches(name)) && !s.isManifest(name) {
			if resolved := s.markFile(name); s.Base[resolved].isRegular() {
				s.markImports(resolved, root)
			}
		}
	}
}
