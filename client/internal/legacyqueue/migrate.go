// Package legacyqueue turns the queue directory of record version 1 into tasks.
//
// A task's id derives from its entry's attempt id, and the authority takes an id once. So a migration that is
// interrupted at any point can be repeated, and no entry runs twice.
package legacyqueue

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/workercopy"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/client/runspec"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/crashpoint"
	"github.com/ace-authority/ace/protocol"
)

// The files of the queue directory.
const (
	entriesDirectory = "entries"
	pauseFile        = "paused"
	logFile          = "log"
)

// Migrate submits the entries of local.Queue to c as tasks, in order, and then removes that directory. Without the
// directory it makes one system call. It must run outside a scope, in the repository.
//
// It never fails the command that calls it: what it cannot migrate stays for the next call, and onProgress gets a warning.
func Migrate(ctx context.Context, c *client.Client, local config.Local, onProgress func(line string)) {
	if _, err := os.Stat(local.Queue()); err != nil {
		return
	}
	m := &migration{client: c, local: local, onProgress: onProgress, resolver: runspec.Resolver{OnProgress: onProgress}}
	if err := m.migrateQueue(ctx); err != nil && ctx.Err() == nil {
		m.report("warning: the earlier release's queue in %s is not migrated yet: %v", local.Queue(), err)
	}
	if m.queuedCount > 0 {
		m.report("tasks moved from the earlier release's queue: %d; they wait for ace-assign queue resume, which gives them its environment", m.queuedCount)
	}
}

type migration struct {
	client     *client.Client
	local      config.Local
	resolver   runspec.Resolver
	onProgress func(line string)
	// queuedCount counts the entries that this call has submitted, apart from those that had failed.
	queuedCount int
}

func (m *migration) report(format string, args ...any) { m.onProgress(fmt.Sprintf(format, args...)) }

func (m *migration) getPath(name string) string { return filepath.Join(m.local.Queue(), name) }

func (m *migration) migrateQueue(ctx context.Context) error {
	// One command migrates at a time, which keeps the order. The earlier release never locks this directory.
	lock, err := linuxsec.Lock(m.local.Queue())
	if err != nil {
		return ignoreMissing(err)
	}
	defer lock.Close()
	names, err := os.ReadDir(m.getPath(entriesDirectory))
	if ignoreMissing(err) != nil {
		return err
	}
	// No entry is taken from a live runner unless the daemon can take it. One of the earlier release cannot.
	if len(names) > 0 {
		if _, err := m.client.GetQueue(ctx); err != nil {
			return err
		}
	}
	pauseReason, err := os.ReadFile(m.getPath(pauseFile))
	if ignoreMissing(err) != nil {
		return err
	}
	if reason := strings.TrimSpace(string(pauseReason)); reason != "" {
		if err := m.client.PauseQueue(ctx); err != nil {
			return err
		}
		m.report("the earlier release's queue was paused, so this one is too: %s", reason)
	}
	for _, name := range names {
		directory := filepath.Join(m.getPath(entriesDirectory), name.Name())
		if err := m.migrateEntry(ctx, directory); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			m.report("warning: cannot migrate the queued task in %s: %v; it is kept, and removing that directory discards it", directory, err)
		}
	}
	// The file goes even if an entry stays, so that a later call does not undo a resume.
	if err := ignoreMissing(os.Remove(m.getPath(pauseFile))); err != nil {
		return err
	}
	return m.removeQueue()
}

// migrateEntry submits and removes the entry in directory, unless a runner of the earlier release is running it.
func (m *migration) migrateEntry(ctx context.Context, directory string) error {
	// The earlier release writes the task file last and removes it first, so without it there is no task.
	if _, err := os.Lstat(filepath.Join(directory, taskFile)); errors.Is(err, fs.ErrNotExist) {
		return m.removeEntry(directory)
	}
	if isClaimed, err := claimEntry(directory); !isClaimed {
		return ignoreMissing(err)
	}
	crashpoint.Reach("after", "claim_queue_entry")
	e, err := readEntry(directory)
	if err != nil {
		return err
	}
	isKnown, err := m.isKnownToAuthority(ctx, e.AttemptID)
	if err == nil && !isKnown {
		err = m.submitEntry(ctx, e)
	}
	if err != nil {
		return err
	}
	return m.removeEntry(directory)
}

// isKnownToAuthority reports whether the entry with attempt id has been migrated, or has been started by its runner.
func (m *migration) isKnownToAuthority(ctx context.Context, id protocol.AttemptID) (bool, error) {
	_, err := m.client.GetTask(ctx, protocol.GetTaskID(id))
	if errors.Is(err, protocol.Missing) {
		_, err = m.client.Attempt(id).GetStatus(ctx)
	}
	if errors.Is(err, protocol.Missing) {
		return false, nil
	}
	return err == nil, err
}

func (m *migration) submitEntry(ctx context.Context, e *entry) error {
	request, copies, err := e.buildRequest(ctx, &m.resolver)
	if err != nil {
		return err
	}
	prepared, err := e.loadPrepared()
	if err != nil {
		return err
	}
	if prepared != nil {
		if request.DefinitionSHA256, err = m.registerDefinition(ctx, e.AssignmentID, prepared); err != nil {
			return err
		}
		if prepared.Compilation != nil {
			request.Spec.Compilation = prepared.Compilation.Encode()
		}
	}
	// The entry's environment was only in its runner's memory, and this command's must not stand in for it unasked.
	err = workercopy.StoreAndSubmit(m.local, copies, func() error {
		return m.client.SubmitTasks(context.WithoutCancel(ctx), &protocol.Submission{Tasks: []protocol.TaskRequest{request}}, nil)
	})
	if err == nil && request.Failure == "" {
		m.queuedCount++
	}
	return err
}

// registerDefinition makes prepared the assignment's definition again, if a later entry or run has replaced it.
func (m *migration) registerDefinition(ctx context.Context, id protocol.AssignmentID, prepared *prepare.Prepared) (protocol.Digest, error) {
	assignment, err := m.client.GetAssignment(ctx, id)
	if errors.Is(err, protocol.Missing) || err == nil && assignment.DefinitionSHA256 != protocol.Sum(prepared.Document) {
		assignment, err = m.client.RegisterAssignment(ctx, id, protocol.BytesSource(prepared.Document), protocol.BytesSource(prepared.Bundle))
	}
	return assignment.DefinitionSHA256, err
}

// removeEntry renames directory first, so that a live runner never finds the entry without its claim.
func (m *migration) removeEntry(directory string) error {
	removed := m.getPath("removed-" + filepath.Base(directory))
	if err := os.Rename(directory, removed); err != nil {
		return ignoreMissing(err)
	}
	crashpoint.Reach("before", "remove_queue_entry")
	return os.RemoveAll(removed)
}

// removeQueue removes the queue directory if no entry is left, and keeps its log beside it.
func (m *migration) removeQueue() error {
	if err := ignoreMissing(os.Remove(m.getPath(entriesDirectory))); errors.Is(err, fs.ErrExist) {
		return nil // The directory is not empty.
	} else if err != nil {
		return err
	}
	// If the earlier release has been used again since a migration, there is a log already.
	savedLog := m.local.Queue() + "." + logFile
	for number := 2; linuxsec.Exists(savedLog); number++ {
		savedLog = fmt.Sprintf("%s.%s.%d", m.local.Queue(), logFile, number)
	}
	if err := ignoreMissing(os.Rename(m.getPath(logFile), savedLog)); err != nil {
		return err
	}
	return os.RemoveAll(m.local.Queue())
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
