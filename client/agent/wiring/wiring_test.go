package wiring_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/client/agent/wiring"
)

const odd = `it's "$HOME" & {{.Model}} \ 日本`

// checkout returns a repository in which script has run. Its function commit commits everything.
func checkout(t *testing.T, script string) string {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	dir := filepath.Join(t.TempDir(), odd)
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	shell(t, dir, "commit() { git add -A; git -c user.name=t -c user.email=t@example.invalid commit -qm c; }; git init -q; "+script)
	return dir
}

func shell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

func TestOddWordsReachTheHostTheServerAndTheHookUnchanged(t *testing.T) {
	dir, echo := checkout(t, ""), []string{"printf", "%s", odd + "\nmore"}
	preset := &agent.Preset{
		Args: []string{"{{.Prompt}}", "{{with .Model}}--model={{.}}{{end}}", "{{json .Server}}", "{{.Hook}}"},
		Env:  map[string]string{"LIMIT": "{{.Settings.limit}}"}, Settings: map[string]string{"limit": "9"},
	}
	args, env, err := wiring.Plan{Preset: preset, Checkout: dir, Prompt: odd, Server: echo, Hook: echo}.Wire(t.Context())
	if err != nil || len(args) != 3 || args[0] != odd || !slices.Equal(env, []string{"LIMIT=9"}) {
		t.Fatalf("arguments %q, environment %q, error %v", args, env, err)
	}
	var server string
	if err := json.Unmarshal([]byte(args[1]), &server); err != nil {
		t.Fatal(err)
	}
	for _, got := range []string{shell(t, "/", `sh "$1"`, server), shell(t, "/", args[2])} {
		if got != echo[2] {
			t.Errorf("the command printed %q, want %q", got, echo[2])
		}
	}
	if status := shell(t, dir, "git status --porcelain --ignored"); status != "" {
		t.Errorf("git sees %s", status)
	}
}

func wireSettings(t *testing.T, dir, name string) error {
	preset := &agent.Preset{CheckoutFiles: map[string]string{name: `{"tools": {"limit": 9}}`}}
	_, _, err := wiring.Plan{Preset: preset, Checkout: dir}.Wire(t.Context())
	return err
}

func TestSettingsAreMergedOutOfGitsSight(t *testing.T) {
	const (
		name   = ".host/a [b]*.json"
		own    = `printf '\357\273\277{\r\n  "tools": {"limit": 1, "ours": true,}, // Why.\r\n}\r\n// End.' >'` + name + `'`
		added  = `{"tools": {"limit": 9}}`
		merged = `{"tools": {"limit": 9, "ours": true}}`
	)
	for what, c := range map[string]struct{ script, want string }{
		"none":                          {"", added},
		"empty":                         {": >'" + name + "'; commit", added},
		"BOM, CRLF and comments":        {own + "; commit", merged},
		"left by a set-up":              {own, merged},
		"exclude list with no line end": {"printf '*.o' >.git/info/exclude", added},
	} {
		t.Run(what, func(t *testing.T) {
			dir := checkout(t, "mkdir .host; "+c.script)
			if err := wireSettings(t, dir, name); err != nil {
				t.Fatal(err)
			}
			var got, want any
			text := shell(t, dir, `cat "$1"`, name)
			if json.Unmarshal([]byte(text), &got) != nil || json.Unmarshal([]byte(c.want), &want) != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("the settings are %s, want %s", text, c.want)
			}
			if status := shell(t, dir, "touch '.host/a b.json'; git add -A; git status --porcelain"); status != "A  \".host/a b.json\"\n" {
				t.Errorf("git sees %q, want only the worker's own file", status)
			}
		})
	}
}

func TestSettingsGoToTheWorkdir(t *testing.T) {
	dir := checkout(t, "mkdir web; touch web/file; commit")
	preset := &agent.Preset{CheckoutFiles: map[string]string{".host/s.json": `{"limit":9}`}}
	if _, _, err := (wiring.Plan{Preset: preset, Checkout: dir, Workdir: "web"}).Wire(t.Context()); err != nil {
		t.Fatal(err)
	}
	if actual, expected := shell(t, dir, "cat web/.host/s.json; git status --porcelain"), `{"limit":9}`; actual != expected {
		t.Errorf("settings and git status are %q, expected %q", actual, expected)
	}
}

func TestSettingsThatCannotBeMergedAreRefusedAndLeftAlone(t *testing.T) {
	for what, script := range map[string]string{
		"not JSON":           "mkdir .host; echo 'a: b' >.host/s.json",
		"a directory":        "mkdir -p .host/s.json",
		"a link":             "mkdir .host; echo {} >real; ln -s ../real .host/s.json",
		"a link to nothing":  "mkdir .host; ln -s ../new .host/s.json",
		"a linked directory": "mkdir real; echo {} >real/s.json; ln -s real .host",
		"a link to outside":  "ln -s .. .host",
	} {
		t.Run(what, func(t *testing.T) {
			dir := checkout(t, script+"; touch file; commit")
			if err := wireSettings(t, dir, ".host/s.json"); err == nil || !strings.Contains(err.Error(), "cannot take the agent's settings") {
				t.Errorf("got %v", err)
			}
			if left := shell(t, dir, "git status --porcelain --ignored; find .. -maxdepth 1 -type f"); left != "" {
				t.Errorf("changed: %s", left)
			}
		})
	}
}

func TestFaultyTemplateIsNamed(t *testing.T) {
	dir := checkout(t, "")
	for _, text := range []string{"{{.Nothing}}", "{{.Settings.unset}}", "{{"} {
		if _, _, err := (wiring.Plan{Preset: &agent.Preset{Args: []string{text}}, Checkout: dir}).Wire(t.Context()); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
