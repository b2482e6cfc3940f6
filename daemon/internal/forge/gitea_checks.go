package forge

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/ace-authority/ace/protocol"
)

func (g *giteaProvider) GetBaseBranch(ctx context.Context) (BaseBranch, error) {
	branch, _, err := g.api(ctx).GetRepoBranch(g.route.Base.Owner, g.route.Base.Repository, g.route.Base.Name)
	if err != nil {
		return BaseBranch{}, err
	}
	if branch.Commit == nil {
		return BaseBranch{}, fmt.Errorf("the forge shows no commit for the branch %s", g.route.Base.Name)
	}
	base := BaseBranch{Head: protocol.Commit(branch.Commit.ID)}
	if branch.EnableStatusCheck {
		// Without a pattern, Gitea requires at least one status, and that all succeed.
		if base.requiredContexts = branch.StatusCheckContexts; len(base.requiredContexts) == 0 {
			base.requiredContexts = []string{"*"}
		}
	}
	return base, base.Head.Check("the base branch's commit")
}

func (g *giteaProvider) Checks(ctx context.Context, head protocol.Commit) ([]protocol.ForgeCheck, error) {
	var latest latestChecks
	err := eachPage(func(page int) (int, error) {
		options := gitea.ListStatusesOption{ListOptions: gitea.ListOptions{Page: page, PageSize: giteaPageSize}}
		statuses, response, err := g.api(ctx).ListStatuses(g.route.Base.Owner, g.route.Base.Repository, string(head), options)
		if err != nil {
			return 0, err
		}
		for _, status := range statuses {
			check := protocol.ForgeCheck{Name: status.Context, State: string(status.State), Description: status.Description, URL: status.TargetURL}
			if strings.HasPrefix(check.URL, "/") { // Gitea Actions reports a path.
				check.URL = g.resolvePath(check.URL)
			}
			latest.add(status.ID, check)
		}
		return response.NextPage, nil
	})
	return latest.checks, err
}

// resolvePath returns the URL of an absolute path on the forge's host.
func (g *giteaProvider) resolvePath(path string) string {
	scheme, rest, _ := strings.Cut(g.route.URL, "://")
	host, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + host + path
}

func (g *giteaProvider) ListRequiredChecks(ctx context.Context, base BaseBranch, head protocol.Commit) ([]protocol.ForgeCheck, error) {
	// Gitea ignores an invalid pattern.
	patterns := slices.DeleteFunc(slices.Clone(base.requiredContexts), func(pattern string) bool { return compileGlob(pattern) == nil })
	if len(patterns) == 0 {
		return nil, nil
	}
	reported, err := g.Checks(ctx, head)
	if err != nil {
		return nil, err
	}
	matches := func(pattern, name string) bool { return compileGlob(pattern).MatchString(name) }
	return selectRequiredChecks(patterns, reported, matches, protocol.ForgeCheckPending), nil
}

// compileGlob translates a pattern of status_check_contexts, and returns nil if it is invalid.
// Unlike in path.Match, * and ? match a slash, [!a] negates a class, and {a,b} lists alternatives.
func compileGlob(pattern string) *regexp.Regexp {
	var expression strings.Builder
	braceDepth := 0
	for index := 0; index < len(pattern); index++ {
		switch char := pattern[index]; {
		case char == '*':
			expression.WriteString(".*")
		case char == '?':
			expression.WriteString(".")
		case char == '[':
			class, _, isClosed := strings.Cut(pattern[index+1:], "]")
			if !isClosed {
				return nil
			}
			index += len(class) + 1
			if negated, isNegated := strings.CutPrefix(class, "!"); isNegated {
				class = "^" + negated
			}
			expression.WriteString("[" + class + "]")
		case char == '{':
			braceDepth++
			expression.WriteString("(?:")
		case char == ',' && braceDepth > 0:
			expression.WriteString("|")
		case char == '}' && braceDepth > 0:
			braceDepth--
			expression.WriteString(")")
		default:
			if char == '\\' && index+1 < len(pattern) {
				index++
			}
			expression.WriteString(regexp.QuoteMeta(pattern[index : index+1]))
		}
	}
	compiled, _ := regexp.Compile(`(?s)\A` + expression.String() + `\z`)
	return compiled
}
