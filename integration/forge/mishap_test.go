package forge

import "github.com/ace-authority/ace/protocol"

// mishap befalls a request: a fault of the proxy, or else the death of a process at a point.
type mishap struct {
	fault fault
	point string
	// known is set if the command still learns that it succeeded, and arrives if the forge carried the request out.
	known, arrives bool
}

var mishaps = map[string]mishap{
	"the reply is dropped":                   {fault: dropReply, known: true, arrives: true},
	"the request is dropped":                 {fault: dropRequest},
	"the executor dies before it acts":       {point: "ace-executor: after permission"},
	"the executor dies before it reports":    {point: "ace-executor: after effect", arrives: true},
	"the daemon dies before it dispatches":   {point: "ace-authorityd: after request_service"},
	"the daemon dies as the outcome arrives": {point: "ace-authorityd: before complete_service", known: true, arrives: true},
}

func (m mishap) atEveryStep(p *project) {
	a := p.accept()
	for _, operation := range protocol.PullOperations {
		flags := map[string][]string{protocol.PullUpdate: {"--title", "A better title"}}[operation]
		if m.fault != nil {
			p.proxy.arm(m.fault)
		} else {
			p.crashAt(m.point)
		}
		switch result := a.step(operation, flags...); {
		case m.known:
			p.expect(result, 0, operation+" succeeded")
		case m.arrives:
			p.expect(result, 6, "is uncertain")
			p.expect(a.assign("service", "settle"), 0, operation+" succeeded")
		default:
			p.expect(result, 6, "is uncertain")
			p.expect(a.step(operation, flags...), 6, "may still be on its way")
			p.expect(a.assign("finish"), 5, "is uncertain")
			p.expect(a.assign("service", "settle"), 0, operation+" failed-settled")
			p.expect(a.step(operation, flags...), 0, operation+" succeeded")
		}
		p.requireCrash()
	}
	if pull := p.onlyPull(); pull.Title != "A better title" {
		p.t.Errorf("the pull request is %+v", pull)
	}
	p.requireMerges(a.Head)
	p.requireWrites("map[create:1 edit:2 merge:1]")
	a.finish()
}
