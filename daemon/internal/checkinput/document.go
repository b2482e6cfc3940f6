package checkinput

import (
	"path"
	"reflect"
	"strings"
)

// table is a decoded JSON object or TOML table.
type table = map[string]any

// maxKeyDepth is the number of levels of the deepest key in patterns.toml.
const maxKeyDepth = 5

// documentMerger merges decoded manifests.
type documentMerger struct {
	editableKeys
	// baseSources has the source of each dependency of the base, in any of its tables.
	baseSources map[string]string
	// workspaceSources has the sources that a Cargo package can inherit. It is nil for other manifests.
	workspaceSources map[string]string
}

func newDocumentMerger(file string, base table) documentMerger {
	m := documentMerger{editableKeys: getPatterns().Manifests[file], baseSources: map[string]string{}}
	m.collectSources("", base)
	return m
}

// joinKey appends name to the slash-separated key.
func joinKey(key, name string) string {
	return strings.TrimPrefix(key+"/", "/") + strings.ReplaceAll(name, "/", "\\")
}

func (m documentMerger) collectSources(key string, value any) {
	if matchesAny(m.Dependencies, key) {
		for _, dependency := range listDependencies(value) {
			// A source sorts after "", so the result does not depend on the order of the tables.
			m.baseSources[dependency.name] = max(m.baseSources[dependency.name], dependency.source)
		}
	} else if children, isTable := value.(table); isTable && strings.Count(key, "/") < maxKeyDepth {
		for name, child := range children {
			m.collectSources(joinKey(key, name), child)
		}
	}
}

// mergeValue merges the values at key. nil means that the key is absent.
func (m documentMerger) mergeValue(key string, base, head any) any {
	switch {
	case strings.Count(key, "/") >= maxKeyDepth:
		return base
	case matchesAny(m.Unrestricted, key), matchesAny(m.Additive, key) && isExtension(base, head):
		return head
	case matchesAny(m.Dependencies, key):
		return m.mergeDependencies(base, head)
	}
	baseTable, isBaseTable := base.(table)
	headTable, isHeadTable := head.(table)
	if !isBaseTable && (base != nil || !isHeadTable) {
		return base
	}
	merged := table{}
	for _, names := range []table{baseTable, headTable} {
		for name := range names {
			merged[name] = nil
		}
	}
	for name := range merged {
		if merged[name] = m.mergeValue(joinKey(key, name), baseTable[name], headTable[name]); merged[name] == nil {
			delete(merged, name)
		}
	}
	// An empty table can be significant: pytest stops at a file that has one for it.
	if len(merged) == 0 && (base == nil || head == nil && len(baseTable) > 0) && key != "" {
		return nil
	}
	return merged
}

// isExtension reports whether the table or array head has every entry of base, and no new one that names a tool.
func isExtension(base, head any) bool {
	listEntries := func(value any) table {
		entries, _ := value.(table)
		if elements, isArray := value.([]any); isArray {
			entries = table{}
			for _, element := range elements {
				name, _ := element.(string)
				entries[name] = element
			}
		}
		return entries
	}
	baseEntries, headEntries := listEntries(base), listEntries(head)
	for name, value := range baseEntries {
		if !reflect.DeepEqual(value, headEntries[name]) {
			return false
		}
	}
	for name := range headEntries {
		if baseEntries[name] == nil && isTool(path.Base(name)) {
			return false
		}
	}
	return headEntries != nil && (base == nil || baseEntries != nil)
}
