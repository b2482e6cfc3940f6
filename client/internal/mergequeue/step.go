// Package mergequeue is the client's part of a merge queue. The authority merges, checks and bisects. This package selects
// and follows tasks, and takes the steps that need the repository or the forge which has the branch.
package mergequeue

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// retryDelay separates the tries of a call or a step that has failed for a transient cause.
const retryDelay = time.Second

// Performer takes the steps of one queue.
type Performer struct {
	Client *client.Client
	Queue  protocol.MergeQueueID
	// OpenRepository returns the repository that has the branch. It is not called for a forge.
	OpenRepository func(context.Context) (git.Git, error)
	// ForgeTimeout, if positive, bounds the wait for a forge's required checks.
	ForgeTimeout time.Duration
	// DescribeFailure, if set, converts an error that is to be journaled.
	DescribeFailure func(error) *protocol.Error
}

// step is one step of a queue, as that was when it was read.
type step struct {
	*Performer
	protocol.MergeQueue
}

// Advance takes the step that the queue needs, if any. A step can be repeated, and a failure that needs a person is
// reported to the queue. So after an error, the caller calls Advance again.
func (p *Performer) Advance(ctx context.Context) error {
	queue, err := p.Client.GetMergeQueue(ctx, p.Queue, protocol.Digest{})
	if err != nil || queue.Step == "" {
		return err
	}
	s := &step{p, queue}
	if queue.ForgeAttempt != "" {
		err = s.advanceOnForge(ctx)
	} else {
		err = s.advanceInRepository(ctx)
	}
	if err != nil && ctx.Err() == nil && !s.isTransient(err) {
		err = s.reportFailure(ctx, err, s.Tasks...)
	}
	if errors.Is(err, protocol.StaleGeneration) {
		return nil // The queue has changed meanwhile, and gives its next step.
	}
	return err
}

// Serve calls Advance whenever the queue needs a step in the repository, until ctx ends. onError receives each new error.
func (p *Performer) Serve(ctx context.Context, onError func(error)) {
	var seen protocol.Digest
	for lastMessage := ""; ctx.Err() == nil; {
		queue, err := p.Client.GetMergeQueue(ctx, p.Queue, seen)
		if seen = queue.Version; err == nil && queue.Step != "" && queue.ForgeAttempt == "" {
			seen, err = protocol.Digest{}, p.Advance(ctx)
		}
		if err == nil || ctx.Err() != nil {
			continue
		}
		if message := err.Error(); message != lastMessage {
			lastMessage = message
			onError(err)
		}
		sleep(ctx, retryDelay)
	}
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}

// isTransient reports whether err comes from an outage of the authority, or from a change of the queue.
func (s *step) isTransient(err error) bool {
	if refusal, isRefusal := errors.AsType[*protocol.Error](err); isRefusal {
		// On a forge, an unknown outcome is that of a request, which a person must settle.
		return refusal.Code == protocol.Busy || refusal.Reason == protocol.JournalHalted || refusal.Reason == protocol.StaleGeneration ||
			refusal.Code == protocol.OutcomeUnknown && s.ForgeAttempt == ""
	}
	_, isGitError := errors.AsType[*subprocess.GitError](err)
	_, isFileError := errors.AsType[*fs.PathError](err)
	return !isGitError && !isFileError && s.ForgeAttempt == ""
}

func (s *step) getBatchRef() protocol.BatchRef {
	return protocol.BatchRef{MergeQueueRef: protocol.MergeQueueRef{Queue: s.Queue}, Draft: s.Draft}
}

// buildBatch returns protocol.Busy for a lost reply, since the step can be repeated.
func (s *step) buildBatch(ctx context.Context, base protocol.Commit, ancestors []protocol.Commit) (protocol.MergeDraft, error) {
	draft, err := s.Client.BuildMergeBatch(ctx, protocol.BuildBatchRequest{MergeQueueRef: protocol.MergeQueueRef{Queue: s.Queue}, Base: base, Ancestors: ancestors})
	if errors.Is(err, protocol.OutcomeUnknown) {
		err = protocol.Errorf(protocol.Busy, "%v", err)
	}
	return draft, err
}

func (s *step) report(ctx context.Context, report protocol.MergeReport) error {
	report.BatchRef = s.getBatchRef()
	return s.Client.ReportMerge(ctx, report)
}

// reportFailure takes tasks out of the queue.
func (s *step) reportFailure(ctx context.Context, cause error, tasks ...protocol.TaskID) error {
	refusal := protocol.AsError(cause, failure.Code)
	if s.DescribeFailure != nil {
		refusal = s.DescribeFailure(cause)
	}
	return s.report(ctx, protocol.MergeReport{Result: protocol.StepFailed, Tasks: tasks, Error: refusal})
}
