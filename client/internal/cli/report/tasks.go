package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/client/internal/listing"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

// TaskList is the output of tasks.
type TaskList struct {
	Tasks       []protocol.Task `json:"tasks"`
	HasMore     bool            `json:"more"`
	QueuePaused string          `json:"queue_paused,omitzero"`
}

// Print omits the oldest rows that do not fit on the terminal, if isLimitedToScreen is set.
func (l TaskList) Print(s *session.Session, isLimitedToScreen bool) error {
	const comparisonIndex = 4
	rows := [][]string{{"ID", "NAME", "STATE", "HEAD", "CHECKS", "DIFF", "ATTEMPTS", "AGE", "BY", "REASON"}}
	for _, task := range l.Tasks {
		rows = append(rows, []string{
			string(task.ID), cmp.Or(task.Name, "-"), string(task.State), cmp.Or(task.Head.Short(), "-"), statustext.FormatChecks(task.Checks), statustext.FormatDiff(task.Diff),
			fmt.Sprint(len(task.Attempts)), output.FormatAge(task.CreatedAt), task.SubmittedBy.Name, task.Reason,
		})
	}
	// The two columns that compare variants would otherwise only push the reason off the screen.
	if !slices.ContainsFunc(l.Tasks, func(task protocol.Task) bool { return len(task.Variants) > 0 }) {
		for i := range rows {
			rows[i] = slices.Delete(rows[i], comparisonIndex, comparisonIndex+2)
		}
	}
	defer PrintPauseReason(s, l.QueuePaused)
	if hiddenCount := len(rows) - output.CountVisibleRows(rows, 0); isLimitedToScreen && hiddenCount > 0 {
		defer s.PrintMessagef("%d older ones do not fit; choose with --state", hiddenCount)
		rows = slices.Delete(rows, 1, 1+hiddenCount)
	} else if l.HasMore && !s.IsJSON {
		defer s.PrintMessage("there are older tasks; --limit 0 lists all")
	}
	return s.PrintTable(l, rows)
}

// PrintVariants prints the variants of one task side by side. It returns an error unless one has succeeded.
func PrintVariants(ctx context.Context, s *session.Session, c *client.Client, ids []protocol.TaskID) (err error) {
	var list TaskList
	if list.Tasks, err = listing.GetTasks(ctx, c, ids); err != nil {
		return err
	}
	if err := list.Print(s, false); err != nil || slices.ContainsFunc(list.Tasks, func(task protocol.Task) bool { return task.State.HasSucceeded() }) {
		return err
	}
	index := slices.IndexFunc(list.Tasks, func(task protocol.Task) bool { return task.Cause == protocol.AwaitingPick })
	if index < 0 {
		index = slices.IndexFunc(list.Tasks, func(task protocol.Task) bool { return task.State == protocol.TaskNeedsApproval })
	}
	if index < 0 {
		return failure.Errorf("no variant has succeeded").WithNext("ace-assign show %s says why", list.Tasks[0].ID)
	}
	command := "pick"
	if list.Tasks[index].Cause == protocol.InputsChanged {
		command = "review approve"
	}
	return failure.Errorf("no variant is picked yet").WithNext("compare them with ace-assign diff %s, and choose with ace-assign %s %[1]s", list.Tasks[index].Name, command)
}
