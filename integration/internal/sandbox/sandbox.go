// Package sandbox gives a test the real commands, a home and a repository of
// its own, and checks at its end that the record is sound and nothing still runs.
package sandbox

import (
	"context"
	"embed"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/integration/internal/puppet"
	"github.com/ace-authority/ace/linuxsec"
)

// Timeout turns a hang into a failure. No test that passes waits for it.
var Timeout = 3 * time.Minute

// project is the first commit of every repository.
//
//go:embed project
var project embed.FS

// Sandbox is one test's world. Its methods fail the test.
type Sandbox struct {
	T testing.TB
	// Context ends if the test hangs.
	Context context.Context
	Root    string
	// Repo has task.md, docs/style.md and worker.sh, which succeeds.
	Repo string
	// Shared has the puppets' socket. A sandboxed command reaches it, and shares files with its test, through --writable.
	Shared string
	Env    []string
	// Layout and Client are those of Repo's authority.
	Layout config.Local
	Client *client.Client

	cancel  context.CancelFunc
	puppets *linuxsec.Listener
	jobs    []*Job
}

// New returns a sandbox that is closed with the test.
func New(t testing.TB) *Sandbox {
	s := At(t, t.TempDir())
	t.Cleanup(s.Close)
	return s
}

// At makes a sandbox of root. Files that are already in root/repo join the first commit.
func At(t testing.TB, root string) *Sandbox {
	DependOnSources()
	s := &Sandbox{T: t, Root: root, Repo: filepath.Join(root, "repo"), Shared: filepath.Join(root, "shared")}
	s.Context, s.cancel = context.WithTimeout(context.Background(), Timeout)
	s.Layout = config.Local{GitDir: filepath.Join(s.Repo, ".git")}
	home, tmp, socket := filepath.Join(root, "home"), filepath.Join(root, "tmp"), filepath.Join(s.Shared, "puppets")
	s.Env = []string{
		"PATH=" + Bin + ":" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + tmp, "GORACE=" + raceOptions(),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + root, puppet.EnvSocket + "=" + socket, "SHARED=" + s.Shared,
	}
	files, err := fs.Sub(project, "project")
	s.Check(err, os.MkdirAll(home, 0o700), os.MkdirAll(tmp, 0o700), os.MkdirAll(s.Shared, 0o700), os.CopyFS(s.Repo, files))
	s.Shell(`chmod +x *.sh && git init -q -b main && git config user.name 'Zoë Tester' && git config user.email zoe@example.invalid &&
		git add -A && git commit -qm Start`)
	s.Client, err = client.Local(s.Layout.GitDir, func() (string, error) { return filepath.Join(Bin, "ace-authorityd"), nil })
	s.Check(err)
	s.puppets, err = linuxsec.Listen(socket)
	s.Check(err)
	context.AfterFunc(s.Context, func() { _ = s.puppets.Close() })
	return s
}

// Check fails the test on any error.
func (s *Sandbox) Check(errs ...error) {
	s.T.Helper()
	for _, err := range errs {
		if err != nil {
			s.T.Fatal(err)
		}
	}
}

// Command returns a command that runs in the repository, with the sandbox's environment.
func (s *Sandbox) Command(args ...string) *exec.Cmd {
	program := args[0]
	if _, err := os.Stat(filepath.Join(Bin, program)); err == nil && !strings.Contains(program, "/") {
		program = filepath.Join(Bin, program)
	}
	cmd := exec.CommandContext(s.Context, program, args[1:]...)
	cmd.Dir, cmd.Env = s.Repo, s.Env
	return cmd
}

// Run returns what a command did, whatever its exit code.
func (s *Sandbox) Run(args ...string) puppet.Result { return puppet.Run(s.Command(args...)) }

// Output returns the standard output of a command that must succeed.
func (s *Sandbox) Output(args ...string) string {
	s.T.Helper()
	return s.Succeeded(s.Run(args...), args)
}

// Succeeded returns the standard output of a command that has run, if it exited with 0.
func (s *Sandbox) Succeeded(result puppet.Result, args []string) string {
	s.T.Helper()
	if result.Code != 0 {
		s.T.Fatalf("%s: exit code %d\n%s%s", strings.Join(args, " "), result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// Shell is Output for a script.
func (s *Sandbox) Shell(script string) string {
	s.T.Helper()
	return s.Output("sh", "-ec", script)
}
