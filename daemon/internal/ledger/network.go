package ledger

import (
	"iter"

	"github.com/ace-authority/ace/protocol"
)

// NeedsMachineNetwork reports whether the step key of a local attempt's review may use the machine's ports.
// Two such checks could reach each other's servers, so only one may run at a time.
func (a *Attempt) NeedsMachineNetwork(key protocol.CheckKey) bool {
	return key.Target.IsCommand() && a.Task.SharesNetwork()
}

// FindNetworkHolder returns the local attempt that has such a check open, or "". A lost scope
// stays open until the next boot, so it does not count.
func FindNetworkHolder(active iter.Seq[*Attempt]) protocol.AttemptID {
	for attempt := range active {
		for _, scope := range attempt.Scopes {
			if !scope.Closed && !scope.Lost && attempt.NeedsMachineNetwork(scope.Check) {
				return attempt.ID
			}
		}
	}
	return ""
}

// CheckNetworkFree refuses a check that needs the machine's network while another has it.
func CheckNetworkFree(active iter.Seq[*Attempt]) error {
	if holder := FindNetworkHolder(active); holder != "" {
		return protocol.Errorf(protocol.Busy, "a check of attempt %s is using the machine's network", holder).
			WithReason(protocol.SlotHeld).WithNext("wait for it, or terminate it")
	}
	return nil
}
