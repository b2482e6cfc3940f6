package forge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// Push puts the route's head branch at exactly head, from the repository in gitDir. It replaces only
// a commit that is one of ours. Anybody else's stays in the branch's history, or the push is refused.
func Push(ctx context.Context, route Route, token, gitDir string, head protocol.Commit, ours []protocol.Commit) error {
	repo, address, ref := openRepository(gitDir, token), route.getCloneURL(route.Head), "refs/heads/"+route.Head.Name
	tip := func() (protocol.Commit, error) {
		out, err := repo.Run(ctx, nil, "ls-remote", "--", address, ref)
		for line := range strings.Lines(string(out)) {
			if id, found := strings.CutSuffix(line, "\t"+ref+"\n"); found {
				return protocol.Commit(id), err
			}
		}
		return "", err
	}
	before, err := tip()
	if err != nil {
		return &Refusal{Cause: err.Error()}
	}
	if before == head {
		return nil
	}
	args := []string{"push", "--porcelain"}
	if before == "" || slices.Contains(ours, before) {
		args = append(args, "--force-with-lease="+ref+":"+string(before))
	}
	out, err := repo.Run(ctx, nil, append(args, "--", address, string(head)+":"+ref)...)
	if err == nil {
		return nil
	}
	if _, verdict, found := strings.Cut(string(out), "rejected]"); found {
		reason, _, _ := strings.Cut(verdict, "\n")
		return &Refusal{Cause: fmt.Sprintf("the push to %s, which is at %q, was rejected%s: %v", route.Head.Name, before.Short(), reason, err)}
	}
	if after, _ := tip(); after == head {
		return nil
	}
	return err
}
