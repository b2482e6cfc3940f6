package forge

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// FetchBase fetches the route's base branch into the repository in gitDir. It writes a thin pack to pack, with the history
// of base less that of the repository's HEAD. If a force push has removed base from the branch, it returns a *Refusal.
func FetchBase(ctx context.Context, route Route, token, gitDir string, base protocol.Commit, pack io.Writer) error {
	repo := openRepository(gitDir, token)
	if _, err := repo.Run(ctx, nil, "fetch", "--quiet", "--no-tags", "--no-auto-maintenance", "--recurse-submodules=no",
		"--", route.getCloneURL(route.Base), "refs/heads/"+route.Base.Name); err != nil {
		return err
	}
	if _, err := repo.Run(ctx, nil, "merge-base", "--is-ancestor", string(base), "FETCH_HEAD"); err != nil {
		return &Refusal{Cause: fmt.Sprintf("the branch %s does not contain %s: %v", route.Base.Name, base.Short(), err), Obstacle: protocol.ObstacleBaseMoved}
	}
	return repo.Pipe(ctx, strings.NewReader(string(base)+"\n^HEAD\n"), pack, "pack-objects", "--revs", "--thin", "--delta-base-offset", "--stdout", "-q")
}
