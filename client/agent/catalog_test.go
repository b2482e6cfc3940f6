package agent_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/protocol"
)

const mine = `{"name": "mine", "program": "mine", "permissions": "any", "args": []}`

func row(from, through string) *agent.Row {
	return &agent.Row{Method: agent.Scripted, Host: protocol.Conformance{
		Agent: "mine", Name: "my-host", Versions: protocol.VersionRange{From: from, Through: through},
		Whole: protocol.Size{Bytes: 9, Characters: 9, Lines: 9, Serialized: 9}, Cut: protocol.Size{Bytes: 10, Characters: 10, Lines: 10, Serialized: 10},
	}}
}

func encode(t *testing.T, row *agent.Row) string {
	data, err := json.Marshal(row)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// load reads a catalog to which the user has added files.
func load(t *testing.T, files map[string]string) (*agent.Catalog, error) {
	dir := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", dir)
	dir = filepath.Join(dir, "ace", "agents")
	if err := os.MkdirAll(filepath.Join(dir, agent.MeasuredDir), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return agent.Load()
}

func TestUsersFilesAreReadAsEditorsSaveThem(t *testing.T) {
	catalog, err := load(t, map[string]string{
		"my agent é.json": "\ufeff" + strings.ReplaceAll(mine, ", ", ",\r\n") + "\r\n",
		"codex.json":      strings.Replace(mine, "mine", "codex", 1),
		"codex.json~":     "{", "._codex.json": "\x00", "notes.txt": "",
		"measured/a.json": "\ufeff" + encode(t, row("1.0", "1.0")),
	})
	if err != nil {
		t.Fatal(err)
	}
	if catalog.Presets["mine"] == nil || catalog.Find(catalog.Presets["mine"], "1.0", "") == nil || catalog.Presets["codex"].Program != "mine" || catalog.Presets["claude"] == nil {
		t.Errorf("got %+v", catalog)
	}
}

func TestFaultyFileIsNamedAndNothingIsUsed(t *testing.T) {
	noCut := row("1.0", "1.0")
	noCut.Host.Cut.Lines = 0
	for name, content := range map[string]string{
		"empty.json": "", "unknown-key.json": strings.Replace(mine, "args", "argv", 1), "name.json": strings.Replace(mine, "mine", "../mine", 1),
		"review-permissions.json": strings.Replace(mine, "{", `{"review": {"args": []},`, 1),
		"review-glob.json":        strings.Replace(mine, "{", `{"review": {"permissions": "read", "remove": ["["]},`, 1),
		"review-path.json":        strings.Replace(mine, "{", `{"review": {"permissions": "read", "remove": [".mine/settings"]},`, 1),
		"permissions.json":        strings.Replace(mine, "any", "", 1), "measured/cut-short.json": "{", "measured/one-control.json": encode(t, noCut),
	} {
		if _, err := load(t, map[string]string{name: content}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRowHoldsOnlyForItsVersionsSettingsAndModel(t *testing.T) {
	measured := row("1.9.0", "1.11.0")
	measured.Settings, measured.Host.Model = map[string]string{"limit": "1"}, "usual"
	catalog := &agent.Catalog{Rows: []*agent.Row{measured}}
	plain := agent.Preset{Name: "mine", Settings: measured.Settings}
	naming := agent.Preset{Name: "mine", Settings: measured.Settings, ModelMeta: []string{"model"}}
	for _, c := range []struct {
		preset         agent.Preset
		version, model string
		found          bool
	}{
		{plain, "1.9.0", "", true}, {plain, "1.10.3", "any", true}, {plain, "1.11.0", "", true},
		{plain, "1.8.99", "", false}, {plain, "1.11.1", "", false}, {plain, "1.10.0-nightly", "", false}, {plain, "", "", false},
		{naming, "1.9.0", "", true}, {naming, "1.9.0", "usual", true}, {naming, "1.9.0", "other", false},
		{agent.Preset{Name: "mine"}, "1.9.0", "", false}, {agent.Preset{Name: "yours", Settings: measured.Settings}, "1.9.0", "", false},
	} {
		if found := catalog.Find(&c.preset, c.version, c.model) != nil; found != c.found {
			t.Errorf("%+v: found is %t", c, found)
		}
	}
}

func TestOnlyAHostThatHasPassedTheScriptedProbeIsMeasuredUnasked(t *testing.T) {
	scripted, live := row("1.9.0", "1.9.0"), row("1.9.0", "1.9.0")
	live.Method = agent.Live
	preset := &agent.Preset{Name: "mine", Endpoint: &agent.Endpoint{}}
	newer := func(row *agent.Row, preset *agent.Preset, version string) bool {
		return (&agent.Catalog{Rows: []*agent.Row{row}}).MerelyNewer(preset, version)
	}
	if !newer(scripted, preset, "1.10.0") || newer(scripted, preset, "1.8.0") || newer(live, preset, "1.10.0") || newer(scripted, &agent.Preset{Name: "mine"}, "1.10.0") {
		t.Error("only the later version of a scripted host with an endpoint is merely newer")
	}
}

func TestModelsNameCannotMoveARowOutOfItsDirectory(t *testing.T) {
	measured := row("1.0", "1.0")
	measured.Model = "vendor/../../model"
	if name := measured.FileName(); name != filepath.Base(name) {
		t.Errorf("the row is saved as %s", name)
	}
}

func TestHostIsNeverTakenFromARelativeDirectory(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.WriteFile("mine", nil, 0o700); err != nil {
		t.Fatal(err)
	}
	preset := &agent.Preset{Name: "mine", Program: "mine", Install: "get mine"}
	if path, err := preset.Locate(".::../" + filepath.Base(dir)); err == nil || !strings.Contains(err.Error(), "get mine") {
		t.Errorf("got %q, %v", path, err)
	}
	if path, err := preset.Locate("/nowhere:" + dir); path != filepath.Join(dir, "mine") {
		t.Errorf("got %q, %v", path, err)
	}
}
