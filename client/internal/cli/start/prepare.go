package start

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/client/runspec"
	"github.com/ace-authority/ace/protocol"
)

func newPrepareCommand(s *session.Session) *cobra.Command {
	var outputDirectory string
	cmd := &cobra.Command{
		Use:   "prepare --task FILE [flags]",
		Short: "Check a task and its context, and list or save the pieces",
		Long: `Freeze the task and its context as run would, and list the pieces that a worker
would get. Nothing is registered. With --out, save them for run --prepared.`,
		Example: `  ace-assign prepare --task task.md --context docs/ --out /tmp/job
  ace-assign prepare --task task.md --context docs/ --exclude docs/archive/ --agent codex`,
		Args: cobra.NoArgs,
	}
	flags := runspec.BindPrepareFlags(cmd.Flags())
	cmd.Flags().StringVar(&outputDirectory, "out", "", "write the definition and the bundle to `DIR`")
	_ = cmd.MarkFlagRequired("task")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := s.DropRoot(); err != nil {
			return err
		}
		submitter, err := newSubmitter(s)
		if err != nil {
			return err
		}
		prepared, err := submitter.Prepare(cmd.Context(), flags)
		if err == nil && outputDirectory != "" {
			err = prepared.Save(outputDirectory)
		}
		if err != nil {
			return err
		}
		return printPrepared(s, prepared)
	}
	return cmd
}

func printPrepared(s *session.Session, prepared *prepare.Prepared) error {
	rows := [][]string{{"PIECE", "BYTES", "PATH"}}
	for _, piece := range prepared.Pieces {
		rows = append(rows, []string{string(piece.ID), fmt.Sprint(piece.Bytes), piece.Path})
	}
	return s.PrintTable(struct {
		AssignmentID     protocol.AssignmentID     `json:"assignment_id"`
		DefinitionSHA256 protocol.Digest           `json:"definition_sha256"`
		BundleSHA256     protocol.Digest           `json:"bundle_sha256"`
		CompiledContext  *protocol.CompiledContext `json:"compiled_context,omitzero"`
		Pieces           []protocol.ManifestPiece  `json:"pieces"`
		Adjustments      []prepare.Adjustment      `json:"adjustments"`
	}{prepared.Definition.SessionID, protocol.Sum(prepared.Document), protocol.Sum(prepared.Bundle), prepared.Definition.CompiledContext, prepared.Pieces, prepared.Adjustments}, rows)
}
