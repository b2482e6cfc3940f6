package admin

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/internal/backup"
	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/daemonctl"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

func newJournalCommand(s *session.Session) *cobra.Command {
	return session.NewGroupCommand("journal", "Check, back up and restore the record",
		&cobra.Command{
			Use: "backup DIR", Short: "Copy the record, its payloads and the candidates to a new directory; work goes on", Args: cobra.ExactArgs(1),
			Example: "  sudo ace-assign journal backup --project web /srv/backups/web-monday",
			RunE: func(cmd *cobra.Command, args []string) error {
				return runBackup(cmd.Context(), s, filepath.Clean(args[0]))
			},
		},
		&cobra.Command{
			Use: "restore DIR", Short: "Make that backup the state of an authority that has no history yet", Args: cobra.ExactArgs(1),
			Example: "  sudo ace-assign journal restore --project web /srv/backups/web-monday",
			RunE:    func(cmd *cobra.Command, args []string) error { return runRestore(cmd.Context(), s, args[0]) },
		},
		newVerifyCommand(s),
		&cobra.Command{
			Use: "rebuild-index", Short: "Derive the index from the journal again; workers keep running", Args: cobra.NoArgs,
			Example: "  ace-assign journal rebuild-index",
			RunE:    func(cmd *cobra.Command, _ []string) error { return runRebuildIndex(cmd.Context(), s) },
		})
}

// findStorage returns the files of the selected project, or else of the repository's authority.
func findStorage(ctx context.Context, s *session.Session) (backup.Storage, error) {
	if !s.IsProtected {
		gitDir, err := git.Git{}.CommonDir(ctx)
		return backup.GetLocalStorage(config.Local{GitDir: gitDir}), err
	}
	installed, err := s.FindInstallation("")
	if err != nil {
		return backup.Storage{}, err
	}
	return backup.GetInstalledStorage(installed)
}

func runBackup(ctx context.Context, s *session.Session, directory string) error {
	storage, err := findStorage(ctx, s)
	if err != nil {
		return err
	}
	c, err := s.Connect(ctx)
	if err != nil {
		return err
	}
	manifest, err := storage.Create(ctx, c, directory)
	if err != nil {
		return err
	}
	return s.PrintResult(manifest, "backed up to %s: %s, up to %s", directory, output.FormatSize(manifest.Journal.Bytes+manifest.Store.Bytes), manifest.Journal.Refs["refs/ace/execution"])
}

func runRestore(ctx context.Context, s *session.Session, directory string) error {
	storage, err := findStorage(ctx, s)
	if err != nil {
		return err
	}
	c, err := s.OpenClient(ctx)
	if err != nil {
		return err
	}
	result, err := storage.Restore(ctx, c, directory)
	if err != nil {
		return err
	}
	return printVerification(s, result, fmt.Sprintf("restored and verified up to %s; records: %d, attempts: %d", result.JournalCommit, result.Records, result.Attempts))
}

func runRebuildIndex(ctx context.Context, s *session.Session) error {
	c, err := s.Connect(ctx)
	if err != nil {
		return err
	}
	info, err := daemonctl.RebuildIndex(ctx, c)
	if err != nil {
		return err
	}
	return s.PrintResult(info, "the index is rebuilt")
}

func newVerifyCommand(s *session.Session) *cobra.Command {
	var revision string
	cmd := &cobra.Command{
		Use: "verify [DIR] [--against REMOTE|COMMIT]", Short: "Replay the whole journal and check every payload", Args: cobra.MaximumNArgs(1),
		Long: `Replay every record through the ledger's rules, and check each payload against
its size and SHA-256. It needs no daemon and changes nothing. DIR is a journal, a
git clone --mirror of one, or a backup, which is unpacked in TMPDIR. The default
is the repository's journal, or the project's.`,
		Example: "  ace-assign journal verify\n  ace-assign journal verify mirror.git --against 4f2a9c1d\n  ace-assign journal verify /srv/backups/web-monday",
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := verifyJournal(cmd.Context(), s, append(args, "")[0], backup.Ancestor{Revision: revision, Project: s.Project})
			if err != nil {
				return err
			}
			return printVerification(s, result, fmt.Sprintf("verified up to %s; records: %d, attempts: %d, payloads: %d, redacted: %d",
				result.JournalCommit, result.Records, result.Attempts, result.Payloads, result.Redacted))
		},
	}
	cmd.Flags().StringVar(&revision, "against", "", "also show that it extends this `COMMIT`, or the copy at this git remote")
	return cmd
}

func verifyJournal(ctx context.Context, s *session.Session, directory string, ancestor backup.Ancestor) (protocol.Verification, error) {
	if directory != "" {
		return backup.VerifyDirectory(ctx, directory, ancestor)
	}
	storage, err := findStorage(ctx, s)
	if err != nil {
		return protocol.Verification{}, err
	}
	if !storage.HasJournal() {
		return protocol.Verification{}, session.ErrNeverRun
	}
	return storage.Verify(ctx, ancestor)
}

// printVerification prints summary, with a warning on standard error for each stale record.
func printVerification(s *session.Session, result protocol.Verification, summary string) error {
	for _, stale := range result.StaleRecords {
		s.PrintMessagef("record %d, a redaction in attempt %s, was decided on stale state: it names record %d as its predecessor, not record %d. All are applied; nothing is lost.",
			stale.Sequence, stale.AttemptID, stale.NamedPrevious, stale.ActualPrevious)
	}
	if staleCount := len(result.StaleRecords); staleCount > 0 {
		summary += fmt.Sprintf(", stale: %d (the first is record %d)", staleCount, result.StaleRecords[0].Sequence)
	}
	return s.PrintResult(result, "%s", summary)
}
