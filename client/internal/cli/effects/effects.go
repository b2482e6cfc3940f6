// Package effects has the commands for outside effects and for workers' questions.
package effects

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/listing"
	"github.com/ace-authority/ace/protocol"
)

// NewCommands returns the group's commands.
func NewCommands(s *session.Session) []*cobra.Command {
	return []*cobra.Command{newDeliveryCommand(s), newServiceCommand(s), newInboxCommand(s), newAnswerCommand(s)}
}

func newInboxCommand(s *session.Session) *cobra.Command {
	return &cobra.Command{
		Use: "inbox", Short: "List the questions that wait for an answer", Args: cobra.NoArgs, Example: "  ace-assign inbox",
		RunE: func(cmd *cobra.Command, _ []string) error {
			var questions []listing.Question
			c, err := s.Connect(cmd.Context())
			if err == nil {
				questions, err = listing.ListOpenQuestions(cmd.Context(), c)
			}
			if err != nil && !errors.Is(err, session.ErrNeverRun) {
				return err
			}
			rows := [][]string{{"TASK", "ATTEMPT", "EVENT", "QUESTION"}}
			for _, question := range questions {
				rows = append(rows, []string{cmp.Or(question.TaskName, "-"), string(question.AttemptID), string(question.EventID), question.Question})
			}
			return s.PrintTable(struct {
				Questions []listing.Question `json:"questions"`
			}{questions}, rows)
		},
	}
}

func newAnswerCommand(s *session.Session) *cobra.Command {
	var event protocol.EventID
	cmd := s.BindAttempt(&cobra.Command{
		Use: "answer [TASK] TEXT", Short: "Answer a worker's question, once", Args: s.ParseTargetArgument(session.OneOperand),
		Long:    "Answer a worker's question, once. A task that was stopped for the answer resumes\nfrom its snapshot.",
		Example: "  ace-assign answer fix-login 'Keep it for one more release.'",
	}, func(ctx context.Context, attempt *client.Attempt, operands []string) error {
		status, err := attempt.GetStatus(ctx)
		if err != nil {
			return err
		}
		if event == "" {
			if len(status.OpenQuestions) == 0 {
				return protocol.Errorf(protocol.Conflict, "attempt %s has no open question", attempt.ID).WithNext("ace-assign inbox lists those that need an answer")
			}
			if len(status.OpenQuestions) > 1 {
				return protocol.Errorf(protocol.Conflict, "attempt %s has %d open questions", attempt.ID, len(status.OpenQuestions)).WithNext("see ace-assign inbox, and name one with --event")
			}
			event = status.OpenQuestions[0]
		}
		if status.Task != "" {
			if err := s.RestoreEnvironment(ctx, attempt.Client, status.Task); err != nil {
				return err
			}
		}
		if err := attempt.AnswerInbox(ctx, event, operands[0]); err != nil {
			return err
		}
		return s.PrintResult(listing.Question{AttemptID: attempt.ID, Task: status.Task, TaskName: status.TaskName, EventID: event, Answer: operands[0]}, "answered %s", event)
	})
	cmd.Flags().StringVar((*string)(&event), "event", "", "the question's `ID` (default: the only open one)")
	return cmd
}
