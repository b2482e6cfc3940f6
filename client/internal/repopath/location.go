// Package repopath resolves the paths and globs that users type to paths from the top of the repository.
package repopath

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/ace-authority/ace/client/internal/git"
)

// Location is the position of the current directory in the repository.
type Location struct {
	// Top is the absolute path of the working tree, or "" in a bare repository.
	Top string
	// Subdirectory is the current directory relative to Top, or "" at the top and outside the working tree.
	Subdirectory string
}

// GetLocation returns the Location of the current directory.
func GetLocation(ctx context.Context) Location {
	location := Location{Top: git.Git{}.Top(ctx)}
	if current, err := syscall.Getwd(); err == nil {
		location.Subdirectory, _ = location.trimTop(current)
	}
	return location
}

// trimTop returns the part of an absolute path or glob that follows the working tree's top, which it may name through
// a symbolic link or with ~/.
func (l Location) trimTop(value string) (relative string, inside bool) {
	if rest, found := strings.CutPrefix(value, "~/"); found {
		value = filepath.Join(os.Getenv("HOME"), rest)
	}
	top, err := os.Stat(l.Top)
	if err != nil || !filepath.IsAbs(value) {
		return "", false
	}
	value = filepath.Clean(value)
	for prefix := value; prefix != "/"; prefix = filepath.Dir(prefix) {
		if info, err := os.Stat(prefix); err == nil && os.SameFile(info, top) {
			return strings.TrimPrefix(value[len(prefix):], "/"), true
		}
	}
	return "", false
}
