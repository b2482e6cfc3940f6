package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// sourceRepository is the user's repository or one of its submodules. top is not absolute if there is no working tree.
type sourceRepository struct{ top, gitDir string }

func (r sourceRepository) hasFile(name string) bool {
	return filepath.IsAbs(r.top) && exists(filepath.Join(r.top, name))
}

// locateSubmodule returns the submodule of parent at path.
func (s *Source) locateSubmodule(ctx context.Context, parent sourceRepository, path string) sourceRepository {
	submodule := sourceRepository{top: filepath.Join(parent.top, path), gitDir: filepath.Join(parent.gitDir, "modules", path)}
	if submodule.hasFile(".git") {
		submodule.gitDir, _ = s.repo.In(submodule.top).CommonDir(ctx)
	}
	return submodule
}

// FindSubmodules finds the submodules of the user's working tree, at any depth, from which a checkout can borrow objects.
func (s *Source) FindSubmodules(ctx context.Context) {
	s.alternateGitDirs = nil
	visited := []string{s.GitDir}
	for queue := []sourceRepository{{top: s.Top, gitDir: s.GitDir}}; len(queue) > 0; queue = queue[1:] {
		if !queue[0].hasFile(".gitmodules") {
			continue
		}
		// After a failure, Populate copies the objects.
		settings, _ := s.repo.In(queue[0].top).Names(ctx, "config", "-z", "--file", ".gitmodules", "--get-regexp", `^submodule\..*\.path$`)
		for _, setting := range settings {
			_, path, _ := strings.Cut(setting, "\n")
			if !filepath.IsLocal(path) {
				continue
			}
			submodule := s.locateSubmodule(ctx, queue[0], path)
			if submodule.gitDir == "" || slices.Contains(visited, submodule.gitDir) {
				continue
			}
			visited, queue = append(visited, submodule.gitDir), append(queue, submodule)
			if canBeAlternate(submodule.gitDir) {
				s.alternateGitDirs = append(s.alternateGitDirs, submodule.gitDir)
			}
		}
	}
}

// canBeAlternate reports whether gitDir has an object directory that is self-sufficient, and from which git clone can borrow.
func canBeAlternate(gitDir string) bool {
	return exists(filepath.Join(gitDir, "objects")) && readAlternate(gitDir) == "" && !exists(filepath.Join(gitDir, "shallow"))
}

// CreateAliases gives checkout, which need not exist yet, an alias for each submodule that FindSubmodules has found.
// Populate copies the objects of any other.
func (s *Source) CreateAliases(checkout string) error {
	for _, gitDir := range s.alternateGitDirs {
		if err := createAlias(joinSubmoduleAlias(checkout, gitDir), filepath.Join(gitDir, "objects")); err != nil {
			return err
		}
	}
	return nil
}

func joinSubmoduleAlias(checkout, sourceGitDir string) string {
	return filepath.Join(GetAliasDirectory(checkout), fmt.Sprintf("submodule-%.16s", protocol.Sum([]byte(sourceGitDir)).String()))
}

func (p populator) populateSubmodule(ctx context.Context, directory string, source sourceRepository, commit string) error {
	if _, err := p.repo.In(directory).Text(ctx, "--git-dir", source.gitDir, "--work-tree", directory, "cat-file", "-e", commit+"^{commit}"); err != nil {
		p.onNote(fmt.Sprintf("note: the submodule %s stays empty, as you do not have its commit %.12s; run git submodule update --init", source.top, commit))
		return ctx.Err()
	}
	if err := p.cloneSubmodule(ctx, directory, source.gitDir, commit); err != nil {
		return fmt.Errorf("fill the submodule %s: %w", source.top, err)
	}
	return p.populateRepository(ctx, directory, source)
}

// cloneSubmodule checks out commit in directory. The clone borrows through the alias of sourceGitDir, or else has copies.
func (p populator) cloneSubmodule(ctx context.Context, directory, sourceGitDir, commit string) error {
	repo := p.repo.In(directory).With(subprocess.GitFormatEnvironment...)
	runGit := func(args ...string) error {
		_, err := repo.Text(ctx, append([]string{"-c", "protocol.file.allow=always", "-c", "core.hooksPath=" + os.DevNull}, args...)...)
		return err
	}
	alias, transferOption := joinSubmoduleAlias(p.checkout, sourceGitDir), "--no-local"
	isBorrowed := exists(alias) && canBeAlternate(sourceGitDir)
	if isBorrowed {
		transferOption = "--shared"
	}
	err := runGit("clone", "--quiet", transferOption, "--no-checkout", "--template=", "--origin=origin", "--", sourceGitDir, ".")
	if err == nil {
		err = cmp.Or(runGit("remote", "remove", "origin"), Configure(directory, p.Identity, p.GetSettings(protocol.Local)))
	}
	switch {
	case err != nil:
	case isBorrowed:
		err = writeAlternate(joinGitPath(directory), alias)
	default:
		// No branch of the source need contain commit.
		err = runGit("-c", "protocol.version=2", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow", "--", sourceGitDir, commit)
	}
	if err == nil {
		// A filter of the user's could look for its program in the parent directory, which has a candidate's files.
		_, err = openRepository(p.repo.Env, directory, joinGitPath(directory)).Text(ctx, "checkout", "--quiet", "--detach", commit)
	}
	if err != nil || isBorrowed {
		return err
	}
	return p.excludeCopiedCommits(ctx, directory)
}

// excludeCopiedCommits adds the commits of the submodule in directory to the baseline.
func (p populator) excludeCopiedCommits(ctx context.Context, directory string) error {
	ids, err := p.repo.In(directory).Lines(ctx, nil, "rev-list", "--all", "--reflog")
	items := make([]Item, len(ids))
	for i, id := range ids {
		items[i] = Item{Kind: Commit, Repository: p.getRepositoryName(directory), ID: id}
	}
	return cmp.Or(err, appendBaseline(p.checkout, items))
}
