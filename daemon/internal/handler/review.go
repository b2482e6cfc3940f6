package handler

import (
	"slices"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/scope"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (h *Handler) routeReviews() {
	route(h, protocol.AssignReview, replayFirst(assignReview))
	route(h, protocol.OpenReviewScope, openReviewScope)
	route(h, protocol.RecordReview, recordReview)
	route(h, protocol.DecideReview, decideReview)
	route(h, protocol.PickAttempt, pickAttempt)
}

func getPublicReview(a *ledger.Attempt) protocol.Review { return a.GetCurrentReview().ToPublic() }

func assignReview(c *call, request protocol.AssignReviewRequest) (response[protocol.Review], error) {
	process := c.request.Caller
	if request.PID != 0 {
		var err error
		if process, err = observeProcess(request.PID); err != nil {
			return refuse[protocol.Review](err)
		}
	}
	if pid := process.GetProcess().PID; !c.CanReview(pid) {
		return refuse[protocol.Review](protocol.Errorf(protocol.Unauthorized, "pid %d does not have a reviewer's account", pid).WithNext("name a process that has"))
	}
	reviewer, err := c.describeReviewer(process.GetProcess())
	if err != nil {
		return refuse[protocol.Review](err)
	}
	reviewer.IsInScope = c.Engine.IsInScope(process)
	if launcher, err := observeProcess(c.view.Attempt.Launcher.PID); linuxsec.IsResourceExhausted(err) {
		return refuse[protocol.Review](err)
	} else if err == nil && launcher.GetProcess() == c.view.Attempt.Launcher {
		reviewer.IsLauncherOrAncestor = slices.Contains(launcher.Lineage, reviewer.Process)
	}
	return mutate(c, func(a *ledger.Attempt, principal ledger.Principal) (record.Events, error) {
		return a.AssignReview(principal, request, reviewer)
	}, getPublicReview)
}

// findExitedReviewer returns the process of the current review if it has exited, or else the zero Process.
func findExitedReviewer(attempt *ledger.Attempt) protocol.Process {
	if last := attempt.GetCurrentReview(); last != nil && !last.IsCheck && !linuxsec.IsAlive(linuxsec.Identity(last.Reviewer)) {
		return last.Reviewer
	}
	return protocol.Process{}
}

func openReviewScope(c *call, request protocol.OpenReviewScopeRequest) (response[protocol.ScopeRef], error) {
	locations, err := c.listLocations(request.Plan, c.view.Attempt.Mapping, protocol.OnCandidate)
	if err != nil {
		return refuse[protocol.ScopeRef](err)
	}
	return c.reserveReviewScope(locations, protocol.ScopeID(request.ReviewID), true, func(a *ledger.Attempt, principal ledger.Principal, command record.Command) (record.Events, error) {
		return a.OpenReviewScope(principal, request.ReviewID, command)
	})
}

// reserveReviewScope is reserveLocation for a scope of a review. decide gets the command of each location that is tried.
func (c *call) reserveReviewScope(locations []scopeLocation, id protocol.ScopeID, wait bool, decide func(*ledger.Attempt, ledger.Principal, record.Command) (record.Events, error)) (response[protocol.ScopeRef], error) {
	ref := scope.Ref{Attempt: c.view.Attempt.ID, Scope: id}
	return reserveLocation(c, locations, wait, ref, func(_ scopeLocation, command record.Command) *engine.Mutation[protocol.ScopeRef] {
		return buildMutation(c, func(a *ledger.Attempt, principal ledger.Principal) (record.Events, error) {
			return decide(a, principal, command)
		}, func(*ledger.Attempt) protocol.ScopeRef { return protocol.ScopeRef{Scope: ref.Scope} })
	})
}
