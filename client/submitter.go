package client

import (
	"context"

	"github.com/ace-authority/ace/protocol"
)

// RegisterAssignment stores the definition and the prepared bundle of assignment id.
//
// Errors: Conflict if definition is for another assignment or project, if it is registered with another bundle, or if it
// would change an assignment that is in use.
func (c *Client) RegisterAssignment(ctx context.Context, id protocol.AssignmentID, definition, bundle protocol.Source, options ...MutationOption) (protocol.Assignment, error) {
	return callForBody(ctx, c, protocol.RegisterAssignment, protocol.AssignmentRef{AssignmentID: id}, newOptions(options, definition, bundle))
}

// ImportBase copies the commit request.Head into the authority's store. A local authority reads it from the repository.
// A protected one needs pack; if that is nil, the reply says whether the commit is imported and which bases are known.
//
// Errors: InvalidInput if pack is malformed or lacks the history of request.Head.
func (c *Client) ImportBase(ctx context.Context, request protocol.ImportBaseRequest, pack *protocol.Source) (protocol.BaseState, error) {
	return callForBody(ctx, c, protocol.ImportBase, request, Options{Upload: listOptionalPart(pack)})
}

// SubmitTasks queues all tasks of submission, or none. In local mode their commands run with environment.
// In protected mode environment must be nil. Package submission builds a submission and makes the calls that precede this one.
//
// Errors: InvalidInput for an invalid RunSpec or a dependency cycle. Missing if an assignment, a base, a dependency or
// a task to retry does not exist. Conflict if a task id is used, a definition has changed, or a task to retry is in progress.
// Busy if more than protocol.MaxActiveTasks would be active.
func (c *Client) SubmitTasks(ctx context.Context, submission *protocol.Submission, environment protocol.Environment, options ...MutationOption) error {
	if submission == nil {
		return newNilArgumentError("submission")
	}
	upload, err := encodeWithEnvironment("submission", submission, environment)
	if err != nil {
		return err
	}
	return dropReply(callForBody(ctx, c, protocol.SubmitTasks, protocol.Empty{}, newOptions(options, upload...)))
}

// encodeWithEnvironment returns the part for document and, unless it is nil, the one for environment.
func encodeWithEnvironment(name string, document any, environment protocol.Environment) ([]protocol.Source, error) {
	documentPart, err := encodeDocumentPart(name, document)
	if err != nil || environment == nil {
		return []protocol.Source{documentPart}, err
	}
	environmentPart, err := encodeDocumentPart("environment", environment)
	return []protocol.Source{documentPart, environmentPart}, err
}

// CancelTask ends task id and stops its attempt or, if it has ended, takes it out of its merge queue. cause is protocol.Terminated or protocol.Interrupted.
// It does not wait for the attempt to stop; AwaitTask does.
//
// Errors: Missing if the task does not exist.
func (c *Client) CancelTask(ctx context.Context, id protocol.TaskID, cause protocol.Cause, options ...MutationOption) error {
	request := protocol.CancelTaskRequest{TaskRef: protocol.TaskRef{Task: id}, Cause: cause}
	return dropReply(callForBody(ctx, c, protocol.CancelTask, request, newOptions(options)))
}

// ProvideEnvironment gives environment to the local tasks that request selects and that have lost their own.
//
// Errors: InvalidInput in protected mode. An unknown request.Task is no error, and selects no task.
func (c *Client) ProvideEnvironment(ctx context.Context, request protocol.ProvideEnvironmentRequest, environment protocol.Environment) (protocol.ProvidedEnvironment, error) {
	part, err := encodeDocumentPart("environment", environment)
	if err != nil {
		return protocol.ProvidedEnvironment{}, err
	}
	return callForBody(ctx, c, protocol.ProvideEnvironment, request, newOptions(nil, part))
}

// AnswerInbox records the answer to inbox event id. If the attempt's task needs that answer, the task resumes.
//
// Errors: InvalidInput if answer is blank or not UTF-8. Missing if the event does not exist. Conflict if it has another answer.
// PolicyUnmet if the authority has no inbox.
func (a *Attempt) AnswerInbox(ctx context.Context, id protocol.EventID, answer string, options ...MutationOption) error {
	return dropReply(callAttemptForBody(ctx, a, protocol.AnswerInbox, protocol.InboxRef{EventID: id}, newOptions(options, newTextPart(answer))))
}

// RecordNote adds note to the attempt's timeline. Operators, members and the worker may call it.
//
// Errors: InvalidInput if note exceeds protocol.MaxNoteBytes.
func (a *Attempt) RecordNote(ctx context.Context, note string, options ...MutationOption) error {
	return dropReply(callAttemptForBody(ctx, a, protocol.RecordNote, protocol.Empty{}, newOptions(options, newTextPart(note))))
}
