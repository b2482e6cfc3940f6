// Package forge speaks to the servers that take pull requests. It never repeats
// a write whose outcome it does not know.
package forge

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// Route is the identity of a pull request before it has a number.
type Route struct {
	URL        string
	Head, Base Branch
}

// Branch is one end of a route.
type Branch struct{ Owner, Repository, Name string }

// In reports whether the branch is that of the repository called OWNER/NAME.
func (b Branch) In(repository string) bool {
	return strings.EqualFold(repository, b.Owner+"/"+b.Repository)
}

// Digest identifies the route.
func (r Route) Digest() protocol.Digest {
	return protocol.Sum(fmt.Appendf(nil, "ace.route/v1\n%s\n%q\n%q", r.URL, r.Head, r.Base))
}

// head is how both APIs name the branch to pull from.
func (r Route) head() string {
	if r.Head.In(r.Base.Owner + "/" + r.Base.Repository) {
		return r.Head.Name
	}
	return r.Head.Owner + ":" + r.Head.Name
}

// Text is what a pull request says.
type Text struct{ Title, Body string }

// Says compares two texts, and overlooks what forges do to line ends.
func (t Text) Says(other Text) bool {
	normal := func(body string) string { return strings.TrimSpace(strings.ReplaceAll(body, "\r\n", "\n")) }
	return t.Title == other.Title && normal(t.Body) == normal(other.Body)
}

// Pull is a pull request as the forge shows it.
type Pull struct {
	protocol.PullRequest
	Text
	// FromHead and ToBase say which of its ends are the route's.
	FromHead, ToBase bool
	// Checking is set while the forge may still be working out whether it can be merged.
	Checking bool

	nodeID string
}

// BaseBranch is the current state of a route's base branch.
type BaseBranch struct {
	Head protocol.Commit
	// requiredContexts names the checks that the branch's protection requires. On Gitea they are glob patterns.
	requiredContexts []string
}

// Provider is one forge's API, for one route.
type Provider interface {
	// CheckTitle refuses a title that would mean something to the forge.
	CheckTitle(title string) error
	// Find lists the route's open pull requests and, unless since is zero, those that were closed after it.
	Find(ctx context.Context, since time.Time) ([]Pull, error)
	Get(ctx context.Context, number int64) (Pull, error)
	Checks(ctx context.Context, head protocol.Commit) ([]protocol.ForgeCheck, error)
	Reviews(ctx context.Context, number int64) ([]protocol.ForgeReview, error)
	GetBaseBranch(ctx context.Context) (BaseBranch, error)
	// ListRequiredChecks returns the checks that base requires, with their normalized states on head.
	ListRequiredChecks(ctx context.Context, base BaseBranch, head protocol.Commit) ([]protocol.ForgeCheck, error)

	// Create makes a draft, and Edit leaves a draft one.
	Create(ctx context.Context, text Text) (Pull, error)
	Edit(ctx context.Context, pull Pull, text Text) error
	Ready(ctx context.Context, pull Pull) error
	// Merge has the forge itself refuse any head but that one.
	Merge(ctx context.Context, pull Pull, head protocol.Commit, method string) error
}

// New returns the provider of a valid policy's forge.
func New(provider string, route Route, token string) (Provider, error) {
	if provider == config.GitHub {
		return newGitHub(route, token)
	}
	return &giteaProvider{route, token}, nil
}

// CheckBase refuses to merge a pull request that somebody has pointed at another branch. No forge pins that as it does the head.
func (r Route) CheckBase(pull Pull) error {
	if pull.ToBase {
		return nil
	}
	return &Refusal{Cause: fmt.Sprintf("pull request %d no longer leads to %s; change that back on the forge", pull.Number, r.Base.Name)}
}

// maxPages keeps a server from leading a listing on for ever.
const maxPages = 400

// eachPage follows the numbers that the server's Link headers give, until visit returns zero.
func eachPage(visit func(page int) (next int, err error)) error {
	page := 1
	for range maxPages {
		next, err := visit(page)
		if err != nil || next == 0 {
			return err
		}
		page = next
	}
	return fmt.Errorf("a list has more than %d pages", maxPages)
}

// backgroundTimeout is how long a forge gets for what it does in the background.
const backgroundTimeout = 15 * time.Second

// Await calls done, less and less often, until it is satisfied or backgroundTimeout ends.
func Await(ctx context.Context, done func() bool) {
	ctx, cancel := context.WithTimeout(ctx, backgroundTimeout)
	defer cancel()
	for pause := 100 * time.Millisecond; !done(); pause = min(pause*3/2, 2*time.Second) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
