package launcher

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/secrets"
	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// checkoutSource is what the checkouts of one attempt get from the user's repository and environment.
type checkoutSource struct {
	*workspace.Source
	// privatePaths are copied into each checkout, and secrets are the values in them and in env.
	privatePaths []string
	secrets      []protocol.Secret
	env          map[string]string
	listTags     func() (protocol.Tags, error)
}

// getSource reads the repository once for each attempt, so that its worker and its review get the same.
func (l *Local) getSource(ctx context.Context, p *performer) (*checkoutSource, error) {
	if cached, isCached := l.sources.Load(p.AttemptID); isCached {
		return cached.(*checkoutSource), nil
	}
	source, repo, err := l.openWorktree(ctx, p)
	if err != nil {
		return nil, err
	}
	s := &checkoutSource{Source: source, env: buildEnvironment(repo.Environ())}
	s.listTags = sync.OnceValues(func() (protocol.Tags, error) { return workspace.ListTags(ctx, repo, p.Spec.Base, 0) })
	go s.listTags() //nolint:errcheck // populateCheckout gets the same result.
	if err := withholdCredentials(s.env, l.Layout); err != nil {
		return nil, err
	}
	if s.privatePaths, err = source.FindIncluded(ctx); err != nil {
		return nil, err
	}
	source.OmitIncluded(slices.Concat(p.Spec.HeldOutPaths, p.Spec.Sandbox.Hidden))
	if s.secrets, err = source.FindSecrets(); err != nil {
		return nil, err
	}
	source.FindSubmodules(ctx)
	l.sources.Store(p.AttemptID, s)
	return s, nil
}

// findSecrets caches nothing, because a notification may follow the attempt's cleanup. If the working tree cannot be
// read, it returns the secrets of the environment alone.
func (l *Local) findSecrets(ctx context.Context, p *performer) (found []protocol.Secret) {
	if cached, isCached := l.sources.Load(p.AttemptID); isCached {
		return cached.(*checkoutSource).secrets
	}
	source, _, err := l.openWorktree(ctx, p)
	if err == nil {
		_, err = source.FindIncluded(ctx)
	}
	if err == nil {
		found, err = source.FindSecrets()
	}
	if err != nil {
		return secrets.FindInEnvironment(p.environment)
	}
	return found
}

// openWorktree opens the working tree that the task was submitted from, if that belongs to this authority's repository,
// and otherwise the main one. So a copy of a repository never reads its original.
func (l *Local) openWorktree(ctx context.Context, p *performer) (source *workspace.Source, repo git.Git, err error) {
	gitDir, user := l.Layout.GitDir, git.Git{Dir: p.Spec.Worktree, Env: append([]string{}, p.environment...)}
	var candidates []git.Git
	if user.Dir != "" && linuxsec.Exists(user.Dir) && (user.Getenv("GIT_DIR") != "" || !hasOtherGitDirectory(user.Dir, gitDir)) {
		// The second is for a working tree that only GIT_DIR ties to its repository.
		candidates = append(candidates, user.In(user.Dir), user)
	}
	if filepath.Base(gitDir) == ".git" {
		candidates = append(candidates, user.In(filepath.Dir(gitDir)))
	}
	for _, repo = range append(candidates, user.In(gitDir).With("GIT_DIR="+gitDir)) {
		if source, err = workspace.OpenSource(ctx, repo); err == nil && isSameFile(source.GitDir, gitDir) {
			return source, repo, nil
		}
	}
	if err == nil {
		err = protocol.Errorf(protocol.PolicyUnmet, "%s is not a git common directory", gitDir).WithNext("check the repository with git rev-parse --git-common-dir")
	} else if errors.Is(err, protocol.InvalidInput) {
		// The repository was usable at submission, so the fault is not in the task, and the launch is tried again.
		err = failure.Errorf("%s", protocol.AsError(err, failure.Code).Message).WithNext("check that git status works in the repository")
	}
	return nil, repo, err
}

// hasOtherGitDirectory reports whether top is the main working tree of another repository than gitDir. It opens no file.
func hasOtherGitDirectory(top, gitDir string) bool {
	path := filepath.Join(top, ".git")
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && !isSameFile(path, gitDir)
}

func isSameFile(path, otherPath string) bool {
	info, err := os.Stat(path)
	otherInfo, otherErr := os.Stat(otherPath)
	return err == nil && otherErr == nil && os.SameFile(info, otherInfo)
}

// buildEnvironment returns entries, less what would make a command wait for a key press or sign a commit with the user's key.
func buildEnvironment(entries []string) map[string]string {
	env := map[string]string{}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	delete(env, "OLDPWD")
	delete(env, protocol.EnvAuthorityUID)
	maps.Copy(env, workspace.UnattendedEnvironment())
	env["GIT_CONFIG_PARAMETERS"] = strings.TrimSpace(env["GIT_CONFIG_PARAMETERS"] + " " + workspace.NoSigningParameters)
	return env
}
