package forge

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v93/github"

	"github.com/ace-authority/ace/protocol"
)

const gitHubPageSize = 100

type gitHubProvider struct {
	route   Route
	api     *github.Client
	graphQL string
}

// getGitHubEndpoints returns the API addresses of the forge at webURL. Any host but github.com and SUB.ghe.com is an Enterprise Server.
func getGitHubEndpoints(webURL string) (rest, graphQL string) {
	host, isHTTPS := strings.CutPrefix(strings.ToLower(webURL), "https://")
	if isHTTPS && !strings.Contains(host, "/") && (host == "github.com" || strings.HasSuffix(host, ".ghe.com")) {
		return "https://api." + host + "/", "https://api." + host + "/graphql"
	}
	return webURL + "/api/v3/", webURL + "/api/graphql"
}

func newGitHub(route Route, token string) (*gitHubProvider, error) {
	rest, graphQL := getGitHubEndpoints(route.URL)
	api, err := github.NewClient(github.WithHTTPClient(httpClient(token)), github.WithAuthToken(token), github.WithURLs(&rest, &rest), github.WithDisableRateLimitCheck())
	return &gitHubProvider{route, api, graphQL}, err
}

func (*gitHubProvider) CheckTitle(string) error { return nil }

func (g *gitHubProvider) pull(found *github.PullRequest) Pull {
	on := func(end *github.PullRequestBranch, branch Branch) bool {
		return branch.In(end.GetRepo().GetFullName()) && end.GetRef() == branch.Name
	}
	pull := Pull{
		PullRequest: protocol.PullRequest{
			Number: int64(found.GetNumber()), URL: found.GetHTMLURL(), Head: protocol.Commit(found.GetHead().GetSHA()),
			Open: found.GetState() == "open", Draft: found.GetDraft(), Merged: found.MergedAt != nil,
		},
		Text: Text{found.GetTitle(), found.GetBody()}, FromHead: on(found.GetHead(), g.route.Head), ToBase: on(found.GetBase(), g.route.Base),
		Checking: found.Mergeable == nil, nodeID: found.GetNodeID(),
	}
	// Until it is merged, that field names a trial merge.
	if pull.Merged {
		pull.MergeCommit = protocol.Commit(found.GetMergeCommitSHA())
	}
	return pull
}

func (g *gitHubProvider) Find(ctx context.Context, since time.Time) (pulls []Pull, err error) {
	options := &github.PullRequestListOptions{State: "all", Head: g.route.Head.Owner + ":" + g.route.Head.Name, Base: g.route.Base.Name, Direction: "asc"}
	err = eachPage(func(page int) (int, error) {
		options.ListOptions = github.ListOptions{Page: page, PerPage: gitHubPageSize}
		found, response, err := g.api.PullRequests.List(ctx, g.route.Base.Owner, g.route.Base.Repository, options)
		if err != nil {
			return 0, err
		}
		for _, one := range found {
			if pull := g.pull(one); pull.FromHead && pull.ToBase && (pull.Open || !since.IsZero() && one.GetClosedAt().After(since)) {
				pulls = append(pulls, pull)
			}
		}
		return response.NextPage, nil
	})
	return pulls, err
}

func (g *gitHubProvider) Get(ctx context.Context, number int64) (Pull, error) {
	found, _, err := g.api.PullRequests.Get(ctx, g.route.Base.Owner, g.route.Base.Repository, int(number))
	if err != nil {
		return Pull{}, err
	}
	return g.pull(found), nil
}

func (g *gitHubProvider) Reviews(ctx context.Context, number int64) (reviews []protocol.ForgeReview, err error) {
	err = eachPage(func(page int) (int, error) {
		found, response, err := g.api.PullRequests.ListReviews(ctx, g.route.Base.Owner, g.route.Base.Repository, int(number), &github.ListOptions{Page: page, PerPage: gitHubPageSize})
		if err != nil {
			return 0, err
		}
		for _, one := range found {
			reviews = append(reviews, protocol.ForgeReview{Author: one.GetUser().GetLogin(), State: one.GetState(), Head: protocol.Commit(one.GetCommitID()), Body: one.GetBody()})
		}
		return response.NextPage, nil
	})
	return reviews, err
}

func (g *gitHubProvider) Create(ctx context.Context, text Text) (Pull, error) {
	head, base := g.route.Head, g.route.Base
	request := github.CreatePullRequest{Title: &text.Title, Body: &text.Body, Head: g.route.head(), Base: base.Name, Draft: new(true)}
	if head.Owner == base.Owner && head.Repository != base.Repository {
		request.HeadRepo = &head.Repository
	}
	created, _, err := g.api.PullRequests.Create(ctx, base.Owner, base.Repository, request)
	if err != nil {
		return Pull{}, err
	}
	return g.pull(created), nil
}

func (g *gitHubProvider) Edit(ctx context.Context, pull Pull, text Text) error {
	_, _, err := g.api.PullRequests.Edit(ctx, g.route.Base.Owner, g.route.Base.Repository, int(pull.Number), &github.PullRequest{Title: &text.Title, Body: &text.Body})
	return err
}

// Ready is not in the REST API.
func (g *gitHubProvider) Ready(ctx context.Context, pull Pull) error {
	request, err := g.api.NewRequest(ctx, http.MethodPost, g.graphQL, struct {
		Query     string            `json:"query"`
		Variables map[string]string `json:"variables"`
	}{`mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { isDraft } } }`, map[string]string{"id": pull.nodeID}})
	if err != nil {
		return err
	}
	var reply struct {
		Errors []struct{ Type, Message string }
	}
	if _, err := g.api.Do(request, &reply); err != nil || len(reply.Errors) == 0 {
		return err
	}
	// GraphQL answers 200 whatever happened, also after an error halfway.
	first := reply.Errors[0]
	if slices.Contains([]string{"FORBIDDEN", "NOT_FOUND", "UNPROCESSABLE", "INSUFFICIENT_SCOPES", "RATE_LIMITED"}, first.Type) {
		return &Refusal{Cause: "the forge refused: " + first.Message}
	}
	return errors.New("the forge answered: " + first.Message)
}

func (g *gitHubProvider) Merge(ctx context.Context, pull Pull, head protocol.Commit, method string) error {
	options := &github.PullRequestOptions{SHA: string(head), MergeMethod: method}
	_, _, err := g.api.PullRequests.Merge(ctx, g.route.Base.Owner, g.route.Base.Repository, int(pull.Number), "", options)
	return classifyRefusal(err, gitHubMergeRefusals)
}
