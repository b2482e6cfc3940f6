package checkinput

import (
	"bytes"
	"errors"
	"path"
)

// merger combines two versions of a file of which only some parts are inputs. base is nil for a new file. It returns head
// itself if no such part differs, nil to remove the file, and an error if it cannot tell.
type merger func(base, head []byte) ([]byte, error)

// Limits on the size of a file that is parsed.
const (
	maxLockBytes = 16 << 20
	maxRustBytes = 4 << 20
)

// parseBudgetBytes is the initial value of finder.remainingBytes.
const parseBudgetBytes = 256 << 20

// errNotMergeable means that a file is malformed or exceeds a limit, and so is an input as a whole.
var errNotMergeable = errors.New("the file cannot be merged")

// selectMerger returns the merger for the file name, or nil, and the size of the largest file that it accepts.
func (f *finder) selectMerger(name string) (merge merger, maxBytes int) {
	switch file := path.Base(name); file {
	case "package.json":
		return mergePackageJSON, maxScriptBytes
	case "pyproject.toml", "Cargo.toml":
		return func(base, head []byte) ([]byte, error) { return f.mergeTOML(name, base, head) }, maxScriptBytes
	case "go.mod":
		return mergeGoMod, maxScriptBytes
	case "pom.xml":
		return mergePOM, maxScriptBytes
	case "build.gradle", "build.gradle.kts":
		return mergeGradle, maxScriptBytes
	case "setup.cfg":
		return setupCfgFields.merge, maxScriptBytes
	case "setup.py":
		// A module of a package can have this name too.
		if !f.existsInBase(path.Join(getParent(name), "__init__.py")) {
			return mergeSetupPy, maxScriptBytes
		}
	case "package-lock.json", "npm-shrinkwrap.json":
		return f.newLockMerger(name, listNpmSources), maxLockBytes
	case "yarn.lock":
		return f.newLockMerger(name, listYarnSources), maxLockBytes
	case "Cargo.lock", "poetry.lock", "uv.lock":
		return f.newLockMerger(name, f.listTOMLSources), maxLockBytes
	default:
		if path.Ext(file) == ".txt" && (matchesAny([]string{"*{requirements,constraints}*"}, file) || path.Base(getParent(name)) == "requirements") {
			return mergeRequirements, maxScriptBytes
		}
	}
	return nil, 0
}

// mergeFile is findReplacement for a file that has a merger. original is the base's version.
func (f *finder) mergeFile(name string, original Replacement, merge merger, maxBytes int) (Replacement, bool) {
	entry, isNew := f.Changes[name], original.Mode == ""
	head, isHeadRead := f.readWithinBudget(entry, maxBytes)
	if isNew && !f.existsInBase(getParent(name)) {
		// A package in a new directory configures no existing test, but its installation can replace a tool.
		return original, path.Base(name) == "package.json" && (!isHeadRead || canReplaceTool(head))
	}
	base, isBaseRead := f.readWithinBudget(original.Entry, maxBytes)
	if !isHeadRead || !isNew && !isBaseRead {
		return original, true
	}
	merged, err := merge(base, head)
	switch {
	case err == nil && merged != nil && bytes.Equal(merged, head):
		return original, false
	case err != nil, bytes.Equal(merged, base):
		return original, true
	}
	return Replacement{Entry: Entry{Mode: entry.Mode}, Content: merged}, true
}

// readWithinBudget reads a regular file. Those with a low maxBytes have slow parsers, and so cost more.
func (f *finder) readWithinBudget(entry Entry, maxBytes int) ([]byte, bool) {
	if !entry.isRegular() || f.remainingBytes <= 0 {
		return nil, false
	}
	content, isRead := f.blobs.ReadBlob(entry.ID, maxBytes)
	f.remainingBytes -= len(content) * (maxLockBytes / maxBytes)
	return append([]byte{}, content...), isRead
}
