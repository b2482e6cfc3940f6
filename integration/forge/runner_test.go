package forge

import (
	"fmt"
	"net/http"

	"github.com/ace-authority/ace/protocol"
)

// listDeliveryPoints returns the runner's crash points around each step of --deliver merge.
func listDeliveryPoints() (points []string) {
	for index := range protocol.GoalMerge.Steps() {
		for _, point := range []string{"before request_service", "after request_service", "after service_status"} {
			points = append(points, fmt.Sprintf("ace-runner: %s #%d", point, index+1))
		}
	}
	return points
}

func deliverThroughCrash(p *project, point string) {
	p.armPoint(point)
	status := p.status(p.expect(p.run("--deliver", "merge"), 0, `(?s)create succeeded.*ready succeeded.*merge succeeded`))
	p.requireCrash()
	p.requireMerges(status.Head)
	p.requireWrites("map[create:1 edit:1 merge:1]")
}

func failedStepEndsRun(p *project) {
	p.proxy.arm(pass, turnAway(http.StatusBadRequest, "made-up refusal"))
	result := p.expect(p.run("--deliver", "merge"), 1, `(?s)create succeeded.*accepted, and not delivered; to go on: ace-assign delivery.*ready .* is failed-settled: .*made-up refusal`)
	a := accepted{project: p, Status: p.status(result)}
	p.requireWrites("map[create:1]")
	p.expect(a.assign("delivery"), 0, `(?s)ready succeeded.*merge succeeded`)
	p.expect(a.assign("wait"), 0, "succeeded")
	p.requireMerges(a.Head)
	p.requireWrites("map[create:1 edit:1 merge:1]")
}
