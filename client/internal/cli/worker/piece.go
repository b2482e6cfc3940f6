package worker

import (
	"context"
	"os"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/protocol"
)

func newPieceCommand(s *session.Session) *cobra.Command {
	var mutation session.Mutation
	return session.NewGroupCommand("piece", "Take the task and its context, one whole file at a time",
		s.BindAttempt(&cobra.Command{
			Use: "next", Short: "Print the first piece not yet acknowledged, and then its nonce",
			Long:    "Print the first piece not yet acknowledged, and then its nonce.\nAsking again prints it again, and makes the earlier nonce void.",
			Example: "  ace-assign piece next --json",
		}, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
			return printNextPiece(ctx, s, attempt)
		}),
		s.BindAttempt(&cobra.Command{
			Use: "ack NONCE", Short: "Acknowledge the piece that came with NONCE", Args: cobra.ExactArgs(1),
			Example: "  ace-assign piece ack 7TQWM3XK5ZB2YH6RDNVC4JAEFG",
		}, func(ctx context.Context, attempt *client.Attempt, operands []string) error {
			progress, err := attempt.AckPiece(ctx, strings.ToValidUTF8(strings.TrimSpace(operands[0]), "?"), mutation.ListOptions()...)
			if err != nil {
				return err
			}
			return printProgress(s, progress, mutation.Position)
		}),
		newAllPiecesCommand(s),
		s.BindAttempt(&cobra.Command{
			Use: "restart", Short: "Start a new context: void every ack and take the pieces again",
			Example: "  ace-assign piece restart",
		}, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
			progress, err := attempt.OpenContext(ctx, protocol.OpenContextRequest{}, mutation.ListOptions()...)
			if err != nil {
				return err
			}
			return printProgress(s, progress, mutation.Position)
		}),
		s.BindAttempt(&cobra.Command{
			Use: "expand ITEM...", Short: "Ask once for items that a compiled context left out", Args: cobra.MinimumNArgs(1),
			Long:    "Ask once for items that a compiled context left out. They arrive as further\npieces, and the gate is closed until those are acknowledged too.",
			Example: "  ace-assign piece expand fact-retry-policy && ace-assign piece all --into /tmp/context",
		}, func(ctx context.Context, attempt *client.Attempt, items []string) error {
			status, err := attempt.ExpandContext(ctx, items)
			if err != nil {
				return err
			}
			return s.PrintResult(status, "%d more pieces; next: ace-assign piece next", status.Pieces-status.PiecesAcknowledged)
		}),
	)
}

func newBeginCommand(s *session.Session) *cobra.Command {
	var mutation session.Mutation
	cmd := s.BindAttempt(&cobra.Command{
		Use: "begin", Short: "Open the gate, once every piece is acknowledged", Example: "  ace-assign begin",
	}, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
		progress, err := attempt.BeginWork(ctx, mutation.ListOptions()...)
		if err != nil {
			return err
		}
		return printProgress(s, progress, mutation.Position)
	})
	mutation.BindFlags(cmd)
	return cmd
}

func printProgress(s *session.Session, progress protocol.Progress, position protocol.Position) error {
	nextStep := "next: ace-assign piece next"
	switch progress.Delivery {
	case protocol.Delivered:
		nextStep = "next: ace-assign begin"
	case protocol.DeliveryRunning:
		nextStep = "the gate is open"
	}
	return s.PrintResult(session.AddPosition(progress, position), "%d of %d pieces acknowledged; %s", progress.Acknowledged, progress.Pieces, nextStep)
}

func printNextPiece(ctx context.Context, s *session.Session, attempt *client.Attempt) error {
	switch piece, err := attempt.TakeNextPiece(ctx); {
	case err != nil:
		return err
	case piece == nil:
		return s.PrintResult(protocol.Delivery{Done: true}, "every piece is acknowledged; next: ace-assign begin")
	case s.IsJSON:
		_, err := s.Stdout.Write(piece.JSON())
		return err
	default:
		return s.PrintContent(strings.NewReader(piece.Text()))
	}
}

func newAllPiecesCommand(s *session.Session) *cobra.Command {
	var directory string
	cmd := s.BindAttempt(&cobra.Command{
		Use: "all --into DIR", Short: "Write each remaining piece below DIR, acknowledge it, and begin",
		Example: `  ace-assign piece all --into "$(mktemp -d)"`,
	}, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
		root, err := createRoot(directory)
		if err != nil {
			return protocol.Invalid("cannot write to %s: %v", directory, input.Cause(err)).WithNext("choose another directory")
		}
		defer root.Close()
		paths := []string{}
		progress, err := attempt.TakePieces(ctx, func(piece *protocol.Piece) error {
			paths = append(paths, piece.Path)
			if err := root.MkdirAll(path.Dir(piece.Path), 0o777); err != nil {
				return err
			}
			return root.WriteFile(piece.Path, []byte(piece.Content), 0o666)
		})
		if err != nil {
			return err
		}
		return s.PrintResult(struct {
			protocol.Progress
			Files []string `json:"files"`
		}{progress, paths}, "%d of %d pieces written to %s; the gate is open", len(paths), progress.Pieces, directory)
	})
	cmd.Flags().StringVar(&directory, "into", "", "the `DIR` to write to, which is created if need be")
	_ = cmd.MarkFlagRequired("into")
	return cmd
}

// createRoot creates directory, and confines writes to it whatever symbolic links it holds.
func createRoot(directory string) (*os.Root, error) {
	if err := os.MkdirAll(directory, 0o777); err != nil {
		return nil, err
	}
	return os.OpenRoot(directory)
}
