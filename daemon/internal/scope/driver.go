// Package scope performs the ledger's intents for the processes of a scope:
// it starts their slot host, stops them once the scope is sealed, and proves that none remains.
package scope

import (
	"context"
	"io"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// Ref names one scope, and the cell that it holds.
type Ref struct {
	Attempt protocol.AttemptID
	Scope   protocol.ScopeID
	Cell    record.Cell
}

// NewRef returns the Ref of one of an attempt's scopes.
func NewRef(attempt protocol.AttemptID, scope *ledger.Scope) Ref {
	return Ref{attempt, scope.Scope, scope.Cell}
}

func (r Ref) String() string { return string(r.Attempt) + "." + string(r.Scope) }

// Driver contains the processes of scopes, in the way of one mode.
type Driver interface {
	// BindParent prepares the scope's container.
	BindParent(context.Context, Ref) (record.Parent, error)
	// Start starts the scope's host and returns once it is ready.
	Start(context.Context, Ref) (*Host, error)
	// GetSocketPath returns the path of the slot host's socket.
	GetSocketPath(Ref) string
	// ProveEmpty stops every process of a sealed scope, and returns the proof that none remains.
	// It returns an UnprovableError if there can be no proof. Other errors may be transient.
	ProveEmpty(context.Context, Ref, *ledger.Scope) (record.Closure, error)
	// RemoveResources removes the scope's slot host, socket or slice.
	RemoveResources(context.Context, Ref, *ledger.Scope) error
}

// UnprovableError is the cause for which a scope can never be proved empty.
type UnprovableError protocol.Cause

func (u UnprovableError) Error() string { return string(u) }

// Host is a slot host that has just started.
type Host struct {
	Native protocol.Native
	// proceed, if set, is closed once the authority has decided whether to bind it.
	proceed io.Closer
}
