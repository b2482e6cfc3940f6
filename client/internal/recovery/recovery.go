// Package recovery inspects and ends attempts whose launcher or agent has gone.
package recovery

import (
	"cmp"
	"context"
	"errors"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

// Report is the result of Inspect.
type Report struct {
	IsDryRun bool `json:"dry_run"`
	// Goal and Checkpoint are the named assignment's task, and its latest commit.
	Goal       string              `json:"goal,omitzero"`
	Checkpoint protocol.Commit     `json:"checkpoint,omitzero"`
	Attempts   []protocol.Recovery `json:"attempts"`
	// PendingReviews has the attempts that wait for a verdict.
	PendingReviews []protocol.AttemptID `json:"pending_reviews"`
}

// Inspect reports on each attempt of assignment or, if that is empty, on each attempt that holds a step.
// Unless isDryRun is set, it journals each new finding.
func Inspect(ctx context.Context, c *client.Client, assignment protocol.AssignmentID, isDryRun bool) (Report, error) {
	report := Report{IsDryRun: isDryRun}
	for summary, err := range c.ListAttempts(ctx, protocol.ListRequest{AssignmentID: assignment, Active: assignment == ""}) {
		if err != nil {
			return report, err
		}
		attempt := c.Attempt(summary.AttemptID)
		if !isDryRun && !summary.State.Ended() {
			if _, err := attempt.ReconcileRecovery(ctx, protocol.ReconcileRequest{}); err != nil && !errors.Is(err, protocol.AttemptFinished) {
				return report, err
			}
		}
		finding, err := attempt.ObserveRecovery(ctx)
		if err != nil {
			return report, err
		}
		if report.Attempts = append(report.Attempts, finding); finding.WaitingFor == protocol.WaitReview {
			report.PendingReviews = append(report.PendingReviews, finding.AttemptID)
		}
		if assignment != "" {
			report.Goal, report.Checkpoint = cmp.Or(report.Goal, finding.TaskName, finding.TaskID), cmp.Or(report.Checkpoint, finding.Snapshot, finding.Head)
		}
	}
	return report, nil
}

// Reconcile closes a scope that was never released, and finishes the attempt if its outcome is decided.
func Reconcile(ctx context.Context, attempt *client.Attempt, options ...client.MutationOption) (*protocol.Status, error) {
	if _, err := attempt.ReconcileRecovery(ctx, protocol.ReconcileRequest{Abort: true}, options...); err != nil {
		return getFinishedStatus(ctx, attempt, protocol.FinishRequest{}, options, err)
	}
	return attempt.WaitAndFinish(ctx)
}

// Finish derives the attempt's terminal state, and returns its status.
func Finish(ctx context.Context, attempt *client.Attempt, request protocol.FinishRequest, options ...client.MutationOption) (*protocol.Status, error) {
	if _, err := attempt.Finish(ctx, request, options...); err != nil {
		return getFinishedStatus(ctx, attempt, request, options, err)
	}
	return attempt.GetStatus(ctx)
}

// getFinishedStatus returns refusal, unless its only cause is that the daemon finished a task's attempt first, with the expected result.
func getFinishedStatus(ctx context.Context, attempt *client.Attempt, expected protocol.FinishRequest, options []client.MutationOption, refusal error) (*protocol.Status, error) {
	var call client.Options
	for _, apply := range options {
		apply(&call)
	}
	if !errors.Is(refusal, protocol.AttemptFinished) || call.Generation != 0 {
		return nil, refusal
	}
	status, err := attempt.GetStatus(ctx)
	if err != nil || status.Task == "" || status.State == protocol.Uncertain {
		return nil, refusal
	}
	actual := protocol.FinishRequest{Head: cmp.Or(status.Head, status.BaseHead), CandidateGeneration: status.ResultCandidateGeneration}
	if status.SubmittedResult != nil {
		actual.ResultID = status.SubmittedResult.ResultID
	}
	if cmp.Or(expected.ResultID, actual.ResultID) != actual.ResultID || cmp.Or(expected.Head, actual.Head) != actual.Head ||
		cmp.Or(expected.CandidateGeneration, actual.CandidateGeneration) != actual.CandidateGeneration {
		return nil, refusal
	}
	return status, nil
}
