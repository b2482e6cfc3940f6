package submit

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/internal/input"
)

// commit is for a model whose host's sandbox keeps it from writing to .git.
// This runs outside that sandbox, so it runs no hook that the model could have edited.
func (r *Request) commit(ctx context.Context, repo git.Git) error {
	changes, err := repo.Names(ctx, "ls-files", "-z", "--modified", "--others", "--exclude-standard", "--deduplicate", "-t")
	if err != nil {
		return err
	}
	var paths strings.Builder
	for _, change := range changes {
		tag, path, _ := strings.Cut(change, " ")
		if tag != "?" || !slices.ContainsFunc(r.Artifacts, func(artifact string) bool { return isSameFile(artifact, filepath.Join(repo.Dir, path)) }) {
			paths.WriteString(path + "\x00")
		}
	}
	noHooks := func(args ...string) []string { return append([]string{"-c", "core.hooksPath=/dev/null"}, args...) }
	if err := repo.Run(ctx, strings.NewReader(paths.String()), nil, noHooks("update-index", "--add", "--remove", "--replace", "-z", "--stdin")...); err != nil {
		return err
	}
	if staged, err := repo.Text(ctx, "diff-index", "--cached", "--name-only", "HEAD", "--"); err != nil || staged == "" {
		return err
	}
	return repo.Run(ctx, strings.NewReader(r.CommitMessage), nil, noHooks("commit", "--quiet", "--no-gpg-sign", "--file", "-")...)
}

func isSameFile(a, b string) bool {
	a, _ = input.Locate(a)
	b, _ = input.Locate(b)
	return a == b
}
