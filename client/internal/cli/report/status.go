// Package report prints attempts, for the commands of several groups.
package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/listing"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/client/launcher"
	"github.com/ace-authority/ace/protocol"
)

// statusReport is the JSON form of an attempt.
type statusReport struct {
	*protocol.Status
	launcher.Retention
	sandboxReport
	CheckReport *protocol.CheckReport `json:"check_report,omitzero"`
	// JournalRepository is empty for a role that may not read it.
	JournalRepository string                   `json:"journal_repository,omitzero"`
	Timeline          []protocol.RecordSummary `json:"timeline,omitzero"`
}

// GetJournalRepository also makes the authority publish, so that stock git shows every record so far.
func GetJournalRepository(ctx context.Context, c *client.Client) (string, error) {
	info, err := c.GetAuthorityInfo(ctx)
	if errors.Is(err, protocol.Unauthorized) {
		return "", nil
	}
	return info.JournalRepository, err
}

// ListRetained returns the retained checkouts, which only a local operator has.
func ListRetained(s *session.Session) launcher.RetainedCheckouts {
	if s.Local == nil {
		return nil
	}
	return launcher.ListRetained(s.Local.Socket())
}

// GetExitCode returns the error with which run exits for an attempt in state.
func GetExitCode(state protocol.State) error {
	switch state {
	case protocol.Succeeded:
		return nil
	case protocol.Uncertain:
		return output.ExitUnknown
	}
	return output.ExitFailed
}

// PrintStatus prints an attempt in one line that starts with prefix.
func PrintStatus(ctx context.Context, s *session.Session, c *client.Client, status *protocol.Status, prefix string) (err error) {
	report := statusReport{Status: status}
	if s.IsJSON {
		if report.JournalRepository, err = GetJournalRepository(ctx, c); err != nil {
			return err
		}
	}
	return s.PrintResult(report, "%sattempt %s: %s", prefix, status.AttemptID, statustext.ExplainAttempt(status))
}

// PrintOutcome is PrintStatus for the status that a mutation led to. It returns ExitUnknown for an uncertain one.
func PrintOutcome(ctx context.Context, s *session.Session, c *client.Client, status *protocol.Status) error {
	if err := PrintStatus(ctx, s, c, status, ""); err != nil || status.State != protocol.Uncertain {
		return err
	}
	return output.ExitUnknown
}

// DescribeTarget prints all of an attempt's status and, if hasTimeline is set, its records. A pending attempt has one line.
func DescribeTarget(ctx context.Context, s *session.Session, target *session.Target, hasTimeline bool) (err error) {
	var task *protocol.Task
	if target.NamedTask != "" {
		if task, err = target.GetTask(ctx); err != nil {
			return err
		}
		if !slices.Contains(task.Attempts, target.ID) {
			return PrintPending(s, task)
		}
	}
	var report statusReport
	if hasTimeline {
		if report.Timeline, err = client.Collect(target.ListTimeline(ctx)); err != nil {
			return err
		}
		slices.Reverse(report.Timeline)
	}
	if report.Status, err = target.GetStatus(ctx); err != nil {
		return err
	}
	if task == nil && report.Task != "" && report.Cause == protocol.Unanswered {
		if task, err = target.Client.GetTask(ctx, report.Task); err != nil {
			return err
		}
	}
	if report.CheckReport, err = FetchChecks(ctx, target.Client, report.Status); err != nil {
		return err
	}
	if report.sandboxReport, err = fetchSandboxReport(ctx, target.Client.Attempt(report.AttemptID), report.Status, report.Timeline); err != nil {
		return err
	}
	report.Retention = ListRetained(s).Find(report.Summary)
	if report.JournalRepository, err = GetJournalRepository(ctx, target.Client); err != nil {
		return err
	}
	if err := s.PrintTable(report, report.listRows(task)); err != nil || s.IsJSON || !hasTimeline {
		return err
	}
	rows := [][]string{nil, {"TIME", "RECORD", "BY", "EVENT", "DETAIL"}}
	for _, record := range report.Timeline {
		actor := record.Role
		if record.Person != nil {
			actor += " " + record.Person.Name
		}
		for _, event := range record.Events {
			rows = append(rows, []string{record.Time.Local().Format("15:04:05.000"), fmt.Sprint(record.Sequence), actor, event.Type, event.Detail})
		}
	}
	return s.PrintTable(nil, rows)
}

// listRows returns the text form of r. task, unless nil, adds its own state.
func (r statusReport) listRows(task *protocol.Task) (rows [][]string) {
	addRow := func(label, format string, args ...any) {
		rows = append(rows, []string{label, fmt.Sprintf(format, args...)})
	}
	addRow("attempt", "%s", r.AttemptID)
	if task != nil {
		addRow("task", "%s; %s", task.ID, statustext.ExplainTask(task))
	} else if r.Task != "" {
		addRow("task", "%s", r.Task)
	}
	addRow("assignment", "%s, task %s, step %s", r.AssignmentID, cmp.Or(r.TaskName, r.TaskID, "none"), r.Step)
	addRow("state", "%s", statustext.ExplainAttempt(r.Status))
	addRow("started", "%s, by %s", r.CreatedAt.Local().Format(time.DateTime), r.StartedBy.Name)
	if !r.Deadline.IsZero() && r.Deadline.Before(time.Now()) && r.WaitingFor == protocol.WaitAnswer {
		addRow("deadline", "postponed by the time that the worker waits for an answer")
	} else if !r.Deadline.IsZero() {
		addRow("deadline", "%s", r.Deadline.Local().Format(time.DateTime))
	}
	addRow("delivery", "%s, %d of %d pieces acknowledged", r.Delivery, r.PiecesAcknowledged, r.Pieces)
	addRow("base", "%s", r.BaseHead)
	if r.OriginHead != "" {
		addRow("origin", "%s, without the task's dependencies", r.OriginHead)
	}
	addRow("worker", "%s", statustext.ExplainScope(r.WorkerScope))
	rows = append(rows, r.listSandboxRows(r.OutsideChangeCount)...)
	if r.Head != "" {
		addRow("candidate", "%s, generation %d", r.Head, r.ResultCandidateGeneration)
	}
	if agent := r.Agent; agent != nil && agent.Pane != "" {
		addRow("agent", "pid %d, in tmux pane %s", agent.Process.PID, agent.Pane)
	} else if agent != nil {
		addRow("agent", "pid %d", agent.Process.PID)
	}
	if r.WorkerScope.Stage == protocol.StageSkipped {
		addRow("rerun of", "%s", r.RetryOf)
	} else if r.RetryOf != "" {
		addRow("retry of", "%s, from %s", r.RetryOf, r.StartHead.Short())
	}
	if r.Snapshot != "" {
		addRow("snapshot", "%s, unverified; it has work that was not submitted", r.Snapshot)
	}
	if r.Checkout != "" {
		addRow("checkout", "retained at %s", r.Checkout)
	}
	for _, work := range r.UnsavedWork {
		addRow("unsaved", "%s", work)
	}
	if result := r.SubmittedResult; result != nil {
		addRow("result", "%s, artifacts: %d", result.Verdict, result.ArtifactCount)
	}
	if r.Review != nil {
		addRow("review", "%s", explainReview(r.Status))
	}
	rows = append(rows, listCheckRows(r.CheckReport)...)
	for _, person := range r.AnsweredBy {
		addRow("answered", "by %s", person.Name)
	}
	if r.StoppedBy != nil {
		addRow("terminated", "by %s", r.StoppedBy.Name)
	}
	if request := r.UnresolvedEffect; request != nil {
		addRow("effect", "%s on %s is %s (%s)", request.Operation, request.Target, request.State, request.RequestID)
	}
	questionState := "not answered"
	if listing.IsAcceptingAnswer(r.Summary) || task != nil && task.State == protocol.TaskNeedsAnswer && task.GetLatestAttemptID() == r.AttemptID {
		questionState = "which ace-assign inbox shows"
	}
	for _, id := range r.OpenQuestions {
		addRow("question", "%s, %s", id, questionState)
	}
	if r.JournalRepository != "" {
		addRow("journal", "%s", r.JournalRepository)
	}
	return rows
}
