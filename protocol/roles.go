package protocol

import "strings"

// Role is a set of roles. The authority derives it from the kernel's account
// of the caller; no request can claim one.
type Role uint16

// The roles.
const (
	// Launcher registers assignments and starts attempts.
	Launcher Role = 1 << iota
	// Supervisor inspects, terminates and finishes any attempt.
	Supervisor
	// Worker is any process in an attempt's worker scope.
	Worker
	// Reviewer is the process to which a review is assigned.
	Reviewer
	// ReviewCommand is any process in a review's scope. It runs the candidate's
	// code, so it has none of the reviewer's authority.
	ReviewCommand
	// Host is the ace-slot host at the root of a scope.
	Host
	// Resident is any process in a protected slot, before it knows which attempt it serves.
	Resident
	// Proxy is the process through which one protected cell reaches the hosts that are listed for it.
	Proxy
	// Executor is the process that an outside effect, or its inspection, was given to.
	Executor
	// Member submits, answers and stops tasks. It and the next two are given by group, on the members' socket.
	Member
	// Approver gives a person's verdict on a candidate.
	Approver
	// Observer reads tasks, attempts and their evidence. Every member and approver is one too.
	Observer
	// ReviewingAgent is any process in the scope of a reviewing agent. It can only take its pieces and veto.
	ReviewingAgent
)

// Readers are the roles that may read all of an attempt.
const Readers = Launcher | Supervisor | Observer

// Roles lists every single role.
var Roles = []Role{Launcher, Supervisor, Worker, Reviewer, ReviewCommand, Host, Resident, Proxy, Executor, Member, Approver, Observer, ReviewingAgent}

var roleNames = []string{"launcher", "supervisor", "worker", "reviewer", "review command", "host", "resident", "proxy", "executor", "member", "approver", "observer", "reviewing agent"}

// Has reports whether r holds any of the roles in other.
func (r Role) Has(other Role) bool { return r&other != 0 }

// Names lists the roles in r.
func (r Role) Names() []string {
	var names []string
	for i, role := range Roles {
		if r.Has(role) {
			names = append(names, roleNames[i])
		}
	}
	return names
}

func (r Role) String() string {
	if r == 0 {
		return "none"
	}
	return strings.Join(r.Names(), ", ")
}

// Mode says which peer policy and kind of scope an authority uses.
type Mode string

// The modes.
const (
	Local     Mode = "local"
	Protected Mode = "protected"
)

// The environment that a scope gives its processes. These are hints that save
// typing; they confer nothing.
const (
	EnvSocket = "ACE_SOCKET"
	// EnvIsolation has the Isolation of a local scope.
	EnvIsolation  = "ACE_ISOLATION"
	EnvAssignment = "ACE_ASSIGNMENT_ID"
	EnvAttempt    = "ACE_ATTEMPT_ID"
	EnvMapping    = "ACE_MAPPING"
	// EnvAuthorityUID is the account that replies must come from, if it is not the process's own.
	EnvAuthorityUID = "ACE_AUTHORITY_UID"
	EnvBaseHead     = "ACE_BASE_HEAD"
)
