package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ace-authority/ace/client/internal/isolation"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// ownerFile says which attempt of which authority a directory belongs to.
const ownerFile = "owner"

type owner struct {
	// Socket is a path, which need not be UTF-8.
	Socket  []byte             `json:"socket"`
	Attempt protocol.AttemptID `json:"attempt_id"`
}

// listCheckoutRoots is isolation.ListCheckoutRoots under env. A nil env is this process's.
func listCheckoutRoots(env []string) []string {
	return isolation.ListCheckoutRoots(func(name string) string { return subprocess.Getenv(env, name) })
}

// isUsableRoot reports whether root exists and is this account's alone. Another account can create the one in the temporary directory.
func isUsableRoot(root string) bool {
	return filepath.IsAbs(root) && linuxsec.Exists(root) && linuxsec.MakePrivateDir(root) == nil
}

// removeAttemptDirectory removes dir, with what its worker's sandbox keeps elsewhere.
func removeAttemptDirectory(dir string) error {
	return errors.Join(isolation.RemoveOutsideFiles(filepath.Join(dir, workerName)), linuxsec.RemoveAll(dir))
}

// removeReviewDirectory is removeAttemptDirectory for the checks of the attempt that has dir.
func removeReviewDirectory(dir string) error {
	dir = getReviewDirectory(dir)
	return errors.Join(isolation.RemoveOutsideFiles(filepath.Join(dir, reviewName)), linuxsec.RemoveAll(dir))
}

// getDirectoryName lets any runner find an attempt's directory. A copy of a repository has the same attempt ids, and other names.
func (l *Local) getDirectoryName(id protocol.AttemptID) string {
	return fmt.Sprintf("%s-%.6s", id, protocol.Sum([]byte(l.Layout.GitDir)))
}

// lockedDirectory is an attempt's directory that neither gc nor another action touches.
type lockedDirectory struct {
	path string
	lock *os.File
}

func (d *lockedDirectory) join(name string) string { return filepath.Join(d.path, name) }

func (d *lockedDirectory) unlock() { _ = d.lock.Close() }

// lockDirectory returns fs.ErrNotExist if the directory is absent, or is removed by whoever held the lock.
func lockDirectory(path string) (*lockedDirectory, error) {
	lock, err := linuxsec.Lock(path)
	if err != nil {
		return nil, err
	}
	if !isSameFile(path, fmt.Sprintf("/proc/self/fd/%d", lock.Fd())) {
		return nil, errors.Join(fs.ErrNotExist, lock.Close())
	}
	return &lockedDirectory{path, lock}, nil
}

// createDirectory returns the directory of p's attempt, which a launch of its worker gets empty.
func (l *Local) createDirectory(ctx context.Context, p *performer, top string) (*lockedDirectory, error) {
	root, err := isolation.CreateCheckoutRoot(func(name string) string { return subprocess.Getenv(p.environment, name) }, top)
	if err != nil {
		return nil, err
	}
	for path := filepath.Join(root, l.getDirectoryName(p.AttemptID)); ; {
		if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		directory, err := lockDirectory(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if p.Kind != protocol.LaunchWorker || !linuxsec.Exists(directory.join(ownerFile)) {
			return directory, l.writeOwner(directory, p.AttemptID)
		}
		err = p.moveAside(ctx, path)
		if directory.unlock(); err != nil {
			return nil, err
		}
	}
}

// writeOwner unlocks directory if it fails.
func (l *Local) writeOwner(directory *lockedDirectory, id protocol.AttemptID) error {
	data, err := protocol.Encode(owner{[]byte(l.Layout.Socket()), id})
	if err == nil {
		err = os.WriteFile(directory.join(ownerFile), data, 0o600)
	}
	if err != nil {
		directory.unlock()
	}
	return err
}

// moveAside frees the path of an attempt that the journal does not have. After a restore from a backup the directory
// can hold work, so then it is left to gc.
func (p *performer) moveAside(ctx context.Context, path string) error {
	if _, err := p.attempt.GetStatus(ctx); !errors.Is(err, protocol.Missing) {
		return cmp.Or(err, error(protocol.Errorf(protocol.Conflict, "attempt %s has been launched already", p.AttemptID)))
	}
	if !linuxsec.Exists(filepath.Join(path, workerName)) {
		return removeAttemptDirectory(path)
	}
	return os.Rename(path, protocol.NewID[string](path))
}

// attemptDirectory is one attempt's directory below a checkout root.
type attemptDirectory struct {
	path string
	owner
}

// listAttemptDirectories returns those of the authority at socket, and those whose repository has gone from its path,
// which may have been renamed. Those of a repository that this one was copied from are left out.
func listAttemptDirectories(socket string) (directories []attemptDirectory) {
	for _, root := range listCheckoutRoots(nil) {
		if !isUsableRoot(root) {
			continue
		}
		entries, _ := os.ReadDir(root)
		for _, entry := range entries {
			directory := attemptDirectory{path: filepath.Join(root, entry.Name())}
			data, err := os.ReadFile(filepath.Join(directory.path, ownerFile))
			if err != nil || protocol.Decode(data, &directory.owner) != nil {
				continue
			}
			if ownSocket := string(directory.Socket); ownSocket == socket || !linuxsec.Exists(filepath.Dir(ownSocket)) {
				directories = append(directories, directory)
			}
		}
	}
	return directories
}
