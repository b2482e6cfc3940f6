package checkinput

import (
	"bytes"
	"fmt"
	"path"
	"strings"

	"github.com/ace-authority/ace/protocol/lazy"
)

// newLockMerger returns a merger that keeps the candidate's lock file name unless it gives an existing package a new source.
func (f *finder) newLockMerger(name string, listSources func([]byte) ([]dependency, error)) merger {
	return func(base, head []byte) ([]byte, error) {
		reference := base
		if base == nil && path.Base(name) == "npm-shrinkwrap.json" {
			// The new file takes precedence over package-lock.json.
			reference, _ = f.readWithinBudget(f.Base[path.Join(getParent(name), "package-lock.json")], maxLockBytes)
		}
		baseEntries, baseErr := listSources(reference)
		headEntries, err := listSources(head)
		if err != nil || baseErr != nil && reference != nil {
			return nil, errNotMergeable
		}
		baseSources, isInBase, baseLocations := collectSources(baseEntries), map[[2]string]bool{}, map[string]bool{}
		for _, entry := range baseEntries {
			isInBase[[2]string{entry.name, entry.source}], baseLocations[entry.key] = true, true
		}
		var manifest table
		_ = decodeJSON([]byte(f.readBase(path.Join(getParent(name), "package.json"))), &manifest) // A malformed file declares nothing.
		declaredSources := newDocumentMerger("package.json", manifest).baseSources
		for _, entry := range headEntries {
			_, isLocked := baseSources[entry.name]
			declaredSource, isDeclared := declaredSources[normalizeName(entry.name)]
			isNestedCopy := strings.Count(entry.key, "node_modules/") > 1 && !baseLocations[entry.key] && !isTool(entry.name)
			needsRegistry := isLocked || isTool(entry.name) || isDeclared && declaredSource == ""
			if entry.source != "" && !isInBase[[2]string{entry.name, entry.source}] && (isLocked && !isNestedCopy || needsRegistry && !isFromRegistry(entry)) {
				return base, nil
			}
		}
		return head, nil
	}
}

// registrySource matches the source of a package from a registry in the lock files of Cargo and uv.
var registrySource = lazy.Regexp(`^(registry\+|sparse\+|map\[registry:)https?://`)

func isFromRegistry(entry dependency) bool {
	return registrySource().MatchString(entry.source) || entry.source == entry.name+"@registry" ||
		httpURL().MatchString(entry.source) && strings.HasSuffix(entry.source, "/"+entry.name)
}

var httpURL = lazy.Regexp(`^https?://`)

// trimTarballName removes the part of a registry's URL that depends on the version.
func trimTarballName(url string) string {
	if prefix, file, isTarball := strings.Cut(url, "/-/"); isTarball && httpURL().MatchString(url) && !strings.Contains(file, "..") {
		return prefix
	}
	return url
}

type npmLockEntry struct {
	Resolved     string                  `json:"resolved"`
	Version      string                  `json:"version"`
	Dependencies map[string]npmLockEntry `json:"dependencies"`
}

func listNpmSources(content []byte) (entries []dependency, err error) {
	var lock struct {
		Packages map[string]struct {
			Resolved string `json:"resolved"`
		} `json:"packages"`
		// Dependencies is the tree of lock file version 1.
		Dependencies map[string]npmLockEntry `json:"dependencies"`
	}
	err = decodeJSON(content, &lock)
	for location, entry := range lock.Packages {
		if index := strings.LastIndex(location, "node_modules/"); index >= 0 {
			entries = append(entries, dependency{name: location[index+len("node_modules/"):], source: trimTarballName(entry.Resolved), key: location})
		}
	}
	var collect func(string, map[string]npmLockEntry)
	collect = func(parent string, tree map[string]npmLockEntry) {
		for name, entry := range tree {
			location := parent + "node_modules/" + name
			entries = append(entries, dependency{name: name, source: formatSource(entry.Version) + trimTarballName(entry.Resolved), key: location})
			collect(location[:min(len(location), maxKeyBytes)]+"/", entry.Dependencies)
		}
	}
	collect("", lock.Dependencies)
	return entries, err
}

var (
	yarnEntry = lazy.Regexp(`^"?(@?[^@\s"]+)@`)
	// yarnRegistryVersion matches the version in a resolution of Yarn 2 or later.
	yarnRegistryVersion = lazy.Regexp(`@npm(:|%3A)\d[\w.+-]*`)
)

func listYarnSources(content []byte) (entries []dependency, _ error) {
	var name string
	for line := range strings.Lines(string(content)) {
		if match := yarnEntry().FindStringSubmatch(line); match != nil {
			name = match[1]
		} else if field, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(strings.Trim(field, `"`), "resol") {
			entries = append(entries, dependency{name: name, source: yarnRegistryVersion().ReplaceAllString(trimTarballName(strings.Trim(value, `"`)), "@registry")})
		}
	}
	return entries, nil
}

// listTOMLSources decodes one package at a time, which bounds the parser's time and recursion.
func (f *finder) listTOMLSources(content []byte) (entries []dependency, _ error) {
	const header = "\n[[package]]\n"
	for section := range bytes.SplitSeq(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), []byte(header)) {
		var lock struct {
			Package []struct {
				Name   string
				Source any
			}
		}
		if len(section) > maxScriptBytes {
			return nil, errNotMergeable
		}
		if err := f.decodeTOML(append([]byte(header), section...), &lock); err != nil {
			return nil, err
		}
		for _, entry := range lock.Package {
			var source string
			if fields, isTable := entry.Source.(table); isTable {
				delete(fields, "reference")
				delete(fields, "resolved_reference")
			}
			if entry.Source != nil {
				// What follows "?" or "#" selects a revision.
				source, _, _ = strings.Cut(strings.ReplaceAll(fmt.Sprint(entry.Source), "#", "?"), "?")
			}
			entries = append(entries, dependency{name: entry.Name, source: source})
		}
	}
	return entries, nil
}
