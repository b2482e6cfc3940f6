package hosts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/integration/hosts/internal/play"
	"github.com/ace-authority/ace/integration/hosts/internal/provider"
	"github.com/ace-authority/ace/protocol"
)

// stateLayout says where an agent keeps its files. It is written out here, so that a wrong preset does not match it.
type stateLayout struct {
	// directory is the state directory below HOME. variable moves it, to the subdirectory relocated of its value.
	directory, variable, relocated string
	// These files are in the state directory.
	login, instructions, settings string
	// settingsContent selects the login, and sets USER_SETTING to "applied" for shell commands unless extraFiles does.
	settingsContent string
	extraFiles      map[string]string
	// addServer is the agent's own command that adds an MCP server for the user.
	addServer string
	// reloadsLogin is set if the agent reads its login again when its token is refused.
	reloadsLogin bool
	// hosts are those that it needs for a refresh and for its model.
	hosts []string
}

var stateLayouts = map[string]stateLayout{
	"claude": {
		directory: ".claude", variable: "CLAUDE_CONFIG_DIR", login: ".credentials.json", instructions: "CLAUDE.md", settings: "settings.json",
		settingsContent: `{"env": {"USER_SETTING": "applied"}}`,
		addServer:       "claude mcp add --scope user planted true", reloadsLogin: true,
		hosts: []string{"api.anthropic.com:443", "platform.claude.com:443"},
	},
	"codex": {
		directory: ".codex", variable: "CODEX_HOME", login: "auth.json", instructions: "AGENTS.md", settings: "config.toml",
		// The scripted model cannot read zstd.
		settingsContent: "features.enable_request_compression = false\nshell_environment_policy.set.USER_SETTING = 'applied'\n",
		addServer:       "codex mcp add planted -- true", reloadsLogin: true,
		hosts: []string{"auth.openai.com:443", "chatgpt.com:443"},
	},
	"gemini": {
		directory: ".gemini", variable: "GEMINI_CLI_HOME", relocated: ".gemini", login: "oauth_creds.json", instructions: "GEMINI.md", settings: "settings.json",
		settingsContent: `{"security": {"auth": {"selectedType": "oauth-personal"}}}`,
		extraFiles:      map[string]string{".env": "USER_SETTING=applied\n"},
		addServer:       "gemini mcp add --scope user planted true",
		hosts:           []string{"cloudcode-pa.googleapis.com:443", "oauth2.googleapis.com:443"},
	},
}

// account is a user's subscription to their agent's provider.
type account struct {
	*provider.Provider
	stateLayout
	// path is the state directory, and scopePath a shell expression for it in any scope.
	path, scopePath string
}

// logIn replaces the user's API key and base URL with a login file whose access token has expired. The instructions are a
// link, as a manager of dotfiles leaves them. With isRelocated, a variable moves the state directory out of HOME.
func (u *user) logIn(isRelocated bool) *account {
	layout := stateLayouts[u.preset.Name]
	a := &account{provider.Start(u.t, u.endpoint.URL), layout, filepath.Join(u.home, layout.directory), `"$HOME"/` + layout.directory}
	u.Check(os.RemoveAll(a.path))
	u.Env = append(slices.DeleteFunc(u.Env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return u.preset.Endpoint.Env[name] != ""
	}), a.Env...)
	if isRelocated {
		root := filepath.Join(u.Root, "relocated")
		a.path, a.scopePath, u.Env = filepath.Join(root, a.relocated), `"$`+a.variable+`"/`+a.relocated, append(u.Env, a.variable+"="+root)
	}
	play.WriteFiles(u.t, a.path, a.extraFiles)
	play.WriteFiles(u.t, a.path, map[string]string{
		a.login: a.GetTokens().FormatLogin(u.preset.Name), a.settings: a.settingsContent,
		"skills/own/SKILL.md": "---\nname: MARKER_skill\ndescription: MARKER_skill\n---\nText.\n",
	})
	play.WriteFiles(u.t, u.home, map[string]string{"dotfiles/instructions.md": "MARKER_user\n"})
	u.Check(os.Symlink(filepath.Join(u.home, "dotfiles/instructions.md"), filepath.Join(a.path, a.instructions)))
	return a
}

// sandboxReport is the sandbox's part of the output of show.
type sandboxReport struct {
	ContactedHosts []string                `json:"contacted_hosts"`
	DeniedHosts    []string                `json:"denied_hosts"`
	OutsideChanges protocol.OutsideChanges `json:"outside_changes"`
}

func (u *user) fetchSandboxReport(status protocol.Status) (report sandboxReport) {
	u.t.Helper()
	u.Check(json.Unmarshal([]byte(u.Output("ace-assign", "show", "--json", string(status.AttemptID))), &report))
	return report
}

// requireNoTrace requires that the attempt lists no outside change, and that no attempt has left a directory.
func (u *user) requireNoTrace(status protocol.Status) {
	u.t.Helper()
	equal(u.t, "the outside changes", u.fetchSandboxReport(status).OutsideChanges.Changes, nil)
	equal(u.t, "what is left of the checkouts", u.Shell(`find ~/.local/state/ace/checkouts "$TMPDIR" -path '*/att-*' -prune -print -o -path "*/ace-$(id -u)/*" -prune -print`), "")
}

// digestUserFiles returns a line for each file of the user's outside the repository, except the login and ace's own state.
func (u *user) digestUserFiles(a *account) string {
	return u.Output("sh", "-ec", `find "$HOME" "$1" -path "$HOME/.local/state/ace" -prune -o ! -type d ! -name "$2" -exec sha256sum {} + | sort -u`, "sh", a.path, a.login)
}
