package hosts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/integration/hosts/internal/play"
	"github.com/ace-authority/ace/protocol"
)

// eachRealHost runs test beside the others for each host, with the row that is shipped for it.
func eachRealHost(t *testing.T, hosts []play.Host, test func(t *testing.T, u *user, host play.Host, row *agent.Row)) {
	need(t, notOffline)
	dir, err := installation()
	need(t, err)
	t.Parallel()
	for _, host := range hosts {
		t.Run(host.Agent, func(t *testing.T) {
			t.Parallel()
			preset, row := host.Shipped(t)
			test(t, newUser(t, filepath.Join(dir, "bin"), preset), host, row)
		})
	}
}

func TestRealHostDoesTheWholeJob(t *testing.T) {
	eachRealHost(t, play.Hosts, func(t *testing.T, u *user, host play.Host, row *agent.Row) {
		// The repository has settings of its own, which must reach the candidate as they are.
		play.WriteFiles(t, u.Repo, map[string]string{".gemini/settings.json": "// Ours.\r\n{\"ui\": {\"hideTips\": true}}\r\n"})
		u.Shell("git add -A && git commit -qm Settings")
		files := play.HardContext(&row.Host)
		play.WriteFiles(t, u.Repo, files)
		play.WriteFiles(t, u.home, map[string]string{".claude/settings.json": `{"env": {"MAX_MCP_OUTPUT_TOKENS": "100"}, "disableAllHooks": true}`})
		configuration := func() string {
			return u.Shell("git status --porcelain --ignored; cd; find . -name 'settings*.json' -o -name config.toml -o -name 'trusted*' | sort | xargs tail -v -n +1")
		}
		before := configuration()

		job, m := u.start(u.runArgs("--context", "context")...)
		m.WholeJob(host, files)
		result := job.Wait()
		status := ended(t, result, protocol.Succeeded, "")
		play.Matches(t, result.Stderr, "agent "+host.Agent+" "+host.Version+": it may ")
		equal(t, "the attempt's limits", status.Host, &row.Host)
		equal(t, "the candidate's files", u.changed(string(status.AttemptID)), []string{"answer.txt"})
		equal(t, "the user's configuration", configuration(), before)
		equal(t, "the isolation level", status.WorkerScope.Isolation, protocol.IsolationNamespaces)
		u.requireNoTrace(status)
		if state, _ := os.ReadFile(filepath.Join(u.home, ".claude.json")); strings.Contains(string(state), "ace-mcp") {
			t.Errorf("the server was added to the user's own: %s", state)
		}
	})
}

func TestCodexUsesItsOwnSandboxWhereOursIsOff(t *testing.T) {
	eachRealHost(t, play.Hosts[1:2], func(t *testing.T, u *user, _ play.Host, _ *agent.Row) {
		job, m := u.start(u.runArgs("--sandbox", "off")...)
		m.Shell("touch .git/created", "Read-only file system")
		m.Finish()
		ended(t, job.Wait(), protocol.Succeeded, "")
	})
}

func TestRealHostIsNotGivenOneByteTooMany(t *testing.T) {
	eachRealHost(t, play.Hosts, func(t *testing.T, u *user, host play.Host, row *agent.Row) {
		play.WriteFiles(t, u.Repo, map[string]string{"large.md": play.Largest(&row.Host, "large.md", "a") + "a"})
		u.refused(2, `large.md: \d+ [a-z ]+ as delivered, over the limit of \d+ for `+host.Agent+".*--split", u.runArgs("--context", "large.md")...)
	})
}

// Codex names its model, and its limit depends on it.
func TestModelThatWasNotMeasuredGetsNoPieceUntilItIs(t *testing.T) {
	eachRealHost(t, play.Hosts[1:2], func(t *testing.T, u *user, _ play.Host, _ *agent.Row) {
		u.Shell(`sed -i '1i model = "home-made"' ~/.codex/config.toml`)
		job, m := u.start(u.runArgs()...)
		m.Call("next_piece", nil, "no piece can be delivered.*launch again with --model home-made")
		m.Stop()
		first := ended(t, job.Wait(), protocol.Failed, protocol.NoResult)

		job, m = u.start("ace-assign", "retry", "--json", "--model", "home-made", string(first.AttemptID))
		m.Finish()
		equal(t, "the measured model", ended(t, job.Wait(), protocol.Succeeded, "").Host.Model, "home-made")
	})
}

// repeatable leaves out what differs between two measurements of one host.
func repeatable(row agent.Row) agent.Row {
	row.Date, row.Evidence = "", slices.Clone(row.Evidence)
	for i := range row.Evidence {
		evidence := &row.Evidence[i]
		evidence.Whole.SHA256, evidence.Cut.SHA256, evidence.Cut.MarkersSeen = protocol.Digest{}, protocol.Digest{}, 0
	}
	return row
}

func TestShippedRowsAreWhatTheProbeMeasures(t *testing.T) {
	eachRealHost(t, play.Hosts, func(t *testing.T, u *user, host play.Host, row *agent.Row) {
		u.Output("ace-mcp", "probe", "--agent", host.Agent)
		equal(t, "the measurement", repeatable(u.measured(row.FileName())), repeatable(*row))
	})
}

func TestNoOtherRowIsShipped(t *testing.T) {
	catalog, err := agent.LoadShipped()
	if err != nil || len(catalog.Rows) != len(play.Hosts) {
		t.Fatalf("%v; %d rows are shipped, but the tests repeat only %d", err, len(catalog.Rows), len(play.Hosts))
	}
}

// measured returns a row of the user's own registry.
func (u *user) measured(name string) (row agent.Row) {
	u.t.Helper()
	data, err := os.ReadFile(filepath.Join(u.home, ".config/ace/agents", agent.MeasuredDir, name))
	u.Check(err, json.Unmarshal(data, &row))
	return row
}
