package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/ace-authority/ace/protocol"
)

// Refusal is an error after which the request is known to have changed nothing.
type Refusal struct {
	// Status is zero if the request was not answered over HTTP.
	Status   int
	Cause    string
	Obstacle protocol.Obstacle
}

func (r *Refusal) Error() string { return r.Cause }

// IsRefusal reports whether err wraps a *Refusal. After any other error of a write, its outcome is unknown.
func IsRefusal(err error) bool {
	_, isRefusal := errors.AsType[*Refusal](err)
	return isRefusal
}

// refusalRule classifies the refusals whose message matches pattern. Neither API has error codes for a merge.
type refusalRule struct {
	pattern  string
	obstacle protocol.Obstacle
}

var giteaMergeRefusals = []refusalRule{
	// Gitea has one message for pending and for failed checks.
	{`required status checks`, protocol.ObstacleChecksPending},
	{`behind the base`, protocol.ObstacleBaseMoved},
	{`try again later|merge push out of date`, protocol.ObstacleTransient},
}

var gitHubMergeRefusals = []refusalRule{
	{`required status check.*\b(is|are|\d+) (failing|errored|cancell?ed)\b`, protocol.ObstacleChecksFailed},
	{`required status check`, protocol.ObstacleChecksPending},
	{`head (branch is )?out of date`, protocol.ObstacleBaseMoved},
	// GitHub also sends this while it recomputes mergeability on an unchanged base.
	{`base branch was modified`, protocol.ObstacleTransient},
}

// classifyRefusal returns err. If that wraps a *Refusal with status 405 or 409, it sets Obstacle from the first rule that matches.
func classifyRefusal(err error, rules []refusalRule) error {
	refusal, isRefusal := errors.AsType[*Refusal](err)
	if !isRefusal || refusal.Status != http.StatusMethodNotAllowed && refusal.Status != http.StatusConflict {
		return err
	}
	for _, rule := range rules {
		if regexp.MustCompile("(?i)" + rule.pattern).MatchString(refusal.Cause) {
			refusal.Obstacle = rule.obstacle
			break
		}
	}
	return err
}

// preconditionKey is the context key of a func() error that the transport calls before each write that it sends.
type preconditionKey struct{}

// WithExpectedBase returns a context in which each write, also one that is repeated after a rate limit, first reads the base
// branch from provider. The write is not sent, and returns a *Refusal, unless the branch is at expected.
func WithExpectedBase(ctx context.Context, provider Provider, expected protocol.Commit) context.Context {
	return context.WithValue(ctx, preconditionKey{}, func() error {
		switch base, err := provider.GetBaseBranch(ctx); {
		case err != nil:
			return &Refusal{Cause: "not sent, because the base branch cannot be read: " + err.Error(), Obstacle: protocol.ObstacleTransient}
		case base.Head != expected:
			return &Refusal{Cause: fmt.Sprintf("not sent, because the base branch is at %s, expected %s", base.Head.Short(), expected.Short()), Obstacle: protocol.ObstacleBaseMoved}
		}
		return nil
	})
}
