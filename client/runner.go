package client

import (
	"bytes"
	"context"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// maxErrorTextBytes bounds the message and the next step of a reported error, so that the report fits in a frame.
const maxErrorTextBytes = protocol.MaxFrameBytes / 4

// ClaimActions waits up to protocol.PollTimeout for actions, and claims them for this process. The caller's claims on
// actions that are not in state.Actions end.
//
// Errors: only the common ones.
func (c *Client) ClaimActions(ctx context.Context, state protocol.RunnerState) (*protocol.RunnerUpdate, error) {
	part, err := encodeDocumentPart("state", state)
	if err != nil {
		return nil, err
	}
	var document bytes.Buffer
	if _, err := Call(ctx, c, protocol.ClaimActions, protocol.Empty{}, newOptions(nil, part).withBuffer(&document)); err != nil {
		return nil, err
	}
	var update protocol.RunnerUpdate
	err = protocol.DecodeDocument("runner update", document.Bytes(), &update)
	return toPointer(update, err)
}

// ReportAction ends the claim on an action. It truncates the texts of report.Error to the protocol's limits.
//
// Errors: only the common ones.
func (c *Client) ReportAction(ctx context.Context, report protocol.ActionReport) error {
	var details string
	if report.Error = truncateError(report.Error); report.Error != nil {
		details = truncateText(strings.Join(report.Error.Details, "\n"), protocol.MaxNoteBytes)
	}
	return dropReply(callForBody(ctx, c, protocol.ReportAction, report, Options{Upload: newOptionalPart(details)}))
}

// OpenCheckScope starts the scope for the next check of a task's attempt. wrapper is as for ReserveAttempt.
//
// Errors: Conflict if request.Check is not the next step, or if the attempt has not had request.ScopeCount scopes.
// Busy (SlotHeld) if the review's cell is in use. PolicyUnmet if the cell fails a check.
func (a *Attempt) OpenCheckScope(ctx context.Context, request protocol.OpenCheckScopeRequest, wrapper []byte, options ...MutationOption) (protocol.ScopeRef, error) {
	return callAttemptForBody(ctx, a, protocol.OpenCheckScope, request, newOptions(options, newOptionalPart(wrapper)...))
}

// truncateError returns a copy of failure whose Message and Next have at most maxErrorTextBytes, or nil for nil.
func truncateError(failure *protocol.Error) *protocol.Error {
	if failure == nil {
		return nil
	}
	truncated := *failure
	truncated.Message, truncated.Next = truncateText(failure.Message, maxErrorTextBytes), truncateText(failure.Next, maxErrorTextBytes)
	return &truncated
}

// truncateText returns text as valid UTF-8 of at most maxBytes.
func truncateText(text string, maxBytes int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	return strings.ToValidUTF8(text[:min(len(text), maxBytes)], "")
}
