package workspace

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// commit is one that the saved revisions do not reach.
type commit struct {
	id, subject string
	parents     []string
}

// inspectHistory adds the commits, tags and LFS objects that only repo has.
func (in *inspector) inspectHistory(ctx context.Context, repo repository) error {
	lfsObjects, _ := fs.Glob(os.DirFS(repo.gitDir), "lfs/objects/??/??/*")
	for _, name := range lfsObjects {
		in.add(repo, newLFSItem(repo.name, repo.gitDir, path.Base(name)))
	}
	looseCommits, err := in.inspectLooseObjects(ctx, repo)
	if err != nil {
		return err
	}
	// Another repository may be a clone of the checkout, or of something that outlives it.
	saved, exclusions := []string{string(in.Start)}, []string{"--not"}
	if repo.name == "." {
		saved = append(saved, in.Saved...)
	} else {
		exclusions = append(exclusions, in.listDurableRemotes(ctx, repo)...)
	}
	commits, err := listCommits(ctx, repo, looseCommits, saved, append([]string{"--reflog"}, exclusions...))
	if err == nil {
		commits, err = dropBorrowed(ctx, repo, commits)
	}
	if err == nil && len(commits) > 0 && repo.name == "." {
		commits, err = dropSuperseded(ctx, repo, commits, saved)
	}
	for _, commit := range commits {
		in.add(repo, Item{Kind: Commit, ID: commit.id})
	}
	return err
}

// listDurableRemotes returns a --remotes option for each remote of repo that is on another machine, or at a path that
// outlives the checkout.
func (in *inspector) listDurableRemotes(ctx context.Context, repo repository) (options []string) {
	settings, _ := repo.Names(ctx, "config", "-z", "--get-regexp", `^remote\..*\.url$`) // This fails if there is none.
	for _, setting := range settings {
		key, url, _ := strings.Cut(setting, "\n")
		location := strings.TrimPrefix(url, "file://")
		beforeSlash, _, _ := strings.Cut(location, "/")
		resolved, err := filepath.EvalSymlinks(resolvePath(repo.Dir, location))
		if strings.Contains(beforeSlash, ":") || err == nil && !in.isRemoved(resolved) {
			options = append(options, "--remotes="+strings.TrimSuffix(strings.TrimPrefix(key, "remote."), ".url"))
		}
	}
	return options
}

// inspectLooseObjects returns the loose commits, which include those that no ref or reflog names.
// It adds the other loose objects that a ref names.
func (in *inspector) inspectLooseObjects(ctx context.Context, repo repository) (commits []string, err error) {
	names, err := listLooseObjects(filepath.Join(repo.gitDir, "objects"))
	if err != nil || len(names) == 0 {
		return nil, err
	}
	for i, name := range names {
		names[i] = strings.Replace(name, "/", "", 1)
	}
	lines, err := repo.Lines(ctx, names, "cat-file", "--buffer", "--batch-check=%(objectname) %(objecttype)")
	if err != nil {
		return nil, err
	}
	otherObjects := map[string]bool{}
	for _, line := range lines {
		if id, objectType, _ := strings.Cut(line, " "); objectType == "commit" {
			commits = append(commits, id)
		} else {
			otherObjects[id] = true
		}
	}
	refs, err := repo.Lines(ctx, nil, "for-each-ref", "--format=%(objectname) %(refname)")
	for _, ref := range refs {
		if id, name, _ := strings.Cut(ref, " "); otherObjects[id] {
			in.add(repo, Item{Kind: TaggedObject, Path: name, ID: id})
		}
	}
	return commits, err
}

func listLooseObjects(objectDirectory string) ([]string, error) {
	return fs.Glob(os.DirFS(objectDirectory), "[0-9a-f][0-9a-f]/[0-9a-f]*")
}

// listCommits returns what the refs and roots reach and saved does not, newest first.
func listCommits(ctx context.Context, repo repository, roots, saved, options []string) (commits []commit, err error) {
	roots = slices.Clone(roots)
	for _, revision := range saved {
		roots = append(roots, "^"+revision)
	}
	args := []string{"rev-list", "--no-commit-header", "--format=%H %P%x00%s", "--topo-order", "--ignore-missing", "--all", "--stdin"}
	lines, err := repo.Lines(ctx, roots, append(args, options...)...)
	for _, line := range lines {
		ids, subject, _ := strings.Cut(line, "\x00")
		if fields := strings.Fields(ids); len(fields) > 0 {
			commits = append(commits, commit{id: fields[0], parents: fields[1:], subject: subject})
		}
	}
	return commits, err
}

// dropBorrowed removes the commits that are in the repository from which repo borrows objects.
func dropBorrowed(ctx context.Context, repo repository, commits []commit) ([]commit, error) {
	lender := readAlternate(repo.gitDir)
	if len(commits) == 0 || lender == "" {
		return commits, nil
	}
	ids := make([]string, len(commits))
	for i, commit := range commits {
		ids[i] = commit.id
	}
	lines, err := repo.With("GIT_OBJECT_DIRECTORY="+lender).Lines(ctx, ids, "cat-file", "--buffer", "--batch-check=%(objectname)")
	borrowed := toSet(lines) // The line of an absent object ends in "missing".
	return slices.DeleteFunc(commits, func(c commit) bool { return borrowed[c.id] }), err
}

func toSet(values []string) map[string]bool {
	set := make(map[string]bool, len(values))
	for _, value := range values {
		set[value] = true
	}
	return set
}

func newLFSItem(repositoryName, gitDir, oid string) Item {
	item := Item{Kind: LFSObject, Repository: repositoryName, Path: oid, filePath: filepath.Join(gitDir, formatLFSPath(oid))}
	_ = item.SHA256.UnmarshalText([]byte(oid)) // Another name matches no file's digest.
	return item
}

func formatLFSPath(oid string) string {
	return filepath.Join("lfs", "objects", oid[:min(2, len(oid))], oid[min(2, len(oid)):min(4, len(oid))], oid)
}

// dropCachedLFSObjects removes the objects that the LFS filter stored when git compared a changed file with the index.
func dropCachedLFSObjects(items []Item) []Item {
	changed := map[protocol.Digest]bool{}
	for _, item := range items {
		if item.Kind == ChangedFile {
			changed[item.SHA256] = true
		}
	}
	return slices.DeleteFunc(items, func(item Item) bool { return item.Kind == LFSObject && changed[item.SHA256] })
}
