package client

import (
	"bytes"
	"context"

	"github.com/ace-authority/ace/protocol"
)

// AssignReview makes a process the reviewer of the current candidate, and revokes the previous review.
//
// Errors: Missing if request.PID is not running. Unauthorized if that process is inside a scope or has no reviewer's account.
// Conflict if the candidate is not the current one or has a verdict, if the attempt is being stopped, or if the previous reviewer
// is running and request.Reassign is false.
func (a *Attempt) AssignReview(ctx context.Context, request protocol.AssignReviewRequest, options ...MutationOption) (protocol.Review, error) {
	return callAttemptForBody(ctx, a, protocol.AssignReview, request, newOptions(options))
}

// RecordReview records the assigned reviewer's verdict. note may be empty.
//
// Errors: Conflict if the review is not the current one, has a verdict, or is of another commit, or if its command is
// running or has an exit status that contradicts the verdict.
func (a *Attempt) RecordReview(ctx context.Context, request protocol.RecordReviewRequest, note string, options ...MutationOption) (protocol.Review, error) {
	return callAttemptForBody(ctx, a, protocol.RecordReview, request, newOptions(options, newOptionalPart(note)...))
}

// DecideReview records an approver's verdict. note may be empty.
//
// Errors: Unauthorized if the project forbids approving one's own task. Conflict if request.Head is not the current candidate, if its
// checks have not passed, if it has a verdict or a running reviewer, or if the attempt is being stopped.
func (a *Attempt) DecideReview(ctx context.Context, request protocol.DecideReviewRequest, note string, options ...MutationOption) (protocol.Review, error) {
	return callAttemptForBody(ctx, a, protocol.DecideReview, request, newOptions(options, newOptionalPart(note)...))
}

// Pick accepts a variant whose checks have passed, and cancels the other variants of its task.
//
// Errors: Conflict if the attempt is no variant, if request.Head is not its candidate, if its checks have not passed or leave
// the verdict to a person, or if another variant has been picked.
func (a *Attempt) Pick(ctx context.Context, request protocol.PickRequest, options ...MutationOption) (protocol.Review, error) {
	return callAttemptForBody(ctx, a, protocol.PickAttempt, request, newOptions(options))
}

// SubmitFindings records the verdict of a reviewing agent.
//
// Errors: Conflict if its scope has a verdict, or (GateClosed) before BeginWork. InvalidInput (SecretFound) if findings has a secret.
func (a *Attempt) SubmitFindings(ctx context.Context, request protocol.FindingsRequest, findings string, options ...MutationOption) error {
	return dropReply(callAttemptForBody(ctx, a, protocol.SubmitFindings, request, newOptions(options, newTextPart(findings))))
}

// FetchCheckReport returns the latest checks of the current candidate.
//
// Errors: Missing if it has had none.
func (a *Attempt) FetchCheckReport(ctx context.Context) (*protocol.CheckReport, error) {
	var document bytes.Buffer
	if _, err := callAttemptForBody(ctx, a, protocol.CheckReportFetch, protocol.Empty{}, Options{}.withBuffer(&document)); err != nil {
		return nil, err
	}
	var report protocol.CheckReport
	err := protocol.DecodeDocument("check report", document.Bytes(), &report)
	return toPointer(report, err)
}
