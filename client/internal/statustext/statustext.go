// Package statustext turns the states of attempts, scopes and requests into text for people.
package statustext

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ace-authority/ace/protocol"
)

// ExplainAttempt returns an attempt's state and the reason for it.
func ExplainAttempt(s *protocol.Status) string {
	switch {
	case s.WaitingFor != "" && GetPendingCommand(s.WaitingFor, s.Pending) != "":
		return fmt.Sprintf("%s, waiting for %s (see ace-assign %s)", s.State, s.WaitingFor, GetPendingCommand(s.WaitingFor, s.Pending))
	case s.WaitingFor != "":
		return fmt.Sprintf("%s, waiting for %s", s.State, s.WaitingFor)
	case s.State == protocol.Succeeded && s.Unscoped:
		return fmt.Sprintf("%s with %s, unscoped and not reviewed", s.State, s.Head.Short())
	case s.State == protocol.Succeeded:
		return fmt.Sprintf("%s with %s", s.State, s.Head.Short())
	case s.Cause == protocol.NoResult && s.WorkerScope.Exit != nil:
		return fmt.Sprintf("%s: %s, and ended with %s", s.State, s.Cause.Describe(), s.WorkerScope.Exit)
	case s.Cause == "":
		return string(s.State)
	}
	return fmt.Sprintf("%s: %s", s.State, s.DescribeCause())
}

// ExplainScope returns a scope's stage or exit status, and how far it has been closed.
func ExplainScope(scope protocol.ScopeStatus) string {
	text := string(scope.Stage)
	if scope.Exit != nil {
		text = scope.Exit.String()
	}
	switch {
	case scope.Stage == protocol.StageUnscoped || scope.Stage == protocol.StageSkipped:
		return text
	case scope.Proof == protocol.ProofNamespaceEnded:
		return text + ", slot host lost, scope proved empty"
	case scope.Proof != "":
		return text + ", scope proved empty"
	case scope.Sealed:
		return text + ", scope sealed"
	}
	return text
}

// GetPendingCommand returns the subcommand that an attempt waits for, if it waits for an effect or an answer.
func GetPendingCommand(wait protocol.Wait, pending protocol.Pending) string {
	switch {
	case pending.UnresolvedEffect != nil && !pending.UnresolvedEffect.Busy:
		return "service settle"
	case wait == protocol.WaitEffect:
		return "delivery"
	case wait == protocol.WaitAnswer:
		return "answer"
	}
	return ""
}

// ExplainRequest returns the outcome of a service request in one line.
func ExplainRequest(report *protocol.ServiceReport) string {
	text := report.Operation + " " + string(report.State)
	if report.Detail != "" {
		text += ": " + report.Detail
	}
	if report.Pull != nil {
		text += ", " + report.Pull.URL
	}
	return text
}

// ExplainTask returns a task's name, its state and the reason for that.
func ExplainTask(task *protocol.Task) string {
	predicate := "is " + string(task.State)
	switch task.State {
	case protocol.TaskSucceeded, protocol.TaskFailed:
		predicate = "has " + string(task.State)
	case protocol.TaskNeedsAnswer, protocol.TaskNeedsApproval:
		predicate = "is in the state " + string(task.State)
	}
	return strings.TrimSuffix(fmt.Sprintf("task %s %s: %s", cmp.Or(task.Name, string(task.ID)), predicate, task.Reason), ": ")
}

// FormatBlockedAdvice returns the next step for a blocked task.
func FormatBlockedAdvice(task *protocol.Task) string {
	return fmt.Sprintf("the task remains, as blocked, until you retry a dependency, or cancel it with ace-assign terminate %s", task.ID)
}

// FormatSelector returns the arguments that name an attempt to ace-assign.
func FormatSelector(status *protocol.Status) string {
	if project := GetProject(status); project != "" {
		return fmt.Sprintf("--project %s %s", project, status.AttemptID)
	}
	return string(status.AttemptID)
}

// GetProject returns the value of --project that selects the attempt's authority. It is empty in local mode.
func GetProject(status *protocol.Status) string {
	if status.Mode == protocol.Protected {
		return string(status.ProjectID)
	}
	return ""
}

// FormatCount returns count followed by noun, in the plural unless count is 1.
func FormatCount(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
