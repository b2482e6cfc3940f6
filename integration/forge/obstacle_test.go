package forge

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/integration/forge/internal/hub"
	"github.com/ace-authority/ace/protocol"
)

// openPullRequest returns an attempt of --deliver manual whose pull request is ready.
func (p *project) openPullRequest() (accepted, *client.Attempt) {
	a := p.accept()
	p.expect(a.step("create"), 0, "")
	p.expect(a.step("ready"), 0, "")
	return a, p.Client.Attempt(a.AttemptID)
}

// requireObstacle requests a merge onto base, which must be settled with the obstacle expected.
func (a accepted) requireObstacle(base protocol.Commit, expected protocol.Obstacle) {
	a.t.Helper()
	request := protocol.ServiceRequest{
		RequestID: protocol.NewID[protocol.RequestID]("req"), Operation: protocol.PullMerge,
		Candidate: protocol.Candidate{Head: a.Head, CandidateGeneration: a.ResultCandidateGeneration},
	}
	report, err := a.Client.Attempt(a.AttemptID).RequestAndAwaitService(a.Context, request, protocol.ServiceInput{protocol.InputBaseHead: string(base)})
	if err != nil || report.State != protocol.ServiceSettled || report.Obstacle != expected {
		a.t.Fatalf("the merge returned %+v, %v; expected failed-settled with the obstacle %s", report, err, expected)
	}
}

func (a accepted) requireRequiredChecks(expected ...protocol.ForgeCheck) {
	a.t.Helper()
	report, err := a.Client.Attempt(a.AttemptID).QueryForge(a.Context, protocol.ForgeQuery{MergeState: true})
	if err != nil || !slices.Equal(report.RequiredChecks, expected) {
		a.t.Fatalf("the report is %+v, %v; expected the required checks %+v", report, err, expected)
	}
}

func testRefusedMergeHasItsObstacle(p *project) {
	p.protectMain()
	a, attempt := p.openPullRequest()
	a.requireObstacle(a.BaseHead, protocol.ObstacleChecksPending)

	p.postStatus(a.Head, commitStatus{Context: requiredCheck, State: "pending"})
	ctx, cancel := context.WithCancel(p.Context)
	defer cancel()
	pollCount := 0
	_, err := attempt.MergeOnForge(ctx, a.BaseHead, a.Head, func(context.Context) bool {
		if pollCount++; pollCount == 2 {
			cancel()
		}
		return ctx.Err() == nil
	})
	if !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), requiredCheck) {
		p.t.Fatalf("an interrupted wait returned %v, expected the name of the pending check", err)
	}
	if result, err := attempt.MergeOnForge(p.Context, a.BaseHead, a.Head, func(context.Context) bool { return false }); err != nil || result.Outcome != client.ForgeAbandoned {
		p.t.Fatalf("a merge that is not current returned %+v, %v; expected abandoned", result, err)
	}

	p.postStatus(a.Head, commitStatus{requiredCheck, "failure", "leaked " + p.forge.token, "https://ci.example/1"})
	a.requireRequiredChecks(protocol.ForgeCheck{
		Name: requiredCheck, State: protocol.ForgeCheckFailure, Description: "leaked " + strings.Repeat("*", len(p.forge.token)), URL: "https://ci.example/1",
	})
	a.requireObstacle(a.BaseHead, protocol.ObstacleChecksFailed)

	p.postStatus(a.Head, commitStatus{Context: requiredCheck, State: "success"})
	p.pushToMain("touch other")
	a.requireObstacle(a.BaseHead, protocol.ObstacleBaseMoved)
	p.requireWrites("map[create:1 edit:1 merge:2]")
	a.finish()
}

func testFineGrainedTokenLearnsChecksFromRefusals(p *project) {
	p.addRuleset()
	a, attempt := p.openPullRequest()
	p.postCheckRun(a.Head, "failure")
	a.requireRequiredChecks(protocol.ForgeCheck{Name: requiredCheck, State: protocol.ForgeCheckFailure})

	p.write("token", hub.FineGrainedPrefix+p.forge.token)
	p.postStatus(a.Head, commitStatus{Context: "advisory", State: "failure"})
	p.expect(a.step("status"), 0, "advisory: failure")
	a.requireRequiredChecks(protocol.ForgeCheck{Name: requiredCheck, State: protocol.ForgeCheckUnknown})
	result, err := attempt.MergeOnForge(p.Context, a.BaseHead, a.Head, nil)
	if err != nil || result.Outcome != client.ForgeCheckFailed || !strings.Contains(result.Detail, requiredCheck) {
		p.t.Fatalf("the merge returned %+v, %v; expected the failed check", result, err)
	}

	p.postCheckRun(a.Head, "")
	p.proxy.arm(pass, after(func() { p.postCheckRun(a.Head, "success") }, pass))
	result, err = attempt.MergeOnForge(p.Context, a.BaseHead, a.Head, nil)
	p.requireMerges(a.Head)
	if expected := strings.TrimSpace(p.Output("git", "rev-parse", "FETCH_HEAD")); err != nil || result.Outcome != client.ForgeMerged || string(result.Commit) != expected {
		p.t.Fatalf("the merge returned %+v, %v; expected the commit %s", result, err, expected)
	}
	p.requireWrites("map[create:1 edit:1 merge:3]")
	a.finish()
	if commit, isMerged, err := attempt.FindForgeMerge(p.Context); err != nil || !isMerged || commit != result.Commit {
		p.t.Errorf("after the attempt's end FindForgeMerge returned %s, %t, %v; expected %s", commit, isMerged, err, result.Commit)
	}
}

func testFailedFetchLeavesNoUnresolvedRequest(p *project) {
	// The default quiet period must not delay the settlement of a fetch.
	p.Output("sed", "-i", `s/"quiet_seconds": 0,//`, p.Layout.Services())
	a, attempt := p.openPullRequest()
	requireBase := func(expected protocol.Commit) {
		p.t.Helper()
		actual, err := attempt.FetchForgeBase(p.Context)
		p.Check(err)
		if state, err := p.Client.ImportBase(p.Context, protocol.ImportBaseRequest{Head: actual}, nil); actual != expected || !state.Imported {
			p.t.Fatalf("FetchForgeBase returned %s, which has the state %+v, %v; expected %s to be imported", actual, state, err, expected)
		}
	}
	requireBase(a.BaseHead)

	moved := p.pushToMain("touch first")
	p.proxy.armRead("/info/refs", turnAway(http.StatusBadGateway, "no upstream"))
	requireBase(moved)

	moved = p.pushToMain("touch second")
	p.crashAt("ace-executor: after permission")
	requireBase(moved)
	p.requireCrash()

	services, err := client.Collect(attempt.ListServices(p.Context))
	p.Check(err)
	var states []protocol.ServiceState
	for _, service := range services[2:] {
		states = append(states, service.State)
	}
	if expected := []protocol.ServiceState{protocol.ServiceSettled, protocol.ServiceSucceeded, protocol.ServiceSettled, protocol.ServiceSucceeded}; !slices.Equal(states, expected) {
		p.t.Errorf("the fetch requests are %v, expected %v", states, expected)
	}
	a.finish()
}
