// Package config says where an authority's files are and who may use which mode.
package config

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/ace-authority/ace/protocol"
)

// LocalProject is the project id of every local authority. The repository tells them apart.
const LocalProject = "local"

// Local locates the state of one repository's local authority. Linked
// worktrees share it, because they share the git common directory.
type Local struct {
	// GitDir is the absolute path of the repository's git common directory.
	GitDir string
}

// Root holds everything else, and only its owner may enter it.
func (l Local) Root() string { return filepath.Join(l.GitDir, "ace") }

// Socket is where the daemon listens.
func (l Local) Socket() string { return filepath.Join(l.Root(), "socket") }

// SandboxSocket is where the daemon also listens, for sandboxed scopes. Its directory holds nothing else, so it can be mounted.
func (l Local) SandboxSocket() string { return filepath.Join(l.Root(), "sandbox", "socket") }

// Lock is held by the running daemon.
func (l Local) Lock() string { return filepath.Join(l.Root(), "lock") }

// Log receives the log of a daemon that was started on demand.
func (l Local) Log() string { return filepath.Join(l.Root(), "log") }

// Journal is the bare repository that holds the record.
func (l Local) Journal() string { return filepath.Join(l.Root(), "journal.git") }

// Store is the bare repository that holds bases and candidates.
func (l Local) Store() string { return filepath.Join(l.Root(), "candidates.git") }

// Index is derived from the journal, and may be deleted while no daemon runs.
func (l Local) Index() string { return filepath.Join(l.Root(), "index") }

// Runtime has one directory for each open scope.
func (l Local) Runtime() string { return filepath.Join(l.Root(), "run") }

// Queue has the queued tasks of record version 1, until a command migrates them.
func (l Local) Queue() string { return filepath.Join(l.Root(), "queue") }

// Program is the copy of a task's worker that its RunSpec pins. It is removed once the task has ended, and no merge can retry it.
func (l Local) Program(task protocol.TaskID) string {
	return filepath.Join(l.Root(), "programs", string(task))
}

// Services is the user's own policy for outside effects. It is beside Root, so that it outlives the state.
func (l Local) Services() string { return filepath.Join(l.GitDir, "ace-services.json") }

// Staging has one directory for each request that an executor has not resolved.
func (l Local) Staging() string { return filepath.Join(l.Root(), "staging") }

// Sibling returns the path of another of the product's commands. They are
// installed together, and PATH is not consulted, so that releases never mix.
func Sibling(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), name)
	if _, err := os.Stat(path); err != nil {
		return "", &Error{Cause: name + " is not installed beside " + self, Next: "install all the commands together, with make install"}
	}
	return path, nil
}

// FindCommand is Sibling for a program that uses the Go API, and so may be installed elsewhere. It also searches PATH.
func FindCommand(name string) (string, error) {
	if path, err := Sibling(name); err == nil {
		return path, nil
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", protocol.Errorf(protocol.PolicyUnmet, "%s is neither beside this executable nor on PATH", name).
			WithNext("install the commands with make install, and add their directory to PATH")
	}
	return path, nil
}
