package checkinput

import (
	"strings"

	"github.com/ace-authority/ace/protocol/lazy"
)

var (
	// justHeader captures the name and the dependencies of a recipe.
	justHeader = lazy.Regexp(`(?m)^@?([\w-]+)[^:\n]*:([^=\n].*)?$`)
	justIndent = lazy.Regexp(`(?m)^[ \t]+`)
)

// followJust follows the recipes that just runs for args, after converting the justfile to a makefile.
func (s *shell) followJust(args []string) {
	files, args := listOptionValues(args, "-f", "--justfile")
	for _, file := range append(files, "justfile", "Justfile", ".justfile") {
		if name := s.markFile(s.getTreePath(file)); s.existsInBase(name) && s.markVisited("just", name, args) {
			source := strings.NewReplacer("$", "$$", "{{ ", "$(", " }}", ")", "{{", "$(", "}}", ")").Replace(s.readBase(name))
			m := s.newMakefile()
			m.parseSource(justIndent().ReplaceAllString(justHeader().ReplaceAllString(source, ".PHONY: $1\n$1:$2"), "\t"), 0)
			m.followGoals(m.parseArguments(args))
		}
	}
}
