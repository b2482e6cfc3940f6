package report

import (
	"slices"

	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

// MergeResult is the output of merge.
type MergeResult struct {
	Branch string          `json:"branch"`
	Tasks  []protocol.Task `json:"tasks"`
	// Skipped are the accepted tasks that --all has left out.
	Skipped []protocol.Task `json:"skipped,omitzero"`
}

// Print returns ExitFailed unless every task is merged.
func (r MergeResult) Print(s *session.Session) error {
	tasks := slices.Concat(r.Tasks, r.Skipped)
	if len(tasks) == 0 {
		return s.PrintResult(r, "no accepted task is left to merge into %s", r.Branch)
	}
	rows, mergedCount := [][]string{{"ID", "NAME", "STATE", "REASON"}}, 0
	for _, task := range tasks {
		if rows = append(rows, []string{string(task.ID), task.Name, string(task.State), task.Reason}); task.State == protocol.TaskMerged {
			mergedCount++
		}
	}
	if err := s.PrintTable(r, rows); err != nil || mergedCount == len(tasks) {
		return err
	}
	for _, task := range r.Tasks {
		if advice := statustext.FormatMergeAdvice(&task, s.Project); advice != "" {
			s.PrintMessagef("for %s: %s", task.Name, advice)
		}
	}
	s.PrintMessagef("%d of %s merged into %s", mergedCount, statustext.FormatCount(len(tasks), "task"), r.Branch)
	return output.ExitFailed
}
