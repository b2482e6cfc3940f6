package executor

import (
	"cmp"
	"context"
	"errors"

	"github.com/ace-authority/ace/daemon/internal/forge"
	"github.com/ace-authority/ace/protocol"
)

// merge waits for the forge to compute whether pull is mergeable, and merges it.
func (d *delivery) merge(ctx context.Context, j *job, pull forge.Pull) error {
	forge.Await(ctx, func() bool {
		current, err := d.provider.Get(ctx, pull.Number)
		if err == nil {
			pull = current
		}
		return err != nil || !current.Checking || !current.Open || current.Draft || !current.ToBase || current.Head != j.Head
	})
	if err := d.route.CheckBase(pull); err != nil {
		return err
	}
	if expected := d.getBaseHead(); expected != "" {
		ctx = forge.WithExpectedBase(ctx, d.provider, expected)
	}
	err := d.provider.Merge(ctx, pull, j.Head, cmp.Or(d.server.MergeMethod, "merge"))
	// Gitea's refusal does not distinguish a failed check from a pending one.
	if refusal, isRefusal := errors.AsType[*forge.Refusal](err); isRefusal && refusal.Obstacle == protocol.ObstacleChecksPending && d.hasFailedRequiredCheck(ctx) {
		refusal.Obstacle = protocol.ObstacleChecksFailed
	}
	return err
}

// hasFailedRequiredCheck returns false if the forge cannot be read.
func (d *delivery) hasFailedRequiredCheck(ctx context.Context) bool {
	var report protocol.ForgeReport
	return d.readMergeState(ctx, &report) == nil && len(report.ListRequiredChecks(protocol.ForgeCheckFailure)) > 0
}
