package slot

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

const (
	// loginPollInterval bounds the time for which two agents can hold different tokens. An account has few inotify instances.
	loginPollInterval = 100 * time.Millisecond
	maxLoginBytes     = 1 << 20
)

// login is one of the user's login files, and the scope's copy of it. Binding the file would break an agent that replaces it
// by a rename, and binding its directory would let the worker add hooks there.
type login struct {
	path string
	// directory has the copy. It is a descriptor, so the worker cannot redirect it.
	directory *os.Root
	// synchronized is what both had at the last poll.
	synchronized []byte
	// err is the latest failure to save the copy.
	err error
}

// loginSynchronizer keeps each login and its copy equal, in both directions.
type loginSynchronizer struct {
	logins []*login
	// stop makes a last poll.
	stop func()
}

// startLoginSynchronizer takes the directory of each of paths as the sandbox sees it, or nil.
func startLoginSynchronizer(paths []string, directories []*os.File) *loginSynchronizer {
	s := &loginSynchronizer{stop: func() {}}
	for i, path := range paths {
		if directories[i] == nil {
			continue
		}
		directory, err := os.OpenRoot(fmt.Sprintf("/proc/self/fd/%d", directories[i].Fd()))
		if _ = directories[i].Close(); err == nil {
			l := &login{path: path, directory: directory}
			l.synchronized, s.logins = l.readCopy(), append(s.logins, l)
		}
	}
	if len(s.logins) == 0 {
		return s
	}
	stopping := make(chan struct{})
	var polling sync.WaitGroup
	polling.Go(func() {
		for isLast, tick := false, time.Tick(loginPollInterval); !isLast; {
			select {
			case <-tick:
			case <-stopping:
				isLast = true
			}
			for _, l := range s.logins {
				l.synchronize()
			}
		}
	})
	s.stop = sync.OnceFunc(func() {
		close(stopping)
		polling.Wait()
		for _, l := range s.logins {
			_ = l.directory.Close()
		}
	})
	return s
}

// describeFailures follows stop. It returns a line for the log about each login that could not be saved.
func (s *loginSynchronizer) describeFailures() string {
	var text strings.Builder
	for _, l := range s.logins {
		if l.err != nil {
			fmt.Fprintf(&text, "\nace: the refreshed login could not be saved to %s, so you may have to log in again: %v\n", l.path, l.err)
		}
	}
	return text.String()
}

// synchronize gives the user's file precedence. One that is missing means a logout, which the scope must not undo.
func (l *login) synchronize() {
	original, err := os.ReadFile(l.path)
	switch copied := l.readCopy(); {
	case err != nil || !l.isComplete(original):
	case !bytes.Equal(original, l.synchronized):
		if bytes.Equal(original, copied) || l.writeCopy(original) == nil {
			l.synchronized = original
		}
	case !bytes.Equal(copied, l.synchronized) && l.isComplete(copied):
		if l.err = renameio.WriteFile(l.path, copied, 0o600); l.err == nil {
			l.synchronized = copied
		}
	}
}

// isComplete reports whether content is not that of a file which is still being written.
func (l *login) isComplete(content []byte) bool {
	return len(content) > 0 && (!jsontext.Value(l.synchronized).IsValid() || jsontext.Value(content).IsValid())
}

// readCopy returns nil unless the copy is a regular file of at most maxLoginBytes.
func (l *login) readCopy() []byte {
	file, err := l.directory.OpenFile(filepath.Base(l.path), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	// A Root follows a link that stays within it.
	entry, entryErr := l.directory.Lstat(filepath.Base(l.path))
	if info, err := file.Stat(); err != nil || entryErr != nil || !info.Mode().IsRegular() || !os.SameFile(info, entry) {
		return nil
	}
	content, err := io.ReadAll(io.LimitReader(file, maxLoginBytes+1))
	if err != nil || len(content) > maxLoginBytes {
		return nil
	}
	return content
}

func (l *login) writeCopy(content []byte) error {
	name := filepath.Base(l.path)
	staged := name + ".ace-new"
	_ = l.directory.Remove(staged) // If it remains, the exclusive creation fails.
	file, err := l.directory.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return l.directory.Rename(staged, name)
}
