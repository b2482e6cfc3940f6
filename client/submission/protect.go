package submission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/client/runspec"
	"github.com/ace-authority/ace/protocol"
)

// keepProtect gives each task of an existing assignment the --protect that the assignment last had.
func (b *batch) keepProtect(ctx context.Context, resolver *runspec.Resolver) error {
	for _, e := range b.entries {
		if isNewAssignment := e.Input != nil && e.Assignment == ""; isNewAssignment || e.IsProtectReset {
			continue
		}
		globs, err := findLatestProtect(ctx, b.getReader(), e.getAssignmentID())
		if errors.Is(err, protocol.Unauthorized) && b.getMode() == protocol.Protected {
			b.report("warning: only a supervisor may read the assignment's earlier attempts, so their --protect is not inherited; give it again")
			continue
		}
		if err != nil {
			refusal := protocol.AsError(err, failure.Code)
			refusal.Message = fmt.Sprintf("cannot read the --protect of assignment %s: %s", e.getAssignmentID(), refusal.Message)
			return cmp.Or(ctx.Err(), error(refusal.WithNext("give --protect again, with --reset-protect")))
		}
		if err := resolver.KeepProtect(ctx, &e.Task, globs); err != nil {
			return err
		}
	}
	return nil
}

// findLatestProtect returns the globs of the assignment's newest task that has yet to start. Without one, it returns
// those of its latest attempt, or of a task that was submitted after that attempt.
func findLatestProtect(ctx context.Context, c *client.Client, assignment protocol.AssignmentID) ([]string, error) {
	if _, err := c.GetAssignment(ctx, assignment); err != nil {
		if errors.Is(err, protocol.Missing) {
			return nil, nil
		}
		return nil, err
	}
	// The tasks are read first, because one that starts meanwhile then has an attempt.
	for task, err := range c.ListTasks(ctx, protocol.TaskListRequest{Active: true}) {
		if err != nil {
			return nil, err
		}
		if task.AssignmentID == assignment && task.NextAttempt != "" {
			return fetchTaskProtect(ctx, c, task.ID)
		}
	}
	globs, attemptTime, err := findAttemptProtect(ctx, c, assignment)
	if err != nil {
		return nil, err
	}
	for task, err := range c.ListTasks(ctx, protocol.TaskListRequest{}) {
		if err != nil || !task.CreatedAt.After(attemptTime) {
			return globs, err
		}
		if task.AssignmentID == assignment {
			return fetchTaskProtect(ctx, c, task.ID)
		}
	}
	return globs, nil
}

// findAttemptProtect returns the globs and the creation time of the assignment's latest attempt that has terms.
func findAttemptProtect(ctx context.Context, c *client.Client, assignment protocol.AssignmentID) (globs []string, createdAt time.Time, err error) {
	for summary, err := range c.ListAttempts(ctx, protocol.ListRequest{AssignmentID: assignment}) {
		if err != nil {
			return nil, createdAt, err
		}
		// An unscoped attempt has no terms.
		if terms, isFound, err := fetchTerms(ctx, c.Attempt(summary.AttemptID)); isFound || err != nil {
			return terms.Protect, summary.CreatedAt, err
		}
	}
	return nil, createdAt, nil
}

func fetchTaskProtect(ctx context.Context, c *client.Client, id protocol.TaskID) ([]string, error) {
	spec, err := c.FetchTaskSpec(ctx, id)
	if err != nil {
		return nil, err
	}
	return spec.Protect, nil
}

func fetchTerms(ctx context.Context, attempt *client.Attempt) (terms protocol.Terms, isFound bool, err error) {
	_, data, err := attempt.FetchEvidence(ctx, protocol.EvidenceKey{Kind: protocol.WorkerEvidence, PurposeID: string(protocol.WorkerScope), ArtifactID: protocol.TermsFile})
	if errors.Is(err, protocol.Missing) {
		return terms, false, nil
	}
	if err == nil {
		err = protocol.DecodeJSON("terms", data, &terms)
	}
	return terms, err == nil, err
}
