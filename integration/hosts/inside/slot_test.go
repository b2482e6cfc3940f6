// Package inside has the tests that package hosts runs as root in a test bed.
package inside

import (
	"context"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/client/agent/scripted"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/integration/hosts/internal/play"
	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/protocol"
)

const setUp = `
mkdir /opt/hosts
mount --bind /bed/hosts /opt/hosts
install /bed/node /usr/local/bin/
(umask 077; printf 'made-up\r\n' >/etc/model-key)
git init -q /srv/repository
cd /srv/repository
git -c user.name=dev -c user.email=dev@example.invalid commit -qm first --allow-empty
`

func TestMain(m *testing.M) { inbed.Main(m, func() error { return inbed.Shell(setUp) }) }

// redirect installs the host's preset with what sends it to url, as an administrator with a gateway would.
func redirect(t *testing.T, preset *agent.Preset, url string) {
	switch preset.Name {
	case "claude":
		preset.Env["ANTHROPIC_BASE_URL"], preset.Env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = url, "1"
	case "codex":
		preset.Args = append(preset.Args, "--config=check_for_update_on_startup=false", "--config=analytics.enabled=false", `--config=model_provider="scripted"`,
			`--config=model_providers.scripted={name="scripted",base_url="`+url+`/v1",env_key="CODEX_API_KEY",wire_api="responses"}`)
	case "gemini":
		preset.Env["GOOGLE_GEMINI_BASE_URL"] = url
	}
	install(t, preset)
}

func install(t *testing.T, preset *agent.Preset) {
	play.WriteFiles(t, agent.SystemDir, map[string]string{preset.Name + ".json": string(preset.Encode())})
}

func TestRealHostDoesTheWholeJobInAProtectedSlot(t *testing.T) {
	t.Chdir("/srv/repository")
	for _, host := range play.Hosts {
		t.Run(host.Agent, func(t *testing.T) {
			preset, row := host.Shipped(t)
			endpoint, err := scripted.Listen(preset.Endpoint.API, "127.0.0.1:0")
			inbed.Check(t, err)
			defer endpoint.Close()
			redirect(t, preset, endpoint.URL)
			// The model is outside the slot, whose only way to it is the proxy.
			inbed.Must(t, config.ShellWords("ace-deploy", "init", "--project", host.Agent, "--slots", "1", "--agent", host.Agent, "--review", play.Review,
				"--ro-bind", "/opt/hosts", "--env", "PATH=/opt/hosts/bin:/usr/local/bin:/usr/bin", "--secret", preset.Credentials[0]+"=/etc/model-key",
				"--env", "NO_PROXY=none.test", "--allow-host", strings.TrimPrefix(endpoint.URL, "http://"), "--apply"))

			files := play.HardContext(&row.Host)
			inbed.Must(t, "git clean -qfd")
			play.WriteFiles(t, ".", files)
			job := inbed.Watch(inbed.Start(t, "exec ace-assign --project "+host.Agent+" run --json --task task.md --context context"))
			ctx, cancel := context.WithTimeout(t.Context(), inbed.Timeout)
			defer cancel()
			defer func() {
				if t.Failed() {
					t.Log(&job.Output)
				}
			}()
			play.NewModel(ctx, t, endpoint).WholeJob(host, files)
			status := job.Succeeds()
			inbed.Equal(t, "the attempt's limits", *status.Host, row.Host)
			inbed.Equal(t, "the proof", status.WorkerScope.Proof, protocol.ProofCgroupEmpty)
		})
	}
}

func TestOrdinaryUserCanMeasureAHostWhosePresetRootInstalled(t *testing.T) {
	preset, _ := play.Hosts[0].Shipped(t)
	preset.Name = "ours"
	install(t, preset)
	inbed.Run(t, "setpriv --reuid 65534 --regid 65534 --clear-groups env -i -C / PATH=/opt/hosts/bin:/usr/local/bin:/usr/bin HOME="+inbed.OpenDir(t)+" ace-mcp probe --agent ours").
		Exits(0, "ours .* passed both controls")
}
