package prepare

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/client/internal/memo"
	"github.com/ace-authority/ace/protocol"
)

// omissionCache has the result of readGitOmissions for each directory.
type omissionCache = memo.Map[string, map[string]Reason]

// addDirectory adds the text files below root, and records an Adjustment for each that it changes or omits.
func (c *collector) addDirectory(ctx context.Context, root source) error {
	gitOmissions := map[string]Reason{}
	return filepath.WalkDir(root.absolutePath, func(absolutePath string, entry fs.DirEntry, walkErr error) error {
		relative, _ := Within(root.absolutePath, absolutePath)
		file, isRoot := source{absolutePath, filepath.Join(root.piecePath, relative)}, relative == "."
		switch {
		case walkErr != nil:
			c.addFault(file, input.Cause(walkErr))
		case !isRoot && entry.Name() == ".git":
			return skipEntry(entry)
		case !isRoot && c.exclude.Match(file.piecePath, file.absolutePath):
			c.adjust(file, ReasonExcluded)
			return skipEntry(entry)
		case !isRoot && gitOmissions[absolutePath] != "":
			c.adjust(file, gitOmissions[absolutePath])
			return skipEntry(entry)
		case entry.IsDir():
			// A submodule or a nested repository has ignore rules of its own.
			if isRoot || hasGitDirectory(absolutePath) {
				found, err := c.omissions.Get(absolutePath, func() (map[string]Reason, error) {
					found := map[string]Reason{}
					return found, c.readGitOmissions(ctx, absolutePath, found)
				})
				maps.Copy(gitOmissions, found)
				return err
			}
		case entry.Type().IsRegular():
			c.addDirectoryFile(file)
		default:
			c.addLink(root.absolutePath, file)
		}
		if len(c.files) > protocol.MaxPieces {
			return protocol.Invalid("the context has more than %d pieces; %s passes that limit", protocol.MaxPieces, file.piecePath).
				WithNext("omit files with --exclude GLOB, or name smaller directories")
		}
		return ctx.Err()
	})
}

func skipEntry(entry fs.DirEntry) error {
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

func hasGitDirectory(directory string) bool {
	_, err := os.Lstat(filepath.Join(directory, ".git"))
	return err == nil
}

// readGitOmissions adds to omissions the absolute paths below directory that git ignores, which are build output and
// secrets, and the submodules that are not checked out.
func (c *collector) readGitOmissions(ctx context.Context, directory string, omissions map[string]Reason) error {
	repository := git.In(directory)
	if _, inside := Within(c.top, directory); (!inside || hasGitDirectory(directory)) && repository.Top(ctx) == "" {
		return ctx.Err() // It is in no repository.
	}
	ignored, err := repository.Names(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		// ls-files also fails deep inside an ignored directory. One that was named is included whole.
		if _, checkErr := repository.Text(ctx, "check-ignore", "--quiet", "."); checkErr == nil {
			return nil
		}
		return fmt.Errorf("list the ignored files in %s: %w", directory, err)
	}
	for _, name := range ignored {
		omissions[filepath.Join(directory, name)] = ReasonIgnored
	}
	staged, err := repository.Names(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return fmt.Errorf("list the submodules in %s: %w", directory, err)
	}
	for _, entry := range staged {
		if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "160000 ") {
			submodule := filepath.Join(directory, name)
			if entries, err := os.ReadDir(submodule); err == nil && len(entries) == 0 {
				omissions[submodule] = ReasonEmptySubmodule
			}
		}
	}
	return nil
}

// addLink follows a link only to a file in root or in the working tree, so that a stray link leaks nothing.
func (c *collector) addLink(root string, link source) {
	target, _ := filepath.EvalSymlinks(link.absolutePath) // Stat reports the same error.
	relative, inside := Within(root, target)
	if !inside {
		relative, inside = Within(c.top, target)
	}
	switch info, err := os.Stat(link.absolutePath); {
	case err != nil || !info.IsDir() && !info.Mode().IsRegular():
		c.adjust(link, ReasonUnreadableType)
	case info.IsDir() || !inside || slices.Contains(strings.Split(relative, "/"), ".git"):
		c.adjust(link, ReasonUnfollowedLink)
	default:
		c.addDirectoryFile(link)
	}
}

func (c *collector) addDirectoryFile(file source) {
	if c.added[file.absolutePath] {
		return
	}
	if protocol.CheckPieces([]protocol.ManifestPiece{{ID: contextPieceID, FileRef: protocol.FileRef{Path: file.piecePath}}}) != nil {
		c.adjust(file, ReasonInvalidName)
		return
	}
	// The prefix identifies most binary files, which may be of any size, and is the whole of most text files.
	content, err := input.Head(file.absolutePath, protocol.MaxPieceEnvelopeBytes)
	isLargeImage := false
	if len(content) > protocol.MaxPieceEnvelopeBytes && (hasUTF16Mark(content) || !hasEarlyNUL(content)) {
		if isLargeImage = strings.EqualFold(filepath.Ext(file.piecePath), ".svg"); !isLargeImage {
			content, err = input.Head(file.absolutePath, maxSplitFileBytes)
		}
	}
	switch text, reason := decodeText(content); {
	case err != nil:
		c.addFault(file, input.Cause(err))
	case isLargeImage:
		c.adjust(file, ReasonLargeImage)
	case reason == ReasonBinary:
		c.adjust(file, reason)
	case len(content) > maxSplitFileBytes:
		c.addFault(file, fmt.Sprintf("over the limit of %d bytes for a file that is split", maxSplitFileBytes))
	case c.refuseSecret(file, text):
	default:
		c.added[file.absolutePath] = true
		if reason != "" {
			c.adjust(file, reason)
		}
		c.addText(file, text)
	}
}
