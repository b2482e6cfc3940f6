package worker

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/client/internal/listing"
	"github.com/ace-authority/ace/protocol"
)

func newAskCommand(s *session.Session) *cobra.Command {
	var timeout time.Duration
	cmd := s.BindAttempt(&cobra.Command{
		Use: "ask QUESTION", Short: "Ask a supervisor, wait, and print the answer", Args: cobra.ExactArgs(1),
		Long: `Put a question in the attempt's inbox, wait for a supervisor's answer, and print
it. Asking the same question again waits for the same answer.`,
		Example: "  ace-assign ask 'May I drop the old endpoint?' --timeout 30m",
	}, func(ctx context.Context, attempt *client.Attempt, operands []string) error {
		id, err := attempt.AskQuestion(ctx, operands[0])
		if err != nil {
			return err
		}
		ctx, cancel := session.WithOptionalTimeout(ctx, timeout)
		defer cancel()
		switch answer, err := attempt.AwaitAnswer(ctx, id); {
		case errors.Is(err, context.DeadlineExceeded):
			return failure.Errorf("question %s has no answer yet", id).WithNext("ask it again to wait longer")
		case err != nil:
			return err
		case s.IsJSON:
			return s.PrintJSON(listing.Question{AttemptID: attempt.ID, EventID: id, Question: operands[0], Answer: answer})
		default:
			return s.PrintContent(strings.NewReader(answer + "\n"))
		}
	})
	session.BindTimeoutFlag(cmd, &timeout, "stop waiting after this `DURATION`; the question stays open")
	return cmd
}

func newInboxBindCommand(s *session.Session) *cobra.Command {
	var binding protocol.InboxBinding
	var mutation session.Mutation
	var question string
	cmd := s.BindAttempt(&cobra.Command{
		Use: "inbox-bind --event ID --inbox-context ID", Short: "Tie an inbox event to this attempt, without waiting",
		Example: "  ace-assign inbox-bind --event ticket-17 --inbox-context support --question 'Which region?'",
	}, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
		if err := attempt.BindInbox(ctx, binding, question, mutation.ListOptions()...); err != nil {
			return err
		}
		return s.PrintResult(session.AddPosition(binding, mutation.Position), "event %s is bound to attempt %s", binding.EventID, attempt.ID)
	})
	cmd.Flags().StringVar((*string)(&binding.EventID), "event", "", "the event's `ID`")
	cmd.Flags().StringVar(&binding.Context, "inbox-context", "", "the `ID` of the conversation that it belongs to")
	cmd.Flags().StringVar(&question, "question", "", "`TEXT` that a supervisor is to answer")
	mutation.BindFlags(cmd)
	_, _ = cmd.MarkFlagRequired("event"), cmd.MarkFlagRequired("inbox-context")
	return cmd
}
