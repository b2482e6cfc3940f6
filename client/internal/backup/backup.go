package backup

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/protocol"
)

// manifestFile is written last, so a directory without it is not a complete backup.
const manifestFile = "manifest.json"

// Create copies s, whose authority c calls, to directory, which must not exist. It removes directory if it fails.
func (s Storage) Create(ctx context.Context, c *client.Client, directory string) (backup protocol.Backup, err error) {
	// This call makes the authority publish all that it has acknowledged.
	info, err := c.GetAuthorityInfo(ctx)
	if err != nil {
		return backup, err
	}
	if info.Halted != "" {
		return backup, failure.Errorf("a backup would lack what cannot be published: %s", info.Halted).WithNext("remove that cause first")
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(directory), 0o700), os.Mkdir(directory, 0o700)); err != nil {
		return backup, protocol.Invalid("cannot make the backup's directory: %v", err).WithNext("name one that does not exist yet")
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(directory)
		}
	}()
	packs, err := openPacks(directory, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return backup, err
	}
	defer packs.close()
	if err := s.runOffline(ctx, offlineCommand{args: []string{"backup"}, packs: packs, errorPrefix: "the backup failed"}, &backup); err != nil {
		return backup, err
	}
	backup.Project = s.project
	manifest, err := json.Marshal(backup, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return backup, err
	}
	return backup, errors.Join(renameio.WriteFile(filepath.Join(directory, manifestFile), append(manifest, '\n'), 0o600), syncDirectories(directory, filepath.Dir(directory)))
}

func syncDirectories(paths ...string) error {
	for _, path := range paths {
		directory, err := os.Open(path)
		if err == nil {
			err = errors.Join(directory.Sync(), directory.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}
