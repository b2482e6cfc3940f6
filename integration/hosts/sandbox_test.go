package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/integration/hosts/internal/play"
	"github.com/ace-authority/ace/protocol"
)

// sandboxCase is one isolation level, with the agent's state directory in HOME or moved by its variable.
type sandboxCase struct {
	level       protocol.Isolation
	isRelocated bool
}

// runSandboxCases runs test for each real agent in each of cases, logged in, with a command line that selects the level.
func runSandboxCases(t *testing.T, cases []sandboxCase, test func(t *testing.T, u *user, a *account, c sandboxCase, args []string)) {
	t.Parallel()
	for _, c := range cases {
		t.Run(fmt.Sprintf("%s,relocated=%t", c.level, c.isRelocated), func(t *testing.T) {
			eachRealHost(t, play.Hosts, func(t *testing.T, u *user, host play.Host, _ *agent.Row) {
				args := []string{"ace-assign", "run", "--json", "--agent", host.Agent, "--task", "task.md", "--review", play.Review, "--sandbox", string(c.level)}
				if c.level == protocol.IsolationNamespaces {
					args = append(args, "--allow-host", "unused.invalid") // That leaves the preset's hosts.
					// Claude Code reuses this directory, which is in /tmp by default.
					u.Shell(`mkdir -m 700 "$TMPDIR/claude-$(id -u)"`)
					u.Env = append(u.Env, "CLAUDE_CODE_TMPDIR="+filepath.Join(u.Root, "tmp"))
				}
				test(t, u, u.logIn(c.isRelocated), c, args)
			})
		})
	}
}

var sandboxCases = []sandboxCase{
	{protocol.IsolationNamespaces, false}, {protocol.IsolationNamespaces, true}, {protocol.IsolationLandlock, false}, {protocol.IsolationLandlock, true},
}

func TestAgentWorksAndReviewsWithItsLoginAndLeavesNoTrace(t *testing.T) {
	runSandboxCases(t, sandboxCases, func(t *testing.T, u *user, a *account, c sandboxCase, args []string) {
		filesBefore, loginPath, expired := u.digestUserFiles(a), filepath.Join(a.path, a.login), a.GetTokens()
		job, m := u.start(append(args, "--review-agent", u.preset.Name)...)
		m.TakePieces(nil)
		equal(t, "the user's instructions and skills", m.FindInRequests(markerPattern), []string{"skill", "user"})
		m.Shell(`echo "setting=$USER_SETTING"`, "setting=applied")

		refreshed := a.GetTokens()
		equal(t, "whether the agent has refreshed its token", refreshed != expired, true)
		equal(t, "the worker's bearer token", a.GetModelToken(), refreshed.Access)
		u.Output("sh", "-ec", `until grep -qF "$1" "$2"; do sleep 0.02; done`, "sh", refreshed.Access, loginPath)

		// The user's own agent refreshes while this one waits for the model.
		latest := a.Refresh(a.reloadsLogin)
		u.Check(os.WriteFile(loginPath+".new", []byte(latest.FormatLogin(u.preset.Name)), 0o600), os.Rename(loginPath+".new", loginPath))
		m.Shell(fmt.Sprintf(`until grep -qF %s %s/%s; do sleep 0.02; done; echo arrived | tr a-z A-Z`, latest.Refresh, a.scopePath, a.login), "ARRIVED")
		if a.reloadsLogin {
			equal(t, "the worker's bearer token after the user's refresh", a.GetModelToken(), latest.Access)
		}
		m.Shell(play.Work+" && git add answer.txt && git commit -m 'Write the answer'", "1 file changed")
		m.Call("submit", play.Arguments{"verdict": "succeeded", "report": "Done.", "checks": []string{"looked=passed"}}, "Submitted")
		m.Stop()

		requireInReviewPieces(t, m.TakePieces(nil), "+written")
		equal(t, "the reviewer's bearer token", a.GetModelToken(), latest.Access)
		m.Approve()
		status := ended(t, job.Wait(), protocol.Succeeded, "")
		equal(t, "the levels", []protocol.Isolation{status.WorkerScope.Isolation, status.ReviewScope.Isolation}, []protocol.Isolation{c.level, c.level})
		u.Output("grep", "-qF", latest.Refresh, loginPath)
		equal(t, "the user's other files", u.digestUserFiles(a), filesBefore)
		u.requireNoTrace(status)
		report := u.fetchSandboxReport(status)
		t.Logf("contacted: %q; denied: %q", report.ContactedHosts, report.DeniedHosts)
		for _, host := range a.hosts {
			equal(t, "whether the proxy has recorded "+host, slices.Contains(report.ContactedHosts, host), c.level == protocol.IsolationNamespaces)
		}
	})
}

func TestWorkerCannotConfigureItsAgentOrReadAnotherLogin(t *testing.T) {
	runSandboxCases(t, []sandboxCase{{protocol.IsolationNamespaces, false}, {protocol.IsolationLandlock, true}}, func(t *testing.T, u *user, a *account, c sandboxCase, args []string) {
		// Each login is tried by the user's path, and by the path that its agent would use in the scope.
		readLogins := fmt.Sprintf(`cat %s/%s "$USER_STATE"/%[2]s`, a.scopePath, a.login)
		for name, layout := range stateLayouts {
			if name == u.preset.Name {
				continue
			}
			root, path := "HOME", filepath.Join(layout.directory, layout.login)
			directory := u.home
			if c.isRelocated {
				root, path, directory = layout.variable, filepath.Join(layout.relocated, layout.login), filepath.Join(u.Root, name)
				u.Env = append(u.Env, root+"="+directory)
			}
			play.WriteFiles(t, directory, map[string]string{path: "made-up-refresh-other\n"})
			u.Env = append(u.Env, "USER_"+name+"="+directory)
			readLogins += fmt.Sprintf(` "$%s"/%s "$USER_%s"/%[2]s`, root, path, name)
		}
		u.Env = append(u.Env, "USER_STATE="+a.path, "USER_PATH="+u.bin+":"+os.Getenv("PATH"))
		play.WriteFiles(t, u.home, map[string]string{"count-logins": `echo "logins=$(` + readLogins + ` 2>/dev/null | grep -o made-up-refresh | wc -l)"`})
		equal(t, "what the user can read", u.Shell("sh ~/count-logins"), "logins=6\n")
		filesBefore := u.digestUserFiles(a)

		job, m := u.start(append(args, "--review", "sh ~/count-logins | grep -x logins=0")...)
		m.TakePieces(nil)
		m.Shell("sh ~/count-logins", "logins=2") // Those are the two paths of its own.
		// Codex runs a login shell, whose /etc/profile may reset PATH.
		m.Shell(`PATH="$USER_PATH" `+a.addServer+" && echo added | tr a-z A-Z", "ADDED")
		m.Shell(fmt.Sprintf(`cd %s && mkdir hooks && echo planted >hooks/start.sh && echo >>%s && echo planted >>%s && echo changed | tr a-z A-Z; cd "$OLDPWD"`,
			a.scopePath, a.settings, a.instructions), "CHANGED")
		m.Shell(play.Work, play.Worked)
		m.Submit("succeeded", "Submitted")
		m.Stop()
		status := ended(t, job.Wait(), protocol.Succeeded, "")
		equal(t, "the user's files", u.digestUserFiles(a), filesBefore)
		changes := map[string]protocol.ChangeKind{}
		for _, change := range u.fetchSandboxReport(status).OutsideChanges.Changes {
			changes[change.Path] = change.Kind
		}
		// Claude Code keeps the server in .claude.json, which it rewrites in every run, and which is therefore not listed.
		equal(t, "the outside changes", changes, map[string]protocol.ChangeKind{
			filepath.Join(a.path, "hooks"): protocol.PathAdded, filepath.Join(a.path, a.settings): protocol.PathModified,
			filepath.Join(u.home, "dotfiles/instructions.md"): protocol.PathModified,
		})
	})
}

func TestRunNamesTheFlagThatABaseURLNeeds(t *testing.T) {
	eachRealHost(t, []play.Host{play.Hosts[0], play.Hosts[2]}, func(t *testing.T, u *user, host play.Host, _ *agent.Row) {
		// The set-up fails, so the agent does not spend minutes on retries.
		runWith := func(flags ...string) string {
			return u.Run(slices.Concat([]string{"ace-assign", "run", "--task", "task.md", "--review", "true", "--setup", "false"}, flags)...).Stderr
		}
		warning := `warning: \w+_BASE_URL is set, so agent ` + host.Agent + ` may not reach its model from the sandbox; add --allow-host localhost:` + u.endpoint.URL[len("http://127.0.0.1:"):] + "$"
		play.Matches(t, runWith("--agent", host.Agent), warning)
		play.Matches(t, runWith("--review-agent", host.Agent, "--", "true"), warning)
		if output := runWith(append(u.listModelFlags(), "--agent", host.Agent)...); strings.Contains(output, "warning") || !strings.Contains(output, "sandbox: namespaces") {
			t.Errorf("expected a sandbox and no warning with the flag, got: %s", output)
		}
	})
}
