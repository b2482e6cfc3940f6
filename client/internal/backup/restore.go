package backup

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/daemonctl"
	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/protocol"
)

// maxManifestBytes is enough for a million candidates.
const maxManifestBytes = 256 << 20

// readManifest returns the manifest of the backup in directory, decoded and as it is stored.
func readManifest(directory string) (backup protocol.Backup, manifest []byte, err error) {
	if manifest, err = input.Read("backup's manifest", filepath.Join(directory, manifestFile), maxManifestBytes); err == nil {
		err = protocol.DecodeJSON("backup's manifest", manifest, &backup)
	}
	if err == nil && backup.Schema != protocol.BackupSchema {
		err = protocol.Invalid("%s has the schema %.40q, expected %s", directory, backup.Schema, protocol.BackupSchema).WithNext("use the release that made it, or a later one")
	}
	return backup, manifest, err
}

// Restore makes the backup in directory the content of s, which must have no history. c calls the authority of s.
func (s Storage) Restore(ctx context.Context, c *client.Client, directory string) (report protocol.Verification, err error) {
	backup, manifest, err := readManifest(directory)
	switch {
	case err != nil:
		return report, err
	case backup.Mode != s.Mode:
		return report, protocol.Invalid("%s is a backup of %.40s mode", directory, backup.Mode).WithNext("restore it in that mode")
	case s.Mode == protocol.Protected && backup.Project != s.project:
		return report, protocol.Invalid("%s is a backup of project %.40q, not of %q", directory, backup.Project, s.project).WithNext("install that project, and restore it there")
	}
	packs, err := openPacks(directory, os.O_RDONLY)
	if err != nil {
		return report, err
	}
	defer packs.close()
	if s.Mode == protocol.Local {
		if err := os.MkdirAll(filepath.Dir(s.journal), 0o700); err != nil {
			return report, err
		}
	}
	// A daemon with attempts keeps running and holds the journal's lock, so the restore then fails.
	if !daemonctl.HasAttempts(ctx, c) {
		if s.Mode == protocol.Protected {
			resume, suspendErr := daemonctl.SuspendActivation(ctx, string(s.project))
			if suspendErr != nil {
				return report, suspendErr
			}
			defer func() { err = errors.Join(err, resume()) }()
		}
		_, _ = daemonctl.Stop(ctx, c) // If a daemon stays, the lock reports it.
	}
	err = s.runOffline(ctx, offlineCommand{args: []string{"restore"}, stdin: bytes.NewReader(manifest), packs: packs, errorPrefix: "nothing is restored"}, &report)
	return report, err
}
