package workspace

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// File is part of an Item's content, as a regular file.
type File struct {
	// Path says where the file goes in an export. Origin is its path in the working tree that it comes from.
	Path, Origin string
	// Content is nil if the file is too large or unreadable.
	Content []byte
}

// exporter turns items into files.
type exporter struct {
	checkout string
	// remainingBytes is what may still be exported.
	remainingBytes int64
	visit          func(File)
	// exportedRepositories has those whose tracked files have been visited.
	exportedRepositories map[string]bool
}

// Export calls visit for each file of items, for a checkout that cannot be retained. Their content adds up to at most
// maxBytes. Files of working trees go below files/, staged content below staged/, each commit's changed files below
// commits/, tags below tags/ and LFS objects below lfs/.
func Export(ctx context.Context, checkout string, items []Item, maxBytes int64, visit func(File)) error {
	e := &exporter{checkout, maxBytes, visit, map[string]bool{}}
	// Files come first, as a fetch can bring thousands of commits. Ignored files are often build output, so they come last.
	ranks := map[Kind]int{Commit: 1, IgnoredFile: 2}
	items = slices.Clone(items)
	slices.SortStableFunc(items, func(a, b Item) int { return ranks[a.Kind] - ranks[b.Kind] })
	for _, item := range items {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case item.Kind == LFSObject:
			e.exportFile(File{Path: "lfs/" + item.Path}, item.filePath)
		case item.filePath != "":
			e.exportFile(File{Path: "files/" + item.Repository + "/" + item.Path, Origin: item.Path}, item.filePath)
		case item.Kind == StagedFile:
			e.exportObjects(ctx, item, "staged/"+item.Repository, []change{{path: item.Path, id: item.ID}})
		case item.Kind == TaggedObject:
			e.exportObjects(ctx, item, "tags/"+item.Repository, []change{{path: item.Path, id: item.ID}})
		case item.Kind == Commit:
			e.exportCommit(ctx, item)
		}
	}
	return ctx.Err()
}

// emit reads size bytes of content if they fit, and visits the file either way.
func (e *exporter) emit(file File, content io.Reader, size int64) {
	// A tree can hold neither "..", which leads to a linked worktree outside the checkout, nor ".git".
	// git would act on a .gitattributes or .gitmodules there.
	elements := strings.Split(file.Path, "/")
	for i, element := range elements {
		if element == ".." || strings.HasPrefix(strings.ToLower(element), ".git") {
			elements[i] = "_" + element
		}
	}
	file.Path = path.Join(elements...)
	if content != nil && size <= e.remainingBytes {
		data := make([]byte, size)
		if _, err := io.ReadFull(content, data); err == nil {
			file.Content, e.remainingBytes = data, e.remainingBytes-size
		}
	}
	e.visit(file)
}

func (e *exporter) exportFile(file File, filePath string) {
	content, info, err := openContent(filePath)
	if err != nil {
		e.emit(file, nil, 0)
		return
	}
	defer content.Close()
	e.emit(file, content, info.Size())
}

func (e *exporter) exportCommit(ctx context.Context, item Item) {
	workTree, directory := filepath.Join(e.checkout, item.Repository), "commits/"+item.Repository+"/"+item.ID[:12]
	repo := openRepository(nil, workTree, item.gitDir)
	changes, err := listChanges(ctx, repo, "log", "--no-walk", "--format=", "--diff-merges=first-parent", item.ID)
	if err != nil {
		e.emit(File{Path: directory}, nil, 0)
	}
	e.exportObjects(ctx, item, directory, slices.DeleteFunc(changes, func(c change) bool { return c.mode == gitlinkMode || c.mode == AbsentMode }))
	// The commit object has the message and the parents.
	e.exportObjects(ctx, item, "commits/"+item.Repository, []change{{path: item.ID[:12] + ".txt", id: item.ID}})
	// A repository that the worker created is of most use as it last stood.
	if item.Repository == "." || item.gitDir != joinGitPath(workTree) || e.exportedRepositories[item.Repository] {
		return
	}
	e.exportedRepositories[item.Repository] = true
	if remotes, _ := repo.Text(ctx, "remote"); remotes == "" {
		names, _ := repo.Names(ctx, "ls-files", "-z")
		for _, name := range names {
			if exists(filepath.Join(workTree, name)) {
				e.exportFile(File{Path: "files/" + item.Repository + "/" + name, Origin: name}, filepath.Join(workTree, name))
			}
		}
	}
}

// exportObjects exports the objects of item's repository that changes name, below directory.
func (e *exporter) exportObjects(ctx context.Context, item Item, directory string, changes []change) {
	var request bytes.Buffer
	for _, change := range changes {
		fmt.Fprintln(&request, change.id)
	}
	output := openRepository(nil, item.gitDir, item.gitDir).Stream(ctx, &request, "cat-file", "--buffer", "--batch=%(objectsize)")
	defer output.Close()
	objects := bufio.NewReader(output)
	for _, change := range changes {
		file := File{Path: directory + "/" + change.path, Origin: change.path}
		header, _ := objects.ReadString('\n')
		size, err := strconv.ParseInt(strings.TrimSpace(header), 10, 64)
		if err != nil {
			e.emit(file, nil, 0)
			continue
		}
		content := io.LimitReader(objects, size+1) // A newline follows each object.
		e.emit(file, content, size)
		_, _ = io.Copy(io.Discard, content)
	}
}
