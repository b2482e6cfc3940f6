package report

import (
	"context"
	"fmt"
	"strings"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/listing"
	"github.com/ace-authority/ace/protocol"
)

// attentionStates are those of a task that will not succeed without a person.
var attentionStates = []protocol.TaskState{protocol.TaskBlocked, protocol.TaskNeedsAnswer, protocol.TaskNeedsApproval, protocol.TaskFailed}

// queueReport is the JSON output of the queue commands.
type queueReport struct {
	protocol.Queue
	// TaskCounts has a count for each of attentionStates. Only queue wait sets it.
	TaskCounts map[protocol.TaskState]int `json:"task_counts,omitzero"`
}

func (r queueReport) print(s *session.Session) error {
	PrintPauseReason(s, r.Paused)
	return s.PrintResult(r, "queued tasks: %d", r.Queued)
}

// PrintQueue prints the number of queued tasks, and why they do not start.
func PrintQueue(s *session.Session, queue protocol.Queue) error {
	return queueReport{Queue: queue}.print(s)
}

// PrintIdleQueue is PrintQueue with the number of tasks in each of attentionStates. It returns ExitFailed if tasks are still queued.
func PrintIdleQueue(ctx context.Context, s *session.Session, c *client.Client, queue protocol.Queue) error {
	tasks, _, err := listing.ListTasks(ctx, c, listing.TaskFilter{States: attentionStates})
	if err != nil {
		return err
	}
	counts := map[protocol.TaskState]int{}
	for _, state := range attentionStates {
		counts[state] = 0
	}
	for _, task := range tasks {
		counts[task.State]++
	}
	var parts []string
	for _, state := range attentionStates {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	if len(parts) > 0 && !s.IsJSON {
		s.PrintMessagef("tasks that have not succeeded: %s; ace-assign tasks gives the reasons", strings.Join(parts, ", "))
	}
	if err := (queueReport{queue, counts}).print(s); err != nil || queue.Queued == 0 {
		return err
	}
	return output.ExitFailed
}
