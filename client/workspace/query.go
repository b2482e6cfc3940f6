package workspace

import (
	"context"

	"github.com/ace-authority/ace/linuxsec/sandbox"
	"github.com/ace-authority/ace/protocol"
)

// WorkQuery asks what a worker's checkout holds beyond the commits that the authority has.
type WorkQuery struct {
	Checkout string `json:"checkout"`
	// Start, Saved and Siblings are those of Options.
	Start    protocol.Commit `json:"start"`
	Saved    []string        `json:"saved"`
	Siblings []string        `json:"siblings,omitzero"`
	// Snapshot, if set, is a commit whose files need not be listed.
	Snapshot protocol.Commit `json:"snapshot,omitzero"`
	// Policy is the sandbox that the worker had, for ace-slot inspect. ListWork ignores it.
	Policy *sandbox.Policy `json:"policy,omitzero"`
}

// Work describes one Item.
type Work struct {
	Description string          `json:"description"`
	SHA256      protocol.Digest `json:"sha256"`
}

// ListWork answers q. env is as Options.Env.
func (q *WorkQuery) ListWork(ctx context.Context, env []string) (work []Work, err error) {
	inventory, err := Inspect(ctx, q.Checkout, Options{Start: q.Start, Saved: q.Saved, Siblings: q.Siblings, Env: env})
	items := inventory.Items
	if err == nil && q.Snapshot != "" {
		items, err = DropCommitted(ctx, q.Checkout, env, items, q.Snapshot)
	}
	for _, item := range items {
		work = append(work, Work{item.String(), item.SHA256})
	}
	return work, err
}
