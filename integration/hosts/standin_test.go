package hosts

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/integration/hosts/internal/play"
	"github.com/ace-authority/ace/integration/internal/sandbox"
)

const standInPreset = `{
	"name": "standin", "program": "standin", "permissions": "it may do anything",
	"args": ["-server={{.Server}}", "{{.Prompt}}"],
	"checkout_files": {".standin/settings.json": "{}"},
	"endpoint": {"api": "messages", "env": {"MODEL_URL": "{{.URL}}"}}
}`

const (
	presetFile = ".config/ace/agents/standin.json"
	// standInLimit is what the stand-in passes on whole unless it is told otherwise.
	standInLimit = 20000
)

var buildStandIn = sync.OnceValue(func() error {
	cmd := exec.Command("go", "build", "-ldflags=-w", "-o", filepath.Join(sandbox.Bin, "any-host"), "./standin")
	if printed, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, printed)
	}
	return nil
})

// withStandIn returns a user who has added the stand-in as a preset of their own, and not measured it.
func withStandIn(t *testing.T, flags string) *user {
	need(t, notOffline)
	t.Parallel()
	preset, err := agent.ParsePreset("preset", []byte(standInPreset))
	if err != nil {
		t.Fatal(err)
	}
	u := newUser(t, t.TempDir(), preset)
	u.Check(buildStandIn())
	play.WriteFiles(t, u.home, map[string]string{presetFile: standInPreset})
	u.replaceStandIn(flags)
	return u
}

// withMeasuredStandIn is withStandIn after a probe that passed.
func withMeasuredStandIn(t *testing.T, flags string) *user {
	u := withStandIn(t, flags)
	u.Output(probeStandIn...)
	return u
}

var probeStandIn = []string{"ace-mcp", "probe", "--agent", "standin"}

// replaceStandIn installs a stand-in that behaves as flags say.
func (u *user) replaceStandIn(flags string) {
	// A shell writes it: a file that this process has open for writing may be open in a child too, and then cannot be run.
	script := fmt.Sprintf("#!/bin/sh\nexec any-host -limit=%d %s \"$@\"\n", standInLimit, flags)
	u.Output("sh", "-ec", `printf %s "$1" >"$2"; chmod +x "$2"`, "sh", script, filepath.Join(u.bin, "standin"))
}
