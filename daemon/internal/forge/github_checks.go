package forge

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/google/go-github/v93/github"

	"github.com/ace-authority/ace/protocol"
)

// GetBaseBranch takes the required contexts from the branch, because reading its protection directly needs admin rights.
func (g *gitHubProvider) GetBaseBranch(ctx context.Context) (BaseBranch, error) {
	branch, _, err := g.api.Repositories.GetBranch(ctx, g.route.Base.Owner, g.route.Base.Repository, g.route.Base.Name, 0)
	if err != nil {
		return BaseBranch{}, err
	}
	required := branch.GetProtection().GetRequiredStatusChecks()
	base := BaseBranch{Head: protocol.Commit(branch.GetCommit().GetSHA()), requiredContexts: required.GetContexts()}
	for _, check := range required.GetChecks() {
		base.requiredContexts = append(base.requiredContexts, check.Context)
	}
	return base, base.Head.Check("the base branch's commit")
}

// isAccessDenied reports whether err says that the token, the plan or the server's version does not offer an endpoint.
func isAccessDenied(err error) bool {
	refusal, isRefusal := errors.AsType[*Refusal](err)
	return isRefusal && refusal.Obstacle == "" && (refusal.Status == http.StatusForbidden || refusal.Status == http.StatusNotFound)
}

// Checks returns the commit statuses and the check runs of head that the token may read.
func (g *gitHubProvider) Checks(ctx context.Context, head protocol.Commit) ([]protocol.ForgeCheck, error) {
	checks, _, err := g.listVisibleChecks(ctx, head)
	return checks, err
}

// listVisibleChecks sets isPartial if the token may not read one of the two kinds. A fine-grained token cannot read check runs.
func (g *gitHubProvider) listVisibleChecks(ctx context.Context, head protocol.Commit) (checks []protocol.ForgeCheck, isPartial bool, err error) {
	for _, list := range []func(context.Context, protocol.Commit) ([]protocol.ForgeCheck, error){g.listStatuses, g.listCheckRuns} {
		switch listed, err := list(ctx, head); {
		case isAccessDenied(err):
			isPartial = true
		case err != nil:
			return nil, false, err
		default:
			checks = append(checks, listed...)
		}
	}
	return checks, isPartial, nil
}

func (g *gitHubProvider) listStatuses(ctx context.Context, head protocol.Commit) (checks []protocol.ForgeCheck, err error) {
	err = eachPage(func(page int) (int, error) {
		options := &github.ListOptions{Page: page, PerPage: gitHubPageSize}
		combined, response, err := g.api.Repositories.GetCombinedStatus(ctx, g.route.Base.Owner, g.route.Base.Repository, string(head), options)
		if err != nil {
			return 0, err
		}
		for _, status := range combined.Statuses {
			checks = append(checks, protocol.ForgeCheck{Name: status.GetContext(), State: status.GetState(), Description: status.GetDescription(), URL: status.GetTargetURL()})
		}
		return response.NextPage, nil
	})
	return checks, err
}

// listCheckRuns returns the latest run of each name. A workflow that was triggered twice has a run in each check suite.
func (g *gitHubProvider) listCheckRuns(ctx context.Context, head protocol.Commit) ([]protocol.ForgeCheck, error) {
	var latest latestChecks
	err := eachPage(func(page int) (int, error) {
		options := &github.ListCheckRunsOptions{ListOptions: github.ListOptions{Page: page, PerPage: gitHubPageSize}}
		runs, response, err := g.api.Checks.ListCheckRunsForRef(ctx, g.route.Base.Owner, g.route.Base.Repository, string(head), options)
		if err != nil {
			return 0, err
		}
		for _, run := range runs.CheckRuns {
			latest.add(run.GetID(), protocol.ForgeCheck{
				Name: run.GetName(), State: cmp.Or(run.GetConclusion(), run.GetStatus()),
				Description: cmp.Or(run.GetOutput().GetSummary(), run.GetOutput().GetTitle()), URL: cmp.Or(run.GetHTMLURL(), run.GetDetailsURL()),
			})
		}
		return response.NextPage, nil
	})
	return latest.checks, err
}

// listRulesetContexts returns the checks that the rulesets of the base branch require.
func (g *gitHubProvider) listRulesetContexts(ctx context.Context) (contexts []string, err error) {
	base := g.route.Base
	err = eachPage(func(page int) (int, error) {
		rules, response, err := g.api.Repositories.ListRulesForBranch(ctx, base.Owner, base.Repository, base.Name, &github.ListOptions{Page: page, PerPage: gitHubPageSize})
		if err != nil || rules == nil {
			return 0, err
		}
		for _, rule := range rules.RequiredStatusChecks {
			for _, check := range rule.Parameters.RequiredStatusChecks {
				contexts = append(contexts, check.Context)
			}
		}
		return response.NextPage, nil
	})
	if isAccessDenied(err) {
		return nil, nil
	}
	return contexts, err
}

func (g *gitHubProvider) ListRequiredChecks(ctx context.Context, base BaseBranch, head protocol.Commit) ([]protocol.ForgeCheck, error) {
	contexts, err := g.listRulesetContexts(ctx)
	if contexts = slices.Concat(base.requiredContexts, contexts); err != nil || len(contexts) == 0 {
		return nil, err
	}
	reported, isPartial, err := g.listVisibleChecks(ctx, head)
	if err != nil {
		return nil, err
	}
	missingState := protocol.ForgeCheckPending
	if isPartial {
		missingState = protocol.ForgeCheckUnknown
	}
	return selectRequiredChecks(contexts, reported, func(context, name string) bool { return context == name }, missingState), nil
}
