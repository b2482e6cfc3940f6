package report

import (
	"cmp"
	"strings"

	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/listing"
	"github.com/ace-authority/ace/client/launcher"
	"github.com/ace-authority/ace/protocol"
)

// ListItem is one row of an AttemptList.
type ListItem struct {
	listing.Attempt
	launcher.Retention
}

func (i ListItem) formatState() string {
	if i.IsBlocked {
		return string(protocol.TaskBlocked)
	}
	return string(i.State)
}

func (i ListItem) getDetail() string {
	detail := cmp.Or(i.Failure, i.DescribeCause())
	switch {
	case i.IsBlocked:
		detail = i.Reason
	case i.WaitingFor == "":
	case i.Reason == "" || i.WaitingFor == protocol.WaitTurn:
		detail = "waiting for " + string(i.WaitingFor)
	case strings.HasPrefix(i.Reason, "waiting for "):
		detail = i.Reason
	default:
		detail = "waiting for " + string(i.WaitingFor) + ": " + i.Reason
	}
	if i.Snapshot != "" {
		detail += "; has a snapshot"
	}
	if i.Checkout != "" {
		detail += "; its checkout is retained"
	}
	if i.Unscoped {
		detail += "; unscoped"
	}
	return strings.TrimPrefix(detail, "; ")
}

// PrintPending prints the attempt that task has not started.
func PrintPending(s *session.Session, task *protocol.Task) error {
	item := ListItem{Attempt: listing.GetPendingAttempt(task)}
	return s.PrintResult(item, "attempt %s, task %s: %s, %s", item.AttemptID, cmp.Or(item.TaskName, item.TaskID), task.State, item.getDetail())
}

// AttemptList is the output of status and of run --detach.
type AttemptList struct {
	Attempts []ListItem `json:"attempts"`
	// Tasks are those that the command submitted.
	Tasks             []protocol.Task `json:"tasks,omitzero"`
	Slots             []protocol.Slot `json:"slots,omitzero"`
	IsDraining        bool            `json:"draining,omitzero"`
	HasMore           bool            `json:"more"`
	QueuePaused       string          `json:"queue_paused,omitzero"`
	JournalRepository string          `json:"journal_repository,omitzero"`
}

// Print prints l. If isLimitedToScreen is set, it omits the rows that would scroll the first off the terminal.
func (l AttemptList) Print(s *session.Session, isLimitedToScreen bool) error {
	slotRows := l.listSlotRows()
	if len(slotRows) > 0 && !s.IsJSON {
		if err := s.PrintTable(nil, slotRows); err != nil {
			return err
		}
	}
	rows := [][]string{{"ATTEMPT", "ASSIGNMENT", "TASK", "STEP", "STATE", "DELIVERY", "HEAD", "STARTED", "AGE", "BY", "DETAIL"}}
	for _, item := range l.Attempts {
		rows = append(rows, []string{
			string(item.AttemptID), string(item.AssignmentID), cmp.Or(item.TaskName, item.TaskID, "-"), string(item.Step), item.formatState(), string(item.Delivery),
			cmp.Or(item.Head.Short(), "-"), item.CreatedAt.Local().Format("2006-01-02 15:04"), output.FormatAge(item.CreatedAt), item.StartedBy.Name, item.getDetail(),
		})
	}
	defer PrintPauseReason(s, l.QueuePaused)
	if visibleCount := output.CountVisibleRows(rows, len(slotRows)); isLimitedToScreen && visibleCount < len(rows) {
		defer s.PrintMessagef("%d more do not fit; choose with --state", len(rows)-visibleCount)
		rows = rows[:visibleCount]
	} else if l.HasMore && !s.IsJSON {
		defer s.PrintMessage("there are older attempts; --limit 0 lists all")
	}
	return s.PrintTable(l, rows)
}

// listSlotRows returns a table that ends with an empty line, or nil if there are no slots.
func (l AttemptList) listSlotRows() [][]string {
	if len(l.Slots) == 0 {
		return nil
	}
	unusedText := "free"
	if l.IsDraining {
		unusedText = "draining"
	}
	rows := [][]string{{"SLOT", "WORKER", "REVIEW"}}
	for _, slot := range l.Slots {
		rows = append(rows, []string{slot.Mapping, cmp.Or(string(slot.Worker), unusedText), cmp.Or(string(slot.Review), "-")})
	}
	return append(rows, nil)
}

// PrintPauseReason prints why queued tasks do not start, unless reason is empty.
func PrintPauseReason(s *session.Session, reason string) {
	if reason != "" {
		s.PrintMessage("the queue is paused: " + reason + "; ace-assign queue resume starts its tasks")
	}
}
