package inside

import (
	"bytes"
	"context"
	"encoding/json"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ace-authority/ace/protocol"
)

// hangTimeout turns a hang into a failure. No test that passes waits for it.
const hangTimeout = 5 * time.Minute

// A worker's script starts with receiveScript, and may end with submitScript.
const (
	receiveScript = `pieces=$(mktemp -d); ace-assign piece all --into "$pieces" >/dev/null` + "\n"
	submitScript  = "\n" + `echo "$ACE_ATTEMPT_ID" >result.txt; git add -A; git commit -qm Work; echo ok >"$pieces/log"
ace-assign submit --verdict succeeded --check tests=passed --artifact "$pieces/log"` + "\n"
)

// fixture is one user's files. They and the daemon last as long as the namespaces or the bed.
type fixture struct {
	*configuration
	// root is outside HOME and /tmp, so it is read-only in a sandbox. repository is below home.
	root, home, repository string
	env                    []string
	// These are set by a survey.
	temporaryDirectory string
	previous           *attempt
	bystanderPID       int
}

// result is what a command did.
type result struct {
	exitCode       int
	stdout, stderr string
}

// attempt has the fields of the JSON of run, wait and show that the tests use.
type attempt struct {
	ID          protocol.AttemptID   `json:"attempt_id"`
	State       string               `json:"state"`
	Head        string               `json:"head"`
	Snapshot    string               `json:"snapshot"`
	Checkout    string               `json:"checkout"`
	WorkerScope protocol.ScopeStatus `json:"worker_scope"`
	ReviewScope protocol.ScopeStatus `json:"review_scope"`
	Sandbox     struct {
		protocol.Confinement
		protocol.SandboxOptions
	} `json:"sandbox"`
	ContactedHosts []string                 `json:"contacted_hosts"`
	DeniedHosts    []string                 `json:"denied_hosts"`
	OutsideChanges protocol.OutsideChanges  `json:"outside_changes"`
	Timeline       []protocol.RecordSummary `json:"timeline"`
	// output is what run printed, with the logs of the scopes.
	output string
}

// newFixture returns a fixture whose repository has one commit, with files.
func newFixture(t *testing.T, c *configuration, files map[string]string) *fixture {
	f := createDirectories(t, c, "")
	f.createRepository(t, files)
	return f
}

// createDirectories starts the name of the fixture's root with prefix.
func createDirectories(t *testing.T, c *configuration, prefix string) *fixture {
	root, err := os.MkdirTemp("/srv", prefix)
	requireNoError(t, err, os.Chmod(root, 0o755), os.Chown(root, c.uid, c.uid))
	f := &fixture{configuration: c, root: root, home: root + "/home", repository: root + "/home/repo"}
	f.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.home, "LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1"}
	f.writeFiles(t, f.home, map[string]string{".gitconfig": "[user]\nname = Tester\nemail = tester@example.invalid\n[protocol \"file\"]\nallow = always\n"})
	return f
}

func (f *fixture) createRepository(t *testing.T, files map[string]string) {
	f.writeFiles(t, f.repository, map[string]string{"task.md": "Change result.txt.\n"})
	f.writeFiles(t, f.repository, files)
	f.runShell(t, "git init -q -b main; git add -A; git commit -qm Start")
}

// writeFiles creates files, whose names start at directory, and their parents, for the fixture's uid.
func (f *fixture) writeFiles(t *testing.T, directory string, files map[string]string) {
	for name, content := range files {
		path := filepath.Join(directory, name)
		f.createDirectory(t, filepath.Dir(path))
		requireNoError(t, os.WriteFile(path, []byte(content), 0o644), os.Chown(path, f.uid, f.uid))
	}
}

func (f *fixture) createDirectory(t *testing.T, path string) {
	if _, err := os.Stat(path); err != nil {
		f.createDirectory(t, filepath.Dir(path))
		requireNoError(t, os.Mkdir(path, 0o755), os.Chown(path, f.uid, f.uid))
	}
}

func (f *fixture) createLink(t *testing.T, path, target string) {
	f.createDirectory(t, filepath.Dir(path))
	requireNoError(t, os.Symlink(target, path), os.Lchown(path, f.uid, f.uid))
}

// newCommand returns a command that runs in the repository, as the fixture's uid.
func (f *fixture) newCommand(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = f.repository, f.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(f.uid), Gid: uint32(f.uid)}}
	return cmd
}

// startCommand returns a channel that gets one result.
func (f *fixture) startCommand(t *testing.T, argv ...string) <-chan result {
	ctx, cancel := context.WithTimeout(t.Context(), hangTimeout)
	var stdout, stderr bytes.Buffer
	cmd := f.newCommand(ctx, argv...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	t.Cleanup(cancel)
	requireNoError(t, cmd.Start())
	done := make(chan result, 1)
	go func() {
		_ = cmd.Wait() // The exit code reports it.
		done <- result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	}()
	return done
}

// getOutput returns the standard output of a command that must succeed.
func (f *fixture) getOutput(t *testing.T, argv ...string) string {
	t.Helper()
	r := <-f.startCommand(t, argv...)
	if r.exitCode != 0 {
		t.Fatalf("%q: exit code %d\n%s%s", argv, r.exitCode, r.stdout, r.stderr)
	}
	return r.stdout
}

func (f *fixture) runShell(t *testing.T, script string) {
	t.Helper()
	f.getOutput(t, "sh", "-ec", script)
}

// startTask starts ace-assign run with script as the worker. Without a --review in flags, the check is true.
func (f *fixture) startTask(t *testing.T, script string, flags ...string) <-chan result {
	if !slices.Contains(flags, "--review") {
		flags = append(slices.Clip(flags), "--review", "true")
	}
	return f.startCommand(t, slices.Concat([]string{"ace-assign", "run", "--json", "--task", "task.md"}, f.flags, flags, []string{"--", "sh", "-ec", script})...)
}

// awaitTask returns the attempt that run reports, which must have ended in expectedState.
func awaitTask(t *testing.T, done <-chan result, expectedState string) *attempt {
	t.Helper()
	r := <-done
	a := decodeJSON[attempt](t, r.stdout)
	if a.output = r.stderr; a.State != expectedState {
		t.Fatalf("the attempt is %q, expected %s\n%s%s", a.State, expectedState, r.stderr, r.stdout)
	}
	return a
}

// runTask runs a worker that does script and submits, and requires success.
func (f *fixture) runTask(t *testing.T, script string, flags ...string) *attempt {
	t.Helper()
	return awaitTask(t, f.startTask(t, receiveScript+script+submitScript, flags...), "succeeded")
}

func (f *fixture) showAttempt(t *testing.T, id protocol.AttemptID) *attempt {
	t.Helper()
	return decodeJSON[attempt](t, f.getOutput(t, "ace-assign", "show", "--json", string(id)))
}

// listEventDetails returns the details of the events of eventType in a's timeline, one on each line.
func (a *attempt) listEventDetails(eventType string) string {
	var details []string
	for _, record := range a.Timeline {
		for _, event := range record.Events {
			if event.Type == eventType {
				details = append(details, event.Detail)
			}
		}
	}
	return strings.Join(details, "\n")
}

func decodeJSON[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := json.Unmarshal([]byte(text), value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

// listenForPauses creates the socket $SHARED/pause, in a directory that the caller must pass to --writable.
// Each value of the channel is a paused sandbox-probe, which goes on when that is closed.
func (f *fixture) listenForPauses(t *testing.T) (directory string, pauses <-chan net.Conn) {
	directory = f.root + "/shared"
	f.createDirectory(t, directory)
	f.env = append(f.env, "SHARED="+directory)
	listener, err := net.Listen("unix", directory+"/pause")
	requireNoError(t, err, os.Chown(directory+"/pause", f.uid, f.uid))
	t.Cleanup(func() { _ = listener.Close() })
	conns := make(chan net.Conn, 2)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conns <- conn
		}
	}()
	return directory, conns
}

// awaitPause fails if one of two commands ends first. other may be nil.
func awaitPause(t *testing.T, pauses <-chan net.Conn, done, other <-chan result) net.Conn {
	t.Helper()
	var r result
	select {
	case conn := <-pauses:
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	case r = <-done:
	case r = <-other:
	}
	t.Fatalf("run ended with exit code %d before the pause\n%s%s", r.exitCode, r.stderr, r.stdout)
	return nil
}

// listFiles returns the paths of the regular files below directory.
func listFiles(t *testing.T, directory string) (paths []string) {
	requireNoError(t, filepath.WalkDir(directory, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// readOptionalFile returns "" for a file that is missing.
func readOptionalFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	if !os.IsNotExist(err) {
		requireNoError(t, err)
	}
	return string(content)
}
