package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/protocol"
)

const (
	// restoreMarkerName is in a journal until its restore is complete.
	restoreMarkerName = "ace-restoring"
	// writerDir is in a journal once a daemon has opened it.
	writerDir = "ace"
	// lostAndFound is in a journal that has a file system of its own.
	lostAndFound = "lost+found"
)

// Restore makes the repositories from a backup, and calls Verify with against. No daemon may have the journal open.
func (r Repositories) Restore(ctx context.Context, backup protocol.Backup, journalPack, storePack *os.File, against string) (*protocol.Verification, error) {
	for file, part := range map[*os.File]protocol.BackupPart{journalPack: backup.Journal, storePack: backup.Store} {
		if err := part.Receive(io.Discard, io.NewSectionReader(file, 0, part.Bytes)); err != nil {
			return nil, errors.New("a pack of the backup is not the one that its manifest pins; use another backup")
		}
	}
	if err := checkUnused(r.Journal); err != nil {
		return nil, err
	}
	lock, err := journal.Lock(r.Journal)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	marker := filepath.Join(r.Journal, restoreMarkerName)
	if err := errors.Join(os.WriteFile(marker, nil, 0o600), os.RemoveAll(filepath.Join(r.Journal, writerDir)), clearExcept(r.Journal, restoreMarkerName, lostAndFound)); err != nil {
		return nil, err
	}
	if err := restorePack(ctx, r.Store, backup.Store, storePack); err != nil {
		return nil, err
	}
	if err := restorePack(ctx, r.Journal, backup.Journal, journalPack); err != nil {
		return nil, err
	}
	if _, err := newBareRepository(r.Journal).Run(ctx, nil, "update-ref", "--no-deref", "HEAD", string(backup.Root)); err != nil {
		return nil, err
	}
	if err := renameio.WriteFile(filepath.Join(r.Journal, "config"), []byte(journal.GitConfig), 0o640); err != nil {
		return nil, err
	}
	report, err := Verify(r.Journal, against)
	if err != nil {
		return nil, err
	}
	if report.Mode != backup.Mode {
		return nil, fmt.Errorf("the manifest has the mode %.20q, but the journal has the mode %s; use another backup", backup.Mode, report.Mode)
	}
	return report, os.Remove(marker)
}

// checkUnused accepts a journal with no record, and an interrupted restore that no daemon has opened since.
func checkUnused(dir string) error {
	entries, err := os.ReadDir(dir)
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == lostAndFound })
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && (len(entries) == 0 || has(restoreMarkerName) && !has(writerDir)) {
		return nil
	}
	const next = "stop the authority and move its content aside first"
	inspection, err := journal.Inspect(dir)
	if err != nil {
		return fmt.Errorf("%s is not empty, and cannot be read (%w); %s", dir, err, next)
	}
	defer inspection.Close()
	if inspection.Scan(func(journal.Record) error { return fs.ErrExist }) != nil {
		return fmt.Errorf("%s has a history of its own; %s", dir, next)
	}
	return nil
}

func clearExcept(dir string, keep ...string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !slices.Contains(keep, entry.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// restorePack adds to what the repository has, and gives it the refs only once it has their objects.
func restorePack(ctx context.Context, dir string, part protocol.BackupPart, file *os.File) error {
	if _, err := newBareRepository(dir).Run(ctx, nil, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	if _, err := newBareRepository(dir).Run(ctx, io.NewSectionReader(file, 0, part.Bytes), "index-pack", "--stdin"); err != nil {
		return err
	}
	if len(part.Shallow) > 0 {
		if err := os.WriteFile(filepath.Join(dir, "shallow"), []byte(protocol.FormatCommits(part.Shallow)), 0o600); err != nil {
			return err
		}
	}
	var updates strings.Builder
	for name, id := range part.Refs {
		fmt.Fprintf(&updates, "update %s\x00%s\x00\x00", name, id)
	}
	_, err := newBareRepository(dir).Run(ctx, strings.NewReader(updates.String()), "update-ref", "-z", "--stdin")
	return err
}
