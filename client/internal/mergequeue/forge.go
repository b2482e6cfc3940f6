package mergequeue

import (
	"context"
	"slices"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/protocol"
)

// advanceOnForge takes a step for the one pull request of a batch.
func (s *step) advanceOnForge(ctx context.Context) error {
	attempt := s.Client.Attempt(s.ForgeAttempt)
	// An earlier runner may have died before its report, or a supervisor may have merged it.
	switch commit, isMerged, err := attempt.FindForgeMerge(ctx); {
	case err != nil:
		return err
	case isMerged:
		return s.report(ctx, protocol.MergeReport{Result: protocol.BranchMoved, Tasks: s.Tasks, Commit: commit})
	case s.Step == protocol.MoveBranch:
		return s.mergePullRequest(ctx, attempt)
	}
	base, err := attempt.FetchForgeBase(ctx)
	if err == nil {
		_, err = s.buildBatch(ctx, base, nil)
	}
	return err
}

func (s *step) mergePullRequest(ctx context.Context, attempt *client.Attempt) error {
	mergeCtx := ctx
	if s.ForgeTimeout > 0 {
		var cancel context.CancelFunc
		mergeCtx, cancel = context.WithTimeout(ctx, s.ForgeTimeout)
		defer cancel()
	}
	merge, err := attempt.MergeOnForge(mergeCtx, s.Base, s.Head, func(ctx context.Context) bool {
		queue, err := s.Client.GetMergeQueue(ctx, s.Queue, protocol.Digest{})
		return err != nil || queue.Step == protocol.MoveBranch && queue.Head == s.Head && slices.Equal(queue.Tasks, s.Tasks)
	})
	switch {
	case err != nil:
		return err
	case merge.Outcome == client.ForgeMerged:
		return s.report(ctx, protocol.MergeReport{Result: protocol.BranchMoved, Tasks: s.Tasks, Commit: merge.Commit})
	case merge.Outcome == client.ForgeBaseMoved:
		return s.report(ctx, protocol.MergeReport{Result: protocol.BatchOutdated})
	case merge.Outcome == client.ForgeCheckFailed:
		return s.report(ctx, protocol.MergeReport{Result: protocol.ForgeCheckFailed, Tasks: s.Tasks, Error: failure.Errorf("%s", merge.Detail)})
	}
	return nil
}
