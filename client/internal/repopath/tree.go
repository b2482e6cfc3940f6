package repopath

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/protocol"
)

// Tree holds the paths of a base commit's files, symbolic links and submodules.
type Tree struct {
	Location
	Paths []string
	Links []Link
}

// Link is a symbolic link in a Tree. ID names the blob that has its target.
type Link struct{ Path, ID string }

// ReadTree lists the paths of base. It reads no blobs, so a partial clone fetches none.
func (l Location) ReadTree(ctx context.Context, base protocol.Commit) (Tree, error) {
	entries, err := git.Git{}.Names(ctx, "ls-tree", "-r", "-z", "--full-tree", string(base))
	if err != nil {
		return Tree{}, fmt.Errorf("list the files of base commit %s: %w", base.Short(), err)
	}
	tree := Tree{Location: l}
	for _, entry := range entries {
		header, filePath, _ := strings.Cut(entry, "\t")
		tree.Paths = append(tree.Paths, filePath)
		if id, isLink := strings.CutPrefix(header, "120000 blob "); isLink {
			tree.Links = append(tree.Links, Link{filePath, id})
		}
	}
	return tree, nil
}

func (t Tree) hasMatch(glob string) bool {
	return slices.ContainsFunc(t.Paths, func(filePath string) bool { return matchGlob(glob, filePath) })
}

func (t Tree) hasDirectory(directory string) bool {
	return directory == "." || slices.ContainsFunc(t.Paths, func(filePath string) bool { return strings.HasPrefix(filePath, directory+"/") })
}

// ResolveWorkdir returns the directory of the tree that value names, from the top of the repository, or "." for the
// top itself. A relative value starts at startDirectory or, if the tree has no such directory, at the top.
func (t Tree) ResolveWorkdir(value, startDirectory string) (string, error) {
	candidates := []string{path.Join(startDirectory, value), path.Clean(value)}
	if relative, inside := t.trimTop(value); inside {
		candidates = []string{path.Clean(relative)}
	} else if path.IsAbs(value) || value == "" {
		candidates = nil
	}
	if index := slices.IndexFunc(candidates, t.hasDirectory); index >= 0 {
		return candidates[index], nil
	}
	return "", protocol.Invalid("--workdir %.200q is not a directory of the base commit", value).
		WithNext("name a committed directory of this repository, not a symbolic link or a submodule")
}
