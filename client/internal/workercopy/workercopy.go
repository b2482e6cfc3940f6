// Package workercopy stores the copies of uncommitted worker programs that the tasks of a local submission pin.
package workercopy

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// MaxBytes bounds one program.
const MaxBytes = 256 << 20

// Copy is the program of one task. SHA256 is the digest of Content.
type Copy struct {
	Task    protocol.TaskID
	Content []byte
	SHA256  protocol.Digest
}

// StoreAndSubmit writes each copy durably to local.Program and then calls submit. Copies with the same content are hard
// links to one file. If submit returns a refusal, the files are put back as they were; after any other error the tasks
// may be queued, so their copies stay.
func StoreAndSubmit(local config.Local, copies []Copy, submit func() error) error {
	if len(copies) == 0 {
		return submit()
	}
	directory := filepath.Dir(local.Program(copies[0].Task))
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return err
	}
	// Two retries of one task write the same path, and the refused one must not remove the other's copy.
	lock, err := linuxsec.Lock(directory)
	if err != nil {
		return err
	}
	defer lock.Close()
	var writer writer
	for _, program := range copies {
		if err := writer.write(local.Program(program.Task), program); err != nil {
			return errors.Join(err, writer.undo())
		}
	}
	if err := errors.Join(lock.Sync(), syncDirectory(filepath.Dir(directory))); err != nil {
		return errors.Join(err, writer.undo())
	}
	err = submit()
	if refusal, isRefused := errors.AsType[*protocol.Error](err); isRefused && refusal.Code != protocol.OutcomeUnknown {
		_ = writer.undo() // The refusal is what the caller must see.
	}
	return err
}

// writer records what it replaces.
type writer struct {
	// previousContent is nil for a path that had no file.
	previousContent map[string][]byte
	firstPaths      map[protocol.Digest]string
}

func (w *writer) write(path string, program Copy) error {
	if w.previousContent == nil {
		w.previousContent, w.firstPaths = map[string][]byte{}, map[protocol.Digest]string{}
	}
	// A task that waits for an answer still has its copy when it is retried.
	previous, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	w.previousContent[path] = previous
	if firstPath := w.firstPaths[program.SHA256]; firstPath != "" && os.Link(firstPath, path) == nil {
		return nil
	}
	w.firstPaths[program.SHA256] = path
	return writeProgram(path, program.Content)
}

func (w *writer) undo() (err error) {
	for path, content := range w.previousContent {
		if content != nil {
			err = errors.Join(err, writeProgram(path, content))
		} else if removeErr := os.Remove(path); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}
	return err
}

func writeProgram(path string, content []byte) error {
	return renameio.WriteFile(path, content, 0o700, renameio.WithTempDir(filepath.Dir(path)))
}

func syncDirectory(path string) error {
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	defer directory.Close()
	return directory.Sync()
}
