package ledger

import (
	"iter"
	"slices"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// GetProtectedPrincipal gives the roles of protected mode, where each has its own
// account. An account is not enough: a launcher acts only on the attempts that
// the same process reserved and on those of tasks, and a reviewer only while it is assigned.
func GetProtectedPrincipal(caller *Caller, bindings Bindings, target *Attempt) Principal {
	principal := Principal{Caller: caller}
	switch {
	case caller.Roles == protocol.Proxy:
		return getProxyPrincipal(caller, target)
	case caller.Roles == protocol.Executor:
		return getExecutorPrincipal(caller, target)
	case caller.Cell != "" && target == nil:
		principal.Role = protocol.Resident
	case caller.Cell != "":
		if byLineage := GetLocalPrincipal(caller, bindings, target); byLineage.Scope != "" && target.GetScope(byLineage.Scope).Cell == caller.Cell {
			return byLineage
		}
	case target == nil:
		principal.Role = caller.Roles &^ protocol.Reviewer
	default:
		principal.Role = caller.Roles
		if target.Task.ID == "" && target.Launcher != caller.GetProcess() {
			principal.Role &^= protocol.Launcher
		}
		if review := target.GetCurrentReview(); review == nil || !slices.Contains(caller.Lineage, review.Reviewer) {
			principal.Role &^= protocol.Reviewer
		}
	}
	return principal
}

// FindCellHolder returns the attempt and the scope that hold cell, or nil. A scope holds its cell until it is closed.
func FindCellHolder(active iter.Seq[*Attempt], cell record.Cell) (*Attempt, *Scope) {
	for attempt := range active {
		for i, scope := range attempt.Scopes {
			if scope.Cell == cell && !scope.Closed {
				return attempt, &attempt.Scopes[i]
			}
		}
	}
	return nil, nil
}

// CheckCellFree refuses a cell that a scope holds. Local scopes have no cell, and never wait.
func CheckCellFree(active iter.Seq[*Attempt], cell record.Cell) error {
	if cell == "" {
		return nil
	}
	if holder, _ := FindCellHolder(active, cell); holder != nil {
		return protocol.Errorf(protocol.Busy, "no slot is free: attempt %s holds %s", holder.ID, cell).
			WithReason(protocol.SlotHeld).WithNext("wait for it, or terminate it")
	}
	return nil
}
