package checkinput

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// isRedirected reports whether the attributes of a module make it conditional or give it another path.
func isRedirected(attributes string) bool {
	return strings.Contains(attributes, "[ cfg") || strings.Contains(attributes, "[ path")
}

// listDeclaringFiles returns the files that can declare module, which is a path without ".rs" or "/mod.rs".
func listDeclaringFiles(module string) []string {
	directory := getParent(module)
	return []string{directory + ".rs", path.Join(directory, "mod.rs"), path.Join(directory, "lib.rs"), path.Join(directory, "main.rs")}
}

// listRustTestFiles returns the base's files with tests among name and the modules below it.
func (f *finder) listRustTestFiles(name string) (names []string) {
	file := f.loadRustFile(f.Base[name])
	if file.isTestOnly || len(file.tests) > 0 {
		names = []string{name}
	}
	for module := range file.modules {
		names = append(names, f.listModuleTestFiles(name, module)...)
	}
	return names
}

// listModuleTestFiles is listRustTestFiles for a module that the file parent declares.
func (f *finder) listModuleTestFiles(parent, module string) []string {
	directory := strings.TrimSuffix(parent, ".rs")
	if slices.Contains([]string{"lib", "main", "mod"}, path.Base(directory)) {
		directory = getParent(parent)
		if slices.Contains([]string{"lib", "main", "mod"}, module) {
			return nil // Such a declaration can form a cycle.
		}
	}
	module = path.Join(directory, module)
	return append(f.listRustTestFiles(module+".rs"), f.listRustTestFiles(module+"/mod.rs")...)
}

// excludesModuleTests reports whether the candidate does not build some tests of a module that the base's file parent declares.
func (f *finder) excludesModuleTests(parent, module string) bool {
	names := f.listModuleTestFiles(parent, module)
	slices.Sort(names)
	return slices.ContainsFunc(names, func(name string) bool { return !f.isBuilt(cmp.Or(f.rustDestinations[name], name)) })
}

// isBuilt reports whether unconditional declarations lead from the root of a crate of the base to the candidate's file name.
func (f *finder) isBuilt(name string) bool {
	if !f.getCandidateEntry(name).isRegular() {
		return false
	}
	if file := f.loadCandidateRustFile(name); file.isOpaque || file.isTestOnly || len(file.conditions) > 0 {
		return false
	}
	if path.Base(name) == "lib.rs" || path.Base(name) == "main.rs" {
		return path.Base(getParent(name)) == "src" && f.existsInBase(path.Join(name, "../../Cargo.toml"))
	}
	module := strings.TrimSuffix(strings.TrimSuffix(name, ".rs"), "/mod")
	// Following only the first declaration keeps the cost linear.
	for _, parent := range listDeclaringFiles(module) {
		if attributes, isDeclared := f.loadCandidateRustFile(parent).modules[path.Base(module)]; isDeclared && parent != name {
			return !isRedirected(attributes) && f.isBuilt(parent)
		}
	}
	return false
}

// findManifestDirectory returns the innermost directory above name in which either tree has the file manifest.
func (f *finder) findManifestDirectory(name, manifest string) string {
	for directory := range listParents(name) {
		if file := directory + "/" + manifest; f.existsInBase(file) || f.Changes[file].Mode != "" {
			return directory
		}
	}
	return "."
}

// maxMoveCandidates limits the destinations that are considered for each name in a removed file or package.
const maxMoveCandidates = 16

// pairRustFiles finds the destination of each removed file with tests. That is the other of x.rs and x/mod.rs, or else
// the new file of the same crate that is built and defines most of the same names.
func (f *finder) pairRustFiles() {
	f.rustDestinations, f.rustOrigins = map[string]string{}, map[string]string{}
	isAvailable := func(name string) bool {
		return f.Changes[name].isRegular() && !f.existsInBase(name) && f.rustOrigins[name] == "" && !f.isTest(name)
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(f.Changes)), func(name string) bool { return path.Ext(name) != ".rs" })
	var unpaired []string
	for _, name := range names {
		if f.Changes[name].Mode != "" || len(f.listRustTestFiles(name)) == 0 {
			continue
		}
		other := strings.TrimSuffix(name, ".rs") + "/mod.rs"
		if module, isInDirectory := strings.CutSuffix(name, "/mod.rs"); isInDirectory {
			other = module + ".rs"
		}
		if isAvailable(other) {
			f.rustDestinations[name], f.rustOrigins[other] = other, name
		} else {
			unpaired = append(unpaired, name)
		}
	}
	definers := map[string][]string{}
	for _, name := range names {
		if len(unpaired) > 0 && isAvailable(name) && f.isBuilt(name) {
			for _, item := range f.loadCandidateRustFile(name).names {
				if len(definers[item]) < maxMoveCandidates {
					definers[item] = append(definers[item], name)
				}
			}
		}
	}
	for _, name := range unpaired {
		scores := map[string]int{}
		for _, item := range f.loadRustFile(f.Base[name]).names {
			for _, other := range definers[item] {
				if isAvailable(other) && f.findManifestDirectory(other, "Cargo.toml") == f.findManifestDirectory(name, "Cargo.toml") {
					scores[other]++
				}
			}
		}
		if other := selectHighestScore(scores); other != "" {
			f.rustDestinations[name], f.rustOrigins[other] = other, name
		}
	}
}

// selectHighestScore returns the first key with the highest positive score, or "".
func selectHighestScore(scores map[string]int) (best string) {
	for _, key := range slices.Sorted(maps.Keys(scores)) {
		if scores[key] > scores[best] {
			best = key
		}
	}
	return best
}
