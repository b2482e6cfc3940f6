// Package dispatch is how the authority gives work to an executor. Each order
// has a process and a connection of its own:
//
//	authority: Order    executor: Claim    authority: permission, once that is journaled
//
// The executor changes nothing before the permission, which only the daemon that
// journaled the claim can send. It reports as a client, so that daemon may die.
package dispatch

import (
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
)

// Kind is what an order asks for.
type Kind string

// The kinds. The last two end with the claim.
const (
	Perform Kind = "perform"
	Inspect Kind = "inspect"
	Query   Kind = "query"
	// Check asks whether the goal could be reached, before any work is done for it.
	Check Kind = "check"
)

// Order is one piece of work.
type Order struct {
	Kind         Kind                    `json:"kind"`
	AssignmentID protocol.AssignmentID   `json:"assignment_id"`
	Binding      protocol.ServiceBinding `json:"binding"`
	Input        protocol.ServiceInput   `json:"input"`
	// Roles are the requester's.
	Roles protocol.Role `json:"roles"`

	Parameters protocol.DeliveryParameters `json:"parameters"`
	Earlier    ledger.Delivery             `json:"earlier"`
	Query      protocol.ForgeQuery         `json:"query"`
	Goal       protocol.Goal               `json:"goal"`
}

// Claim is an executor's offer to carry an order out, with what its policy fills in, or its refusal.
type Claim struct {
	Refusal     *protocol.Error       `json:"refusal"`
	Target      string                `json:"target"`
	Route       protocol.Digest       `json:"route_sha256"`
	NeedsReview bool                  `json:"needs_review"`
	Report      *protocol.ForgeReport `json:"report"`
	// HasNoForge answers a Check of the goal merge if the policy lists no forge and the assignment names none.
	HasNoForge bool `json:"has_no_forge,omitzero"`
	// BaseBranch answers any other Check of a pull request goal. It is a display name, such as "team/project:main on lab",
	// that is unique for each forge, repository and branch.
	BaseBranch string `json:"base_branch,omitzero"`
}

// Permission names the request that the executor may perform.
type Permission = protocol.ServiceRef
