package supervise

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/evidence"
	"github.com/ace-authority/ace/protocol"
)

func newEvidenceCommand(s *session.Session) *cobra.Command {
	return session.NewGroupCommand("evidence", "List, read or redact what an attempt left as evidence", newListEvidenceCommand(s), newGetEvidenceCommand(s), newRedactCommand(s))
}

func newListEvidenceCommand(s *session.Session) *cobra.Command {
	return s.BindAttempt(&cobra.Command{
		Use: "list [TASK]", Short: "List the artifacts, receipts and logs that you may read", Args: s.ParseTargetArgument(session.NoOperands),
		Example: "  ace-assign evidence list fix-login",
	}, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
		items, err := client.Collect(attempt.ListEvidence(ctx))
		if err != nil {
			return err
		}
		rows := [][]string{{"KIND", "OF", "BYTES", "SHA-256", "NAME"}}
		for _, item := range items {
			if item.Redacted {
				item.Name += " (redacted)"
			}
			rows = append(rows, []string{string(item.Kind), item.PurposeID, fmt.Sprint(item.Bytes), item.SHA256.String()[:12], item.Name})
		}
		return s.PrintTable(struct {
			Evidence []protocol.Evidence `json:"evidence"`
		}{items}, rows)
	})
}

func newGetEvidenceCommand(s *session.Session) *cobra.Command {
	var purposeID string
	cmd := s.BindTarget(&cobra.Command{
		Use: "get [TASK] [NAME]", Short: "Write one item to standard output, after verifying it", Args: s.ParseTargetArgument(session.OptionalOperand),
		Long: `Write the latest item called NAME to standard output, after checking it against
the journal. NAME may be left out if the result has one artifact. It may also be
the path of a piece, or "task" for the task's text. With --json the content is in
base64.`,
		Example: "  ace-assign evidence get fix-login review.log\n  ace-assign evidence get fix-login task",
	}, func(ctx context.Context, target *session.Target, operands []string) error {
		item, err := downloadEvidence(ctx, target, purposeID, append(operands, "")[0])
		if err != nil {
			return err
		}
		defer item.Close()
		if s.IsJSON {
			return s.PrintJSONWithContent(item.Descriptor, item)
		}
		return s.PrintContent(item)
	})
	cmd.Flags().StringVar(&purposeID, "of", "", "the result or review `ID` that it belongs to, or a note's record number")
	return cmd
}

// downloadEvidence is evidence.Download for a target that may be pending. Such a target has only its task's pieces.
func downloadEvidence(ctx context.Context, target *session.Target, purposeID, name string) (*evidence.Item, error) {
	if target.IsPending && purposeID == "" && name != "" {
		if piece, err := evidence.DownloadPiece(ctx, target.Client, protocol.PieceRequest{Task: target.NamedTask, Name: name}); !errors.Is(err, protocol.Missing) {
			return piece, err
		}
	}
	if err := target.CheckStarted(ctx); err != nil {
		return nil, err
	}
	return evidence.Download(ctx, target.Attempt, purposeID, name)
}

func newRedactCommand(s *session.Session) *cobra.Command {
	var selection protocol.RedactRequest
	var reason, purposeID string
	var hasOptions bool
	cmd := s.BindTarget(&cobra.Command{
		Use: "redact [TASK] --reason TEXT [NAME...]", Short: "Erase leaked bytes of an ended attempt for good, and journal a tombstone", Args: s.ParseTargetArgument(session.AnyOperands),
		Long: `Erase items from the journal's packs and log, and commits from the store. The
records stay, with the same commit ids, and still verify. Equal bytes are stored
once, so they go from other attempts too. Backups, mirrors, fetched branches and
kept checkouts are yours to clean, and a leaked secret is yours to rotate.`,
		Example: "  ace-assign evidence redact att-5m2xq7c4ab --reason 'it printed a password' worker.log",
	}, func(ctx context.Context, target *session.Target, names []string) error {
		if strings.TrimSpace(reason) == "" {
			return protocol.Invalid("--reason is empty").WithNext("say why, without repeating the secret")
		}
		hasEvidence := len(names) > 0 || selection.Code || selection.Output
		switch {
		case hasOptions && hasEvidence:
			return protocol.Invalid("--options goes only with --piece").WithNext("redact the attempt's evidence with another command")
		case target.IsPending && hasEvidence:
			return protocol.Errorf(protocol.Missing, "task %s has no attempt, so nothing came out of it", target.NamedTask).WithNext("erase its files with --piece, and its commands with --options")
		case target.IsPending || hasOptions:
			return redactTask(ctx, s, target, protocol.RedactTaskRequest{Pieces: selection.Pieces, Options: hasOptions}, reason)
		}
		attempt, request := target.Attempt, selection
		for _, name := range names {
			key, err := evidence.Find(ctx, attempt, purposeID, name)
			if err != nil {
				return err
			}
			request.Evidence = append(request.Evidence, key)
		}
		if err := request.Validate(); err != nil {
			return err
		}
		var position protocol.Position
		redaction, err := attempt.RedactEvidence(ctx, request, reason, client.WithPosition(&position))
		if err != nil {
			return err
		}
		return s.PrintResult(session.AddPosition(redaction, position), "attempt %s: erased so far are payloads: %d, commits: %d", attempt.ID, redaction.Payloads, redaction.Commits)
	})
	flags := cmd.Flags()
	flags.StringVar(&reason, "reason", "", "why, as `TEXT` that is kept")
	flags.StringVar(&purposeID, "of", "", "the result or review `ID` that each NAME belongs to, or a note's record number")
	flags.StringArrayVar(&selection.Pieces, "piece", nil, "the task or context file with this `PATH`; repeatable")
	flags.BoolVar(&selection.Code, "code", false, "its candidates and its snapshot")
	flags.BoolVar(&selection.Output, "all", false, "all that came out of it: code, receipts, artifacts, logs and notes")
	flags.BoolVar(&hasOptions, "options", false, "the commands, other options and notes that its task was submitted with")
	_ = cmd.MarkFlagRequired("reason")
	return cmd
}

func redactTask(ctx context.Context, s *session.Session, target *session.Target, request protocol.RedactTaskRequest, reason string) (err error) {
	if request.Task, err = target.FindTaskID(ctx); err != nil {
		return err
	}
	if request.Task == "" {
		return protocol.Errorf(protocol.Missing, "attempt %s belongs to no task, so it has no options", target.ID).WithNext("leave --options out")
	}
	var position protocol.Position
	redaction, err := target.Client.RedactTask(ctx, request, reason, client.WithPosition(&position))
	if err != nil {
		return err
	}
	if request.Options && !target.IsPending {
		s.PrintMessage("note: a log can quote a command, and a retry's pieces that log; erase those for each attempt with --all and --piece")
	}
	return s.PrintResult(session.AddPosition(redaction, position), "task %s: erased payloads: %d", request.Task, redaction.Payloads)
}
