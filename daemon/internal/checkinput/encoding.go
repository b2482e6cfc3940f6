package checkinput

import (
	"bytes"
	"maps"
	"path"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
)

// maxKeyBytes limits the length of a key with those of the tables above it, which an encoder repeats for each value.
const maxKeyBytes = 512

// fitsKeyLimit reports whether no key in value is longer than remainingBytes, with a fixed cost for each level.
func fitsKeyLimit(value any, remainingBytes int) bool {
	const levelBytes = 16
	entries, _ := value.(table)
	for name, child := range entries {
		if remainingBytes < 0 || !fitsKeyLimit(child, remainingBytes-len(name)-levelBytes) {
			return false
		}
	}
	elements, _ := value.([]any)
	return remainingBytes >= 0 && !slices.ContainsFunc(elements, func(child any) bool { return !fitsKeyLimit(child, remainingBytes-levelBytes) })
}

// decodeTOML charges the budget for the parser's time, which is quadratic in the number of keys.
func (f *finder) decodeTOML(content []byte, value any) error {
	keyCount := bytes.Count(content, []byte("=")) + bytes.Count(content, []byte("["))
	cost := keyCount * keyCount / 2
	if cost > f.remainingBytes {
		return errNotMergeable
	}
	f.remainingBytes -= cost
	return toml.Unmarshal(content, value)
}

// mergeEncoded is a merger for the manifest file, given the functions for its format.
func mergeEncoded(file string, workspaceSources map[string]string, base, head []byte, decode func([]byte, any) error, encode func(merged, base, head table) ([]byte, error)) ([]byte, error) {
	baseTable, headTable := table{}, table{}
	if err := decode(base, &baseTable); err != nil && base != nil {
		return nil, err
	}
	if err := decode(head, &headTable); err != nil {
		return nil, err
	}
	if !fitsKeyLimit(baseTable, maxKeyBytes) || !fitsKeyLimit(headTable, maxKeyBytes) {
		return nil, errNotMergeable
	}
	m := newDocumentMerger(file, baseTable)
	m.workspaceSources = workspaceSources
	switch merged, _ := m.mergeValue("", baseTable, headTable).(table); {
	case reflect.DeepEqual(merged, headTable):
		return head, nil
	case reflect.DeepEqual(merged, baseTable):
		return base, nil
	default:
		return encode(merged, baseTable, headTable)
	}
}

func (f *finder) mergeTOML(name string, base, head []byte) ([]byte, error) {
	encode := func(merged, _, _ table) ([]byte, error) { return toml.Marshal(merged) }
	return mergeEncoded(path.Base(name), f.loadWorkspaceSources(name, head), base, head, f.decodeTOML, encode)
}

// loadWorkspaceSources returns the sources in the candidate's workspaces above the Cargo.toml name, which has the
// content head. It returns nil if name inherits nothing, or a workspace is unreadable.
func (f *finder) loadWorkspaceSources(name string, head []byte) map[string]string {
	if path.Base(name) != "Cargo.toml" || !bytes.Contains(head, []byte("workspace")) {
		return nil
	}
	m := newDocumentMerger("Cargo.toml", nil)
	for _, directory := range append(slices.Collect(listParents(name)), ".") {
		entry, manifest := f.getCandidateEntry(path.Join(directory, "Cargo.toml")), table{}
		if content, isRead := f.readWithinBudget(entry, maxScriptBytes); entry.Mode != "" && (!isRead || f.decodeTOML(content, &manifest) != nil) {
			return nil
		}
		m.collectSources("workspace", manifest["workspace"])
	}
	return m.baseSources
}

func decodeJSON(content []byte, value any) error { return json.Unmarshal(content, value) }

func mergePackageJSON(base, head []byte) ([]byte, error) {
	return mergeEncoded("package.json", nil, base, head, decodeJSON, func(merged, baseTable, headTable table) ([]byte, error) {
		// The order of keys is significant within a value such as "exports", so each keeps its text if it can.
		var baseText, headText map[string]jsontext.Value
		_, _ = decodeJSON(base, &baseText), decodeJSON(head, &headText) // mergeEncoded has validated both.
		for name, value := range merged {
			if reflect.DeepEqual(value, baseTable[name]) {
				merged[name] = baseText[name]
			} else if reflect.DeepEqual(value, headTable[name]) {
				merged[name] = headText[name]
			}
		}
		content, err := json.Marshal(merged, json.Deterministic(true), jsontext.WithIndent("  "))
		return append(content, '\n'), err
	})
}

// canReplaceTool reports whether installing the package with the package.json content runs a script or provides a tool.
func canReplaceTool(content []byte) bool {
	var manifest table
	if decodeJSON(content, &manifest) != nil {
		return true
	}
	name, _ := manifest["name"].(string)
	scripts, _ := manifest["scripts"].(table)
	programs, hasProgramTable := manifest["bin"].(table)
	directories, _ := manifest["directories"].(table)
	if !hasProgramTable && manifest["bin"] != nil {
		programs = table{path.Base(name): nil}
	}
	return matchesAny(getPatterns().TestRunners, name) || directories["bin"] != nil || programs != nil && !isExtension(nil, programs) ||
		slices.ContainsFunc(slices.Collect(maps.Keys(scripts)), func(script string) bool { return matchesAny([]string{"{,pre,post}{install,prepare}"}, script) })
}
