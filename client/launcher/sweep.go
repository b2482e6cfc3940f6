package launcher

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// Leftover is an attempt's directory that is retained, left behind or still in use.
type Leftover struct {
	AttemptID protocol.AttemptID `json:"attempt_id"`
	Path      string             `json:"path"`
	Bytes     int64              `json:"bytes"`
	// Kept says why it is not freed. It is empty if it is.
	Kept string `json:"kept"`
	// UnsavedWork lists what it holds and the authority lacks.
	UnsavedWork []string `json:"unsaved_work,omitzero"`
}

// Sweep frees the attempts' directories of one local authority that nothing uses, that
// hold no unsaved work, and that were made before the given time. With dryRun it only reports.
func Sweep(ctx context.Context, c *client.Client, before time.Time, dryRun bool) ([]Leftover, error) {
	found := []Leftover{}
	for _, directory := range listAttemptDirectories(c.Socket) {
		socket := string(directory.Socket)
		attempt := c.Attempt(directory.Attempt)
		status, err := attempt.GetStatus(ctx)
		switch isMissing := errors.Is(err, protocol.Missing); {
		case isMissing && socket != c.Socket:
			continue
		case err != nil && !isMissing:
			return nil, err
		}
		leftover := Leftover{AttemptID: directory.Attempt, Path: directory.path, Bytes: DiskUsage(directory.path) + DiskUsage(getReviewDirectory(directory.path))}
		if err := directory.sweep(ctx, &leftover, attempt, status, before, dryRun); err != nil {
			return nil, err
		}
		found = append(found, leftover)
	}
	return found, nil
}

// sweep frees the directory, or sets leftover.Kept. status is nil if the journal has no such attempt.
func (d attemptDirectory) sweep(ctx context.Context, leftover *Leftover, attempt *client.Attempt, status *protocol.Status, before time.Time, dryRun bool) error {
	lock, err := linuxsec.TryLock(d.path)
	if errors.Is(err, linuxsec.ErrLocked) || errors.Is(err, fs.ErrNotExist) {
		leftover.Kept = "in use"
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	info, err := os.Stat(filepath.Join(d.path, ownerFile))
	if err != nil {
		return err
	}
	// Each socket is at GIT_DIRECTORY/ace/socket.
	oldGitDir, newGitDir := filepath.Dir(filepath.Dir(string(d.Socket))), filepath.Dir(filepath.Dir(attempt.Client.Socket))
	relocate := func(objectDirectory string) string {
		if rest, found := strings.CutPrefix(objectDirectory, oldGitDir+"/"); found {
			return filepath.Join(newGitDir, rest)
		}
		return objectDirectory
	}
	if oldGitDir != newGitDir {
		// A killed runner did not detach its checkout. If this fails, so does the inspection.
		_ = workspace.Detach(filepath.Join(d.path, workerName), relocate)
	}
	switch {
	case status != nil && !status.State.Ended() && !linuxsec.Exists(filepath.Join(d.path, retentionFile)):
		leftover.Kept = "in use"
	case info.ModTime().After(before):
		leftover.Kept = "too recent"
	case status == nil && linuxsec.Exists(filepath.Join(d.path, workerName)):
		leftover.Kept = "its attempt is not in the journal"
	case status == nil:
	case !status.WorkerScope.Closed || status.ReviewScope != nil && !status.ReviewScope.Closed:
		leftover.Kept = "its processes may still run"
	default:
		if leftover.UnsavedWork = listUnsavedWork(ctx, d.path, nil, attempt, status); len(leftover.UnsavedWork) > 0 {
			leftover.Kept = "has unsaved work"
		}
	}
	switch {
	case ctx.Err() != nil || dryRun:
		return ctx.Err()
	case leftover.Kept == "":
		return errors.Join(removeReviewDirectory(d.path), removeAttemptDirectory(d.path))
	case len(leftover.UnsavedWork) > 0:
		// A checkout whose lender is gone cannot be detached, and is retained all the same.
		retention, _ := retain(d.path, leftover.UnsavedWork, relocate)
		leftover.UnsavedWork = retention.UnsavedWork
		return removeReviewDirectory(d.path)
	}
	return nil
}

// DiskUsage adds up the sizes of the files below dir.
func DiskUsage(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}
