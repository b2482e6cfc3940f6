package store

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
)

// The store's directory and files, from the project's root.
const (
	Dir             = ".project-context"
	ContractFile    = Dir + "/contract.json"
	SourcesFile     = Dir + "/sources.lock.json"
	ProjectionsFile = Dir + "/projections.lock.json"
)

// Files lists the three files that make a store.
var Files = []string{ContractFile, SourcesFile, ProjectionsFile}

// Documents holds the three files of a store.
type Documents struct {
	Contract        *contract.Contract `json:"contract"`
	SourcesLock     *SourcesLock       `json:"sourcesLock"`
	ProjectionsLock *ProjectionsLock   `json:"projectionsLock"`
}

// Store is a loaded project. Index, Snapshots and Locked describe it as it was
// read, whatever is then done to Documents.
type Store struct {
	Documents
	*contract.Index
	Root      Root
	Snapshots contract.Snapshots
	Locked    map[contract.SourceID]canon.Digest
	Disk      *Disk
}

// Load reads and checks the store. It waits for a write in progress, so the
// three files belong together.
func Load(root Root) (*Store, error) {
	dir, err := lockDir(root, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return load(root)
}

// lockDir locks the store's directory itself, so readers need no write access
// and no lock file can be left behind. Closing the result unlocks it.
func lockDir(root Root, how int) (*os.File, error) {
	location, err := root.Resolve(Dir)
	if Absent(err) {
		return nil, fault.Invalid("file-read-failed", "%s has no %s; run init, or name the project with --project", root, Dir)
	}
	if err != nil {
		return nil, readFailure(Dir, err)
	}
	dir, err := os.OpenFile(location, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, readFailure(Dir, err)
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(dir.Fd()), how)
	}
	if err != nil {
		dir.Close()
		return nil, fault.Invalid("file-read-failed", "cannot lock %s: %v", Dir, err)
	}
	return dir, nil
}

func load(root Root) (s *Store, err error) {
	s = &Store{Root: root, Disk: &Disk{root: root}, Locked: map[contract.SourceID]canon.Digest{}}
	if s.Contract, s.Snapshots.Contract, err = loadFile[contract.Contract](root, ContractFile); err != nil {
		return nil, err
	}
	changed, err := s.Contract.Normalize()
	if err != nil {
		return nil, err
	}
	if changed {
		s.Snapshots.Contract = canon.Sum(s.Contract)
	}
	if s.SourcesLock, s.Snapshots.SourcesLock, err = loadFile[SourcesLock](root, SourcesFile); err != nil {
		return nil, err
	}
	if s.ProjectionsLock, _, err = loadFile[ProjectionsLock](root, ProjectionsFile); err != nil {
		return nil, err
	}
	if err := s.ProjectionsLock.normalize(); err != nil {
		return nil, err
	}
	s.Snapshots.ProjectionsLock = canon.Sum(s.ProjectionsLock)
	for _, entry := range s.SourcesLock.Sources {
		s.Locked[entry.ID] = entry.Digest
	}
	s.Index = contract.NewIndex(s.Contract)
	return s, s.CheckLimits()
}

func loadFile[T any](root Root, path string) (*T, canon.Digest, error) {
	data, err := root.read(path)
	if err != nil {
		return nil, "", readFailure(path, err)
	}
	document, canonical, err := shape.Decode[T](path, data)
	return document, canon.SumBytes(canonical), err
}

// Project identifies the store's project.
func (s *Store) Project() contract.Project { return s.Contract.Project.Project }
