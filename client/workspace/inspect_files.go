package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// inspectWorkTree adds the files of repo that differ from its HEAD, and returns that commit.
// The ignore rules of the revision start are the ones that count.
func (in *inspector) inspectWorkTree(ctx context.Context, repo repository, start string) (head protocol.Commit, err error) {
	entries, err := repo.Names(ctx, "ls-files", "-z", "-v", "--stage")
	if err != nil {
		return "", err
	}
	var flagged []string
	for _, entry := range entries {
		fields, relativePath, _ := strings.Cut(entry, "\t") // TAG MODE ID STAGE
		filePath := filepath.Join(repo.Dir, relativePath)
		// A lower-case tag means assume-unchanged. S means skip-worktree, where a missing file is no deletion.
		if tag := rune(fields[0]); tag == 'S' || tag == 's' {
			if exists(filePath) {
				flagged = append(flagged, relativePath)
			}
		} else if unicode.IsLower(tag) {
			flagged = append(flagged, relativePath)
		}
		if !in.OwnChangesOnly && strings.HasPrefix(fields[2:], gitlinkMode) && isDirectory(filePath) && !exists(filepath.Join(filePath, ".git")) {
			in.addFiles(ctx, repo, HiddenFile, relativePath)
		}
	}
	status := repo.Git
	if len(flagged) > 0 {
		index, err := in.copyIndexWithoutFlags(ctx, repo, flagged)
		if err != nil {
			return "", err
		}
		defer os.RemoveAll(filepath.Dir(index))
		status = status.With("GIT_INDEX_FILE=" + index)
	}
	entries, err = status.Names(ctx, "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames",
		"--untracked-files=all", "--ignored=matching", "--ignore-submodules=dirty")
	if err != nil {
		return "", err
	}
	var ignored []string
	for _, entry := range entries {
		switch rest := entry[2:]; entry[0] {
		case '#':
			if id, found := strings.CutPrefix(rest, "branch.oid "); found && id != "(initial)" {
				head = protocol.Commit(id)
			}
		case '!':
			if !in.OwnChangesOnly {
				ignored = append(ignored, strings.TrimSuffix(rest, "/"))
			}
		case '?':
			in.addChange(ctx, repo, Item{Path: strings.TrimSuffix(rest, "/"), Untracked: true})
		case 'u': // XY SUBMODULE MODE1 MODE2 MODE3 WORKTREE_MODE ID1 ID2 ID3 PATH
			fields := strings.SplitN(rest, " ", 10)
			in.addChange(ctx, repo, Item{Path: fields[9], Mode: fields[5]})
		default: // XY SUBMODULE HEAD_MODE INDEX_MODE WORKTREE_MODE HEAD_ID INDEX_ID PATH
			fields := strings.SplitN(rest, " ", 8)
			if state := fields[0]; state[0] != '.' && state[0] != 'D' && state[1] != '.' && fields[3] != gitlinkMode {
				in.add(repo, Item{Kind: StagedFile, Path: fields[7], Mode: fields[3], ID: fields[6]})
			}
			in.addChange(ctx, repo, Item{Path: fields[7], Mode: fields[4]})
		}
	}
	return head, in.inspectIgnored(ctx, repo, start, ignored)
}

func isDirectory(filePath string) bool {
	info, err := os.Lstat(filePath)
	return err == nil && info.IsDir()
}

// copyIndexWithoutFlags returns a temporary index in which paths are neither assume-unchanged nor skip-worktree.
func (in *inspector) copyIndexWithoutFlags(ctx context.Context, repo repository, paths []string) (index string, err error) {
	directory, err := os.MkdirTemp(subprocess.Getenv(in.Env, "TMPDIR"), "ace-index-")
	if err != nil {
		return "", err
	}
	root, err := os.OpenRoot(directory)
	if err == nil {
		// The copy keeps the modification time, by which git knows which entries to distrust.
		err = errors.Join(copyEntry(root, "index", filepath.Join(repo.gitDir, "index")), root.Close())
	}
	index = filepath.Join(directory, "index")
	for _, flag := range []string{"--no-assume-unchanged", "--no-skip-worktree"} {
		if err == nil {
			err = repo.With("GIT_INDEX_FILE="+index).Run(ctx, strings.NewReader(strings.Join(paths, "\x00")), nil, "update-index", "--no-split-index", flag, "-z", "--stdin")
		}
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(directory))
	}
	return index, nil
}

// addChange adds a path that git status lists. item.Mode is what git saw in the working tree, if it said so.
func (in *inspector) addChange(ctx context.Context, repo repository, item Item) {
	switch filePath := filepath.Join(repo.Dir, item.Path); {
	case ctx.Err() != nil:
	case item.Mode == AbsentMode:
		item.Kind = ChangedFile
		in.add(repo, item)
	case isDirectory(filePath):
		// Its content is inspected with the other nested repositories. One that has no commit has no id.
		id, _ := openRepository(in.Env, filePath, filepath.Join(filePath, ".git")).Text(ctx, "rev-parse", "--verify", "--quiet", "HEAD")
		in.add(repo, Item{Kind: NestedRepository, Path: item.Path, ID: id})
	default:
		item.Kind = ChangedFile
		in.addFile(repo, item)
	}
}

func (in *inspector) addFile(repo repository, item Item) {
	item.filePath = filepath.Join(repo.Dir, item.Path)
	if err := item.hashFile(); err != nil {
		in.addError(repo, item.Path, err)
		return
	}
	in.add(repo, item)
}

// addFiles adds the file at relativePath, or each file below it that is in no cache.
func (in *inspector) addFiles(ctx context.Context, repo repository, kind Kind, relativePath string) {
	if !isDirectory(filepath.Join(repo.Dir, relativePath)) {
		in.addFile(repo, Item{Kind: kind, Path: relativePath})
		return
	}
	in.walk(ctx, repo, relativePath, func(child string, entry fs.DirEntry) bool {
		if isCacheRoot(filepath.Join(repo.Dir, child)) {
			return false
		}
		if entry.Name() != ".git" && entry.Type()&^fs.ModeSymlink == 0 {
			in.addFile(repo, Item{Kind: kind, Path: child})
		}
		return true
	})
}

// inspectIgnored adds those of the ignored paths that only a rule of the worker's own hides.
func (in *inspector) inspectIgnored(ctx context.Context, repo repository, start string, paths []string) error {
	if paths = slices.DeleteFunc(paths, func(path string) bool { return isInCache(repo.Dir, path) }); len(paths) == 0 {
		return nil
	}
	var output strings.Builder
	request := strings.NewReader("./" + strings.Join(paths, "\x00./"))
	if err := repo.Run(ctx, request, &output, "check-ignore", "--no-index", "--verbose", "--non-matching", "-z", "--stdin"); err != nil {
		return err
	}
	fields := strings.Split(output.String(), "\x00") // SOURCE LINE PATTERN PATH
	if len(fields) != 4*len(paths)+1 {
		return fmt.Errorf("git check-ignore printed %d fields for %d paths", len(fields)-1, len(paths))
	}
	initialRules := map[string][]string{}
	for i, relativePath := range paths {
		source, pattern := fields[4*i], fields[4*i+2]
		if _, found := initialRules[source]; !found {
			initialRules[source] = in.readInitialRules(ctx, repo, start, source)
		}
		rule := Item{Kind: ignoreRule, Repository: repo.name, Path: source, ID: pattern}
		switch {
		case slices.Contains(initialRules[source], strings.TrimSpace(pattern)), in.baseline[rule.computeKey()]:
		case ctx.Err() != nil:
			return ctx.Err()
		case in.recordsBaseline:
			in.add(repo, rule)
		default:
			in.addFiles(ctx, repo, IgnoredFile, relativePath)
		}
	}
	return nil
}

// readInitialRules returns the lines that the ignore file source had before the worker started.
func (in *inspector) readInitialRules(ctx context.Context, repo repository, start, source string) (rules []string) {
	var text string
	if filepath.Base(source) == ".gitignore" {
		text, _ = repo.Text(ctx, "cat-file", "blob", start+":"+source)
	} else {
		content, _ := os.ReadFile(joinGitPath(in.checkout, initialExcludeFile))
		text = string(content)
	}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" {
			rules = append(rules, line)
		}
	}
	return rules
}

// DropCommitted removes from items the changed files of checkout that commit has in the same state. env is as Options.Env.
func DropCommitted(ctx context.Context, checkout string, env []string, items []Item, commit protocol.Commit) ([]Item, error) {
	entries, err := openRepository(env, checkout, joinGitPath(checkout)).Names(ctx, "ls-tree", "-r", "-z", string(commit))
	committed := make(map[string]string, len(entries))
	for _, entry := range entries {
		header, relativePath, _ := strings.Cut(entry, "\t")
		committed[relativePath] = header
	}
	return slices.DeleteFunc(items, func(item Item) bool {
		header, isPresent := committed[item.Path]
		return item.IsOwnChange() && (header == item.Mode+" blob "+item.ID || item.Mode == AbsentMode && !isPresent)
	}), err
}
