package client

import (
	"context"

	"github.com/ace-authority/ace/protocol"
)

// PreflightLaunch makes the launch checks of a protected slot. It changes nothing.
//
// Errors: Unauthorized if the launcher has no such slot. PolicyUnmet if the slot fails a check. Busy (Draining) if the project is draining.
func (c *Client) PreflightLaunch(ctx context.Context, request protocol.PreflightRequest) (protocol.Preflight, error) {
	return callForBody(ctx, c, protocol.LaunchPreflight, request, Options{})
}

// ReserveAttempt creates an attempt and starts its empty worker scope. terms may be nil, and determines request.HasTerms.
// wrapper is the script that request.Plan pins, or nil in protected mode.
//
// Errors: Missing if the assignment or the base does not exist. Conflict if the definition has changed or another attempt holds
// the step, and (StaleGeneration) if request.Task has changed. Busy (SlotHeld) if no slot is free, and (Draining) if the project is
// draining. PolicyUnmet if the slot fails a check.
func (c *Client) ReserveAttempt(ctx context.Context, request protocol.ReserveRequest, terms *protocol.Terms, wrapper []byte, options ...MutationOption) (protocol.Reservation, error) {
	upload := newOptionalPart(wrapper)
	if request.HasTerms = terms != nil; request.HasTerms {
		termsPart, err := encodeJSONPart("terms", terms)
		if err != nil {
			return protocol.Reservation{}, err
		}
		upload = append([]protocol.Source{termsPart}, upload...)
	}
	return callForBody(ctx, c, protocol.ReserveAttempt, request, newOptions(options, upload...))
}

// StartAttempt creates a local attempt that has no scope. The same request from the same agent returns the same attempt.
//
// Errors: Unauthorized in protected mode, or if request names a process that is not an ancestor of the caller.
// Conflict if another attempt holds the step.
func (c *Client) StartAttempt(ctx context.Context, request protocol.StartRequest, options ...MutationOption) (protocol.Reservation, error) {
	return callForBody(ctx, c, protocol.StartAttempt, request, newOptions(options))
}

// RecordChild pins the gate process that the slot host has started.
//
// Errors: Missing if request.PID is not running. Conflict if it is not a child of the slot host, and those of BindChild.
func (a *Attempt) RecordChild(ctx context.Context, request protocol.RecordChildRequest, options ...MutationOption) error {
	return dropReply(callAttemptForBody(ctx, a, protocol.RecordChild, request, newOptions(options)))
}

// BindChild binds the recorded gate process of scope, without permission to execute.
//
// Errors: Unauthorized if another process opened the scope. Missing if the attempt has no such scope. Conflict if the
// scope is at another stage, or (ScopeSealed) is sealed.
func (a *Attempt) BindChild(ctx context.Context, scope protocol.ScopeID, options ...MutationOption) error {
	return dropReply(callAttemptForBody(ctx, a, protocol.BindChild, protocol.ScopeRef{Scope: scope}, newOptions(options)))
}

// ReleaseChild permits the bound gate process of scope to execute its command.
//
// Errors: those of BindChild.
func (a *Attempt) ReleaseChild(ctx context.Context, scope protocol.ScopeID, options ...MutationOption) error {
	return dropReply(callAttemptForBody(ctx, a, protocol.ReleaseChild, protocol.ScopeRef{Scope: scope}, newOptions(options)))
}

// AppendPieces adds a manifest revision, which closes the gate until the worker acknowledges it. pieces are the contents
// that manifest lists, in its order.
//
// Errors: InvalidInput if pieces do not match manifest, or repeat an earlier id or path. Conflict if another revision was
// appended concurrently or the expansion was not requested, and (ScopeSealed) if the worker's scope is sealed.
func (a *Attempt) AppendPieces(ctx context.Context, request protocol.AppendPiecesRequest, manifest protocol.Source, pieces []protocol.Source, options ...MutationOption) (protocol.Progress, error) {
	upload := append([]protocol.Source{manifest}, pieces...)
	return callAttemptForBody(ctx, a, protocol.AppendPieces, request, newOptions(options, upload...))
}

// DeclineExpansion refuses the worker's request for more context. reason is truncated to protocol.MaxNoteBytes.
//
// Errors: Conflict if the worker has no open request.
func (a *Attempt) DeclineExpansion(ctx context.Context, reason string, options ...MutationOption) error {
	part := newTextPart(truncateText(reason, protocol.MaxNoteBytes))
	return dropReply(callAttemptForBody(ctx, a, protocol.DeclineExpansion, protocol.Empty{}, newOptions(options, part)))
}

// OpenReviewScope starts the scope for the command of an assigned review. wrapper is as for ReserveAttempt.
//
// Errors: Conflict if the review is not the current one, has a verdict, or has a scope. Busy (SlotHeld) if the review's
// cell is in use. PolicyUnmet if the cell fails a check.
func (a *Attempt) OpenReviewScope(ctx context.Context, request protocol.OpenReviewScopeRequest, wrapper []byte, options ...MutationOption) (protocol.ScopeRef, error) {
	return callAttemptForBody(ctx, a, protocol.OpenReviewScope, request, newOptions(options, newOptionalPart(wrapper)...))
}
