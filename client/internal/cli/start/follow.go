package start

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/client/internal/cli/report"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/follow"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/client/launcher"
	"github.com/ace-authority/ace/client/submission"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/terminal"
)

// runReport is the JSON output of run and retry.
type runReport struct {
	*protocol.Status
	launcher.Retention
	CheckReport       *protocol.CheckReport `json:"check_report,omitzero"`
	JournalRepository string                `json:"journal_repository"`
	Error             *protocol.Error       `json:"error,omitzero"`
}

// prepareForFollowing makes the command outlive a closed reader of its output, and a halted journal.
func prepareForFollowing(ctx context.Context, s *session.Session, submitter *submission.Submitter) {
	s.IgnoreReaderFailures(ctx)
	var once sync.Once
	onJournalHalt := func(cause error) { once.Do(func() { s.PrintMessage("waiting: " + cause.Error()) }) }
	submitter.Client.OnJournalHalt, submitter.Reader.OnJournalHalt = onJournalHalt, onJournalHalt
}

// followTask prints the task's progress and its last attempt, and returns the error that run exits with.
func followTask(ctx context.Context, s *session.Session, submitter *submission.Submitter, task submission.Submitted, hasTimeoutFlag bool) error {
	c, scopeOutput := submitter.Reader, s.Stdout
	if s.IsProtected && task.Spec.Goal == protocol.GoalMerge {
		if queued, err := c.GetTask(context.WithoutCancel(ctx), task.ID); err == nil && queued.Merge != nil && !queued.Merge.IsForge {
			defer serveMergeQueue(ctx, s, submitter.Client, queued.Merge.Queue)()
		}
	}
	if s.IsJSON {
		scopeOutput = s.Stderr
	}
	var approvalTimeout time.Duration
	// Any value but the default comes from the user, also if .ace-run or front matter has it.
	if hasTimeoutFlag || task.Spec.Timeout != protocol.DefaultTimeout {
		approvalTimeout = time.Duration(task.Spec.Timeout)
	}
	var result runReport
	observer := &follow.Observer{Client: c, Task: task.ID, OnProgress: s.PrintMessage}
	status, err := observer.Follow(ctx, follow.Options{
		EarlierAttemptCount: task.EarlierAttemptCount, Spec: task.Spec, ApprovalTimeout: approvalTimeout,
		OpenOutput:         func() io.WriteCloser { return terminal.NewWriter(scopeOutput) },
		ProvideEnvironment: newEnvironmentProvider(s, c, task.ID),
		OnAttemptDone: func(status *protocol.Status) {
			result.Retention = report.ListRetained(s).Find(status.Summary)
			result.CheckReport, _ = report.FetchChecks(context.WithoutCancel(ctx), c, status) // The outcome does not depend on it.
			printCheckSummary(s, result.CheckReport)
			printAttemptSummary(s, status, result.Retention)
		},
	})
	if status == nil {
		return err
	}
	if result.Status = status; err == nil && status.Cause == protocol.TimedOut {
		err = context.DeadlineExceeded
	}
	if err != nil {
		result.Error, _ = output.Classify(err)
	}
	// This call also publishes the records, so it is made without --json too.
	if !errors.Is(err, protocol.OutcomeUnknown) {
		result.JournalRepository, _ = report.GetJournalRepository(context.WithoutCancel(ctx), c)
	}
	if s.IsJSON {
		err = cmp.Or(s.PrintJSON(result), err)
	}
	return cmp.Or(err, report.GetExitCode(status.State))
}

func newEnvironmentProvider(s *session.Session, c *client.Client, id protocol.TaskID) func(context.Context) bool {
	return func(ctx context.Context) bool {
		taskCount, _ := s.ProvideEnvironment(ctx, c, id) // After a failure, the task's reason says what to do.
		return taskCount > 0
	}
}

// followVariants prints the progress of each variant, without its output, and then compares them.
func followVariants(ctx context.Context, s *session.Session, c *client.Client, tasks []submission.Submitted) error {
	var followers sync.WaitGroup
	for i, task := range tasks {
		observer := &follow.Observer{Client: c, Task: task.ID, OnProgress: func(line string) { s.PrintMessagef("variant %d: %s", i+1, line) }}
		followers.Go(func() {
			// The table has each variant's outcome.
			_, _ = observer.Follow(ctx, follow.Options{
				Spec: task.Spec, OpenOutput: func() io.WriteCloser { return terminal.NewWriter(io.Discard) },
				ProvideEnvironment: newEnvironmentProvider(s, c, task.ID), OnAttemptDone: func(*protocol.Status) {},
			})
		})
	}
	followers.Wait()
	err := report.PrintVariants(context.WithoutCancel(ctx), s, c, tasks[0].Variants)
	return cmp.Or(ctx.Err(), err)
}

// printCheckSummary prints what decided the checks, if their own output has not shown it. checks may be nil.
func printCheckSummary(s *session.Session, checks *protocol.CheckReport) {
	if checks == nil {
		return
	}
	if checks.Count > 1 && checks.State != protocol.CheckStatePassed {
		for _, check := range checks.Checks {
			s.PrintMessagef("check %s: %s", check.Name, statustext.ExplainCheck(&check))
		}
	}
	for line := range strings.Lines(checks.Findings) {
		s.PrintMessage("  " + strings.TrimRight(line, "\r\n"))
	}
	if checks.State == protocol.CheckStateInputsChanged {
		s.PrintMessage("the checks fail with these check inputs as the base has them:")
		for _, path := range statustext.ListChangedInputs(checks, report.MaxShownInputs) {
			s.PrintMessage("  " + path)
		}
	}
}

func printAttemptSummary(s *session.Session, status *protocol.Status, retention launcher.Retention) {
	selector, snapshotContent := statustext.FormatSelector(status), "what the worker did not submit"
	if retention.Checkout != "" {
		snapshotContent = "the rest of " + snapshotContent
		s.PrintMessage("the worker's checkout may hold work that the authority does not have, and is kept at " + retention.Checkout)
		for _, work := range retention.UnsavedWork {
			s.PrintMessage("  " + work)
		}
	}
	if status.Snapshot != "" {
		s.PrintMessagef("%s is saved as the unverified snapshot %s: ace-assign diff --snapshot %s", snapshotContent, status.Snapshot.Short(), selector)
	}
	if count := status.OutsideChangeCount; count > 0 {
		s.PrintMessagef("the worker tried to change %s outside its checkout, which did not reach your files: ace-assign show %s", statustext.FormatCount(count, "path"), selector)
	}
	s.PrintMessagef("attempt %s: %s", status.AttemptID, statustext.ExplainAttempt(status))
	if status.State == protocol.Succeeded {
		s.PrintMessage("to get it as a branch: ace-assign candidate fetch " + selector)
	}
}
