package inside

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

// standInHost tells its version only where it has no privilege and no network, and otherwise says how it was started.
// The key itself would be masked in the log.
const standInHost = `#!/bin/sh
if [ "$1" = --version ]; then
	test "$(id -u)" != 0 && test "$(readlink /proc/self/ns/net)" != "$(cat /opt/host/network)" && cat /opt/host/version
	exit
fi
echo "started as $(id -un) with $1 and the key $(echo "$HOST_KEY" | tr a-z A-Z)"
`

const (
	standInPreset = `{"name": "stand-in", "program": "stand-in", "permissions": "it may do nothing", "args": ["model={{.Model}}"], "credentials": ["HOST_KEY"]}`
	standInRow    = `{"host": {"agent": "stand-in", "name": "stand-in", "versions": {"from": "1.0", "through": "1.0"},
		"largest_whole": {"bytes": 9000, "characters": 9000, "lines": 900, "serialized_bytes": 9900},
		"smallest_cut": {"bytes": 9001, "characters": 9001, "lines": 901, "serialized_bytes": 9901}},
		"settings": {}, "date": "2026-01-01", "method": "scripted", "evidence": []}`
)

func TestAgentIsInstalledOnlyIfItsSlotCanRunItAndItWasMeasured(t *testing.T) {
	inbed.Must(t, `mkdir -p /opt/host /etc/ace/agents/measured /root/.config/ace/agents/measured
		readlink /proc/self/ns/net >/opt/host/network; echo 1.0 >/opt/host/version; (umask 077; echo made-up >/etc/host-key)`)
	for path, content := range map[string]string{
		"/opt/host/stand-in": standInHost, "/etc/ace/agents/stand-in.json": standInPreset, "/root/.config/ace/agents/measured/row.json": standInRow,
	} {
		inbed.Check(t, os.WriteFile(path, []byte(content), 0o755))
	}
	const init = "HOME=/root ace-deploy init --project bot --agent stand-in --model large --secret HOST_KEY=/etc/host-key --apply "
	const path, bind = "--env PATH=/opt/host:/usr/bin ", "--ro-bind /opt/host"
	inbed.Run(t, init).Exits(3, "is not installed on the PATH")
	inbed.Run(t, init+path).Exits(3, "cannot see /opt/host/stand-in")
	inbed.Run(t, init+path+bind).Exits(3, "has not been measured", "ace-mcp probe --agent stand-in")
	inbed.Must(t, "! id ace-bot-worker1; mv /root/.config/ace/agents/measured/row.json /etc/ace/agents/measured/")
	inbed.Run(t, init+path+bind).Exits(0, "runs stand-in 1.0: it may do nothing")
	inbed.Run(t, "ace-assign doctor --project bot").Exits(0)
	inbed.Run(t, outsider+"ace-deploy init --project bot --slots 2").Exits(0, "runs stand-in 1.0", "only the plan")

	job := inbed.StartJobWith(t, "exec ace-assign --project bot run", "anything")
	job.Says("^started as ace-bot-worker1 with model=large and the key MADE-UP$")
	inbed.Equal(t, "the attempt's limit", job.Ends(1, protocol.Failed, protocol.NoResult).Host.Whole.Bytes, 9000)

	inbed.Undo(t, "echo 1.0 >/opt/host/version; ace-deploy init --project bot --apply")
	inbed.Must(t, "echo 2.0 >/opt/host/version; echo '# upgraded' >>/opt/host/stand-in")
	inbed.StartJobWith(t, "exec ace-assign --project bot run", "anything").Exits(3, "stand-in: has changed")
	inbed.Run(t, "ace-assign doctor --project bot").Exits(3, "stand-in 2.0 .*has not been measured")
}

func TestReviewAgentIsInstalledOnlyIfItCanReviewAndWasMeasured(t *testing.T) {
	const presetPath, rowPath, program = "/etc/ace/agents/critic.json", "/etc/ace/agents/measured/critic.json", "/opt/critic/critic"
	writeFile := func(path, content string) {
		inbed.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		inbed.Check(t, os.WriteFile(path, []byte(strings.ReplaceAll(content, "stand-in", "critic")), 0o755))
	}
	const apply = "ace-deploy apply --project critic --worker " + inbed.WorkerPath + " --review-agent critic --env PATH=/opt/critic:/usr/bin --ro-bind /opt/critic"
	writeFile(program, "#!/bin/sh\necho 1.0\n")
	writeFile(presetPath, standInPreset)
	inbed.Run(t, apply).Exits(3, `--review-agent: the agent "critic" cannot be a reviewer`)
	writeFile(presetPath, strings.Replace(standInPreset, "{", `{"review": {"permissions": "it may read", "args": []}, `, 1))
	inbed.Run(t, apply).Exits(3, "--review-agent: .*has not been measured")
	writeFile(rowPath, standInRow)
	inbed.Run(t, apply).Exits(0, "^check +project critic, agent: critic 1.0: it may read$")
	inbed.Run(t, "ace-assign doctor --project critic").Exits(0)

	inbed.Undo(t, "ace-deploy apply --project critic --review-agent ''")
	writeFile(program, "#!/bin/sh\necho 2.0\n")
	inbed.Run(t, "ace-assign doctor --project critic").Exits(3, program+": has changed", "critic 2.0 .*has not been measured")
}
