package hosts

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/client/agent/scripted"
	"github.com/ace-authority/ace/client/agent/wiring"
	"github.com/ace-authority/ace/integration/hosts/internal/play"
	"github.com/ace-authority/ace/integration/internal/puppet"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

// user has a repository, an empty HOME, and one agent whose model is scripted.
type user struct {
	*sandbox.Sandbox
	t         *testing.T
	home, bin string
	preset    *agent.Preset
	endpoint  *scripted.Model
}

// newUser puts bin first on the user's PATH.
func newUser(t *testing.T, bin string, preset *agent.Preset) *user {
	// Every kind of quoting in a preset meets this name, as it is in the checkout's path.
	root := filepath.Join(t.TempDir(), "Zoë's $HOME 日本")
	u := &user{Sandbox: sandbox.At(t, root), t: t, home: filepath.Join(root, "home"), bin: bin, preset: preset}
	t.Cleanup(u.Close)
	var err error
	u.endpoint, err = scripted.Listen(preset.Endpoint.API, "127.0.0.1:0")
	u.Check(err)
	t.Cleanup(u.endpoint.Close)
	env, err := wiring.PointAt(preset.Endpoint, u.endpoint.URL, u.home)
	u.Check(err)
	u.Env = append(append(u.Env, env...), "PATH="+sandbox.Bin+":"+bin+":"+os.Getenv("PATH"))
	return u
}

// runArgs is the command line of the user's usual job.
func (u *user) runArgs(flags ...string) []string {
	return slices.Concat([]string{"ace-assign", "run", "--json", "--agent", u.preset.Name, "--task", "task.md", "--review", play.Review}, u.listModelFlags(), flags)
}

// listModelFlags returns the flags with which a sandbox reaches the scripted model, and gets a key that the preset does not pass.
func (u *user) listModelFlags() []string {
	flags := []string{"--allow-host=" + strings.TrimPrefix(u.endpoint.URL, "http://")}
	for name := range u.preset.Endpoint.Env {
		if strings.HasSuffix(name, "_KEY") && !slices.Contains(u.preset.Credentials, name) {
			flags = append(flags, "--env="+name)
		}
	}
	return flags
}

// start runs a command in the background. The model fails the test if the command ends while it waits for the host.
func (u *user) start(args ...string) (*sandbox.Job, *play.Model) {
	job := u.Start(u.Command(args...))
	ctx, end := context.WithCancelCause(u.Context)
	go func() { end(fmt.Errorf("%s ended with the code %d", args[0], job.Wait().Code)) }()
	return job, play.NewModel(ctx, u.t, u.endpoint)
}

// refused runs a command that must exit with code and say why, and leave no attempt.
func (u *user) refused(code int, pattern string, args ...string) {
	u.t.Helper()
	result := u.Run(args...)
	if play.Matches(u.t, result.Stdout+result.Stderr, pattern); result.Code != code {
		u.t.Fatalf("exit code %d, want %d: %s", result.Code, code, result.Stderr)
	}
	if list := u.Run("ace-assign", "status", "--json"); strings.Contains(list.Stdout, "attempt_id") {
		u.t.Fatalf("there is an attempt: %s", list.Stdout)
	}
}

// ended returns the status that a command printed, which must have the given outcome.
func ended(t *testing.T, result puppet.Result, state protocol.State, cause protocol.Cause) (status protocol.Status) {
	t.Helper()
	err := json.Unmarshal([]byte(result.Stdout), &status)
	if err != nil || status.State != state || status.Cause != cause || (result.Code == 0) != (state == protocol.Succeeded) {
		t.Fatalf("want %s %s, but the exit code is %d after:\n%s%s", state, cause, result.Code, result.Stderr, result.Stdout)
	}
	return status
}

// changed lists the files that a diff touches.
func (u *user) changed(args ...string) (files []string) {
	u.t.Helper()
	for line := range strings.Lines(u.Output(append([]string{"ace-assign", "diff"}, args...)...)) {
		if name, found := strings.CutPrefix(line, "+++ b/"); found {
			files = append(files, strings.TrimSpace(name))
		}
	}
	return files
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
