package checkinput

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// rustTestsNotBuilt makes the tests of the baseline fail. Restoring the base's module would test the base's product code instead.
const rustTestsNotBuilt = "\n#[cfg(test)]\ncompile_error!(\"the candidate excludes tests of the base from the build\");\n"

// mergeRustFile is findReplacement for a Rust source file. original is the base's version.
func (f *finder) mergeRustFile(name string, original Replacement) (Replacement, bool) {
	entry, origin := f.Changes[name], cmp.Or(f.rustOrigins[name], name)
	if entry.Mode == "" && (f.rustDestinations[name] != "" || len(f.listRustTestFiles(name)) == 0) {
		return original, false
	}
	base, head := f.loadRustFile(f.Base[origin]), f.loadCandidateRustFile(name)
	switch {
	case base.isTestOnly, base.isOpaque:
		return original, true
	case head.isOpaque, head.isTestOnly, entry.Mode != "" && f.existsInBase(origin) && !slices.Equal(base.conditions, head.conditions):
		if len(f.listRustTestFiles(origin)) > 0 {
			return Replacement{Entry: Entry{Mode: f.Base[origin].Mode}, Content: []byte(base.source + rustTestsNotBuilt)}, true
		}
		return original, true
	}
	merged := f.mergeRust(origin, base, head)
	return Replacement{Entry: Entry{Mode: cmp.Or(entry.Mode, original.Mode)}, Content: merged}, string(merged) != head.source
}

// mergeRust returns the product code of headFile with the test items of baseFile, which has the path origin.
func (f *finder) mergeRust(origin string, baseFile, headFile *rustFile) []byte {
	head := headFile.source
	type edit struct {
		start, end int
		text       string
	}
	getKey := func(item rustItem) rustItem { return rustItem{scope: item.scope, header: item.header} }
	unmatched := map[rustItem][]rustItem{}
	for _, item := range baseFile.tests {
		unmatched[getKey(item)] = append(unmatched[getKey(item)], item)
	}
	var edits []edit
	for _, item := range headFile.tests {
		replacement := edit{start: item.start, end: item.end}
		if originals := unmatched[getKey(item)]; len(originals) > 0 {
			replacement.text, unmatched[getKey(item)] = baseFile.source[originals[0].start:originals[0].end], originals[1:]
		}
		edits = append(edits, replacement)
	}
	for _, item := range baseFile.tests {
		if originals := unmatched[getKey(item)]; len(originals) > 0 && originals[0] == item {
			end := cmp.Or(headFile.scopeEnds[item.scope], len(head))
			edits, unmatched[getKey(item)] = append(edits, edit{end, end, "\n" + baseFile.source[item.start:item.end] + "\n"}), originals[1:]
		}
	}
	// The tests in a module's file do not run once its declaration is removed, conditional or given another path.
	for _, module := range slices.Sorted(maps.Keys(baseFile.modules)) {
		attributes, isDeclared := headFile.modules[module]
		if (!isDeclared || attributes != baseFile.modules[module] && isRedirected(attributes)) && f.excludesModuleTests(origin, module) {
			edits = append(edits, edit{len(head), len(head), rustTestsNotBuilt})
			break
		}
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	merged, offset := []byte{}, 0
	for _, e := range edits {
		merged, offset = append(append(merged, head[offset:e.start]...), e.text...), e.end
	}
	return append(merged, head[offset:]...)
}

// loadRustFile returns the parsed file entry, which is empty if it does not exist.
func (f *finder) loadRustFile(entry Entry) *rustFile {
	if f.rustFiles[entry] == nil {
		content := f.readFile(entry, maxRustBytes)
		file, err := parseRust(string(content))
		file.isOpaque = err != nil || content == nil && entry.Mode != "" && entry.Mode != DirectoryMode
		f.rustFiles[entry] = file
	}
	return f.rustFiles[entry]
}

// loadCandidateRustFile is loadRustFile for the candidate's file name, within the budget.
func (f *finder) loadCandidateRustFile(name string) *rustFile {
	entry := f.getCandidateEntry(name)
	if f.rustFiles[entry] == nil {
		if f.remainingBytes <= 0 {
			return &rustFile{isOpaque: true}
		}
		f.remainingBytes -= len(f.readFile(entry, maxRustBytes)) * (maxLockBytes / maxRustBytes)
	}
	return f.loadRustFile(entry)
}

// isRustInput reports whether name is a build script, or the file of a module that the base declares in a test item.
func (f *finder) isRustInput(name string) bool {
	module, isRust := strings.CutSuffix(name, ".rs")
	if !isRust {
		return false
	}
	if manifest := path.Join(getParent(name), "Cargo.toml"); path.Base(name) == "build.rs" && f.existsInBase(manifest) {
		return true
	}
	module = strings.TrimSuffix(module, "/mod")
	return slices.ContainsFunc(listDeclaringFiles(module), func(parent string) bool {
		return slices.ContainsFunc(f.loadRustFile(f.Base[parent]).tests, func(item rustItem) bool { return getModuleName(item.header) == path.Base(module) })
	})
}
