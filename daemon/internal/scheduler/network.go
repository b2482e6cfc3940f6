package scheduler

import (
	"cmp"
	"slices"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
)

// planNetworkChecks offers, of the checks that need the machine's network, the one that has waited longest, unless another has it.
// An attempt's wait starts again after each of its checks, so attempts take turns.
func (p *planner) planNetworkChecks() {
	if len(p.networkChecks) == 0 {
		return
	}
	slices.SortStableFunc(p.networkChecks, func(a, b Offer) int {
		return p.TaskAttempts[a.AttemptID].WaitingSince.Compare(p.TaskAttempts[b.AttemptID].WaitingSince)
	})
	holder := cmp.Or(ledger.FindNetworkHolder(slices.Values(p.ActiveAttempts)), p.findNetworkClaim())
	for _, offer := range p.networkChecks {
		task := p.Tasks[offer.Task]
		if holder != "" && p.findObstacle(task, offer.ActionID) == nil {
			p.Waits[task.ID] = Wait{For: protocol.WaitNetwork, Holder: holder}
		} else if p.offer(task, offer) {
			holder = offer.AttemptID
		}
	}
}

// findNetworkClaim returns the attempt for which a runner is about to open a check that needs the machine's network, or "".
func (p *planner) findNetworkClaim() protocol.AttemptID {
	for _, attempt := range p.ActiveAttempts {
		if _, isClaimed := p.Claims[getCheckActionID(attempt)]; isClaimed && attempt.NeedsMachineNetwork(attempt.GetNextCheck()) {
			return attempt.ID
		}
	}
	return ""
}
