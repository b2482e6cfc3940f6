package forge

import (
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/ace-authority/ace/integration/internal/puppet"
)

func overtakenStepIsRefused(p *project) {
	reviewed := p.accept("--assignment", "race", "--step", "1")
	p.expect(reviewed.step("create"), 0, "")
	job, worker := p.Launch("--assignment", "race", "--step", "2", "--review", "true")
	worker.Output("./worker.sh", "unreviewed")
	update := puppet.Order{Command: []string{"ace-assign", "delivery", "--operation", "update"}}

	// The update's executor sees a draft, which would need no review.
	p.proxy.armRead("/pulls/1", outdated(func() { reviewed.step("ready") }))
	p.expect(worker.Do(update), 5, "another step of assignment race")
	p.expect(worker.Do(update), 5, "needs an accepted review")
	p.expect(reviewed.step("status"), 0, "ready at "+reviewed.Head.Short())
	worker.Exit(0)
	p.expect(job.Wait(), 0, "")
	reviewed.finish()
}

func otherEndsAreNotTheEffect(p *project) {
	a := p.accept("--assignment", "ends")
	p.expect(a.step("create"), 0, "")
	p.proxy.arm(after(func() { p.moveBranch("ace/ends") }, dropReply))
	p.expect(a.step("ready"), 6, "not as ready would leave it")
	p.expect(a.assign("service", "settle"), 0, "failed-settled")

	p.Output("git", "push", "-qf", "origin", "main:release", string(a.Head)+":ace/ends")
	p.proxy.arm(after(func() { p.setBase("release") }, dropReply))
	p.expect(a.step("merge"), 6, "is merged at .*, for another base than main")
	p.expect(a.assign("service", "settle"), 0, "failed-settled")
	p.requireMerges()
	a.finish()
}

func quotedTokenIsMasked(p *project) {
	a, token := p.accept(), p.forge.token
	header := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))
	p.proxy.armRead("/info/refs", turnAway(http.StatusBadRequest, "bad header: Basic "+header))
	p.expect(a.step("create"), 1, `bad header: Basic \*+ `)

	// Only the start of a complaint is kept, and here that ends inside the token.
	p.proxy.arm(turnAway(http.StatusBadRequest, strings.Repeat("x", 590)+token))
	p.expect(a.step("create"), 1, `x\*{10}; on inspection`)

	p.expect(a.step("create"), 0, "")
	repository := "/repos/" + p.repository
	p.forge.call(p.t, http.MethodPatch, repository+"/pulls/1", fields{"title": token}, nil)
	p.forge.call(p.t, http.MethodPost, repository+"/statuses/"+string(a.Head), fields{"context": token, "state": "failure"}, nil)
	p.forge.call(p.t, http.MethodPost, repository+"/pulls/1/reviews", fields{"event": "COMMENT", "body": "the job printed " + token}, nil)
	p.expect(a.step("review"), 0, `(?s)title +\*+\n.*check +\*+: failure.*the job printed \*+\n`)
	a.finish()
}

func unheededFlagsAreRefused(p *project) {
	a := p.accept()
	p.expect(a.step("create"), 0, "")
	p.expect(a.step("ready"), 0, "")
	// As from a variable of the shell that is not set.
	for _, flag := range []string{"--service-request", "--tests", "--review", "--head", "--request", "--mutation"} {
		p.expect(a.step("merge", flag, ""), 2, flag+" is empty")
	}
	p.expect(a.step(""), 2, "--operation is empty")
	p.expect(a.assign("service", "request", "merge", "--target", ""), 2, "--target is empty")
	p.expect(a.assign("delivery", "--head", string(a.BaseHead)), 2, "--head is for")
	p.expect(a.step("merge", "--service-request", "any", "--candidate-generation", "7"), 2, "--candidate-generation is for")
	p.requireMerges()
	a.finish()
}

func laterAttemptNeedsUpdate(p *project) {
	p.Output("sed", "-i", `s/"update": [^]]*],//`, p.Layout.Services())
	p.expect(p.run("--assignment", "again", "--deliver", "pr"), 0, "ready succeeded")
	p.expect(p.run("--assignment", "again", "--deliver", "pr"), 5, `\A[^\n]*does not grant update`)
}
