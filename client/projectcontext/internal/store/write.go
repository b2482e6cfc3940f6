package store

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
)

// Change is what an update did, or in a preview would do.
type Change struct {
	Written                bool         `json:"written"`
	PreviousContractDigest canon.Digest `json:"previousContractDigest"`
	NextContractDigest     canon.Digest `json:"nextContractDigest"`
	NextSourcesLockDigest  canon.Digest `json:"nextSourcesLockDigest"`
}

// Update lets edit change the store's Documents, and saves them if write is
// set. The lock spans the read and the write, so writers take turns and each
// sees the work of the last.
func Update(root Root, write bool, edit func(*Store) error) (Change, error) {
	how := unix.LOCK_SH
	if write {
		how = unix.LOCK_EX
	}
	dir, err := lockDir(root, how)
	if err != nil {
		return Change{}, err
	}
	defer dir.Close()
	s, err := load(root)
	if err != nil {
		return Change{}, err
	}
	if err := edit(s); err != nil {
		return Change{}, err
	}
	if err := cmp.Or(shape.Check("the new contract", s.Contract), contract.NewIndex(s.Contract).CheckLimits()); err != nil {
		return Change{}, err
	}
	if _, err := s.Contract.Normalize(); err != nil {
		return Change{}, err
	}
	change := Change{false, s.Snapshots.Contract, canon.Sum(s.Contract), canon.Sum(s.SourcesLock)}
	if !write || change.NextContractDigest == s.Snapshots.Contract && change.NextSourcesLockDigest == s.Snapshots.SourcesLock {
		return change, nil
	}
	contract.Sorted(s.Contract.Items)
	slices.SortFunc(s.Contract.Sources, func(a, b *contract.Source) int { return cmp.Compare(a.ID, b.ID) })
	change.Written, change.NextContractDigest = true, canon.Sum(s.Contract)
	return change, s.save(dir, change)
}

func (s *Store) save(dir *os.File, change Change) error {
	// Editors, git and other tools do not take the lock.
	if now, err := load(s.Root); err != nil || now.Snapshots != s.Snapshots {
		return fault.Refused("project-state-changed", "another program changed %s meanwhile; nothing was written, so run the command again", Dir)
	}
	// The sources lock goes first. After a crash between the two, it disagrees
	// with the contract, which blocks delivery until the command is run again.
	if change.NextSourcesLockDigest != s.Snapshots.SourcesLock {
		if err := replace(dir, SourcesFile, s.SourcesLock); err != nil {
			return err
		}
	}
	return replace(dir, ContractFile, s.Contract)
}

func replace(dir *os.File, path string, document any) error {
	data := canon.Pretty(document)
	if len(data) > MaxDocumentBytes {
		return writeFailure(path, errTooLarge)
	}
	err := renameio.WriteFile(filepath.Join(dir.Name(), filepath.Base(path)), data, 0o666, renameio.WithTempDir(dir.Name()))
	return writeFailure(path, cmp.Or(err, dir.Sync()))
}

func writeFailure(path string, err error) error {
	if err == nil {
		return nil
	}
	return fault.Invalid("atomic-write-failed", "cannot write %s: %v", path, cause(err))
}

// Create makes a new store, or with write unset only checks that it could.
func Create(root Root, documents Documents, write bool) error {
	if write {
		if err := os.Mkdir(filepath.Join(string(root), Dir), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return writeFailure(Dir, err)
		}
	} else if _, err := root.Resolve(Dir); Absent(err) {
		return nil
	}
	dir, err := lockDir(root, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer dir.Close()
	if names, _ := dir.Readdirnames(1); len(names) > 0 {
		return fault.Invalid("project-already-initialized", "%s already has content; run status to see its state", Dir)
	}
	if !write {
		return nil
	}
	for _, file := range []struct {
		path     string
		document any
	}{{ProjectionsFile, documents.ProjectionsLock}, {SourcesFile, documents.SourcesLock}, {ContractFile, documents.Contract}} {
		if err := replace(dir, file.path, file.document); err != nil {
			return err
		}
	}
	return nil
}

// CreateFile adds a file below the store's directory. It never replaces one, and fails
// with [fs.ErrExist].
func (r Root) CreateFile(path string, data []byte) error {
	// An os.Root follows no symlink out of the store.
	location, err := r.Resolve(Dir)
	if err != nil {
		return err
	}
	dir, err := os.OpenRoot(location)
	if err != nil {
		return writeFailure(path, err)
	}
	defer dir.Close()
	name := path[len(Dir)+1:]
	if err := dir.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return writeFailure(path, err)
	}
	pending, err := renameio.NewPendingFile(filepath.Join(location, "new"), renameio.WithTempDir(location), renameio.WithPermissions(0o666))
	if err != nil {
		return writeFailure(path, err)
	}
	defer pending.Cleanup() //nolint:errcheck // only the temporary name is left to remove
	_, err = pending.Write(data)
	if err = cmp.Or(err, pending.Sync()); err == nil {
		err = dir.Link(filepath.Base(pending.Name()), name)
	}
	if errors.Is(err, fs.ErrExist) {
		return err
	}
	return writeFailure(path, err)
}
