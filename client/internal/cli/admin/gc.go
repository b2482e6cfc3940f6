package admin

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/launcher"
	"github.com/ace-authority/ace/protocol"
)

func newGCCommand(s *session.Session) *cobra.Command {
	var age time.Duration
	var isDryRun bool
	cmd := &cobra.Command{
		Use: "gc", Short: "Show what takes space, and free the checkouts that hold no unsaved work", Args: cobra.NoArgs,
		Long: `Show what takes space, and free this repository's checkouts that nothing uses
and whose work the authority has. Evidence, candidates and snapshots are never removed.`,
		Example: "  ace-assign gc --older-than 7d --dry-run",
		RunE:    func(cmd *cobra.Command, _ []string) error { return runGC(cmd.Context(), s, age, isDryRun) },
	}
	cmd.Flags().Func("older-than", "free only those made more than this `AGE` ago, such as 12h or 7d", func(text string) (err error) {
		age, err = session.ParseAge(text)
		return err
	})
	cmd.Flags().BoolVar(&isDryRun, "dry-run", false, "only show what would be freed")
	return cmd
}

func runGC(ctx context.Context, s *session.Session, age time.Duration, isDryRun bool) error {
	usage := struct {
		Checkouts      []launcher.Leftover `json:"checkouts"`
		FreedBytes     int64               `json:"freed_bytes"`
		JournalBytes   int64               `json:"journal_bytes"`
		CandidateBytes int64               `json:"candidate_bytes"`
		DryRun         bool                `json:"dry_run"`
	}{DryRun: isDryRun}
	if s.IsProtected || s.IsInsideScope() {
		return protocol.Errorf(protocol.Unauthorized, "this command is for local mode, outside any scope").WithNext("run it in the repository, without --project")
	}
	c, err := s.Connect(ctx)
	if errors.Is(err, session.ErrNeverRun) {
		return s.PrintResult(usage, "nothing has run in this repository")
	}
	if err == nil {
		usage.Checkouts, err = launcher.Sweep(ctx, c, time.Now().Add(-age), isDryRun)
	}
	if err != nil {
		return err
	}
	freedText := "freed"
	if isDryRun {
		freedText = "would be freed"
	}
	rows := [][]string{{"WHAT", "SIZE", "ACTION", "PATH"}}
	for _, checkout := range usage.Checkouts {
		action := ""
		if checkout.Kept == "" {
			usage.FreedBytes += checkout.Bytes
		} else {
			action = "kept: " + checkout.Kept
		}
		rows = append(rows, []string{"checkout of " + string(checkout.AttemptID), output.FormatSize(checkout.Bytes), cmp.Or(action, freedText), checkout.Path})
	}
	usage.JournalBytes, usage.CandidateBytes = launcher.DiskUsage(s.Local.Journal()), launcher.DiskUsage(s.Local.Store())
	return s.PrintTable(usage, append(rows,
		[]string{"record and evidence", output.FormatSize(usage.JournalBytes), "kept", s.Local.Journal()},
		[]string{"bases and candidates", output.FormatSize(usage.CandidateBytes), "kept; mostly links to your objects", s.Local.Store()},
		[]string{"total", output.FormatSize(usage.FreedBytes), freedText}))
}
