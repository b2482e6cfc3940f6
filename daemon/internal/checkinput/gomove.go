package checkinput

import (
	"bytes"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/ace-authority/ace/protocol/lazy"
)

var (
	// goPackagePath matches a directory that "./..." includes, unless it has a segment testdata or vendor.
	goPackagePath = lazy.Regexp(`^(/[A-Za-z0-9][\w-]*)+$`)
	goModIgnore   = lazy.Regexp(`(?m)^\s*ignore\b`)
)

// goMove describes a package that the candidate moves to the directory destination.
type goMove struct{ destination, oldName, newName, oldImport, newImport string }

// recordGoTest records the package patterns in the arguments of go test.
func (s *shell) recordGoTest(args []string) {
	for _, argument := range args {
		if strings.HasPrefix(argument, ".") {
			s.goTestPatterns = append(s.goTestPatterns, s.getTreePath(argument))
		} else if argument == "-C" || strings.HasPrefix(argument, "-C=") || strings.HasPrefix(argument, unknownValue) || strings.HasSuffix(argument, "/...") && argument[0] != '-' {
			s.goTestPatterns = append(s.goTestPatterns, unknownValue)
		}
	}
}

// isStillTested reports whether each go test that includes the directory origin certainly includes destination.
func (f *finder) isStillTested(origin, destination string) (isTested bool) {
	module := f.findManifestDirectory(origin+"/.", "go.mod")
	if !goPackagePath().MatchString("/"+destination) || matchesAny([]string{"**/{testdata,vendor}", "**/{testdata,vendor}/**"}, destination) ||
		module != f.findManifestDirectory(destination+"/.", "go.mod") || goModIgnore().MatchString(f.readBase(path.Join(module, "go.mod"))) {
		return false
	}
	for _, pattern := range f.goTestPatterns {
		prefix, isRecursive := strings.CutSuffix(pattern, "...")
		includesOrigin := isRecursive && strings.HasPrefix(origin+"/", prefix)
		if pattern == unknownValue || pattern == origin || includesOrigin && !strings.HasPrefix(destination+"/", prefix) {
			return false
		}
		isTested = isTested || includesOrigin && f.findManifestDirectory(pattern, "go.mod") == module
	}
	return isTested
}

// findGoMoves returns, by its directory in the base, each package that has no product file left there and that shares
// file names with a new directory.
func (f *finder) findGoMoves() map[string]goMove {
	// removedFiles and newProducts are by directory, and newFiles has the directories for each file name.
	removedFiles, newProducts, newFiles := map[string][]string{}, map[string]string{}, map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(f.Changes)) {
		switch directory, file := getParent(name), path.Base(name); {
		case path.Ext(name) != ".go":
		case f.Changes[name].Mode == "":
			removedFiles[directory] = append(removedFiles[directory], name)
		case f.existsInBase(directory):
		default:
			if !strings.HasSuffix(name, "_test.go") {
				newProducts[directory] = name
			}
			if len(newFiles[file]) < maxMoveCandidates {
				newFiles[file] = append(newFiles[file], directory)
			}
		}
	}
	for _, entries := range []map[string]Entry{f.Base, f.Changes} {
		for name := range entries {
			if path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go") && f.getCandidateEntry(name).Mode != "" {
				delete(removedFiles, getParent(name))
			}
		}
	}
	moves := map[string]goMove{}
	for _, origin := range slices.Sorted(maps.Keys(removedFiles)) {
		scores, oldName := map[string]int{}, ""
		for _, name := range removedFiles[origin] {
			for _, directory := range newFiles[path.Base(name)] {
				if newProducts[directory] != "" {
					scores[directory]++
				}
			}
			if !strings.HasSuffix(name, "_test.go") {
				oldName = f.readPackageName(f.Base[name])
			}
		}
		destination := selectHighestScore(scores)
		// A test can pass with no data if a relative path no longer leads to it.
		if getParent(origin) != getParent(destination) && slices.ContainsFunc(removedFiles[origin], func(name string) bool {
			return strings.HasSuffix(name, "_test.go") && strings.Contains(f.readBase(name), `"..`)
		}) {
			continue
		}
		// The go command ignores the files of a package with the name documentation.
		if newName := f.readPackageName(f.Changes[newProducts[destination]]); oldName != "" && newName != "" && newName != "documentation" && f.isStillTested(origin, destination) {
			module := f.findManifestDirectory(origin+"/.", "go.mod")
			modulePath := modfile.ModulePath([]byte(f.readBase(path.Join(module, "go.mod"))))
			getImport := func(directory string) string {
				return path.Join(modulePath, strings.TrimPrefix(directory+"/", module+"/"))
			}
			moves[origin] = goMove{destination, oldName, newName, getImport(origin), getImport(destination)}
			delete(newProducts, destination)
		}
	}
	return moves
}

func (f *finder) readPackageName(entry Entry) string {
	content, _ := f.readWithinBudget(entry, maxLockBytes)
	file, err := parser.ParseFile(token.NewFileSet(), "", string(content), parser.PackageClauseOnly)
	if err != nil {
		return ""
	}
	return file.Name.Name
}

// moveGoTests changes replacements so that the base's tests of each moved package, with their data, are in its new directory.
func (f *finder) moveGoTests(replacements map[string]Replacement, isAllowed func(name string) bool) {
	if len(f.goTestPatterns) == 0 {
		return
	}
	moves := f.findGoMoves()
	if len(moves) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(f.Base)) {
		directory, isData := getParent(name), !strings.HasSuffix(name, "_test.go")
		for parent := range listParents(name) {
			if f.testSupport.matches(path.Base(parent)) || f.testData.matches(path.Base(parent)) {
				directory, isData = getParent(parent), true
			}
		}
		_, isReplaced := replacements[name]
		move, target := moves[directory], name
		if f.Base[name].Mode == DirectoryMode || move.destination == "" && (isData || !isReplaced) || !f.isTest(name) {
			continue
		}
		if move.destination != "" {
			target = path.Join(move.destination, strings.TrimPrefix(name, directory+"/"))
			if !isData { // Another package can read the data at the old path.
				delete(replacements, name)
			}
		}
		replacement := Replacement{Entry: f.Base[name]}
		if source := f.readFile(f.Base[name], maxLockBytes); !isData && source != nil {
			replacement = Replacement{Entry: Entry{Mode: replacement.Mode}, Content: rewriteGoTest(source, move, moves)}
		}
		candidate := f.getCandidateEntry(target)
		isSame := candidate == replacement.Entry ||
			replacement.ID == "" && candidate.Mode == replacement.Mode && bytes.Equal(f.readFile(candidate, len(replacement.Content)), replacement.Content)
		if replacements[target] = replacement; isSame || isAllowed(name) || isAllowed(target) {
			delete(replacements, target)
		}
	}
}

// rewriteGoTest returns the test file source with the package name after move, and with the import paths after moves.
func rewriteGoTest(source []byte, move goMove, moves map[string]goMove) []byte {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.ImportsOnly)
	if err != nil {
		return source
	}
	replace := func(start, end token.Pos, text string) {
		source = slices.Concat(source[:start-file.FileStart], []byte(text), source[end-file.FileStart:])
	}
	for _, spec := range slices.Backward(file.Imports) {
		for _, imported := range moves {
			if spec.Path.Value == strconv.Quote(imported.oldImport) {
				alias := ""
				if spec.Name == nil && imported.oldName != imported.newName {
					alias = imported.oldName + " "
				}
				replace(spec.Path.Pos(), spec.Path.End(), alias+strconv.Quote(imported.newImport))
				break
			}
		}
	}
	if move.newName != "" {
		replace(file.Name.Pos(), file.Name.Pos()+token.Pos(len(strings.TrimSuffix(file.Name.Name, "_test"))), move.newName)
	}
	return source
}
