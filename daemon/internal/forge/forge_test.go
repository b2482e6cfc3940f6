package forge

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

func TestGitHubEndpointsFollowTheHost(t *testing.T) {
	for webURL, expected := range map[string][2]string{
		"https://github.com":              {"https://api.github.com/", "https://api.github.com/graphql"},
		"https://octo.ghe.com":            {"https://api.octo.ghe.com/", "https://api.octo.ghe.com/graphql"},
		"https://Octo.GHE.com":            {"https://api.octo.ghe.com/", "https://api.octo.ghe.com/graphql"},
		"https://notghe.com":              {"https://notghe.com/api/v3/", "https://notghe.com/api/graphql"},
		"https://octo.ghe.com.example":    {"https://octo.ghe.com.example/api/v3/", "https://octo.ghe.com.example/api/graphql"},
		"https://git.example/via.ghe.com": {"https://git.example/via.ghe.com/api/v3/", "https://git.example/via.ghe.com/api/graphql"},
	} {
		provider, err := newGitHub(Route{URL: webURL}, "token") // This sends no request.
		if err != nil {
			t.Fatal(err)
		}
		if actual := [2]string{provider.api.BaseURL(), provider.graphQL}; actual != expected {
			t.Errorf("%s has the endpoints %v, expected %v", webURL, actual, expected)
		}
	}
}

func TestGlobMatchesAsOnGitea(t *testing.T) {
	for _, test := range []struct {
		pattern, name string
		isMatch       bool
	}{
		{"ci/*", "ci/unit/linux", true},
		{"ci/*", "lint", false},
		{"CI / test (pull_request)", "CI / test (pull_request)", true},
		{"ci", "ci/unit", false},
		{"go1.2?", "go1.25", true},
		{"go1.2?", "go1x25", false},
		{"{unit,e2e}-*", "e2e-arm", true},
		{"a,b", "a", false},
		{"shard-[!0-3]", "shard-4", true},
		{"shard-[!0-3]", "shard-2", false},
		{`\*prüfung`, "*prüfung", true},
		{`\*prüfung`, "eine prüfung", false},
	} {
		if actual := compileGlob(test.pattern).MatchString(test.name); actual != test.isMatch {
			t.Errorf("pattern %q on %q: match is %t, expected %t", test.pattern, test.name, actual, test.isMatch)
		}
	}
	for _, pattern := range []string{"[a", "{a,b"} {
		if compileGlob(pattern) != nil {
			t.Errorf("the invalid pattern %q compiled", pattern)
		}
	}
}

func TestRequiredChecksAreNormalizedAndListedOnce(t *testing.T) {
	var latest latestChecks
	latest.add(2, protocol.ForgeCheck{Name: "unit", State: "in_progress"})
	latest.add(1, protocol.ForgeCheck{Name: "unit", State: "cancelled"})
	latest.add(3, protocol.ForgeCheck{Name: "lint", State: "timed_out"})
	latest.add(4, protocol.ForgeCheck{Name: "docs", State: "skipped"})
	latest.add(5, protocol.ForgeCheck{Name: "advisory", State: "failure"})
	actual := selectRequiredChecks([]string{"unit", "lint", "docs", "unit", "e2e"}, latest.checks, strings.EqualFold, protocol.ForgeCheckUnknown)
	expected := []protocol.ForgeCheck{{Name: "unit", State: "pending"}, {Name: "lint", State: "failure"}, {Name: "docs", State: "success"}, {Name: "e2e", State: "unknown"}}
	if !slices.Equal(actual, expected) {
		t.Errorf("the required checks are %v, expected %v", actual, expected)
	}
}

func TestMergeRefusalsAreClassified(t *testing.T) {
	for _, test := range []struct {
		rules    []refusalRule
		status   int
		message  string
		expected protocol.Obstacle
	}{
		{gitHubMergeRefusals, 405, `Required status check "failing-tests" is expected.`, protocol.ObstacleChecksPending},
		{gitHubMergeRefusals, 405, `Repository rule violations found\n\nRequired status check "ci" is failing.`, protocol.ObstacleChecksFailed},
		{gitHubMergeRefusals, 405, "2 of 3 required status checks have not succeeded: 1 expected and 1 failing.", protocol.ObstacleChecksFailed},
		{gitHubMergeRefusals, 405, "Base branch was modified. Review and try the merge again.", protocol.ObstacleTransient},
		{gitHubMergeRefusals, 409, "Head branch is out of date. Review and try the merge again.", protocol.ObstacleBaseMoved},
		{gitHubMergeRefusals, 409, "Head branch was modified. Review and try the merge again.", ""},
		{gitHubMergeRefusals, 405, "At least 1 approving review is required by reviewers with write access.", ""},
		{gitHubMergeRefusals, 403, "Base branch was modified", ""},
		{giteaMergeRefusals, 405, "Not all required status checks successful", protocol.ObstacleChecksPending},
		{giteaMergeRefusals, 405, "The head branch is behind the base branch", protocol.ObstacleBaseMoved},
		{giteaMergeRefusals, 405, "Please try again later", protocol.ObstacleTransient},
		{giteaMergeRefusals, 409, "merge push out of date", protocol.ObstacleTransient},
		{giteaMergeRefusals, 409, "head out of date", ""}, // On Gitea this means that somebody pushed to the head branch.
	} {
		refusal := &Refusal{Status: test.status, Cause: test.message}
		if _ = classifyRefusal(fmt.Errorf("wrapped: %w", refusal), test.rules); refusal.Obstacle != test.expected {
			t.Errorf("%d %q has the obstacle %q, expected %q", test.status, test.message, refusal.Obstacle, test.expected)
		}
	}
}

func TestBaseIsReadAgainBeforeARepeatedMergeCall(t *testing.T) {
	oldBase, newBase := strings.Repeat("a", 40), strings.Repeat("b", 40)
	for name, test := range map[string]struct {
		provider, message string
		status            int
	}{
		"GitHub's rate limit": {config.GitHub, "slow down", http.StatusTooManyRequests},
		"Gitea's rate limit":  {config.Gitea, "slow down", http.StatusTooManyRequests},
		"Gitea's own check":   {config.Gitea, "Please try again later", http.StatusMethodNotAllowed},
	} {
		t.Run(name, func(t *testing.T) {
			var mergeCount atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.Method != http.MethodGet:
					mergeCount.Add(1)
					w.Header().Set("Retry-After", "0")
					http.Error(w, test.message, test.status)
				case strings.HasSuffix(r.URL.Path, "/pulls/1"):
					fmt.Fprint(w, `{"number": 1, "state": "open", "base": {"ref": "main", "repo": {"full_name": "team/project"}}}`)
				case mergeCount.Load() == 0:
					fmt.Fprintf(w, `{"commit": {"id": %q, "sha": %[1]q}}`, oldBase)
				default:
					fmt.Fprintf(w, `{"commit": {"id": %q, "sha": %[1]q}}`, newBase)
				}
			}))
			defer server.Close()
			provider, err := New(test.provider, Route{URL: server.URL, Base: Branch{"team", "project", "main"}}, "token")
			if err != nil {
				t.Fatal(err)
			}
			ctx := WithExpectedBase(t.Context(), provider, protocol.Commit(oldBase))
			err = provider.Merge(ctx, Pull{PullRequest: protocol.PullRequest{Number: 1}}, protocol.Commit(strings.Repeat("c", 40)), "merge")
			if refusal, isRefusal := errors.AsType[*Refusal](err); !isRefusal || refusal.Obstacle != protocol.ObstacleBaseMoved || mergeCount.Load() != 1 {
				t.Errorf("Merge made %d calls and returned %v, expected 1 call and the obstacle base_moved", mergeCount.Load(), err)
			}
		})
	}
}
