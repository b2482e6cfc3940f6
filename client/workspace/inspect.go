package workspace

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// Options say what an inspection compares a checkout with.
type Options struct {
	// Start is the commit that the checkout began at. Its ignore rules are the ones that count.
	Start protocol.Commit
	// Saved names the revisions that are stored elsewhere with their history, beside Start.
	Saved []string
	// Siblings are further paths to inspect, such as ../notes, which are removed together with the checkout.
	Siblings []string
	// OwnChangesOnly limits the inspection to the changed files of the checkout's own working tree.
	OwnChangesOnly bool
	// Env supplies PATH, HOME and TMPDIR. If it is nil, this process's environment does.
	Env []string
}

// Inventory is the work that a checkout holds.
type Inventory struct {
	// Head is empty if the checkout is on a branch that has no commit.
	Head  protocol.Commit
	Items []Item
}

// Inspect lists all work in checkout and in the repositories below it that is neither in options.Saved nor in the
// baseline. It changes no index or ref. What it cannot read is an item too, so an empty list proves that nothing would
// be lost with the checkout.
func Inspect(ctx context.Context, checkout string, options Options) (Inventory, error) {
	return newInspector(checkout, options).inspect(ctx)
}

type inspector struct {
	Options
	checkout        string
	baseline        map[string]bool
	recordsBaseline bool

	mu    sync.Mutex
	items []Item
	// visited has the git directories whose working tree or history has been inspected.
	visited map[string]bool
}

func newInspector(checkout string, options Options) *inspector {
	// git prints resolved paths.
	if resolved, err := filepath.EvalSymlinks(checkout); err == nil {
		checkout = resolved
	}
	return &inspector{Options: options, checkout: checkout, baseline: readBaseline(checkout), visited: map[string]bool{}}
}

// repository is one working tree, or one git directory that has none.
type repository struct {
	git.Git
	// name is the path from the checkout to Git.Dir.
	name   string
	gitDir string
}

// inspectionSettings override each setting with which git would overlook a change.
const inspectionSettings = "'core.fileMode=true' 'core.symlinks=true' 'core.ignoreCase=false' 'core.ignoreStat=false' 'core.trustCtime=true' " +
	"'core.checkStat=default' 'core.untrackedCache=false' 'core.sparseCheckout=false' 'core.bare=false' 'core.hooksPath=/dev/null'"

// openRepository returns a runner that reads no configuration but the repository's own. It takes PATH and HOME from env.
func openRepository(env []string, workTree, gitDir string) git.Git {
	// A relative directory would let workTree supply a program.
	directories := slices.DeleteFunc(filepath.SplitList(subprocess.Getenv(env, "PATH")), func(directory string) bool { return !filepath.IsAbs(directory) })
	return git.Git{Dir: workTree, Env: []string{
		"PATH=" + strings.Join(directories, ":"), "HOME=" + subprocess.Getenv(env, "HOME"), "LC_ALL=C", "GIT_DIR=" + gitDir, "GIT_WORK_TREE=" + workTree,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_NO_LAZY_FETCH=1", "GIT_CONFIG_PARAMETERS=" + inspectionSettings,
	}}
}

func (in *inspector) newRepository(workTree, gitDir string) repository {
	name, _ := filepath.Rel(in.checkout, workTree)
	// GIT_CONFIG_PARAMETERS would need the path quoted.
	excludes := []string{"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=core.excludesFile", "GIT_CONFIG_VALUE_0=" + joinGitPath(in.checkout, initialExcludeFile)}
	return repository{Git: openRepository(in.Env, workTree, gitDir).With(excludes...), name: name, gitDir: gitDir}
}

func (in *inspector) add(repo repository, item Item) {
	item.Repository, item.gitDir = repo.name, repo.gitDir
	if in.baseline[item.computeKey()] || in.baseline[Item{Kind: generatedPath, Repository: repo.name, Path: item.Path}.computeKey()] {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.items = append(in.items, item)
}

// addError records that relativePath could not be inspected, if err is set.
func (in *inspector) addError(repo repository, relativePath string, err error) {
	if err != nil {
		in.add(repo, Item{Kind: Unreadable, Path: relativePath, Detail: err.Error()})
	}
}

func (in *inspector) inspect(ctx context.Context) (inventory Inventory, err error) {
	top := in.newRepository(in.checkout, joinGitPath(in.checkout))
	if in.OwnChangesOnly {
		inventory.Head, err = in.inspectWorkTree(ctx, top, string(in.Start))
		inventory.Items = slices.DeleteFunc(in.items, func(item Item) bool { return !item.IsOwnChange() })
		return inventory, cmp.Or(err, ctx.Err())
	}
	var nested []string
	var group errgroup.Group
	group.Go(func() (err error) {
		inventory.Head, err = in.inspectWorkTree(ctx, top, string(in.Start))
		return err
	})
	group.Go(func() error {
		in.addError(top, ".git", in.inspectHistory(ctx, top))
		return nil
	})
	in.walk(ctx, top, ".", func(relativePath string, entry fs.DirEntry) bool {
		if entry.Name() == ".git" && relativePath != ".git" && !isEmptyFile(entry) {
			nested = append(nested, filepath.Join(in.checkout, filepath.Dir(relativePath)))
		}
		return true
	})
	for _, sibling := range in.Siblings {
		nested = append(nested, in.inspectSibling(ctx, top, sibling)...)
	}
	if err := group.Wait(); err != nil {
		return inventory, err
	}
	in.visited[top.gitDir] = true
	for _, workTree := range nested {
		in.inspectNested(ctx, workTree)
	}
	in.inspectAttached(ctx, top.gitDir)
	inventory.Items = dropCachedLFSObjects(in.items)
	slices.SortStableFunc(inventory.Items, func(a, b Item) int {
		return cmp.Or(cmp.Compare(a.Repository, b.Repository), cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Path, b.Path))
	})
	return inventory, ctx.Err()
}

// inspectSibling adds the files at and below relativePath that are in no repository, and returns the repositories.
func (in *inspector) inspectSibling(ctx context.Context, top repository, relativePath string) (workTrees []string) {
	visit := func(relativePath string, entry fs.DirEntry) bool {
		switch filePath := filepath.Join(in.checkout, relativePath); {
		case isCacheRoot(filePath):
		case entry.IsDir() && exists(filepath.Join(filePath, ".git")):
			workTrees = append(workTrees, filePath)
		case entry.Type().IsRegular() && !isEmptyFile(entry):
			in.addFile(top, Item{Kind: SiblingFile, Path: relativePath})
		default:
			return true
		}
		return false
	}
	info, err := os.Lstat(filepath.Join(in.checkout, relativePath))
	if in.addError(top, relativePath, err); err == nil && visit(relativePath, fs.FileInfoToDirEntry(info)) && info.IsDir() {
		in.walk(ctx, top, relativePath, visit)
	}
	return workTrees
}

// inspectNested inspects a submodule, a linked worktree or any other repository.
func (in *inspector) inspectNested(ctx context.Context, workTree string) {
	repo := in.newRepository(workTree, filepath.Join(workTree, ".git"))
	directories, err := repo.Lines(ctx, nil, "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir")
	if err != nil || len(directories) != 2 {
		in.addError(repo, ".git", cmp.Or(err, fs.ErrInvalid))
		return
	}
	gitDir, commonDir := directories[0], directories[1]
	if in.visited[gitDir] {
		return
	}
	repo = in.newRepository(workTree, gitDir)
	_, err = in.inspectWorkTree(ctx, repo, "HEAD")
	in.addError(repo, ".", err)
	if in.isRemoved(commonDir) {
		in.inspectGitDir(ctx, in.newRepository(workTree, commonDir))
	}
	in.visited[gitDir] = true
}

// isRemoved reports whether filePath goes when the checkout does.
func (in *inspector) isRemoved(filePath string) bool {
	return slices.ContainsFunc(append([]string{"."}, in.Siblings...), func(root string) bool {
		return strings.HasPrefix(filePath+"/", filepath.Join(in.checkout, root)+"/")
	})
}

func (in *inspector) inspectGitDir(ctx context.Context, repo repository) {
	if !in.visited[repo.gitDir] {
		in.visited[repo.gitDir] = true
		in.addError(repo, ".git", in.inspectHistory(ctx, repo))
		in.inspectAttached(ctx, repo.gitDir)
	}
}

// inspectAttached inspects what only gitDir knows of: linked worktrees outside the checkout, and submodules that were deinitialized.
func (in *inspector) inspectAttached(ctx context.Context, gitDir string) {
	links, _ := fs.Glob(os.DirFS(gitDir), "worktrees/*/gitdir")
	for _, link := range links {
		text, _ := os.ReadFile(filepath.Join(gitDir, link))
		if dotGit := resolvePath(filepath.Join(gitDir, filepath.Dir(link)), strings.TrimSuffix(string(text), "\n")); exists(dotGit) {
			in.inspectNested(ctx, filepath.Dir(dotGit))
		}
	}
	_ = filepath.WalkDir(filepath.Join(gitDir, "modules"), func(directory string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && exists(filepath.Join(directory, "HEAD")) && exists(filepath.Join(directory, "objects")) {
			in.inspectGitDir(ctx, in.newRepository(directory, directory))
			return fs.SkipDir
		}
		return nil
	})
}

// resolvePath returns target, which git may have written relative to directory, as an absolute path.
func resolvePath(directory, target string) string {
	if filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(directory, target)
}

// isEmptyFile detects a marker, such as the .git with which a tool keeps git from searching above its cache.
func isEmptyFile(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.Mode().IsRegular() && info.Size() == 0
}

// walk visits each entry below directory, which is relative to repo. It enters a directory other than .git if visit returns true.
func (in *inspector) walk(ctx context.Context, repo repository, directory string, visit func(relativePath string, entry fs.DirEntry) bool) {
	entries, err := os.ReadDir(filepath.Join(repo.Dir, directory))
	in.addError(repo, directory, err)
	for _, entry := range entries {
		if relativePath := filepath.Join(directory, entry.Name()); ctx.Err() == nil && visit(relativePath, entry) && entry.IsDir() && entry.Name() != ".git" {
			in.walk(ctx, repo, relativePath, visit)
		}
	}
}
