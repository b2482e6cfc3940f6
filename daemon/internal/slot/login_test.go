package slot

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	firstToken = `{"token":"first"}`
	userToken  = `{"token":"user"}`
	scopeToken = `{"token":"scope"}`
	// absentFile is what readLoginFile returns for a path that is no regular file.
	absentFile = "(absent)"
)

// loginFixture is a login whose polls the test makes itself.
type loginFixture struct {
	*login
	t        *testing.T
	copyPath string
}

func newLoginFixture(t *testing.T) *loginFixture {
	f := &loginFixture{&login{path: filepath.Join(t.TempDir(), "auth.json"), synchronized: []byte(firstToken)}, t, filepath.Join(t.TempDir(), "auth.json")}
	f.writeFile(f.path, firstToken)
	f.writeFile(f.copyPath, firstToken)
	var err error
	f.directory, err = os.OpenRoot(filepath.Dir(f.copyPath))
	f.checkErrors(err)
	t.Cleanup(func() { _ = f.directory.Close() })
	return f
}

func (f *loginFixture) checkErrors(errs ...error) {
	f.t.Helper()
	if err := errors.Join(errs...); err != nil {
		f.t.Fatal(err)
	}
}

func (f *loginFixture) writeFile(path, content string) {
	f.t.Helper()
	f.checkErrors(os.WriteFile(path, []byte(content), 0o600))
}

// startSynchronizer starts a synchronizer for the same two files.
func (f *loginFixture) startSynchronizer() *loginSynchronizer {
	directory, err := os.Open(filepath.Dir(f.copyPath))
	f.checkErrors(err)
	s := startLoginSynchronizer([]string{"/not/exported", f.path}, []*os.File{nil, directory})
	f.t.Cleanup(s.stop)
	return s
}

func readLoginFile(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return absentFile
	}
	content, _ := os.ReadFile(path)
	return string(content)
}

// requireAfterPolls checks both files after each of two polls, since the second must not undo the first.
func (f *loginFixture) requireAfterPolls(expectedUser, expectedCopy string) {
	f.t.Helper()
	for poll := range 2 {
		f.synchronize()
		if user, copied := readLoginFile(f.path), readLoginFile(f.copyPath); user != expectedUser || copied != expectedCopy {
			f.t.Fatalf("after poll %d the user has %.40q and the scope %.40q, expected %.40q and %.40q", poll, user, copied, expectedUser, expectedCopy)
		}
	}
}

func TestLoginIsSynchronizedInBothDirections(t *testing.T) {
	f := newLoginFixture(t)
	f.writeFile(f.copyPath, scopeToken)
	f.requireAfterPolls(scopeToken, scopeToken)
	if info, err := os.Stat(f.path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the user's file is %v, %v, expected the mode 0600", info, err)
	}
	f.writeFile(f.path, userToken)
	f.requireAfterPolls(userToken, userToken)
	f.writeFile(f.copyPath+".new", firstToken)
	f.checkErrors(os.Rename(f.copyPath+".new", f.copyPath))
	f.requireAfterPolls(firstToken, firstToken)
}

func TestUsersLoginTakesPrecedenceIfBothChanged(t *testing.T) {
	f := newLoginFixture(t)
	f.writeFile(f.copyPath, scopeToken)
	f.writeFile(f.path, userToken)
	f.requireAfterPolls(userToken, userToken)
}

func TestPartlyWrittenLoginIsNotCopied(t *testing.T) {
	f := newLoginFixture(t)
	for length := range len(scopeToken) {
		f.writeFile(f.copyPath, scopeToken[:length])
		f.requireAfterPolls(firstToken, scopeToken[:length])
	}
	// Nor does the scope's complete login replace the one that the user's agent is writing.
	f.writeFile(f.copyPath, scopeToken)
	for length := range len(userToken) {
		f.writeFile(f.path, userToken[:length])
		f.requireAfterPolls(userToken[:length], scopeToken)
	}
	f.writeFile(f.path, userToken)
	f.requireAfterPolls(userToken, userToken)
}

func TestLoginThatIsNotJSONIsCopiedUnlessEmpty(t *testing.T) {
	f := newLoginFixture(t)
	f.synchronized = []byte("token=first")
	f.writeFile(f.path, "token=first")
	f.writeFile(f.copyPath, "")
	f.requireAfterPolls("token=first", "")
	f.writeFile(f.copyPath, "token=scope")
	f.requireAfterPolls("token=scope", "token=scope")
}

func TestScopeDoesNotUndoALogout(t *testing.T) {
	f := newLoginFixture(t)
	f.checkErrors(os.Remove(f.path))
	f.writeFile(f.copyPath, scopeToken)
	f.requireAfterPolls(absentFile, scopeToken)
	f.writeFile(f.path, userToken)
	f.requireAfterPolls(userToken, userToken)
}

func TestCopyThatIsNoRegularFileIsNeitherReadNorWrittenThrough(t *testing.T) {
	for name, replace := range map[string]func(path, target string) error{
		"removed":       func(string, string) error { return nil },
		"FIFO":          func(path, _ string) error { return unix.Mkfifo(path, 0o600) },
		"absolute link": func(path, target string) error { return os.Symlink(target, path) },
		"relative link": func(path, target string) error { return os.Symlink(filepath.Base(target), path) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newLoginFixture(t)
			target := filepath.Join(filepath.Dir(f.copyPath), "other.json")
			f.writeFile(target, scopeToken)
			f.checkErrors(os.Remove(f.copyPath), replace(f.copyPath, target), replace(f.copyPath+".ace-new", target))
			f.requireAfterPolls(firstToken, absentFile)
			f.writeFile(f.path, userToken)
			f.requireAfterPolls(userToken, userToken)
			if actual := readLoginFile(target); actual != scopeToken {
				t.Errorf("the link's target has %q, expected %q", actual, scopeToken)
			}
		})
	}
}

func TestOversizedCopyIsNotSaved(t *testing.T) {
	f := newLoginFixture(t)
	largest := scopeToken + strings.Repeat(" ", maxLoginBytes-len(scopeToken))
	f.writeFile(f.copyPath, largest+" ")
	f.requireAfterPolls(firstToken, largest+" ")
	f.writeFile(f.copyPath, largest)
	f.requireAfterPolls(largest, largest)
}

func TestStopSavesTheLastRefresh(t *testing.T) {
	f := newLoginFixture(t)
	s := f.startSynchronizer()
	f.writeFile(f.copyPath, scopeToken)
	s.stop()
	if actual, failures := readLoginFile(f.path), s.describeFailures(); actual != scopeToken || failures != "" {
		t.Errorf("the user has %q with the failures %q, expected %q with none", actual, failures, scopeToken)
	}
}

func TestLoginThatCannotBeSavedIsReported(t *testing.T) {
	f := newLoginFixture(t)
	// The temporary file's name is then too long, also for root.
	name := strings.Repeat("a", unix.NAME_MAX)
	f.path, f.copyPath = filepath.Join(filepath.Dir(f.path), name), filepath.Join(filepath.Dir(f.copyPath), name)
	f.writeFile(f.path, firstToken)
	f.writeFile(f.copyPath, firstToken)
	s := f.startSynchronizer()
	f.writeFile(f.copyPath, scopeToken)
	s.stop()
	if failures := s.describeFailures(); !strings.Contains(failures, "could not be saved to "+f.path) || readLoginFile(f.path) != firstToken {
		t.Errorf("the failures are %q and the user has %q, expected a report and %q", failures, readLoginFile(f.path), firstToken)
	}
}

// A scope can start while the user's agent rewrites its login in place.
func TestScopeThatStartsWithAPartialCopyDoesNotSaveAPartialLogin(t *testing.T) {
	f := newLoginFixture(t)
	f.synchronized = nil
	f.writeFile(f.copyPath, "")
	f.requireAfterPolls(firstToken, firstToken)
	f.writeFile(f.copyPath, scopeToken[:5])
	f.requireAfterPolls(firstToken, scopeToken[:5])
}
