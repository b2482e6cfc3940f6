package forge

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/integration/internal/puppet"
	"github.com/ace-authority/ace/protocol"
)

// contract is what must hold on every provider.
func contract(t *testing.T, forge *server) {
	tests := map[string]func(*project){
		"run delivers a merge and keeps the token from the worker": runMerges,
		"a live worker opens a draft from a fork":                  workerDeliversFromAFork,
		"a head that moved after the review is not merged":         movedHeadIsNotMerged,
		"a pull request that was given another base is not merged": movedBaseIsNotMerged,
		"a lost request blocks every attempt until it is settled":  lostRequestBlocks,
		"run exits with 1 if a step of its goal fails":             failedStepEndsRun,
		"lists are paged and rate limits are kept":                 pagesAndLimits,
		"a refused merge has its obstacle":                         testRefusedMergeHasItsObstacle,
		"queue: a pending required check is awaited":               testPendingRequiredCheckIsAwaited,
		"queue: a failed required check reaches the retry":         testFailedRequiredCheckReachesTheRetry,
		"queue: a moved base is merged in and checked again":       testMovedBaseIsMergedInAndCheckedAgain,
		"queue: a conflict is merged after a retry":                conflictingBase.testIsMergedAfterRetry,
		"queue: a failure on the new base is merged after a retry": failingBase.testIsMergedAfterRetry,
		"queue: only one of a rename and a caller is merged":       testOnlyOneOfRenameAndCallerIsMerged,
	}
	for name, mishap := range mishaps {
		tests["each step happens once if "+name] = mishap.atEveryStep
	}
	runAll(t, forge, tests)
}

func runAll(t *testing.T, forge *server, tests map[string]func(*project)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newProject(t, forge))
		})
	}
}

func runMerges(p *project) {
	// A bad token or a base as the head is found before any work is done.
	p.write("token", "made-up-wrong-token")
	p.expect(p.run("--deliver", "merge"), 3, "forge lab cannot be read")
	p.write("token", p.forge.token+"\n# expires in May\n")
	p.expect(p.run("--deliver", "merge"), 3, "leave only the token")
	p.write("token", "\ufeff"+p.forge.token+"\r\n")
	address := p.proxy.url + "/" + p.repository
	toMain := fmt.Sprintf(`{"pr_provenance": {"mode": "fork", "head_repository_url": %q, "head_ref": "main", "base_repository_url": %q, "base_ref": "main"}}`, p.proxy.url+"/"+p.fork(), address)
	p.expect(p.run("--deliver", "pr", "--delivery-parameters", p.write("main.json", toMain)), 3, "the branch main, which is a base")
	p.expect(p.Run("ace-assign", "status", "--json"), 0, `"attempts":\[\]`)

	p.Env = append(p.Env, "ANY_NAME=Bearer "+p.forge.token, "GH_TOKEN=another", "KEPT=yes")
	job, worker := p.Launch("--review", "true", "--deliver", "merge")
	if env := worker.Output("env"); strings.Contains(env, p.forge.token) || strings.Contains(env, "GH_TOKEN") || !strings.Contains(env, "KEPT=yes") {
		p.t.Errorf("the worker's environment is\n%s", env)
	}
	worker.Output("./worker.sh")
	worker.Exit(0)
	status := p.status(p.expect(job.Wait(), 0, `(?s)create succeeded: pull request 1 is a draft.*ready succeeded.*merge succeeded`))
	if pull := p.onlyPull(); pull.Title != "Add a greeting" || pull.MergedAt == nil {
		p.t.Errorf("the pull request is %+v", pull)
	}
	p.requireMerges(status.Head)
	p.requireWrites("map[create:1 edit:1 merge:1]")
}

func workerDeliversFromAFork(p *project) {
	organization, _, _ := strings.Cut(p.fork(), "/")
	p.forge.call(p.t, http.MethodPost, "/orgs", fields{"username": organization}, nil)
	p.forge.call(p.t, http.MethodPost, "/repos/"+p.repository+"/forks", fields{"organization": organization}, nil)
	parameters := fmt.Sprintf(`{"forge_server": "lab", "pr_provenance": {"mode": "fork", "head_repository_url": %q, "head_ref": "task-branch", "base_repository_url": %q, "base_ref": "main"}}`,
		p.proxy.url+"/"+p.fork(), p.proxy.url+"/"+p.repository+".git")
	job, worker := p.Launch("--deliver", "merge", "--delivery-parameters", p.write("fork.json", parameters))
	step := func(operation string, flags ...string) puppet.Result {
		return worker.Do(puppet.Order{Command: append([]string{"ace-assign", "delivery", "--operation", operation}, flags...)})
	}
	const title, body = `Zoë's "fix" $(id) --force <b>`, "one\r\n`two` 日本語 %s"
	p.expect(step("create"), 5, "gate is closed")
	worker.Output("./worker.sh")
	p.expect(step("update"), 5, "has no pull request")
	p.expect(step("create", "--title", "two\nlines"), 5, "a title is one line")
	p.expect(step("create", "--title", title, "--body", body), 0, "is a draft")
	p.expect(step("create", "--title", title, "--body", body), 0, "is a draft")
	p.expect(step("create", "--title", "Another"), 5, "not a draft with this title")
	if pull := p.onlyPull(); !pull.Draft || !strings.HasSuffix(pull.Title, title) || pull.Body != body || pull.Head.Repo.FullName != p.fork() {
		p.t.Errorf("the pull request is %+v", pull)
	}
	p.expect(step("ready"), 5, "needs an accepted review")
	approve := func() { p.Output("ace-assign", "review", "approve", string(worker.Attempt)) }
	approve()
	stale := p.write("stale.json", fmt.Sprintf(`{"attempt_id": %q, "receipt_digest": %q}`, worker.Attempt, p.status(p.Run("ace-assign", "status", "--json", string(worker.Attempt))).Head+"000000000000000000000000"))
	p.expect(step("ready", "--tests", stale), 5, "is not the result of the current candidate")
	p.expect(step("ready"), 0, "is ready")
	p.expect(step("merge"), 5, "does not grant merge to the role worker")

	// A rewritten candidate voids the review, and replaces the first only once it has its own.
	worker.Output("sh", "-ec", `git reset -q --hard HEAD~ && ./worker.sh again`)
	p.expect(step("update"), 5, "needs an accepted review")
	approve()
	p.expect(step("ready"), 5, "not at the reviewed candidate")
	worker.Exit(0)
	p.requireMerges(p.status(p.expect(job.Wait(), 0, "(?s)update succeeded.*merge succeeded")).Head)
	p.requireWrites("map[create:1 edit:1 merge:1]")
}

func movedHeadIsNotMerged(p *project) {
	a := p.accept("--assignment", "moved")
	p.expect(a.step("create"), 0, "")
	p.expect(a.step("merge"), 5, "is a draft")
	p.expect(a.step("ready"), 0, "")
	// The branch moves after the executor's last look, so only the forge can refuse.
	p.proxy.arm(after(func() { p.moveBranch("ace/moved") }, pass))
	p.expect(a.step("merge", "--request", "late"), 1, "failed-settled: .*409")
	p.expect(a.step("merge"), 5, "not at the reviewed candidate")
	p.expect(a.step("merge", "--service-request", "late"), 1, "failed-settled")
	p.expect(a.step("update"), 1, "rejected")
	p.requireMerges()
	a.finish()
}

func movedBaseIsNotMerged(p *project) {
	a := p.accept()
	p.Output("git", "push", "-q", "origin", "main:release")
	p.expect(a.step("create"), 0, "")
	p.expect(a.step("ready"), 0, "")
	p.proxy.armRead("/pulls/1", outdated(func() { p.setBase("release") }))
	p.expect(a.step("merge"), 1, "failed-settled: .*no longer leads to main")
	if p.forge.provider == config.Gitea {
		// A new base is one of the reasons for which this forge checks a pull request again.
		p.setBase("main")
		p.proxy.arm(after(func() { p.setBase("release") }, turnAway(http.StatusMethodNotAllowed, "Please try again later")))
		p.expect(a.step("merge"), 1, "failed-settled: .*no longer leads to main")
	}
	p.requireWrites("map[create:1 edit:1]")
	a.finish()
}

func lostRequestBlocks(p *project) {
	p.proxy.arm(dropRequest)
	first := accepted{project: p, Status: p.status(p.expect(p.run("--assignment", "two-steps", "--step", "030", "--deliver", "pr"), 6, "uncertain.*may still be on its way"))}
	p.expect(first.assign("finish"), 5, "is uncertain")
	p.expect(p.Run("ace-assign", "resume", "--json"), 0, `"decision":"reconcile-required".*"unresolved_effect":\{.*"operation":"create"`)

	second := p.accept("--assignment", "two-steps", "--step", "148")
	p.expect(second.step("create", "--title", "Second"), 6, "create .* is uncertain")
	// Somebody's pull request from the same branch is not the one that was asked for.
	p.forge.call(p.t, http.MethodPost, "/repos/"+p.repository+"/pulls", fields{"title": "By hand", "head": "ace/two-steps", "base": "main"}, nil)
	p.expect(second.assign("service", "settle"), 6, "not exactly the one requested")
	p.forge.call(p.t, http.MethodPatch, "/repos/"+p.repository+"/pulls/1", fields{"state": "closed"}, nil)
	p.expect(second.assign("service", "settle"), 0, "failed-settled")
	p.requireWrites("map[]")

	// This time the request arrives, and its executor dies. The other attempt finds the pull request, and then takes its own step.
	p.crashAt("ace-executor: after effect")
	p.expect(first.assign("delivery"), 6, "ended without reporting")
	p.expect(second.step("ready"), 5, "(?s)is resolved: create succeeded.*not at the reviewed candidate")
	p.expect(first.assign("delivery"), 0, "(?s)succeeded with.*ready succeeded")
	p.expect(second.step("update"), 0, "pull request 2 is ready at "+second.Head.Short())
	p.expect(second.step("merge", "--request", "the-merge"), 0, "is merged")
	p.expect(second.step("merge", "--service-request", "the-merge"), 0, "is merged")
	p.expect(first.step("merge", "--service-request", "the-merge"), 5, "not a merge of this attempt")
	p.requireMerges(second.Head)
	p.requireWrites("map[create:1 edit:1 merge:1]")
	second.finish()
	p.expect(p.run("--assignment", "two-steps", "--step", "200", "--deliver", "pr"), 5, `\A[^\n]*pull request 2 is closed or merged`)
}

func pagesAndLimits(p *project) {
	p.Shell(`other=$(git commit-tree -p HEAD -m Other HEAD^{tree}); git push -q origin $other:refs/heads/a $other:refs/heads/b`)
	for _, branch := range []string{"a", "b"} {
		p.forge.call(p.t, http.MethodPost, "/repos/"+p.repository+"/pulls", fields{"title": branch, "head": branch, "base": "main"}, nil)
	}
	a := p.accept()
	inAnHour := fmt.Sprint(time.Now().Add(time.Hour).Unix())
	p.proxy.arm(turnAway(http.StatusForbidden, "API rate limit exceeded for "+p.forge.token, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", inAnHour))
	p.expect(a.step("create"), 1, `failed-settled: .*exceeded for \*+; its rate limit allows another try in`)
	p.proxy.arm(turnAway(http.StatusTooManyRequests, "slow down", "Retry-After", "0"), badGateway)
	p.expect(a.step("create"), 0, "502.*on inspection, pull request 3 is a draft")
	p.requireWrites("map[create:1]")

	for i := range 3 {
		p.forge.call(p.t, http.MethodPost, fmt.Sprintf("/repos/%s/statuses/%s", p.repository, a.Head), fields{"context": fmt.Sprint("ci-", i), "state": "failure"}, nil)
		p.forge.call(p.t, http.MethodPost, "/repos/"+p.repository+"/pulls/3/reviews", fields{"event": "COMMENT", "body": fmt.Sprint("remark ", i)}, nil)
	}
	before := p.JournalRefs()
	var report protocol.ForgeReport
	p.Check(json.Unmarshal([]byte(p.expect(a.step("review", "--json"), 0, "").Stdout), &report))
	if len(report.Checks) != 3 || report.Checks[2].State != "failure" || len(report.Reviews) != 3 || report.Reviews[2].Author != owner || p.JournalRefs() != before {
		p.t.Errorf("the report is %+v, or it was journaled", report)
	}
	p.expect(a.step("ready"), 0, "is ready") // The forge's checks are advisory.
	a.finish()
}

func queuedTaskIsSquashed(p *project) {
	p.Output("sed", "-i", `s/"base_refs"/"merge_method": "squash", &/`, p.Layout.Services())
	p.expect(p.run("--detach", "--deliver", "merge"), 0, "")
	var attempts []protocol.Summary
	inbed.WaitUntil(p.t, "the task had its turn", func() bool {
		attempts, _ = client.Collect(p.Client.ListAttempts(p.Context, protocol.ListRequest{}))
		return len(attempts) > 0
	})
	status := p.Await(attempts[0].AttemptID, func(s *protocol.Status) bool { return s.WaitingFor == protocol.WaitSettlement })
	if status.State != protocol.Succeeded {
		p.t.Fatalf("the attempt is %+v", status)
	}
	p.requireMerges(status.BaseHead) // The one new commit has only that parent.
	p.Output("git", "cat-file", "-e", "FETCH_HEAD:hello.txt")
}
