package client

import (
	"context"
	"errors"

	"github.com/ace-authority/ace/protocol"
)

// StopAuthority makes the daemon shut down after this reply. Running workers keep running.
//
// Errors: only the common ones.
func (c *Client) StopAuthority(ctx context.Context) (protocol.AuthorityInfo, error) {
	return callForBody(ctx, c, protocol.AuthorityStop, protocol.Empty{}, Options{})
}

// RebuildIndex deletes the index and stops the daemon. The next daemon derives the index from the journal.
//
// Errors: only the common ones.
func (c *Client) RebuildIndex(ctx context.Context) (protocol.AuthorityInfo, error) {
	return callForBody(ctx, c, protocol.RebuildIndex, protocol.Empty{}, Options{})
}

// PauseQueue keeps queued tasks from starting. Running tasks continue.
//
// Errors: only the common ones.
func (c *Client) PauseQueue(ctx context.Context, options ...MutationOption) error {
	return dropReply(callForBody(ctx, c, protocol.PauseQueue, protocol.Empty{}, newOptions(options)))
}

// ResumeQueue ends a pause or a back-off. A local task that has lost its environment also needs ProvideEnvironment.
//
// Errors: only the common ones.
func (c *Client) ResumeQueue(ctx context.Context, options ...MutationOption) error {
	return dropReply(callForBody(ctx, c, protocol.ResumeQueue, protocol.Empty{}, newOptions(options)))
}

// CloseScope seals scope. The authority then stops its processes and proves it empty.
//
// Errors: Missing if the attempt has no such scope.
func (a *Attempt) CloseScope(ctx context.Context, scope protocol.ScopeID, options ...MutationOption) error {
	return dropReply(callAttemptForBody(ctx, a, protocol.CloseExecutionScope, protocol.ScopeRef{Scope: scope}, newOptions(options)))
}

// RequestTermination seals every scope, so that the attempt cannot succeed. It does not wait for the scopes to close.
//
// Errors: InvalidInput if protocol.TerminateRequest does not admit cause.
func (a *Attempt) RequestTermination(ctx context.Context, cause protocol.Cause, options ...MutationOption) error {
	return dropReply(callAttemptForBody(ctx, a, protocol.TerminateAttempt, protocol.TerminateRequest{Cause: cause}, newOptions(options)))
}

// TerminateAndFinish calls RequestTermination and WaitAndFinish. An attempt that has already ended is unchanged.
//
// Errors: those of RequestTermination, except AttemptFinished.
func (a *Attempt) TerminateAndFinish(ctx context.Context, cause protocol.Cause) (*protocol.Status, error) {
	if err := a.RequestTermination(ctx, cause); err != nil && !errors.Is(err, protocol.AttemptFinished) {
		return nil, err
	}
	return a.WaitAndFinish(ctx)
}

// Finish ends the attempt with the outcome that follows from its record.
//
// Errors: Conflict if a scope is not proved empty or request names another result, (AwaitingReview) if the candidate has
// no verdict, and (Unsettled) if a service request is unresolved.
func (a *Attempt) Finish(ctx context.Context, request protocol.FinishRequest, options ...MutationOption) (protocol.Outcome, error) {
	return callAttemptForBody(ctx, a, protocol.FinishAttempt, request, newOptions(options))
}

// WaitAndFinish waits for closing scopes and for an executor, and then finishes the attempt unless it waits for
// something else. It returns the status in both cases. Several processes may call it at once.
//
// Errors: only the common ones.
func (a *Attempt) WaitAndFinish(ctx context.Context) (*protocol.Status, error) {
	for {
		status, err := a.AwaitStatus(ctx, func(status *protocol.Status) bool {
			return status.WaitingFor != protocol.WaitClose && status.WaitingFor != protocol.WaitExecutor
		})
		if err != nil || status.WaitingFor != protocol.WaitFinish {
			return status, err
		}
		_, err = a.Finish(ctx, protocol.FinishRequest{}, WithGeneration(status.AuthorityGeneration))
		if err != nil && !errors.Is(err, protocol.StaleGeneration) && !errors.Is(err, protocol.AttemptFinished) {
			return nil, err
		}
	}
}

// FinishUnscoped ends an attempt from StartAttempt with a receipt in JSON. artifacts are the contents of the receipt's artifacts, in its order.
//
// Errors: InvalidInput if receipt does not match the attempt or artifacts. Conflict if the attempt has a scope, or
// (AttemptFinished) has ended with another receipt. Unauthorized if receipt records an outside effect.
func (a *Attempt) FinishUnscoped(ctx context.Context, receipt protocol.Source, artifacts []protocol.Source, options ...MutationOption) (protocol.Outcome, error) {
	upload := append([]protocol.Source{receipt}, artifacts...)
	return callAttemptForBody(ctx, a, protocol.FinishUnscoped, protocol.Empty{}, newOptions(options, upload...))
}

// ReconcileRecovery journals what ObserveRecovery reports, and acts on it without starting a process.
//
// Errors: only the common ones.
func (a *Attempt) ReconcileRecovery(ctx context.Context, request protocol.ReconcileRequest, options ...MutationOption) (protocol.Observation, error) {
	return callAttemptForBody(ctx, a, protocol.ReconcileAttempt, request, newOptions(options))
}

// RedactTask journals a tombstone with reason, and erases what request selects.
//
// Errors: Conflict if the task has not ended. Otherwise as for [Attempt.RedactEvidence].
func (c *Client) RedactTask(ctx context.Context, request protocol.RedactTaskRequest, reason string, options ...MutationOption) (protocol.Redaction, error) {
	return callForBody(ctx, c, protocol.RedactTask, request, newOptions(options, newTextPart(reason)))
}

// RedactEvidence journals a tombstone with reason, and erases what request selects.
//
// Errors: Conflict if the attempt has not ended, or (Unsettled) has an unresolved service request. Missing if a selected item
// does not exist. Busy if an active attempt may need one. EvidenceUnavailable if the tombstone is journaled but the erasure failed.
func (a *Attempt) RedactEvidence(ctx context.Context, request protocol.RedactRequest, reason string, options ...MutationOption) (protocol.Redaction, error) {
	return callAttemptForBody(ctx, a, protocol.RedactEvidence, request, newOptions(options, newTextPart(reason)))
}
