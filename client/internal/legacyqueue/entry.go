package legacyqueue

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/client/internal/workercopy"
	"github.com/ace-authority/ace/client/prepare"
	"github.com/ace-authority/ace/client/runspec"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// The files of an entry's directory.
const (
	taskFile = "task"
	// claimFile is created exclusively by whoever starts or cancels the entry.
	claimFile         = "claimed"
	failureFile       = "failure"
	preparedDirectory = "prepared"
	programDirectory  = "program"
)

// claimTarget is the target of the dangling symbolic link that a migration makes as claimFile. A runner of the earlier
// release cannot create its own claim over that link, and does not remove it as stale, because its stat follows links.
const claimTarget = "migrated"

// storedTask is the CBOR in taskFile.
type storedTask struct {
	protocol.Summary
	Base   protocol.Commit `json:"base"`
	Recipe protocol.Recipe `json:"recipe"`
	// Worker is the recipe's, as it was resolved when the task was queued.
	Worker []string `json:"worker"`
	Retry  *struct {
		Of   protocol.AttemptID `json:"of"`
		Note string             `json:"note,omitzero"`
	} `json:"retry"`
	Jobs int `json:"jobs"`
}

// entry is one queued task.
type entry struct {
	storedTask
	directory string
	// failure says why its runner made no attempt.
	failure string
}

// claimEntry keeps every runner of the earlier release from starting the entry. It returns false if one has started it
// and is still alive.
func claimEntry(directory string) (isClaimed bool, err error) {
	claim := filepath.Join(directory, claimFile)
	if err := os.Symlink(claimTarget, claim); !errors.Is(err, fs.ErrExist) {
		return err == nil, err
	}
	if target, _ := os.Readlink(claim); target == claimTarget {
		return true, nil
	}
	// A runner, and the process that it starts, hold this lock until the entry is done.
	lock, err := linuxsec.TryLock(directory)
	if errors.Is(err, linuxsec.ErrLocked) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer lock.Close()
	err = renameio.Symlink(claimTarget, claim)
	return err == nil, err
}

func readEntry(directory string) (*entry, error) {
	data, err := os.ReadFile(filepath.Join(directory, taskFile))
	if err != nil {
		return nil, err
	}
	failure, err := os.ReadFile(filepath.Join(directory, failureFile))
	if ignoreMissing(err) != nil {
		return nil, err
	}
	e := &entry{directory: directory, failure: string(failure)}
	if err := protocol.Decode(data, &e.storedTask); err != nil {
		return nil, err
	}
	if len(e.Worker) == 0 {
		return nil, errors.New("it names no worker")
	}
	return e, protocol.CheckID("attempt_id", e.AttemptID)
}

// loadPrepared returns the entry's frozen definition and pieces, or nil if it uses those of its assignment.
func (e *entry) loadPrepared() (*prepare.Prepared, error) {
	directory := filepath.Join(e.directory, preparedDirectory)
	if e.TaskName == "" && !linuxsec.Exists(directory) {
		return nil, nil
	}
	return prepare.Load(directory)
}

// buildRequest returns the entry as a task, and the copy of its worker's program if it has one.
func (e *entry) buildRequest(ctx context.Context, resolver *runspec.Resolver) (request protocol.TaskRequest, copies []workercopy.Copy, err error) {
	request = protocol.TaskRequest{ID: protocol.GetTaskID(e.AttemptID), AssignmentID: e.AssignmentID}
	if e.Retry != nil {
		request.From, request.Note = e.Retry.Of, e.Retry.Note
	}
	request.Failure = e.failure[:min(len(e.failure), max(protocol.MaxNoteBytes-len(request.Note), 1))]
	spec := &request.Spec
	if *spec, err = resolver.ConvertRecipe(ctx, e.Recipe); err != nil {
		return request, nil, err
	}
	spec.Base, spec.Step, spec.Jobs = e.Base, e.Step, e.Jobs
	// The repository may have moved, so only the end of a frozen program's path identifies it.
	frozenPath := filepath.Join(programDirectory, filepath.Base(e.Worker[0]))
	isFrozen := strings.HasSuffix(e.Worker[0], filepath.Join("/", filepath.Base(e.directory), frozenPath))
	if !isFrozen || len(spec.Worker) == 0 {
		spec.Worker = slices.Clone(e.Worker)
	}
	switch {
	case e.failure != "":
		// Nothing runs, and a retry resolves the agent and freezes the program again.
		return request, nil, nil
	case !isFrozen || spec.Agent != "":
		return request, nil, resolver.ResolveAgent(ctx, spec)
	}
	content, err := input.Read("worker", filepath.Join(e.directory, frozenPath), workercopy.MaxBytes)
	if err != nil {
		return request, nil, err
	}
	spec.Program = new(protocol.NewFileRef(spec.Worker[0], content))
	return request, []workercopy.Copy{{Task: request.ID, Content: content, SHA256: spec.Program.SHA256}}, nil
}
