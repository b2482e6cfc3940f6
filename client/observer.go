package client

import (
	"context"
	"iter"

	"github.com/ace-authority/ace/protocol"
)

// GetAuthorityInfo describes the authority and its journal.
//
// Errors: only the common ones.
func (c *Client) GetAuthorityInfo(ctx context.Context) (protocol.AuthorityInfo, error) {
	return callForBody(ctx, c, protocol.AuthorityStatus, protocol.Empty{}, Options{})
}

// GetAssignment returns the current definition of assignment id and its number of active attempts.
//
// Errors: Missing if the assignment does not exist.
func (c *Client) GetAssignment(ctx context.Context, id protocol.AssignmentID) (protocol.Assignment, error) {
	return callForBody(ctx, c, protocol.AssignmentStatus, protocol.AssignmentRef{AssignmentID: id}, Options{})
}

// ListAttempts yields the attempts that request selects, newest first.
//
// Errors: Missing if request.AssignmentID is set and does not exist.
func (c *Client) ListAttempts(ctx context.Context, request protocol.ListRequest) iter.Seq2[protocol.Summary, error] {
	return iteratePages(request.PageRequest, func(page protocol.PageRequest) (protocol.AttemptPage, error) {
		pageRequest := request
		pageRequest.PageRequest = page
		return callForBody(ctx, c, protocol.AttemptList, pageRequest, Options{})
	})
}

// Events yields the journal's records whose sequence number is greater than after, until ctx ends or a call fails.
// It continues across a restart of the daemon, and neither skips nor repeats a record.
//
// Errors: Missing if after is greater than the sequence number of the last record.
func (c *Client) Events(ctx context.Context, after uint64) iter.Seq2[protocol.RecordSummary, error] {
	return func(yield func(protocol.RecordSummary, error) bool) {
		for {
			page, err := callForBody(ctx, c, protocol.JournalEvents, protocol.EventsRequest{After: after}, Options{})
			if err != nil {
				yield(protocol.RecordSummary{}, err)
				return
			}
			for _, record := range page.Items {
				if after = record.Sequence; !yield(record, nil) {
					return
				}
			}
		}
	}
}

// GetStatus returns the attempt's status, with its latest candidate.
//
// Errors: only the common ones.
func (a *Attempt) GetStatus(ctx context.Context) (*protocol.Status, error) {
	return a.GetCandidateStatus(ctx, 0)
}

// GetCandidateStatus returns the attempt's status with the candidate of candidateGeneration and its result. Zero selects the latest.
//
// Errors: Missing if the attempt has no such candidate.
func (a *Attempt) GetCandidateStatus(ctx context.Context, candidateGeneration int) (*protocol.Status, error) {
	return toPointer(Do(ctx, a, protocol.AttemptStatus, protocol.StatusRequest{ResultCandidateGeneration: candidateGeneration}))
}

// AwaitStatus returns the status once isDone returns true or the attempt has ended. It calls isDone with the current
// status, after each change, and at least every protocol.PollTimeout. A nil isDone waits for the end.
//
// Errors: only the common ones.
func (a *Attempt) AwaitStatus(ctx context.Context, isDone func(*protocol.Status) bool) (*protocol.Status, error) {
	for request := (protocol.StatusRequest{}); ; {
		status, err := Do(ctx, a, protocol.AttemptStatus, request)
		if err != nil {
			return nil, err
		}
		request.AfterGeneration = status.AuthorityGeneration
		if isDone != nil && isDone(&status) || status.State.Ended() {
			return &status, nil
		}
	}
}

// ListTimeline yields the attempt's mutations, newest first.
//
// Errors: only the common ones.
func (a *Attempt) ListTimeline(ctx context.Context) iter.Seq2[protocol.RecordSummary, error] {
	return iteratePages(protocol.PageRequest{}, func(page protocol.PageRequest) (protocol.TimelinePage, error) {
		return Do(ctx, a, protocol.AttemptTimeline, page)
	})
}

// ObserveScope returns the stage of scope and the processes that are bound to it.
//
// Errors: Missing if the attempt has no such scope.
func (a *Attempt) ObserveScope(ctx context.Context, scope protocol.ScopeID) (protocol.ScopeObservation, error) {
	return Do(ctx, a, protocol.ObserveExecutionScope, protocol.ScopeRef{Scope: scope})
}

// ObserveRecovery returns what the attempt needs after a crash. It journals nothing.
//
// Errors: only the common ones.
func (a *Attempt) ObserveRecovery(ctx context.Context) (protocol.Recovery, error) {
	return Do(ctx, a, protocol.ObserveAttempt, protocol.Empty{})
}
