package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/lazy"
)

// Ancestor names a commit that a verified journal must extend. The zero value requires none.
type Ancestor struct {
	// Revision is a commit id, a prefix of one, or a git remote that has a copy of the journal.
	Revision string
	// Project is the directory of the journal's ref at that remote, if it has one.
	Project string
}

// HasJournal reports whether the journal of s exists.
func (s Storage) HasJournal() bool {
	_, err := os.Stat(filepath.Join(s.journal, "objects"))
	return err == nil
}

// Verify replays the journal of s and checks every payload.
func (s Storage) Verify(ctx context.Context, ancestor Ancestor) (report protocol.Verification, err error) {
	commit, err := ancestor.resolveCommit(ctx)
	if err != nil {
		return report, err
	}
	err = s.runOffline(ctx, offlineCommand{args: []string{"verify", "--against", commit}, errorPrefix: "the journal does not verify"}, &report)
	return report, addNextStep(err)
}

// VerifyDirectory is Verify for a journal, a mirror of one or a backup in directory.
func VerifyDirectory(ctx context.Context, directory string, ancestor Ancestor) (report protocol.Verification, err error) {
	var storage Storage
	if storage.journal, err = filepath.Abs(directory); err != nil {
		return report, err
	}
	if storage.HasJournal() {
		return storage.Verify(ctx, ancestor)
	}
	if _, err := os.Stat(filepath.Join(directory, manifestFile)); err != nil {
		return report, protocol.Invalid("%s is neither a bare git repository nor a backup with a %s that you can read", directory, manifestFile).
			WithNext("name a journal, a git clone --mirror of one, or a directory that journal backup completed")
	}
	commit, err := ancestor.resolveCommit(ctx)
	if err != nil {
		return report, err
	}
	report, err = verifyBackup(ctx, directory, commit)
	return report, addNextStep(err)
}

// verifyBackup restores the backup in directory to a temporary one, so it passes exactly the backups that Restore accepts.
func verifyBackup(ctx context.Context, directory, ancestorCommit string) (report protocol.Verification, err error) {
	const errorPrefix = "the backup does not verify"
	_, manifest, err := readManifest(directory)
	if err != nil {
		return report, err
	}
	temporaryDirectory, err := os.MkdirTemp("", "ace-verify-")
	if err != nil {
		return report, err
	}
	defer os.RemoveAll(temporaryDirectory)
	absoluteDirectory, err := filepath.Abs(temporaryDirectory)
	if err != nil {
		return report, err
	}
	packs, err := openPacks(directory, os.O_RDONLY)
	if err != nil {
		return report, &commandError{fmt.Sprintf("%s: %v", errorPrefix, err)}
	}
	defer packs.close()
	storage := Storage{journal: filepath.Join(absoluteDirectory, "journal.git"), store: filepath.Join(absoluteDirectory, "candidates.git")}
	err = storage.runOffline(ctx, offlineCommand{args: []string{"restore", "--against", ancestorCommit}, stdin: bytes.NewReader(manifest), packs: packs, errorPrefix: errorPrefix}, &report)
	return report, err
}

// addNextStep adds the operator's next step to a failed verification.
func addNextStep(err error) error {
	if _, isFailure := errors.AsType[*commandError](err); isFailure {
		return protocol.AsError(err, failure.Code).WithNext("keep it as it is, and compare it with a backup or a mirror")
	}
	return err
}

var commitPrefix = lazy.Regexp(`^[0-9a-f]{7,40}$`)

// resolveCommit returns a commit unchanged, and for a remote the head of its copy of the journal.
func (a Ancestor) resolveCommit(ctx context.Context) (string, error) {
	if a.Revision == "" || commitPrefix().MatchString(a.Revision) {
		return a.Revision, nil
	}
	listing, err := git.Git{}.Text(ctx, "ls-remote", "--", a.Revision, "refs/ace/execution", path.Join(a.Project, "ace/execution"))
	fields := strings.Fields(listing)
	switch {
	case err != nil:
		return "", protocol.Invalid("%s is neither a commit nor a remote that can be read: %v", a.Revision, err).WithNext("give at least 7 digits of a commit, or a remote's name or address")
	case len(fields) != 2:
		return "", protocol.Invalid("%s does not have exactly one ref that ends in ace/execution", a.Revision).WithNext("give the commit itself")
	}
	return fields[0], nil
}
