package agent

import (
	"reflect"
	"strings"
	"testing"
)

func formatPreset(program, sandbox string) []byte {
	return []byte(`{"name":"mine","program":"` + program + `","permissions":"any","args":[],"sandbox":` + sandbox + `}`)
}

func TestInvalidSandboxSectionIsRefusedWithItsValue(t *testing.T) {
	for sandbox, expected := range map[string]string{
		`{"state":["/etc"]}`:                    `"/etc", which must be a path that starts at HOME`,
		`{"state":[""]}`:                        `"", which must be a path`,
		`{"settings":["~/.mine"]}`:              `"~/.mine", which must be a path`,
		`{"logins":[".mine/../../other"]}`:      `".mine/../../other", which must be a path`,
		`{"relocations":{"MINE":".."}}`:         `"..", which must be a path`,
		`{"providers":{"USE":{"paths":["/"]}}}`: `"/", which must be a path`,
		`{"hosts":["example.com"]}`:             `"example.com", which must be an outside HOST:PORT`,
		`{"hosts":["Example.com:443"]}`:         `"Example.com:443", which must be an outside HOST:PORT`,
		`{"hosts":["localhost:80"]}`:            `"localhost:80", which must be an outside HOST:PORT`,
		`{"hosts":["127.0.0.1:80"]}`:            `"127.0.0.1:80", which must be an outside HOST:PORT`,
		`{"hosts":["[::1]:80"]}`:                `"[::1]:80", which must be an outside HOST:PORT`,
		`{"temporary_state":["a/*"]}`:           `"a/*", which must be a glob`,
		`{"temporary_state":["["]}`:             `"[", which must be a glob`,
		`{"login":[]}`:                          `login`,
	} {
		if _, err := ParsePreset("preset", formatPreset("mine", sandbox)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: the error is %v, expected one with %s", sandbox, err, expected)
		}
	}
}

func TestCommandCarriesTheSandboxSectionOrTakesTheShippedOne(t *testing.T) {
	catalog, err := LoadShipped()
	if err != nil {
		t.Fatal(err)
	}
	for _, testCase := range []struct {
		program, sandbox string
		expected         Sandbox
	}{
		{"codex", `{"logins":[".mine/auth"]}`, Sandbox{Logins: []string{".mine/auth"}}},
		{"codex", `{"base_urls":["MINE_URL"]}`, Sandbox{BaseURLs: []string{"MINE_URL"}}},
		{"/opt/bin/codex", `{}`, catalog.Presets["codex"].Sandbox},
		{"other", `{}`, Sandbox{}},
	} {
		preset, err := ParsePreset("preset", formatPreset(testCase.program, testCase.sandbox))
		if err != nil {
			t.Fatal(err)
		}
		for _, argv := range [][]string{preset.Command("/bin/ace-mcp", ""), preset.ReviewCommand("/bin/ace-mcp", "model")} {
			if parsed := ParseCommand(argv); parsed == nil || !reflect.DeepEqual(parsed.Sandbox, testCase.expected) {
				t.Errorf("%q gives %+v, expected the section %+v", argv, parsed, testCase.expected)
			}
		}
	}
}

func TestOtherCommandsHaveNoPreset(t *testing.T) {
	flag := "--preset=" + string(formatPreset("codex", "{}"))
	for _, argv := range [][]string{nil, {"ace-mcp", "start"}, {"sh", "start", flag}, {"ace-mcp", "serve", flag}, {"ace-mcp", "start", "--preset={"}} {
		if preset := ParseCommand(argv); preset != nil {
			t.Errorf("%q gives %+v, expected nil", argv, preset)
		}
	}
}
