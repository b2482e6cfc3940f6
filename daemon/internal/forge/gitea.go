package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"

	"github.com/ace-authority/ace/protocol"
)

// draftPrefix is how Gitea and Forgejo tell a draft: by the start of its title.
const draftPrefix = "WIP: "

// giteaPageSize is the most that a server gives by default.
const giteaPageSize = 50

type giteaProvider struct {
	route Route
	token string
}

// api makes no request, and cannot fail with these options. The SDK takes a context only for a whole client.
func (g *giteaProvider) api(ctx context.Context) *gitea.Client {
	client, _ := gitea.NewClient(g.route.URL, gitea.SetGiteaVersion(""), gitea.SetContext(ctx), gitea.SetToken(g.token), gitea.SetHTTPClient(httpClient(g.token)))
	return client
}

func (g *giteaProvider) CheckTitle(title string) error {
	if upper := strings.ToUpper(title); strings.HasPrefix(upper, "WIP:") || strings.HasPrefix(upper, "[WIP]") {
		return protocol.Invalid("on this forge a title that starts with WIP marks a draft, so it could never be ready").WithNext("give another with --title")
	}
	return nil
}

func (g *giteaProvider) pull(found *gitea.PullRequest) Pull {
	pull := Pull{
		PullRequest: protocol.PullRequest{Number: found.Index, URL: found.HTMLURL, Open: found.State == gitea.StateOpen, Merged: found.HasMerged},
		Text:        Text{found.Title, found.Body}, Checking: !found.Mergeable,
	}
	pull.Title, pull.Draft = strings.CutPrefix(found.Title, draftPrefix)
	pull.Draft = pull.Draft || found.Draft
	on := func(end *gitea.PRBranchInfo, branch Branch) bool {
		// The label keeps the name of a branch that has been deleted.
		return end != nil && end.Repository != nil && branch.In(end.Repository.FullName) && (end.Ref == branch.Name || !pull.Open && end.Name == branch.Name)
	}
	if pull.FromHead, pull.ToBase = on(found.Head, g.route.Head), on(found.Base, g.route.Base); found.Head != nil {
		pull.Head = protocol.Commit(found.Head.Sha)
	}
	if found.MergedCommitID != nil {
		pull.MergeCommit = protocol.Commit(*found.MergedCommitID)
	}
	return pull
}

func (g *giteaProvider) Find(ctx context.Context, since time.Time) ([]Pull, error) {
	pulls, err := g.list(ctx, gitea.StateOpen, "oldest", time.Time{})
	if err != nil || since.IsZero() {
		return pulls, err
	}
	closed, err := g.list(ctx, gitea.StateClosed, "recentupdate", since)
	return append(pulls, closed...), err
}

// list has to filter here, as the API cannot by head.
func (g *giteaProvider) list(ctx context.Context, state gitea.StateType, order string, since time.Time) (pulls []Pull, err error) {
	err = eachPage(func(page int) (int, error) {
		options := gitea.ListPullRequestsOptions{ListOptions: gitea.ListOptions{Page: page, PageSize: giteaPageSize}, State: state, Sort: order}
		found, response, err := g.api(ctx).ListRepoPullRequests(g.route.Base.Owner, g.route.Base.Repository, options)
		if err != nil {
			return 0, err
		}
		for _, one := range found {
			if one == nil {
				continue // The server could not describe it.
			}
			if one.Updated != nil && one.Updated.Before(since) {
				return 0, nil
			}
			if pull := g.pull(one); pull.FromHead && pull.ToBase {
				pulls = append(pulls, pull)
			}
		}
		return response.NextPage, nil
	})
	return pulls, err
}

func (g *giteaProvider) Get(ctx context.Context, number int64) (Pull, error) {
	base := g.route.Base
	found, _, err := g.api(ctx).GetPullRequest(base.Owner, base.Repository, number)
	if err != nil {
		return Pull{}, err
	}
	pull := g.pull(found)
	if !pull.Merged {
		return pull, nil
	}
	// The API shows where the branch is now. This ref stays at what was merged.
	name := fmt.Sprintf("pull/%d/head", number)
	refs, _, err := g.api(ctx).GetRepoRefs(base.Owner, base.Repository, name)
	for _, ref := range refs {
		if ref.Ref == "refs/"+name && ref.Object != nil {
			pull.Head = protocol.Commit(ref.Object.SHA)
			return pull, nil
		}
	}
	return Pull{}, errors.Join(fmt.Errorf("the forge does not show refs/%s", name), err)
}

func (g *giteaProvider) Reviews(ctx context.Context, number int64) (reviews []protocol.ForgeReview, err error) {
	err = eachPage(func(page int) (int, error) {
		options := gitea.ListPullReviewsOptions{ListOptions: gitea.ListOptions{Page: page, PageSize: giteaPageSize}}
		found, _, err := g.api(ctx).ListPullReviews(g.route.Base.Owner, g.route.Base.Repository, number, options)
		for _, one := range found {
			review := protocol.ForgeReview{State: string(one.State), Head: protocol.Commit(one.CommitID), Body: one.Body}
			if one.Reviewer != nil {
				review.Author = one.Reviewer.UserName
			}
			reviews = append(reviews, review)
		}
		// This list has no Link header, so only an empty page ends it.
		if len(found) == 0 {
			return 0, err
		}
		return page + 1, err
	})
	return reviews, err
}

func (g *giteaProvider) Create(ctx context.Context, text Text) (Pull, error) {
	options := gitea.CreatePullRequestOption{Head: g.route.head(), Base: g.route.Base.Name, Title: draftPrefix + text.Title, Body: text.Body}
	created, _, err := g.api(ctx).CreatePullRequest(g.route.Base.Owner, g.route.Base.Repository, options)
	if err != nil {
		return Pull{}, err
	}
	return g.pull(created), nil
}

func (g *giteaProvider) Edit(ctx context.Context, pull Pull, text Text) error {
	if pull.Draft {
		text.Title = draftPrefix + text.Title
	}
	return g.edit(ctx, pull, gitea.EditPullRequestOption{Title: text.Title, Body: &text.Body})
}

func (g *giteaProvider) Ready(ctx context.Context, pull Pull) error {
	if g.CheckTitle(pull.Title) != nil {
		return &Refusal{Cause: "somebody has marked the title as a draft's on the forge; set it again with the update operation"}
	}
	return g.edit(ctx, pull, gitea.EditPullRequestOption{Title: pull.Title})
}

func (g *giteaProvider) edit(ctx context.Context, pull Pull, options gitea.EditPullRequestOption) error {
	_, _, err := g.api(ctx).EditPullRequest(g.route.Base.Owner, g.route.Base.Repository, pull.Number, options)
	return err
}

// Merge asks again only after the refusal that says that the forge's own check of the pull request is not over.
// A change of its base starts such a check.
func (g *giteaProvider) Merge(ctx context.Context, pull Pull, head protocol.Commit, method string) error {
	options := gitea.MergePullRequestOption{Style: gitea.MergeStyle(method), HeadCommitId: string(head)}
	var err error
	Await(ctx, func() bool {
		if err != nil {
			now, unread := g.Get(ctx, pull.Number)
			if unread != nil {
				return false
			}
			if err = g.route.CheckBase(now); err != nil {
				return true
			}
		}
		_, _, err = g.api(ctx).MergePullRequest(g.route.Base.Owner, g.route.Base.Repository, pull.Number, options)
		refusal, refused := errors.AsType[*Refusal](err)
		return !refused || refusal.Status != http.StatusMethodNotAllowed || !strings.Contains(refusal.Cause, "try again later")
	})
	return classifyRefusal(err, giteaMergeRefusals)
}
