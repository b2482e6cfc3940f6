package checkinput

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"
)

// mergeGoMod keeps head's requirements, and its replacements of modules that base does not require.
func mergeGoMod(base, head []byte) ([]byte, error) {
	if base == nil {
		// A new module in an existing directory hides that directory from "./...".
		return nil, nil
	}
	baseFile, baseErr := modfile.Parse("go.mod", base, nil)
	headFile, err := modfile.Parse("go.mod", head, nil)
	if err := errors.Join(baseErr, err); err != nil {
		return nil, err
	}
	baseInputs := removeGoModInputs(baseFile, baseFile.Require)
	if slices.Equal(baseInputs, removeGoModInputs(headFile, baseFile.Require)) {
		return head, nil
	}
	headFile.Syntax.Cleanup()
	return append(modfile.Format(headFile.Syntax), strings.Join(baseInputs, "")...), nil
}

// removeGoModInputs removes the directives that are inputs from the syntax of file, and returns them as sorted lines.
func removeGoModInputs(file *modfile.File, required []*modfile.Require) (inputs []string) {
	remove := func(prefix []string, line *modfile.Line) {
		tokens := slices.Concat(prefix, line.Token)
		if len(tokens) < 2 || matchesAny(getPatterns().Manifests["go.mod"].Unrestricted, tokens[0]) {
			return
		}
		module := tokens[1]
		if unquoted, err := strconv.Unquote(module); err == nil {
			module = unquoted
		}
		// A module whose path is a prefix or an extension of another's can provide the same packages.
		if tokens[0] != "replace" || slices.ContainsFunc(required, func(r *modfile.Require) bool {
			return strings.HasPrefix(module+"/", r.Mod.Path+"/") || strings.HasPrefix(r.Mod.Path, module+"/")
		}) {
			inputs, line.Token = append(inputs, strings.Join(tokens, " ")+"\n"), nil
		}
	}
	for _, statement := range file.Syntax.Stmt {
		switch statement := statement.(type) {
		case *modfile.Line:
			remove(nil, statement)
		case *modfile.LineBlock:
			for _, line := range statement.Line {
				remove(statement.Token, line)
			}
		}
	}
	slices.Sort(inputs)
	return inputs
}

// isVendoredInput reports whether name, in a Go module's vendor directory, substitutes other code for a module that the base requires.
func (f *finder) isVendoredInput(name string) bool {
	root, file, isVendored := strings.Cut("/"+name, "/vendor/")
	manifest := path.Join(".", root, "go.mod")
	if !isVendored || !f.existsInBase(manifest) {
		return false
	}
	baseVersions := f.loadModuleVersions(f.Base[manifest])
	if !f.existsInBase(path.Join(".", root, "vendor")) {
		return len(baseVersions) > 0
	}
	headVersions := f.loadModuleVersions(cmp.Or(f.Changes[manifest], f.Base[manifest]))
	for module := range listParents(file) {
		if version := baseVersions[module]; version != "" {
			// go mod vendor adds packages as they are imported, and rewrites them for a new version.
			return version == cmp.Or(headVersions[module], version) && f.existsInBase(getParent(name))
		}
	}
	return false
}

// loadModuleVersions returns the version of each module that the go.mod file entry requires.
func (f *finder) loadModuleVersions(entry Entry) map[string]string {
	if f.moduleVersions[entry] == nil {
		f.moduleVersions[entry] = map[string]string{}
		content := f.readFile(entry, maxScriptBytes)
		if file, err := modfile.Parse("go.mod", content, nil); err == nil {
			for _, required := range file.Require {
				f.moduleVersions[entry][required.Mod.Path] = required.Mod.Version
			}
		}
	}
	return f.moduleVersions[entry]
}
