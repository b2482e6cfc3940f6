package client

import (
	"bytes"
	"context"
	"io"

	"github.com/ace-authority/ace/protocol"
)

// RequestMerge puts all tasks of request into one merge queue, or none, and returns the queue's id. In local mode their
// checks run with environment, unless that is nil. In protected mode it must be nil.
//
// Errors: Missing if a task does not exist. Conflict if one has not succeeded.
func (c *Client) RequestMerge(ctx context.Context, request protocol.MergeRequest, environment protocol.Environment, options ...MutationOption) (protocol.MergeQueueID, error) {
	upload, err := encodeWithEnvironment("request", request, environment)
	if err != nil {
		return "", err
	}
	ref, err := callForBody(ctx, c, protocol.RequestMerge, protocol.Empty{}, newOptions(options, upload...))
	return ref.Queue, err
}

// GetMergeQueue returns queue id. While that has the version seen, it waits for up to protocol.PollTimeout.
//
// Errors: only the common ones. An unknown id is that of an empty queue.
func (c *Client) GetMergeQueue(ctx context.Context, id protocol.MergeQueueID, seen protocol.Digest) (protocol.MergeQueue, error) {
	return callForBody(ctx, c, protocol.MergeQueueStatus, protocol.MergeQueueRequest{MergeQueueRef: protocol.MergeQueueRef{Queue: id}, Version: seen}, Options{})
}

// BuildMergeBatch has the authority merge the queue's next tasks onto request.Base, and returns the commits to make.
//
// Errors: Conflict (StaleGeneration) if the queue needs no batch. Missing if the base is not imported. Unauthorized if the
// branch is in the clone of another member. OutcomeUnknown if the reply is lost; the call may then be made again.
func (c *Client) BuildMergeBatch(ctx context.Context, request protocol.BuildBatchRequest) (draft protocol.MergeDraft, err error) {
	var document bytes.Buffer
	if _, err := Call(ctx, c, protocol.BuildMergeBatch, request, Options{}.withBuffer(&document)); err != nil {
		return draft, err
	}
	err = protocol.DecodeDocument("draft", document.Bytes(), &draft)
	return draft, err
}

// FetchMergeBatch writes to pack a thin pack of the batch's head or, until it has one, of its draft.
//
// Errors: Conflict (StaleGeneration) if the batch has ended.
func (c *Client) FetchMergeBatch(ctx context.Context, ref protocol.BatchRef, pack io.Writer) error {
	return dropReply(callForBody(ctx, c, protocol.MergeBatchFetch, ref, Options{Download: pack}))
}

// CommitMergeBatch gives a batch one git commit object for each entry of its draft.
//
// Errors: InvalidInput if an object has another tree or other parents than its entry. Conflict (StaleGeneration) if the
// batch has ended or has its commits.
func (c *Client) CommitMergeBatch(ctx context.Context, ref protocol.BatchRef, commits [][]byte, options ...MutationOption) error {
	upload := make([]protocol.Source, len(commits))
	for i, commit := range commits {
		upload[i] = protocol.BytesSource(commit)
	}
	return dropReply(callForBody(ctx, c, protocol.CommitMergeBatch, ref, newOptions(options, upload...)))
}

// ReportMerge says what has become of a step. It truncates the texts of report.Error to the protocol's limits.
//
// Errors: Conflict (StaleGeneration) if the batch has ended, or has not passed its checks.
func (c *Client) ReportMerge(ctx context.Context, report protocol.MergeReport, options ...MutationOption) error {
	report.Error = truncateError(report.Error)
	return dropReply(callForBody(ctx, c, protocol.ReportMerge, report, newOptions(options)))
}

// FetchCandidates writes to pack a thin pack of the candidates of those tasks that have succeeded. It lacks the history of each Task.Origin.
//
// Errors: Missing if a task does not exist.
func (c *Client) FetchCandidates(ctx context.Context, tasks []protocol.TaskID, pack io.Writer) error {
	return dropReply(callForBody(ctx, c, protocol.CandidatesFetch, protocol.CandidatesRequest{Tasks: tasks}, Options{Download: pack}))
}
