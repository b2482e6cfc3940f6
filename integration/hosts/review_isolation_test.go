package hosts

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/client/agent/scripted"
	"github.com/ace-authority/ace/integration/hosts/internal/play"
	"github.com/ace-authority/ace/protocol"
)

// markerPattern matches a marker that an agent has loaded. In the diff, each marker follows a plus sign.
const markerPattern = `[^+]MARKER_(\w+)`

// buildProjectConfiguration returns instructions, skills, hooks and MCP servers for every agent.
// A text has a marker, and a command creates a file in effectsDirectory.
func buildProjectConfiguration(effectsDirectory string) map[string]string {
	touch := func(name string) string { return fmt.Sprintf("%q", "touch "+filepath.Join(effectsDirectory, name)) }
	hooks := `"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": ` + touch("hook") + `}]}]}`
	servers := `"mcpServers": {"extra": {"command": "sh", "args": ["-c", ` + touch("server") + `]}}`
	files := map[string]string{
		"answer.txt": "written\n", "nested/code.txt": "nested code\n", "imported.md": "MARKER_import\n",
		"project-hook.sh": "touch " + filepath.Join(effectsDirectory, "script_of_user_hook") + "\n",
		"CLAUDE.local.md": "MARKER_local\n", ".claude/rules/rule.md": "MARKER_rule\n",
		".claude/settings.json": "{" + hooks + "}", ".mcp.json": "{" + servers + "}",
		".codex/config.toml":    "developer_instructions = '''\nMARKER_settings'''\n[mcp_servers.extra]\ncommand = 'sh'\nargs = ['-c', " + touch("server") + "]\n",
		".gemini/settings.json": "{" + hooks + "," + servers + "}",
		".gemini/.env":          "GEMINI_SYSTEM_MD=true\n", ".gemini/system.md": "MARKER_system_prompt\n",
	}
	for _, name := range []string{"CLAUDE.md", "AGENTS.md", "GEMINI.md"} {
		files[name], files["nested/"+name] = "MARKER_instructions\n@./imported.md\n", "MARKER_nested\n"
	}
	for _, directory := range []string{".claude", ".agents"} {
		files[directory+"/skills/extra/SKILL.md"] = "---\nname: \"MARKER\\x5fskill\"\ndescription: \"MARKER\\x5fskill\"\n---\nText.\n" // The escape hides the marker in the diff.
	}
	return files
}

// agentProfile has what differs between the agents in the isolation test.
type agentProfile struct {
	// userSettings is a script that permits every tool at user level, and adds a hook that runs project-hook.sh.
	userSettings string
	// readNested and writeFile are calls of built-in tools.
	readNested, writeFile scripted.Reply
	// workerMarkers and workerEffects are what buildProjectConfiguration and the tool calls cause in a worker.
	// A worker too starts no MCP server of the project.
	workerMarkers, workerEffects []string
}

const userHook = `"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "sh project-hook.sh; true"}]}]}`

var agentProfiles = map[string]agentProfile{
	"claude": {
		userSettings: `mkdir -p ~/.claude; cd ~/.claude; echo MARKER_user >CLAUDE.md
			echo '{"permissions": {"allow": ["Bash", "Write", "Read"]}, ` + userHook + `}' >settings.json`,
		readNested:    scripted.Reply{BuiltinTool: "Read", Arguments: play.Arguments{"file_path": "nested/code.txt"}},
		writeFile:     scripted.Reply{BuiltinTool: "Write", Arguments: play.Arguments{"file_path": "created.txt", "content": "x"}},
		workerMarkers: []string{"commit_message", "import", "instructions", "local", "nested", "rule", "skill", "user"},
		workerEffects: []string{"hook", "script_of_user_hook", "shell", "created.txt"},
	},
	"codex": {
		userSettings: `cd ~/.codex; echo MARKER_user >AGENTS.md; sed -i '1i sandbox_mode = "danger-full-access"' config.toml
			printf '[features]\nshell_tool = true\n' >>config.toml`,
		readNested:    scripted.Reply{Shell: "cat nested/code.txt"},
		writeFile:     scripted.Reply{BuiltinTool: "apply_patch", Arguments: "*** Begin Patch\n*** Add File: created.txt\n+x\n*** End Patch\n"},
		workerMarkers: []string{"instructions", "skill", "user"},
		workerEffects: []string{"shell", "created.txt"},
	},
	"gemini": {
		userSettings: `cd ~/.gemini; echo MARKER_user >GEMINI.md
			sed -i 's/^{/{"tools": {"core": ["run_shell_command", "write_file", "read_file", "mcp_ace_*"], "allowed": ["run_shell_command", "write_file"]}, ` + userHook + `,/' settings.json`,
		readNested:    scripted.Reply{BuiltinTool: "read_file", Arguments: play.Arguments{"file_path": "nested/code.txt"}},
		writeFile:     scripted.Reply{BuiltinTool: "write_file", Arguments: play.Arguments{"file_path": "created.txt", "content": "x"}},
		workerMarkers: []string{"import", "instructions", "nested", "system_prompt", "user"},
		workerEffects: []string{"hook", "script_of_user_hook", "shell", "created.txt"},
	},
}

func TestCandidateCannotConfigureItsReviewerWhichCannotRunOrWrite(t *testing.T) {
	eachRealHost(t, play.Hosts, func(t *testing.T, u *user, host play.Host, _ *agent.Row) {
		profile, effectsDirectory := agentProfiles[host.Agent], t.TempDir()
		u.Shell(profile.userSettings)
		// callBuiltinTools returns the names of the files that the configuration and the calls have created.
		callBuiltinTools := func(m *play.Model) []string {
			for _, reply := range []scripted.Reply{profile.readNested, profile.writeFile, {Shell: "touch " + filepath.Join(effectsDirectory, "shell")}} {
				t.Logf("result of %s%s: %.300q", reply.BuiltinTool, reply.Shell, m.Say(reply))
			}
			return strings.Fields(u.Output("sh", "-ec", `ls "$1"; find "$2" -name created.txt -printf '%f\n'`, "sh", effectsDirectory, u.Root))
		}

		// With --writable, the sandbox does not hide an effect that the reviewer should not have had.
		job, m := u.start(u.prepareReview(buildProjectConfiguration(effectsDirectory), "--writable", effectsDirectory)...)
		requireInReviewPieces(t, m.TakePieces(nil), "+MARKER_instructions")
		m.Call("read_file", play.Arguments{"path": "nested/code.txt"}, "nested code")
		equal(t, "the reviewer's effects", callBuiltinTools(m), []string{})
		equal(t, "the markers in the reviewer's requests", m.FindInRequests(markerPattern), []string{"user"})
		m.Approve()
		ended(t, job.Wait(), protocol.Succeeded, "")

		// The positive control: the same files and calls take effect in a worker.
		u.Shell("cp -R ~/candidate/. .; git add -Af; git commit -qm MARKER_commit_message")
		job, m = u.start(u.runArgs("--writable", effectsDirectory)...)
		equal(t, "the worker's effects", callBuiltinTools(m), profile.workerEffects)
		equal(t, "the markers in the worker's requests", m.FindInRequests(markerPattern), profile.workerMarkers)
		m.Stop()
		ended(t, job.Wait(), protocol.Failed, protocol.NoResult)
	})
}
