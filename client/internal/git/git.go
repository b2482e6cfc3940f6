// Package git queries the user's repository, with the user's git configuration.
package git

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// Git is the directory and environment in which git runs. The zero value has those of this process.
type Git struct {
	Dir string
	// Env, if nil, is this process's environment.
	Env []string
}

// locatorVariables select a repository regardless of the current directory. git sets some of them for a hook.
var locatorVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY",
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_PREFIX", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_CONFIG",
}

// With returns g with the additional environment variables env. The result's Env is a copy, and never nil.
func (g Git) With(env ...string) Git {
	if g.Env == nil {
		g.Env = os.Environ()
	}
	g.Env = append(append([]string{}, g.Env...), env...)
	return g
}

// Environ returns a copy of g's environment without locatorVariables. It is never nil.
func (g Git) Environ() []string {
	return slices.DeleteFunc(g.With().Env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(locatorVariables, name)
	})
}

// Getenv returns the value of the variable name in g's environment, or "".
func (g Git) Getenv(name string) string { return subprocess.Getenv(g.Env, name) }

// In returns a Git for the repository that contains dir, with g.Environ as its environment.
func (g Git) In(dir string) Git { return Git{Dir: dir, Env: g.Environ()} }

// CreateScratch creates a repository in dir that ignores the user's configuration. It inherits only PATH from g.
func (g Git) CreateScratch(ctx context.Context, dir string) (Git, error) {
	scratch := Git{Dir: dir, Env: []string{"PATH=" + g.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1"}}.With(subprocess.GitFormatEnvironment...)
	_, err := scratch.Text(ctx, "init", "--quiet", "--template=")
	return scratch, err
}

// Environ is Git.Environ for this process's environment.
func Environ() []string { return Git{}.Environ() }

// In is Git.In for this process's environment.
func In(dir string) Git { return Git{}.In(dir) }

// Scratch is Git.CreateScratch for this process's environment.
func Scratch(ctx context.Context, dir string) (Git, error) { return Git{}.CreateScratch(ctx, dir) }

func (g Git) newRunner() subprocess.Git {
	// A query must not rewrite an index, or start a file watcher that outlives the command.
	return subprocess.Git{Dir: g.Dir, Env: g.Env, Options: []string{"--no-optional-locks", "--no-replace-objects", "-c", "core.fsmonitor="}}
}

// Run connects git to stdin and stdout, either of which may be nil. It returns ctx.Err() after a cancellation,
// protocol.PolicyUnmet if git is not installed, and a *subprocess.GitError for any other failure.
func (g Git) Run(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	switch err := g.newRunner().Run(ctx, stdin, stdout, args...); {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return protocol.Errorf(protocol.PolicyUnmet, "git is not on PATH").WithNext("install git %s or later", protocol.MinGitVersion)
	default:
		return err
	}
}

// ContainsText reports whether a file of commit contains value. It is false for a value with a line break or a NUL.
func (g Git) ContainsText(ctx context.Context, commit protocol.Commit, value []byte) bool {
	return g.newRunner().ContainsText(ctx, string(commit), value)
}

// Text returns git's output without its last newline.
func (g Git) Text(ctx context.Context, args ...string) (string, error) {
	var output strings.Builder
	err := g.Run(ctx, nil, &output, args...)
	return strings.TrimSuffix(output.String(), "\n"), err
}

// Stream returns a reader of git's standard output. Read returns git's error, and Close makes git's next write fail.
func (g Git) Stream(ctx context.Context, stdin io.Reader, args ...string) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(g.Run(ctx, stdin, writer, args...)) }()
	return reader
}

// Lines writes each element of input as one line to git, and returns the lines of its output.
func (g Git) Lines(ctx context.Context, input []string, args ...string) ([]string, error) {
	var stdin, stdout strings.Builder
	for _, line := range input {
		stdin.WriteString(line + "\n")
	}
	err := g.Run(ctx, strings.NewReader(stdin.String()), &stdout, args...)
	return strings.FieldsFunc(stdout.String(), func(r rune) bool { return r == '\n' }), err
}

// CheckVersion refuses a git that is older than protocol.MinGitVersion.
func CheckVersion(ctx context.Context) error {
	output, err := Git{Dir: "/", Env: Environ()}.Text(ctx, "version")
	if err != nil {
		return err
	}
	return protocol.CheckGitVersion(output)
}

// Names returns the output of a command that terminates each name with a NUL.
func (g Git) Names(ctx context.Context, args ...string) ([]string, error) {
	output, err := g.Text(ctx, args...)
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 }), err
}

// Commit returns the id of the commit that revision names, or protocol.InvalidInput.
func (g Git) Commit(ctx context.Context, revision string) (protocol.Commit, error) {
	id, err := g.Text(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return "", protocol.Invalid("%s names no commit in this repository", revision).WithNext("make a first commit, or name one that exists")
	}
	if err == nil && len(id) != 40 {
		return "", protocol.Errorf(protocol.PolicyUnmet, "this repository has SHA-256 object ids, which the authority does not support").
			WithNext("use a SHA-1 repository, which git init --object-format=sha1 creates")
	}
	return protocol.Commit(id), err
}

// CommonDir returns the absolute path of the directory that all worktrees of the repository share.
func (g Git) CommonDir(ctx context.Context) (string, error) {
	dir, err := g.Text(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return "", protocol.Invalid("this is not a git repository that you can use: %v", err).WithNext("change to one, or create one with git init")
	}
	return dir, err
}

// Top returns the root directory of the working tree, or "" in a bare repository.
func (g Git) Top(ctx context.Context) string {
	top, _ := g.Text(ctx, "rev-parse", "--show-toplevel")
	return top
}

// LocateCheckout returns a Git at the root of the innermost repository around the current directory that contains the
// commit base, which skips submodules and nested repositories. If none contains base, it returns the innermost.
func LocateCheckout(ctx context.Context, base protocol.Commit) Git {
	innermost := Git{Dir: Git{}.Top(ctx)}
	for repo := innermost; repo.Dir != ""; {
		if _, err := repo.Text(ctx, "cat-file", "-e", string(base)); err == nil {
			return repo
		}
		parent := Git{Dir: filepath.Dir(repo.Dir)}.Top(ctx)
		if len(parent) >= len(repo.Dir) {
			break
		}
		repo.Dir = parent
	}
	return innermost
}

// GetBranch returns the branch that HEAD is on, or "".
func (g Git) GetBranch(ctx context.Context) string {
	ref, _ := g.Text(ctx, "symbolic-ref", "--quiet", "HEAD")
	return strings.TrimPrefix(ref, "refs/heads/")
}

// HasBranch reports whether name is exactly that of a local branch.
func (g Git) HasBranch(ctx context.Context, name string) bool {
	_, err := g.Text(ctx, "show-ref", "--verify", "--quiet", "refs/heads/"+name)
	return err == nil
}
