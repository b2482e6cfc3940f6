package client

import (
	"bytes"
	"context"
	"iter"

	"github.com/ace-authority/ace/protocol"
)

// GetTask returns the current state of task id.
//
// Errors: Missing if the task does not exist.
func (c *Client) GetTask(ctx context.Context, id protocol.TaskID) (*protocol.Task, error) {
	return c.AwaitTask(ctx, id, func(*protocol.Task) bool { return true })
}

// AwaitTask returns task id once isDone returns true, or the task has ended and is in no merge queue. It calls isDone with the current state,
// after each change, and at least every protocol.PollTimeout. A nil isDone waits for the end, also while the task is
// blocked or needs a person.
//
// Errors: Missing if the task does not exist.
func (c *Client) AwaitTask(ctx context.Context, id protocol.TaskID, isDone func(*protocol.Task) bool) (*protocol.Task, error) {
	for request := (protocol.TaskStatusRequest{TaskRef: protocol.TaskRef{Task: id}}); ; {
		task, err := callForBody(ctx, c, protocol.TaskStatus, request, Options{})
		if err != nil {
			return nil, err
		}
		request.Generation, request.WaitingFor = task.Generation, task.WaitingFor
		if isDone != nil && isDone(&task) || task.IsSettled() {
			return &task, nil
		}
	}
}

// ListTasks yields the tasks that request selects, newest first.
//
// Errors: only the common ones.
func (c *Client) ListTasks(ctx context.Context, request protocol.TaskListRequest) iter.Seq2[protocol.Task, error] {
	return iteratePages(request.PageRequest, func(page protocol.PageRequest) (protocol.TaskPage, error) {
		pageRequest := request
		pageRequest.PageRequest = page
		return callForBody(ctx, c, protocol.TaskList, pageRequest, Options{})
	})
}

// FetchTaskSpec returns the RunSpec of task id.
//
// Errors: Missing if the task does not exist.
func (c *Client) FetchTaskSpec(ctx context.Context, id protocol.TaskID) (*protocol.RunSpec, error) {
	var document bytes.Buffer
	if _, err := Call(ctx, c, protocol.TaskSpecFetch, protocol.TaskRef{Task: id}, Options{}.withBuffer(&document)); err != nil {
		return nil, err
	}
	var spec protocol.RunSpec
	err := protocol.DecodeDocument("run specification", document.Bytes(), &spec)
	return toPointer(spec, err)
}

// ResolveName returns the task and the attempt that name identifies: a task's name, an id, or a unique prefix of an id.
//
// Errors: Missing if nothing matches name. Conflict if name is ambiguous; its Details list the matches.
func (c *Client) ResolveName(ctx context.Context, name string) (protocol.Resolution, error) {
	return callForBody(ctx, c, protocol.ResolveName, protocol.ResolveRequest{Name: name}, Options{})
}

// ResolveNameOrVariants is ResolveName, but accepts the name of a --best-of of which no variant is picked.
//
// Errors: those of ResolveName.
func (c *Client) ResolveNameOrVariants(ctx context.Context, name string) (protocol.Resolution, error) {
	return callForBody(ctx, c, protocol.ResolveName, protocol.ResolveRequest{Name: name, AcceptsVariants: true}, Options{})
}

// GetQueue returns the task counts and the state of the queue.
//
// Errors: only the common ones.
func (c *Client) GetQueue(ctx context.Context) (protocol.Queue, error) {
	return callForBody(ctx, c, protocol.QueueStatus, protocol.QueueRequest{}, Options{})
}

// AwaitQueueIdle returns the queue once no task is running or about to run. Tasks may still be queued, as during a pause.
//
// Errors: only the common ones.
func (c *Client) AwaitQueueIdle(ctx context.Context) (protocol.Queue, error) {
	for {
		queue, err := callForBody(ctx, c, protocol.QueueStatus, protocol.QueueRequest{UntilIdle: true}, Options{})
		if err != nil || queue.IsIdle {
			return queue, err
		}
	}
}

// FetchPiece returns the manifest entry and the content of a piece of a task or an attempt.
//
// Errors: Missing if the task, the attempt or the piece does not exist. InvalidInput if request.Name matches several pieces.
// EvidenceUnavailable (Redacted) if the piece was redacted.
func (c *Client) FetchPiece(ctx context.Context, request protocol.PieceRequest) (protocol.ManifestPiece, []byte, error) {
	var content bytes.Buffer
	entry, err := callForBody(ctx, c, protocol.PieceFetch, request, Options{}.withBuffer(&content))
	if err != nil {
		return protocol.ManifestPiece{}, nil, err
	}
	return entry, content.Bytes(), nil
}
