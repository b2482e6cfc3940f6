// Package candidate fetches an attempt's commit, into a branch or for a diff.
package candidate

import (
	"cmp"
	"context"
	"io"
	"math"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// GetCurrent returns the candidate of status. Before the first submission that is the base.
func GetCurrent(status *protocol.Status) protocol.Candidate {
	return protocol.Candidate{Head: cmp.Or(status.Head, status.BaseHead), CandidateGeneration: status.ResultCandidateGeneration}
}

// Selector selects one of an attempt's commits. The zero value is its latest candidate or, without one, its snapshot.
type Selector struct {
	Generation int
	IsSnapshot bool
}

// Commit is a candidate or a snapshot.
type Commit struct {
	AttemptID  protocol.AttemptID `json:"attempt_id"`
	State      protocol.State     `json:"state"`
	Base       protocol.Commit    `json:"base_head"`
	Head       protocol.Commit    `json:"head"`
	IsSnapshot bool               `json:"snapshot"`
	// HasSnapshot is set if the attempt has one, whether or not it was selected.
	HasSnapshot bool `json:"-"`

	attempt    *client.Attempt
	origin     protocol.Commit
	generation int
}

// Find returns the commit of attempt that selector names.
func Find(ctx context.Context, attempt *client.Attempt, selector Selector) (*Commit, error) {
	status, err := attempt.GetCandidateStatus(ctx, selector.Generation)
	if err != nil {
		return nil, err
	}
	commit := &Commit{
		AttemptID: attempt.ID, State: status.State, Base: status.BaseHead, Head: status.Head, HasSnapshot: status.Snapshot != "",
		attempt: attempt, origin: status.OriginHead, generation: status.ResultCandidateGeneration,
	}
	if commit.IsSnapshot = selector.IsSnapshot || (status.Head == "" || status.Cause == protocol.NoChanges) && commit.HasSnapshot; commit.IsSnapshot {
		commit.Head = status.Snapshot
	}
	return commit, nil
}

// fetchObjects adds the objects of c to repo, and no ref.
func (c *Commit) fetchObjects(ctx context.Context, repo git.Git) error {
	pack, err := linuxsec.UnnamedFile("")
	if err != nil {
		return err
	}
	defer pack.Close()
	request := protocol.CheckoutRequest{CandidateGeneration: c.generation, Snapshot: c.IsSnapshot, HaveBase: hasCommit(ctx, repo, c.Base)}
	request.HaveOrigin = !request.HaveBase && c.origin != "" && hasCommit(ctx, repo, c.origin)
	if _, err := c.attempt.FetchCheckout(ctx, request, pack); err != nil {
		return err
	}
	// From a subdirectory, index-pack would otherwise make a new .git there and put the pack in it.
	gitDir, err := repo.CommonDir(ctx)
	if err != nil {
		return err
	}
	return repo.Run(ctx, io.NewSectionReader(pack, 0, math.MaxInt64), nil, "--git-dir="+gitDir, "index-pack", "--stdin", "--fix-thin")
}

func hasCommit(ctx context.Context, repo git.Git, id protocol.Commit) bool {
	_, err := repo.Commit(ctx, string(id))
	return err == nil
}

// GetDefaultBranch returns the branch name for c if the user gives none.
func (c *Commit) GetDefaultBranch() string {
	if c.IsSnapshot {
		return "ace/" + string(c.AttemptID) + "-snapshot"
	}
	return "ace/" + string(c.AttemptID)
}

// CreateBranch fetches c into repo as branch. It returns Conflict if branch exists at another commit.
func (c *Commit) CreateBranch(ctx context.Context, repo git.Git, branch string) error {
	ref := "refs/heads/" + branch
	if _, err := repo.Text(ctx, "check-ref-format", ref); err != nil || branch[0] == '-' || branch == "HEAD" {
		return protocol.Invalid("%q cannot be the name of a branch", branch).WithNext("choose another with --branch")
	}
	if existing, err := repo.Commit(ctx, ref); err == nil && existing != c.Head {
		return protocol.Errorf(protocol.Conflict, "the branch %s exists, and is at %s", branch, existing.Short()).WithNext("choose another name with --branch")
	} else if err == nil {
		return nil
	}
	if err := c.fetchObjects(ctx, repo); err != nil {
		return err
	}
	// A branch must not name a commit whose history is incomplete.
	if _, err := repo.Text(ctx, "rev-list", "--objects", "--quiet", string(c.Head), "--not", "--all"); err != nil {
		return protocol.Invalid("this repository lacks history that %s needs", c.Head.Short()).WithNext("fetch the base %s first", cmp.Or(c.origin, c.Base).Short())
	}
	// The empty old value makes this fail if the branch has been created meanwhile.
	_, err := repo.Text(ctx, "update-ref", "-m", "ace-assign candidate fetch", ref, string(c.Head), "")
	return err
}
