package forge

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

const (
	// headBranch is the branch that startMerge pushes.
	headBranch = "ace/queued"
	// projectCheck records each commit that it runs on, and fails if hello.txt is a line of forbidden.txt.
	projectCheck = `git rev-parse HEAD >>"$SHARED/checked"; if test -f forbidden.txt && grep -qxFf forbidden.txt hello.txt; then echo forbidden greeting; exit 1; fi`
)

// startMerge starts run --deliver merge. It returns once the worker has submitted candidate, and before the worker exits.
func (p *project) startMerge(flags ...string) (job *sandbox.Job, worker *sandbox.Puppet, candidate protocol.Commit) {
	job, worker = p.Launch(append([]string{"--assignment", "queued", "--env", "SHARED", "--review", projectCheck, "--deliver", "merge"}, flags...)...)
	return job, worker, submitGreeting(worker, "hello")
}

func submitGreeting(worker *sandbox.Puppet, greeting string) protocol.Commit {
	worker.Output("./worker.sh", greeting)
	return protocol.Commit(strings.TrimSpace(worker.Output("git", "rev-parse", "HEAD")))
}

// requireRetryPiece requires that the pieces under retry/ contain each of expected.
func (p *project) requireRetryPiece(worker *sandbox.Puppet, expected ...string) {
	p.t.Helper()
	text := worker.Output("sh", "-ec", `cd "$(mktemp -d)"; ace-assign piece all --into .; find retry -type f -exec cat {} +`)
	for _, part := range expected {
		if !strings.Contains(text, part) {
			p.t.Fatalf("the retry's pieces lack %q:\n%s", part, text)
		}
	}
}

// getBranchHead returns the commit of branch on the forge, or "" if it does not exist.
func (p *project) getBranchHead(branch string) protocol.Commit {
	id, _, _ := strings.Cut(p.Output("git", "ls-remote", "origin", "refs/heads/"+branch), "\t")
	return protocol.Commit(id)
}

// waitForUpdate returns the commit of headBranch once that is none of earlierHeads.
func (p *project) waitForUpdate(earlierHeads ...protocol.Commit) (head protocol.Commit) {
	inbed.WaitUntil(p.t, "the pull request was updated", func() bool {
		head = p.getBranchHead(headBranch)
		return head != "" && !slices.Contains(earlierHeads, head)
	})
	return head
}

// requireCheckedMerge requires that main is the forge's merge of one commit onto base, that this commit contains base,
// and that projectCheck ran on it. It returns that commit.
func (p *project) requireCheckedMerge(base protocol.Commit) protocol.Commit {
	p.t.Helper()
	p.Output("git", "fetch", "-q", "origin", "main")
	parents := protocol.ParseCommits(p.Output("git", "log", "-1", "--format=%P", "FETCH_HEAD"))
	checked, err := os.ReadFile(filepath.Join(p.Shared, "checked"))
	if err != nil || len(parents) != 2 || parents[0] != base || !strings.Contains(string(checked), string(parents[1])) {
		p.t.Fatalf("main has the parents %v, expected %s and one of the checked commits:\n%s%v", parents, base, checked, err)
	}
	p.Output("git", "merge-base", "--is-ancestor", string(base), string(parents[1]))
	return parents[1]
}

func testPendingRequiredCheckIsAwaited(p *project) {
	p.protectMain()
	job, worker, candidate := p.startMerge()
	// The first poll finds no status, the second a pending one, and the third a passed one.
	p.proxy.armRead("/status", outdated(func() {
		p.postStatus(candidate, commitStatus{Context: requiredCheck, State: "pending"})
		p.proxy.armRead("/status", outdated(func() {
			p.postStatus(candidate, commitStatus{Context: "advisory", State: "failure"})
			p.postStatus(candidate, commitStatus{Context: requiredCheck, State: "success"})
		}))
	}))
	worker.Exit(0)
	p.expect(job.Wait(), 0, "merge succeeded")
	p.requireMerges(candidate)
	p.requireWrites("map[create:1 edit:1 merge:1]")
}

func testFailedRequiredCheckReachesTheRetry(p *project) {
	p.protectMain()
	job, worker, rejected := p.startMerge("--retries", "1")
	worker.Exit(0)
	p.postStatus(p.waitForUpdate(), commitStatus{requiredCheck, "failure", "TestLogin timed out", "https://ci.example/runs/7"})

	worker = p.Meet()
	p.requireRetryPiece(worker, requiredCheck, "TestLogin timed out", "https://ci.example/runs/7")
	corrected := submitGreeting(worker, "corrected")
	worker.Exit(0)
	p.postStatus(p.waitForUpdate(rejected), commitStatus{Context: requiredCheck, State: "success"})
	p.expect(job.Wait(), 0, "merge succeeded")
	p.requireMerges(corrected)
	p.requireWrites("map[create:1 edit:1 merge:1]")
}

func testMovedBaseIsMergedInAndCheckedAgain(p *project) {
	p.protectMain()
	job, worker, candidate := p.startMerge()
	p.pushToMain("touch first")
	worker.Exit(0)
	// The base moves again while the forge's check is pending.
	outdatedHead := p.waitForUpdate(candidate)
	base := p.pushToMain("touch second")
	head := p.waitForUpdate(candidate, outdatedHead)
	p.postStatus(head, commitStatus{Context: requiredCheck, State: "success"})
	p.expect(job.Wait(), 0, "merge succeeded")
	if merged := p.requireCheckedMerge(base); merged != head {
		p.t.Errorf("main has merged %s, expected %s", merged, head)
	}
	p.Output("git", "merge-base", "--is-ancestor", string(candidate), string(head))
	p.requireWrites("map[create:1 edit:1 merge:1]")
}

// incompatibleBase is a commit on main with which the candidate of startMerge cannot be merged.
type incompatibleBase struct {
	script string
	cause  protocol.Cause
	// pieceText is part of what a retry's worker is told.
	pieceText string
}

var (
	conflictingBase = incompatibleBase{"echo other >hello.txt", protocol.MergeConflict, "hello.txt"}
	failingBase     = incompatibleBase{"echo hello >forbidden.txt", protocol.MergeCheckFailed, "forbidden greeting"}
)

func (b incompatibleBase) testIsNotMerged(p *project) {
	job, worker, candidate := p.startMerge()
	base := p.pushToMain(b.script)
	worker.Exit(0)
	p.expect(job.Wait(), 1, "")
	p.expect(p.Run("ace-assign", "tasks", "--json"), 0, string(b.cause))
	if main, head := p.getBranchHead("main"), p.getBranchHead(headBranch); main != base || head != candidate {
		p.t.Errorf("main is at %s and the pull request at %s, expected %s and %s", main, head, base, candidate)
	}
	p.requireWrites("map[create:1 edit:1]")
}

func (b incompatibleBase) testIsMergedAfterRetry(p *project) {
	job, worker, _ := p.startMerge("--retries", "1")
	base := p.pushToMain(b.script)
	worker.Exit(0)

	worker = p.Meet()
	p.requireRetryPiece(worker, b.pieceText)
	corrected := submitGreeting(worker, "corrected")
	worker.Exit(0)
	p.expect(job.Wait(), 0, "merge succeeded")
	if merged := p.requireCheckedMerge(base); merged != corrected {
		p.t.Errorf("main has merged %s, expected the retry's candidate %s", merged, corrected)
	}
	p.requireWrites("map[create:1 edit:1 merge:1]")
}

func testOnlyOneOfRenameAndCallerIsMerged(p *project) {
	const check = `for file in src/*.sh; do sh -e "$file" || exit 1; done`
	p.Shell(`mkdir src tasks; echo 'greet() { echo hi; }' >src/lib.sh
		echo 'sed -i s/greet/welcome/ src/lib.sh' >tasks/rename.md
		echo "echo '. src/lib.sh; greet' >src/app.sh" >tasks/caller.md
		git add -A; git commit -qm 'Add a library'; git push -q origin main`)
	const worker = `pieces=$(mktemp -d); ace-assign piece all --into "$pieces"; sh "$pieces"/tasks/*.md; git add -A; git commit -qm Work
		echo passed >"$pieces/log"; ace-assign submit --verdict succeeded --check tests=passed --artifact "$pieces/log"`
	p.Output("ace-assign", "run", "--detach", "--task", "tasks", "--review", check, "--deliver", "merge", "--", "sh", "-ec", worker)
	p.Run("ace-assign", "queue", "wait")
	p.expect(p.Run("ace-assign", "tasks", "--json"), 0, string(protocol.MergeCheckFailed))
	p.requireWrites("map[create:2 edit:2 merge:1]")
	p.Shell("git pull -q --ff-only origin main; " + check)
}

func testTransientRefusalIsRepeated(p *project) {
	p.proxy.arm(pass, pass, turnAway(http.StatusMethodNotAllowed, `{"message": "Base branch was modified. Review and try the merge again."}`))
	status := p.status(p.expect(p.run("--deliver", "merge"), 0, "merge succeeded"))
	p.expect(p.Run("ace-assign", "service", "status", "--attempt", string(status.AttemptID)), 0, `(?s)merge .*failed-settled.*merge .*succeeded`)
	p.requireMerges(status.Head)
}

func testDeliveryContinuesAfterRefusedMerge(p *project) {
	job, worker, _ := p.startMerge()
	p.pushToMain("touch first")
	p.proxy.arm(pass, pass, turnAway(http.StatusMethodNotAllowed, "At least 1 approving review is required"))
	worker.Exit(0)
	p.expect(job.Wait(), 1, "approving review is required")
	p.requireWrites("map[create:1 edit:1]")

	base := p.pushToMain("touch second")
	p.expect(p.Run("ace-assign", "delivery", string(worker.Attempt)), 0, "succeeded")
	p.requireCheckedMerge(base)
	p.requireWrites("map[create:1 edit:1 merge:1]")
}

func testUncertainMergeIsNotRepeated(p *project) {
	job, worker, _ := p.startMerge()
	base := p.pushToMain("touch other")
	p.proxy.arm(pass, pass, dropRequest)
	worker.Exit(0)
	p.expect(job.Wait(), 6, "merge .* is uncertain")
	attempt := string(worker.Attempt)
	p.expect(p.Run("ace-assign", "delivery", attempt), 6, "may still be on its way")
	p.requireWrites("map[create:1 edit:1]")

	p.expect(p.Run("ace-assign", "service", "settle", attempt), 0, "failed-settled")
	p.expect(p.Run("ace-assign", "delivery", attempt), 0, "succeeded")
	p.requireCheckedMerge(base)
}

func testMergeOutsideTheQueueIsRecorded(p *project) {
	p.proxy.arm(pass, pass, turnAway(http.StatusMethodNotAllowed, "At least 1 approving review is required"))
	a := accepted{project: p, Status: p.status(p.expect(p.run("--deliver", "merge"), 1, "approving review is required"))}
	p.expect(a.step("merge"), 0, "merge succeeded")
	task, err := p.Client.AwaitTask(p.Context, a.Task, nil)
	p.Check(err)
	if task.Merge.State != protocol.Merged || task.Merge.Commit == "" {
		p.t.Errorf("the task's merge is %+v, expected merged with a commit", task.Merge)
	}
	p.requireMerges(a.Head)
}

func testTerminatedTaskIsNotMerged(p *project) {
	p.protectMain()
	job, worker, candidate := p.startMerge()
	isPolling := make(chan struct{})
	p.proxy.armRead("/status", outdated(func() { close(isPolling) }))
	worker.Exit(0)
	select {
	case <-isPolling:
	case <-p.Context.Done():
		p.t.Fatal("the required check was never read")
	}
	p.Run("ace-assign", "terminate", string(worker.Attempt))
	p.postStatus(candidate, commitStatus{Context: requiredCheck, State: "success"})
	p.expect(job.Wait(), 1, "")

	// The next task gets the queue only after the wait for the first has ended.
	p.forge.call(p.t, http.MethodPut, "/repos/"+p.repository+"/branches/main/protection", struct{}{}, nil)
	p.requireMerges(p.status(p.expect(p.run("--deliver", "merge"), 0, "merge succeeded")).Head)
}

func testPolicyWithoutForgeMergesLocally(p *project) {
	p.Check(os.WriteFile(p.Layout.Services(), []byte(`{"schema": "ace.services/v1"}`), 0o600))
	p.expect(p.run("--deliver", "merge", "--delivery-parameters", p.write("lab.json", `{"forge_server": "lab"}`)), 3, "fits 0 of the policy's forges")
	status := p.status(p.expect(p.run("--deliver", "merge"), 0, ""))
	p.Output("git", "merge-base", "--is-ancestor", string(status.Head), "main")
	p.requireWrites("map[]")
}

// listMovedBasePoints returns the crash points of the requests that follow create and ready: the fetch, the update and the merge.
func listMovedBasePoints() []string {
	points := []string{"ace-executor: after permission #3", "ace-authorityd: receiving import_forge_base #1", "ace-authorityd: answering import_forge_base #1"}
	for ordinal := 3; ordinal <= 5; ordinal++ {
		points = append(points, fmt.Sprint("ace-runner: after request_service #", ordinal), fmt.Sprint("ace-executor: after effect #", ordinal))
	}
	return points
}

func testMovedBaseIsMergedThroughCrash(p *project, point string) {
	p.armPoint(point)
	job, worker, _ := p.startMerge()
	base := p.pushToMain("touch other")
	worker.Exit(0)
	p.expect(job.Wait(), 0, "merge succeeded")
	p.requireCrash()
	p.requireCheckedMerge(base)
	p.requireWrites("map[create:1 edit:1 merge:1]")
}
