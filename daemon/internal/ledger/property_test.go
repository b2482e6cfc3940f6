package ledger_test

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ace-authority/ace/protocol"
)

// chooseProgressAction returns an action that advances the attempt. Uniformly random actions would rarely reach its end.
func (sim *simulation) chooseProgressAction() string {
	a, scope := sim.state.Attempt, sim.drawScope()
	review := a.GetCurrentReview()
	switch {
	case scope.Closed && review != nil && review.Verdict != "":
		return rapid.SampledFrom([]string{"finish", "assign"}).Draw(sim.t, "decided")
	case scope.Closed && a.GetSummary().WaitingFor != protocol.WaitReview:
		return "finish"
	case scope.Closed && review == nil:
		return "assign"
	case scope.Closed:
		return rapid.SampledFrom([]string{"verdict", "command"}).Draw(sim.t, "review")
	case scope.Proof != "":
		return "free"
	case scope.Sealed && scope.Exit == nil:
		return rapid.SampledFrom([]string{"exit", "prove"}).Draw(sim.t, "sealed before exit")
	case scope.Sealed:
		return "prove"
	case scope.Stage != protocol.StageReleased:
		return map[protocol.Stage]string{
			protocol.StageReserved: "bind parent", protocol.StageParentBound: "admit", protocol.StageAdmitted: "bind host",
			protocol.StageNativeBound: "record child", protocol.StageChildRecorded: "bind child", protocol.StageBound: "release",
		}[scope.Stage]
	case scope.Scope != protocol.WorkerScope:
		return rapid.SampledFrom([]string{"exit", "seal"}).Draw(sim.t, "command")
	case a.Candidates[len(a.Candidates)-1].Result != nil && review != nil:
		return "exit"
	case a.Candidates[len(a.Candidates)-1].Result != nil:
		return rapid.SampledFrom([]string{"exit", "assign", "exit", "append", "candidate"}).Draw(sim.t, "afterwards")
	case a.Gate.PendingDelivery != nil:
		return "ack"
	case a.Gate.State == protocol.Delivered:
		return "begin"
	case a.Gate.State != protocol.DeliveryRunning:
		return "deliver"
	case len(a.Candidates) == 1:
		return "candidate"
	}
	return "result"
}

// The invariants are in findViolation and simulation.decide.
func TestNoOrderOfRequestsViolatesAnInvariant(t *testing.T) {
	allActions := slices.Sorted(maps.Keys(actions))
	nonTerminalActions := slices.DeleteFunc(slices.Clone(allActions), func(name string) bool {
		return slices.Contains([]string{"lose", "terminate", "seal", "exit"}, name)
	})
	reached := map[protocol.State]bool{}
	for range 8 {
		rapid.Check(t, func(t *rapid.T) {
			sim := &simulation{t: t, replica: newReplica()}
			sim.reserveAttempt(rapid.IntRange(1, 2).Draw(t, "pieces"))
			for step, afterEnd := 0, 0; step < 120 && afterEnd < 8; step++ {
				name := sim.chooseProgressAction()
				if sim.state.Attempt.Outcome.State.Ended() {
					afterEnd++
					name = rapid.SampledFrom(allActions).Draw(t, "late")
				} else if rapid.IntRange(0, 2).Draw(t, "random action") == 2 {
					name = rapid.SampledFrom(drawBiased(sim, nonTerminalActions, allActions)).Draw(t, "action")
				}
				actions[name](sim)
				if held := len(sim.state.Assignment.Claims) == 1; held != sim.state.Attempt.IsActive() {
					t.Fatalf("the attempt is %v, and holds its step: %t", sim.state.Attempt.Outcome, held)
				}
			}
			sim.requireUnchanged("a later Apply", sim.snapshots...)
			reached[sim.state.Attempt.Outcome.State] = true
		})
	}
	for _, state := range []protocol.State{protocol.Succeeded, protocol.Failed, protocol.Stopped, protocol.Uncertain} {
		if !reached[state] && !t.Failed() {
			t.Errorf("no sequence ended as %s, so its invariants were not checked", state)
		}
	}
}
