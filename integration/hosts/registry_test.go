package hosts

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/hosts/internal/play"
	"github.com/ace-authority/ace/protocol"
)

func TestNewerHostIsMeasuredFirstAndHeldToItsOwnLimit(t *testing.T) {
	u := withMeasuredStandIn(t, "")
	u.replaceStandIn("-release=1.10.0 -limit=15000")
	job, m := u.start(u.runArgs()...)
	m.Finish()
	result := job.Wait()
	host := ended(t, result, protocol.Succeeded, "").Host
	play.Matches(t, result.Stderr, "standin 1.10.0 is not in the registry, so it is measured first")
	if host.Versions.From != "1.10.0" || host.Whole.Bytes > 15000 {
		t.Errorf("the attempt was held to %+v", host)
	}
	play.Matches(t, u.Output("ace-mcp", "agents"), `^standin +1.0.0 .*^standin +1.10.0 `)
	equal(t, "what the next job says", u.Run("ace-assign", "prepare", "--agent", "standin", "--task", "task.md").Stderr, "")
}

func TestNewerHostThatFailsTheProbeIsRefused(t *testing.T) {
	u := withMeasuredStandIn(t, "")
	u.replaceStandIn("-release=2.0.0 -limit=2000")
	u.refused(3, "failed the positive control.*"+unregistered, u.runArgs()...)
}

func TestOlderHostAndUnknownAgentAreRefused(t *testing.T) {
	u := withMeasuredStandIn(t, "")
	u.replaceStandIn("-release=0.9.0")
	u.refused(3, unregistered, u.runArgs()...)
	u.refused(2, `there is no agent "nobody".*claude, codex, gemini, standin`, u.runArgs("--agent", "nobody")...)
}

// The launcher goes by --version. The authority goes by what the host that really runs says of itself.
func TestAuthorityGivesNoPieceToAnotherVersion(t *testing.T) {
	u := withMeasuredStandIn(t, "")
	u.replaceStandIn("-claim=1.0.1")
	job, m := u.start(u.runArgs()...)
	const refusal = "stand-in 1.0.1 is not registered.*ace-mcp probe --agent standin"
	m.Call("next_piece", nil, "Refused: no piece can be delivered.*"+refusal)
	m.Call("begin", nil, "Refused: no piece can be delivered")
	m.Stop()
	status := ended(t, job.Wait(), protocol.Failed, protocol.NoResult)
	equal(t, "delivery", status.Delivery, protocol.DeliveryPending)
	play.Matches(t, u.Output("ace-assign", "show", string(status.AttemptID)), refusal)
}

func TestAuthorityRefusesAPieceThatWasPreparedForNoHost(t *testing.T) {
	u := withMeasuredStandIn(t, "")
	play.WriteFiles(t, u.Repo, map[string]string{"large.md": strings.Repeat("a", standInLimit)})
	u.Output("ace-assign", "prepare", "--task", "task.md", "--context", "large.md", "--out", "../prepared")
	result := u.Run("ace-assign", "run", "--prepared", "../prepared", "--agent", "standin")
	play.Matches(t, result.Stderr, `large.md: \d+ characters as delivered, over the limit of \d+ for standin.*--split`)
	equal(t, "the exit code", result.Code, 5)
}

func TestSplitFileReachesTheModelWhole(t *testing.T) {
	u := withMeasuredStandIn(t, "")
	section := func(title string) string { return "# " + title + "\r\n" + strings.Repeat(title+" is long.\r\n", 600) }
	first, second := section("One")+section("Two"), section("Six")
	play.WriteFiles(t, u.Repo, map[string]string{"guide.md": first + second})
	prepare := []string{"ace-assign", "prepare", "--agent", "standin", "--task", "task.md", "--context", "guide.md", "--out", "../prepared"}
	u.refused(2, "guide.md: .* over the limit .*--split", prepare...)
	u.Output(append(prepare, "--split")...)

	job, m := u.start(append([]string{"ace-assign", "run", "--json", "--prepared", "../prepared", "--agent", "standin", "--review", play.Review}, u.listModelFlags()...)...)
	m.TakePieces(map[string]string{"guide.part-001.md": first, "guide.part-002.md": second})
	m.Shell(play.Work, play.Worked)
	m.Submit("succeeded", "Submitted")
	m.Stop()
	equal(t, "pieces", ended(t, job.Wait(), protocol.Succeeded, "").Pieces, 3)
}

func TestProbedHostHasNeitherTheUsersNetworkNorTheirLogin(t *testing.T) {
	u := withStandIn(t, `$(echo "$(readlink /proc/self/ns/net) key=$API_KEY files=$(ls -A "$HOME")" >>"$0.saw")`)
	u.Env = append(u.Env, "API_KEY=real")
	u.Output(probeStandIn...)
	saw := u.Output("cat", filepath.Join(u.bin, "standin.saw"))
	play.Matches(t, saw, `\A(net:\S+ key= files=\n)+\z`)
	if ours := strings.TrimSpace(u.Output("readlink", "/proc/self/ns/net")); strings.Contains(saw, ours) {
		t.Errorf("the host ran in the user's network namespace: %s", saw)
	}
}
