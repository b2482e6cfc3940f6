package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	// baseAlias names the alias of the objects of the imported bases.
	baseAlias = "base"
	// stagingPrefix starts the name of an entry that Detach is still building.
	stagingPrefix = "."
)

// GetAliasDirectory returns the sibling of checkout that holds its aliases. An alias is a symbolic link to an object
// directory that has no alternates or, after Detach, such a directory itself. A checkout borrows only through aliases.
func GetAliasDirectory(checkout string) string { return filepath.Clean(checkout) + ".objects" }

// ListAliases returns the paths of the aliases of checkout, an absolute path. There are none if their directory is missing.
func ListAliases(checkout string) ([]string, error) {
	entries, err := os.ReadDir(GetAliasDirectory(checkout))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var aliases []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), stagingPrefix) {
			aliases = append(aliases, filepath.Join(GetAliasDirectory(checkout), entry.Name()))
		}
	}
	return aliases, err
}

// BorrowBase makes the repository of checkout borrow from objectDirectory through an alias. It may precede git init.
func BorrowBase(checkout, objectDirectory string) error {
	alias := filepath.Join(GetAliasDirectory(checkout), baseAlias)
	if err := errors.Join(createAlias(alias, objectDirectory), os.MkdirAll(joinGitPath(checkout, "objects", "info"), 0o777)); err != nil {
		return err
	}
	return writeAlternate(joinGitPath(checkout), alias)
}

// createAlias replaces any link at the path alias by one to objectDirectory.
func createAlias(alias, objectDirectory string) error {
	if err := os.MkdirAll(filepath.Dir(alias), 0o700); err != nil {
		return err
	}
	_ = os.Remove(alias) // If an entry remains, Symlink reports it.
	return os.Symlink(objectDirectory, alias)
}
