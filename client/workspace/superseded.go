package workspace

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/internal/git"
)

// maxComparedCommits bounds the git processes of one inspection. Further commits count as work.
const maxComparedCommits = 200

// autostashFiles name a stash commit while a rebase or a merge is in progress.
var autostashFiles = []string{"rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"}

// findStashes returns those of commits that git stash made: each stash, and its parents for the index and the untracked files.
func findStashes(commits []commit) map[string]bool {
	isIndexCommit, stashes := map[string]bool{}, map[string]bool{}
	for _, c := range commits {
		isIndexCommit[c.id] = strings.HasPrefix(c.subject, "index on ")
	}
	for _, c := range commits {
		if len(c.parents) > 1 && isIndexCommit[c.parents[1]] {
			stashes[c.id] = true
			for _, parent := range c.parents[1:] {
				stashes[parent] = true
			}
		}
	}
	return stashes
}

// dropSuperseded removes from commits, which are in topological order, the drafts that ordinary git use leaves behind:
// a commit that was amended, one whose every file the saved revisions have, as after a squash, and a stash that was
// popped or dropped, if they change the same files.
// A commit that a ref or the stash list still reaches is never a draft. saved[0] is the start commit.
func dropSuperseded(ctx context.Context, repo repository, commits []commit, saved []string) ([]commit, error) {
	referenced, err := listReferenced(ctx, repo, saved)
	if err != nil {
		return commits, err
	}
	amended, stashes := listAmended(ctx, repo), findStashes(commits)
	// savedBlobs and savedPaths have what the saved commits add to the start commit.
	savedBlobs, savedPaths := map[string]bool{}, map[string]bool{}
	changes, err := listChanges(ctx, repo.Git, slices.Concat([]string{"log", "--format=", "-m", "--ignore-missing"}, saved, []string{"^" + saved[0]})...)
	if err != nil {
		return commits, err
	}
	for _, change := range changes {
		savedBlobs[change.id], savedPaths[change.path] = change.mode != AbsentMode, true
	}
	// isWork has the verdict on each commit. A commit is visited after its children, whose verdict it inherits.
	isWork, comparedCount := map[string]bool{}, 0
	for _, c := range commits {
		isStash := stashes[c.id]
		_, hasChild := isWork[c.id]
		switch {
		case referenced[c.id] || isWork[c.id]:
			isWork[c.id] = true
		case amended[c.id] || hasChild && !isStash:
		case comparedCount == maxComparedCommits || !hasBoundedTree(ctx, repo, c.id):
			isWork[c.id] = true
		default:
			comparedCount++
			changes, err := listChanges(ctx, repo.Git, "diff-tree", "-r", saved[0], c.id)
			if err != nil {
				return commits, err
			}
			isWork[c.id] = slices.ContainsFunc(changes, func(change change) bool {
				if change.mode == AbsentMode {
					// The commit for a stash's untracked files lacks all others.
					return len(c.parents) > 0 && !savedPaths[change.path]
				}
				return !savedBlobs[change.id] && (!isStash || !savedPaths[change.path])
			})
		}
		for i, parent := range c.parents {
			// A stash or an amended commit says nothing about the commit that it was made on.
			if isWork[c.id] || !amended[c.id] && (!isStash || i > 0) {
				isWork[parent] = isWork[parent] || isWork[c.id]
			}
		}
	}
	return slices.DeleteFunc(commits, func(c commit) bool { return !isWork[c.id] }), nil
}

// maxTreeListingBytes bounds the paths of a commit that is compared. A tree can name one subtree many times over, and
// git holds a whole diff in memory.
const maxTreeListingBytes = 32 << 20

func hasBoundedTree(ctx context.Context, repo repository, commitID string) bool {
	listing := repo.Stream(ctx, nil, "ls-tree", "-r", "--name-only", commitID)
	defer listing.Close()
	_, err := io.CopyN(io.Discard, listing, maxTreeListingBytes)
	return errors.Is(err, io.EOF)
}

// listReferenced returns the unsaved commits that a ref, a worktree's HEAD, the stash list or an autostash reaches.
func listReferenced(ctx context.Context, repo repository, saved []string) (map[string]bool, error) {
	roots, err := repo.Lines(ctx, nil, "rev-list", "--ignore-missing", "--walk-reflogs", "refs/stash", "--")
	if err != nil {
		return nil, err
	}
	for _, name := range autostashFiles {
		text, _ := os.ReadFile(filepath.Join(repo.gitDir, name))
		roots = append(roots, strings.Fields(string(text))...)
	}
	commits, err := listCommits(ctx, repo, roots, saved, nil)
	referenced := map[string]bool{}
	for _, commit := range commits {
		referenced[commit.id] = true
	}
	return referenced, err
}

// listAmended returns the commits that HEAD's reflog shows to have been replaced by git commit --amend.
func listAmended(ctx context.Context, repo repository) map[string]bool {
	entries, _ := repo.Lines(ctx, nil, "log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--") // Without a reflog, none was.
	amended := map[string]bool{}
	for i := 1; i < len(entries); i++ {
		if _, action, _ := strings.Cut(entries[i-1], " "); strings.HasPrefix(action, "commit (amend):") {
			id, _, _ := strings.Cut(entries[i], " ")
			amended[id] = true
		}
	}
	return amended
}

// change is a path that a commit adds, modifies or deletes, with its new mode and object id.
type change struct{ path, mode, id string }

// listChanges runs the diff or log command args, and returns the changes that it lists.
func listChanges(ctx context.Context, repo git.Git, args ...string) (changes []change, err error) {
	fields, err := repo.Names(ctx, append(args, "--raw", "-z", "--no-abbrev", "--no-renames", "--root", "--")...)
	for pair := range slices.Chunk(fields, 2) {
		if header := strings.Fields(pair[0]); len(pair) == 2 && len(header) == 5 { // :OLD_MODE MODE OLD_ID ID STATUS
			changes = append(changes, change{path: pair[1], mode: header[1], id: header[3]})
		}
	}
	return changes, err
}
