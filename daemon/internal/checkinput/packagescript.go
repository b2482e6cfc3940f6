package checkinput

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
)

// followPackageManager follows the scripts of the base's package.json that npm, yarn, pnpm or bun runs for args.
func (s *shell) followPackageManager(program string, args []string) {
	if slices.ContainsFunc(args, func(argument string) bool {
		return matchesAny([]string{"{,--}workspace{,s}", "-{w,ws,r,F}", "--{recursive,filter}"}, strings.Split(argument, "=")[0])
	}) {
		s.followWorkspaceScripts(args)
	}
	directories, args := listOptionValues(args, "--prefix", "--cwd", "--dir", "-C", "--workspace", "-w")
	for _, directory := range directories {
		s.directory = s.getAbsolutePath(directory)
	}
	operands := skipOptions(args)
	if len(operands) == 0 {
		operands = []string{"install"}
	}
	names := operands[:1]
	switch operands[0] {
	case "exec", "dlx", "x":
		s.followWrapper(operands[1:])
		return
	case "run", "run-script":
		if operands = skipOptions(operands[1:]); len(operands) == 0 {
			return
		}
		names = operands[:1]
	case "t", "tst":
		names = []string{"test"}
	case "ci", "install", "i":
		names = []string{"install", "prepare"}
	}
	if !s.followPackageScripts(names) && program != "npm" {
		s.followCommand(operands)
	}
}

// followWorkspaceScripts follows the scripts that match globs in every package of the base.
func (s *shell) followWorkspaceScripts(globs []string) {
	for _, name := range s.expandGlob("**/package.json") {
		if s.existsInBase(name) && name != "package.json" && !strings.Contains(name, "node_modules/") {
			child := s.createSubshell(false)
			child.directory = path.Join(virtualRoot, getParent(name))
			child.followPackageScripts(globs)
		}
	}
}

// followPackageScripts follows the scripts that match globs in the nearest package.json, and reports whether there is one.
func (s *shell) followPackageScripts(globs []string) (isFound bool) {
	child := s.createSubshell(false)
	for child.getTreePath("..") != ".." && !s.existsInBase(child.getTreePath("package.json")) {
		child.directory = path.Dir(child.directory)
	}
	manifest, _ := s.resolvePath(child.getTreePath("package.json"))
	var content struct{ Scripts map[string]string }
	_ = json.Unmarshal([]byte(s.readBase(manifest)), &content) // The package manager runs nothing from a malformed file.
	for _, key := range slices.Sorted(maps.Keys(content.Scripts)) {
		for _, name := range []string{key, strings.TrimPrefix(key, "pre"), strings.TrimPrefix(key, "post")} {
			if matchesAny(globs, name) {
				script := child.createSubshell(false)
				script.enterTarget(name)
				if isFound = true; script.markVisited("package script", key) {
					script.followSource(content.Scripts[key])
				}
			}
		}
	}
	return isFound
}
