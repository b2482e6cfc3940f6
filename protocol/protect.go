package protocol

import (
	"io/fs"
	"strings"
)

// CheckProtectGlob refuses a value of Terms.Protect that no path can match. It accepts every glob that an earlier
// release stored; the client checks new ones against the base commit.
func CheckProtectGlob(glob string) error {
	if !isName(glob) || !fs.ValidPath(strings.Trim(glob, "/")) || glob == "." || glob[0] == '!' {
		return Invalid("%.200q cannot be protected", glob).WithNext("give a glob from the top of the repository, such as Makefile, tests/ or '*_test.go', without ./, .. or !")
	}
	return nil
}

// ExpandGlob converts a glob with .gitignore semantics to two patterns that start at the top of the repository: one for
// the paths that it matches, and one for everything below those.
func ExpandGlob(glob string) (pathPattern, descendantPattern string) {
	if glob = strings.TrimRight(glob, "/"); !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	glob = strings.TrimLeft(glob, "/")
	return glob, glob + "/**"
}
