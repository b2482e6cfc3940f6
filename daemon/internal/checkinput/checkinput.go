// Package checkinput decides which of a candidate's changes are to check inputs, the files that determine what a check
// does, and what the baseline tree has in their place. It performs no I/O.
package checkinput

import (
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Entry is a git tree entry. The zero value means that the path does not exist.
type Entry struct{ Mode, ID string }

// DirectoryMode is the Mode of a directory.
const DirectoryMode = "040000"

const (
	symlinkMode    = "120000"
	executableMode = "100755"
)

func (e Entry) isRegular() bool { return strings.HasPrefix(e.Mode, "100") }

// BlobReader provides the content of files.
type BlobReader interface {
	// ReadBlob returns false if the blob id is unreadable or larger than maxBytes.
	ReadBlob(id string, maxBytes int) ([]byte, bool)
}

// Request describes a candidate and its checks. All paths are relative to the top of the tree.
type Request struct {
	// Base has every path of the base, including directories.
	Base map[string]Entry
	// Changes has the candidate's entry for each path that differs from the base, other than directories.
	Changes map[string]Entry
	// Commands are shell commands that run in Workdir.
	Commands []string
	Workdir  string
	// AllowedGlobs, with .gitignore semantics, match the paths that remain the candidate's.
	AllowedGlobs []string
	// AllowedPaths remain the candidate's too.
	AllowedPaths []string
}

// Replacement is what the baseline tree has at a path. The zero value removes the path.
type Replacement struct {
	Entry
	// Content is the content of a file that has a Mode but no ID, because it combines both versions.
	Content []byte
}

// finder is the state of one call of FindReplacements.
type finder struct {
	Request
	blobs                                                                    BlobReader
	tests, testSupport, testData, configuration, tooling, toolingDirectories *pathMatcher
	pythonModules                                                            map[string]bool
	// inputFiles and inputTrees have the inputs that commands and symbolic links name. The latter cover everything below them.
	inputFiles, inputTrees map[string]bool
	// scriptDirectories has each tooling directory with a script that a command executes.
	scriptDirectories map[string]bool
	// examinedPaths has the absolute paths that a command reads other than to display them.
	examinedPaths map[string]bool
	// redirections has the statements whose output goes to a file.
	redirections []redirection
	// functions has the body of each shell function.
	functions map[string]*syntax.Stmt
	// goTestPatterns has the package patterns of each go test, relative to the top of the tree.
	goTestPatterns []string
	// importRoots has the directories that can be on Python's sys.path.
	importRoots map[string]bool
	// pythonTestParents has the directories of the base with a Python test below them. It is nil until it is needed.
	pythonTestParents map[string]bool
	// visited has a key for each script and target that has been followed.
	visited map[string]bool
	// rustFiles caches the parsed Rust files.
	rustFiles map[Entry]*rustFile
	// rustDestinations maps the base's path of each moved Rust file to the candidate's, and rustOrigins is its inverse.
	rustDestinations, rustOrigins map[string]string
	// moduleVersions caches the requirements of go.mod files.
	moduleVersions map[Entry]map[string]string
	// globMatches caches the results of expandGlob.
	globMatches map[string][]string
	// remainingSteps bounds the work on commands. Only the base may consume it, or a candidate could hide a script.
	remainingSteps int
	// remainingBytes bounds the work on changed files. Once it is exhausted, each is an input as a whole.
	remainingBytes int
}

// FindReplacements returns the paths at which the baseline tree differs from the candidate. The result depends only on
// the arguments. A file that is too large or malformed to be divided into parts is an input as a whole.
func FindReplacements(request Request, blobs BlobReader) map[string]Replacement {
	p := getPatterns()
	f := &finder{
		Request: request, blobs: blobs,
		tests: newPathMatcher(p.Tests), configuration: newPathMatcher(p.Configuration),
		testSupport: newPathMatcher(p.TestSupport), testData: newPathMatcher(p.TestData),
		tooling: newPathMatcher(slices.Concat(p.Tooling, p.ToolingDirectories)), toolingDirectories: newPathMatcher(p.ToolingDirectories),
		scriptDirectories: map[string]bool{}, examinedPaths: map[string]bool{}, functions: map[string]*syntax.Stmt{},
		pythonModules: map[string]bool{}, inputFiles: map[string]bool{}, inputTrees: map[string]bool{},
		importRoots: map[string]bool{".": true}, visited: map[string]bool{}, rustFiles: map[Entry]*rustFile{},
		moduleVersions: map[Entry]map[string]string{}, globMatches: map[string][]string{},
		remainingSteps: maxSteps, remainingBytes: parseBudgetBytes,
	}
	for module := range strings.FieldsSeq(p.PythonModules) {
		f.pythonModules[module] = true
	}
	for _, command := range request.Commands {
		f.newShell(path.Join(virtualRoot, request.Workdir)).followSource(command)
	}
	f.followLoggedStatements()
	f.markSymlinkTargets()
	f.pairRustFiles()

	replacements := map[string]Replacement{}
	allowedGlobs, allowedPaths := expandAllowedGlobs(request.AllowedGlobs), slices.Sorted(slices.Values(request.AllowedPaths))
	isAllowed := func(name string) bool {
		_, isListed := slices.BinarySearch(allowedPaths, name)
		return isListed || matchesAny(allowedGlobs, name)
	}
	for _, name := range slices.Sorted(maps.Keys(request.Changes)) {
		if isAllowed(name) {
			continue
		}
		if replacement, isInput := f.findReplacement(name); isInput {
			replacements[name] = replacement
		}
	}
	f.moveGoTests(replacements, isAllowed)
	f.removeConflicts(replacements)
	return replacements
}

// findReplacement returns the baseline's version of the changed path name, and whether it differs from the candidate's.
func (f *finder) findReplacement(name string) (Replacement, bool) {
	original := Replacement{Entry: f.Base[name]}
	if original.Mode == DirectoryMode {
		original = Replacement{}
	}
	merge, maxBytes := f.selectMerger(name)
	switch {
	case f.isMarked(name), f.isTest(name), f.configuration.matches(getParent(name)),
		f.shadowsPythonModule(name), f.changesTestDiscovery(name), f.isRustInput(name), f.isVendoredInput(name):
		return original, true
	case path.Ext(name) == ".rs":
		return f.mergeRustFile(name, original)
	case merge == nil:
		return original, f.isConfiguration(name)
	}
	return f.mergeFile(name, original, merge, maxBytes)
}

// removeConflicts removes each file of the candidate that is above or below a file which replacements restores.
func (f *finder) removeConflicts(replacements map[string]Replacement) {
	for name, entry := range f.Changes {
		for directory := range listParents(name) {
			if entry.Mode != "" && replacements[directory].Mode != "" {
				replacements[name] = Replacement{}
			}
			if replacements[name].Mode != "" && f.Changes[directory].Mode != "" {
				replacements[directory] = Replacement{}
			}
		}
	}
}

func (f *finder) existsInBase(name string) bool { return name == "." || f.Base[name].Mode != "" }

// getCandidateEntry returns the candidate's entry for the file name.
func (f *finder) getCandidateEntry(name string) Entry {
	if entry, isChanged := f.Changes[name]; isChanged {
		return entry
	}
	return f.Base[name]
}

// maxScriptBytes limits the size of a script, makefile or manifest that is parsed.
const maxScriptBytes = 256 << 10

// readFile returns the content of a regular file of at most maxBytes, or nil.
func (f *finder) readFile(entry Entry, maxBytes int) (content []byte) {
	if entry.isRegular() {
		content, _ = f.blobs.ReadBlob(entry.ID, maxBytes)
	}
	return content
}

func (f *finder) readBase(name string) string {
	return string(f.readFile(f.Base[name], maxScriptBytes))
}

// getParent is path.Dir for a clean relative path, without the cost of cleaning it.
func getParent(name string) string {
	if index := strings.LastIndexByte(name, '/'); index >= 0 {
		return name[:index]
	}
	return "."
}

// listParents yields the directories of name below the top, innermost first.
func listParents(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for directory := getParent(name); directory != "." && yield(directory); {
			directory = getParent(directory)
		}
	}
}
