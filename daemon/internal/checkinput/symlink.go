package checkinput

import (
	"path"
	"slices"
	"strings"
)

// maxSymlinkHops is the kernel's limit on the symbolic links in one path.
const maxSymlinkHops = 40

// resolvePath follows the base's symbolic links in name. It returns the result, or "" if that is outside the tree, and
// each path that the resolution passes through.
func (f *finder) resolvePath(name string) (resolved string, traversed []string) {
	resolved = "."
	for segments, hopCount := strings.Split(name, "/"), 0; len(segments) > 0; {
		resolved, segments = path.Join(resolved, segments[0]), segments[1:]
		if resolved == ".." {
			return "", traversed
		}
		if traversed = append(traversed, resolved); f.Base[resolved].Mode != symlinkMode {
			continue
		}
		target, _ := f.blobs.ReadBlob(f.Base[resolved].ID, 4096)
		if hopCount++; hopCount > maxSymlinkHops || len(target) == 0 || target[0] == '/' {
			return "", traversed
		}
		resolved, segments = getParent(resolved), append(strings.Split(string(target), "/"), segments...)
	}
	return resolved, traversed
}

// markFile makes name an input, with every link or submodule that leads to it. It returns the resolved path.
func (f *finder) markFile(name string) string {
	resolved, traversed := f.resolvePath(name)
	for _, step := range traversed {
		f.inputFiles[step] = true
	}
	return resolved
}

// markIfNew makes name and everything below it an input, unless the base has it.
func (f *finder) markIfNew(name string) {
	if resolved, _ := f.resolvePath(name); resolved != "" && !f.existsInBase(resolved) {
		f.inputTrees[resolved] = true
	}
}

func (f *finder) isMarked(name string) bool {
	for directory := range listParents(name) {
		if f.inputTrees[directory] {
			return true
		}
	}
	return f.inputFiles[name] || f.inputTrees[name] || f.isBesideScript(name)
}

// markSymlinkTargets makes the target of each symbolic link of the base that is an input an input too.
func (f *finder) markSymlinkTargets() {
	var links []string
	for name, entry := range f.Base {
		// A link in node_modules leads to a package of the workspace, which is product.
		if entry.Mode == symlinkMode && !strings.Contains("/"+name, "/node_modules/") {
			links = append(links, name)
		}
	}
	for range maxSymlinkHops {
		var targets []string
		links = slices.DeleteFunc(links, func(link string) bool {
			merge, _ := f.selectMerger(link)
			// inputFiles also has the links that only lead to a script, and markFile has followed those.
			isInput := merge != nil || f.isTest(link) || f.isConfiguration(link) || !f.inputFiles[link] && f.isMarked(link)
			if isInput {
				targets = append(targets, link)
			}
			return isInput
		})
		if len(targets) == 0 {
			return
		}
		for _, link := range targets {
			// A link to one of its own directories would make the product an input.
			if target := f.markFile(link); target != "" && target != "." && !strings.HasPrefix(link, target+"/") {
				f.inputTrees[target] = true
			}
		}
	}
}
