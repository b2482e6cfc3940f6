package client

import (
	"context"
	"slices"

	"github.com/ace-authority/ace/protocol"
)

// AwaitRelease waits until the launcher releases the calling gate process, and returns the code that it must execute.
//
// Errors: Unauthorized if the caller is not the recorded gate. Conflict if the release does not come within the operation's
// deadline, or (ScopeSealed) if the scope is sealed.
func (a *Attempt) AwaitRelease(ctx context.Context) (protocol.Entry, error) {
	return Do(ctx, a, protocol.AwaitRelease, protocol.Empty{})
}

// ReportSetupFailure records that the set-up of the caller's checkout ended with exit, and seals its scope.
//
// Errors: Conflict (ScopeSealed) if the scope is sealed.
func (a *Attempt) ReportSetupFailure(ctx context.Context, exit protocol.Exit, options ...MutationOption) error {
	return dropReply(callAttemptForBody(ctx, a, protocol.ReportSetupFailure, exit, newOptions(options)))
}

// SubmitCandidate submits the commit request.Head, which must descend from the base. bundle is a git bundle of the
// commits after the base, or nil if request.Head is the base.
//
// Errors: InvalidInput if bundle is malformed or violates the attempt's terms. Conflict if request.CandidateGeneration is
// stale, or (GateClosed) before BeginWork.
func (a *Attempt) SubmitCandidate(ctx context.Context, request protocol.CandidateRequest, bundle *protocol.Source, options ...MutationOption) (protocol.Candidate, error) {
	return callAttemptForBody(ctx, a, protocol.SubmitCandidate, request, newOptions(options, listOptionalPart(bundle)...))
}

// SubmitResult submits receipt for the candidate of candidateGeneration, which is zero for a failed result with no candidate.
// artifacts are the contents of the receipt's artifacts, in its order.
//
// Errors: InvalidInput if receipt does not match the attempt or artifacts. Conflict if the candidate is not the current one or
// has a result, if a succeeded result has no candidate, or (GateClosed) before BeginWork.
func (a *Attempt) SubmitResult(ctx context.Context, candidateGeneration int, receipt *protocol.Receipt, artifacts []protocol.Source, options ...MutationOption) (protocol.Result, error) {
	if receipt == nil {
		return protocol.Result{}, newNilArgumentError("receipt")
	}
	if err := receipt.Validate(); err != nil {
		return protocol.Result{}, err
	}
	part, err := encodeJSONPart("receipt", receipt)
	if err != nil {
		return protocol.Result{}, err
	}
	request := protocol.ResultRequest{Head: receipt.Head, CandidateGeneration: candidateGeneration, ReceiptSHA256: part.SHA256}
	return callAttemptForBody(ctx, a, protocol.SubmitResult, request, newOptions(options, append([]protocol.Source{part}, artifacts...)...))
}

// BindInbox binds an inbox event to the attempt. question is empty for an event that is not a question.
//
// Errors: InvalidInput if question is only white space or not UTF-8. Conflict if the event is bound with other content, or if
// protocol.MaxOpenQuestions are open. PolicyUnmet if the authority has no inbox.
func (a *Attempt) BindInbox(ctx context.Context, binding protocol.InboxBinding, question string, options ...MutationOption) error {
	return dropReply(callAttemptForBody(ctx, a, protocol.BindInbox, binding, newOptions(options, newOptionalPart(question)...)))
}

// AskQuestion adds question to the attempt's inbox. The event id derives from the text, so a repeated question adds nothing.
//
// Errors: those of BindInbox, and InvalidInput if question is empty.
func (a *Attempt) AskQuestion(ctx context.Context, question string) (protocol.EventID, error) {
	part := newTextPart(question)
	binding := protocol.InboxBinding{EventID: protocol.EventID("q-" + part.SHA256.String()[:10]), Context: "supervisor"}
	return binding.EventID, dropReply(Do(ctx, a, protocol.BindInbox, binding, part))
}

// AwaitAnswer returns the answer to question id once it is recorded.
//
// Errors: Missing if the question does not exist, or if the attempt ends without an answer.
func (a *Attempt) AwaitAnswer(ctx context.Context, id protocol.EventID) (string, error) {
	if _, err := a.AwaitStatus(ctx, func(status *protocol.Status) bool { return !slices.Contains(status.OpenQuestions, id) }); err != nil {
		return "", err
	}
	return a.FetchInboxText(ctx, id, protocol.AnswerFile)
}
