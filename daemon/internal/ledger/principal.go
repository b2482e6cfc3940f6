package ledger

import (
	"slices"
	"strings"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// Caller is the kernel's identification of the process that sent a request.
type Caller struct {
	UID uint32
	// LoginUID is the login uid of the process, if it has one. It survives sudo.
	LoginUID *uint32
	// In protected mode, Roles are those of its account or its groups, or Cell is the one that it runs in. A proxy has both.
	Roles protocol.Role
	Cell  record.Cell
	// IsSandboxed is set if it connected to the socket that local sandboxes can reach.
	IsSandboxed bool
	// Lineage is the process and then its ancestors, nearest first.
	Lineage []protocol.Process
	// Session is the leader of its session. StartedAt is empty if that has exited.
	Session protocol.Process
}

// GetProcess returns the calling process.
func (c *Caller) GetProcess() protocol.Process { return c.Lineage[0] }

// Binding restricts a process and its descendants to one role in one attempt.
type Binding struct {
	Process protocol.Process
	Attempt protocol.AttemptID
	// Role is Host for a scope's host, Worker, ReviewCommand or ReviewingAgent for its first process, or Reviewer.
	Role  protocol.Role
	Scope protocol.ScopeID
}

// Bindings returns the bindings, in all active attempts, of processes that have had the pid.
type Bindings func(pid int) []Binding

// Principal is a caller with the roles that it has for one request.
type Principal struct {
	*Caller
	Role protocol.Role
	// Scope is the scope that contains the caller, if its role derives from that.
	Scope protocol.ScopeID
}

// FindBindings returns the bindings of the caller's nearest bound ancestor.
func FindBindings(caller *Caller, bindings Bindings) []Binding {
	var found []Binding
	for _, process := range caller.Lineage {
		for _, binding := range bindings(process.PID) {
			if binding.Process == process {
				found = append(found, binding)
			}
		}
		if len(found) > 0 {
			return found
		}
	}
	// After a slot host dies, its orphans are reparented but keep their session id.
	for _, binding := range bindings(caller.Session.PID) {
		if binding.Scope != "" && (caller.Session.StartedAt == "" || caller.Session == binding.Process) {
			found = append(found, binding)
		}
	}
	return found
}

// GetLocalPrincipal gives the roles of local mode, where there is one account. A
// process below a scope's host or a separate reviewer has only that role, and
// only in that attempt; any other is launcher and supervisor. A sandboxed caller has no role
// but that of its scope. target may be nil.
func GetLocalPrincipal(caller *Caller, bindings Bindings, target *Attempt) Principal {
	principal := getExecutorPrincipal(caller, target)
	if principal.Role != 0 {
		return principal
	}
	ancestorBindings := FindBindings(caller, bindings)
	if len(ancestorBindings) == 0 && !caller.IsSandboxed {
		principal.Role = protocol.Launcher | protocol.Supervisor
	}
	if target == nil {
		return principal
	}
	for _, binding := range ancestorBindings {
		if binding.Scope == "" {
			continue
		}
		if binding.Attempt == target.ID {
			principal.Scope, principal.Role = binding.Scope, target.GetScope(binding.Scope).getRole()
			if binding.Role == protocol.Host && binding.Process == caller.GetProcess() {
				principal.Role = protocol.Host
			}
		}
		// Regardless of its other ancestors, a process in a scope is never a reviewer.
		return principal
	}
	if review := target.GetCurrentReview(); review != nil && !caller.IsSandboxed && slices.Contains(caller.Lineage, review.Reviewer) {
		principal.Role |= protocol.Reviewer
	}
	return principal
}

// getRole returns the role of the scope's processes, other than its slot host.
func (s *Scope) getRole() protocol.Role {
	switch {
	case s.Scope == protocol.WorkerScope:
		return protocol.Worker
	case s.Check.Target == protocol.ByAgent:
		return protocol.ReviewingAgent
	}
	return protocol.ReviewCommand
}

// ToActor returns the caller as the actor of a record, acting in role.
func (p Principal) ToActor(role protocol.Role) record.Actor {
	return record.Actor{Role: strings.ReplaceAll(role.String(), " ", "_"), UID: p.UID, LoginUID: p.LoginUID, Process: p.GetProcess()}
}
