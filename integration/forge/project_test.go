package forge

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
	"github.com/ace-authority/ace/integration/internal/puppet"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

// project is a sandbox whose repository is also on a forge, behind a proxy.
type project struct {
	*sandbox.Sandbox
	t          *testing.T
	forge      *server
	proxy      *proxy
	repository string
}

var projects atomic.Int32

const policy = `{"schema": "ace.services/v1", "quiet_seconds": 0, "credentials": {"token": %q}, "forges": {"lab": {
	"provider": %q, "url": %q, "credential": "token", "repositories": [%q, %q], "base_refs": ["main"], "head_refs": ["ace/*", "task-*", "main"],
	"grants": {"create": ["launcher", "worker"], "update": ["launcher", "worker"], "ready": ["launcher", "worker"], "merge": ["launcher"]}}}}`

func newProject(t *testing.T, forge *server) *project {
	name := fmt.Sprint("project-", projects.Add(1))
	p := &project{sandbox.New(t), t, forge, newProxy(t, forge.url), owner + "/" + name}
	forge.call(t, http.MethodPost, "/user/repos", fields{"name": name, "private": true}, nil)
	p.Output("git", "remote", "add", "origin", forge.remote(p.repository))
	p.Output("git", "push", "-q", "origin", "main")
	inbed.WaitUntil(t, "the forge had taken the first push in", func() bool {
		var repository struct{ Empty bool }
		forge.call(t, http.MethodGet, "/repos/"+p.repository, nil, &repository)
		return !repository.Empty
	})
	token, points := p.write("token", forge.token+"\n"), filepath.Join(p.Root, "crashpoints")
	p.Check(os.Mkdir(points, 0o700), os.WriteFile(p.Layout.Services(), fmt.Appendf(nil, policy, token, forge.provider, p.proxy.url, p.repository, p.fork()), 0o600))
	p.Env[0] += ":" + points
	t.Cleanup(func() {
		if !t.Failed() {
			p.Output("ace-assign", "journal", "verify")
			if strings.Contains(p.Output("git", "--git-dir", p.Authority().JournalRepository, "cat-file", "--batch-all-objects", "--batch"), forge.token) {
				t.Error("the journal holds the token")
			}
		}
	})
	return p
}

func (p *project) fork() string {
	return "forks-of-" + p.repository[len(owner)+1:] + p.repository[len(owner):]
}

func (p *project) write(name, content string) string {
	path := filepath.Join(p.Root, name)
	p.Check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// crashAt has the next process that reaches a point die there.
func (p *project) crashAt(point string) { p.armPoint(point + " #1") }

// armPoint is crashAt for a point with its count.
func (p *project) armPoint(countedPoint string) {
	p.write("crashpoints/reached", "")
	p.write("crashpoints/armed", countedPoint)
}

func (p *project) requireCrash() {
	p.t.Helper()
	if point, err := os.ReadFile(filepath.Join(p.Root, "crashpoints", "armed")); err == nil {
		p.t.Fatalf("no process reached %s", point)
	}
}

// expect requires an exit code, and a pattern in either stream.
func (p *project) expect(result puppet.Result, code int, pattern string) puppet.Result {
	p.t.Helper()
	if result.Code != code || !regexp.MustCompile(pattern).MatchString(result.Stdout+result.Stderr) {
		p.t.Fatalf("want exit code %d and %q, got %d:\n%s%s", code, pattern, result.Code, result.Stdout, result.Stderr)
	}
	return result
}

func (p *project) run(flags ...string) puppet.Result {
	return p.Run(slices.Concat([]string{"ace-assign", "run", "--json", "--task", "task.md", "--review", "true"}, flags, []string{"--", "./worker.sh"})...)
}

func (p *project) status(result puppet.Result) (status protocol.Status) {
	p.t.Helper()
	p.Check(json.Unmarshal([]byte(result.Stdout), &status))
	return status
}

// accepted is an attempt whose candidate is approved, and that waits for requests.
type accepted struct {
	*project
	protocol.Status
	job *sandbox.Job
}

func (p *project) accept(flags ...string) accepted {
	job, worker := p.Launch(append([]string{"--review", "true", "--deliver", "manual"}, flags...)...)
	worker.Output("./worker.sh", string(worker.Attempt))
	worker.Exit(0)
	job.Await("waiting for requests")
	return accepted{p, *p.Await(worker.Attempt, func(*protocol.Status) bool { return true }), job}
}

func (a accepted) assign(args ...string) puppet.Result {
	return a.Run(slices.Concat([]string{"ace-assign"}, args, []string{"--attempt", string(a.AttemptID)})...)
}

func (a accepted) step(operation string, flags ...string) puppet.Result {
	return a.assign(append([]string{"delivery", "--operation", operation}, flags...)...)
}

func (a accepted) finish() {
	a.t.Helper()
	a.expect(a.assign("finish"), 0, "succeeded")
	a.expect(a.job.Wait(), 0, "")
}

// moveBranch adds somebody else's commit to a branch on the forge.
func (p *project) moveBranch(name string) {
	if pushed := p.Run("sh", "-ec", `git fetch -q origin $0 && git push -q origin $(git commit-tree -p FETCH_HEAD -m Unreviewed FETCH_HEAD^{tree}):refs/heads/$0`, name); pushed.Code != 0 {
		p.t.Errorf("move the branch: %+v", pushed)
	}
}

// setBase has somebody point the first pull request at another branch.
func (p *project) setBase(name string) {
	p.forge.call(p.t, http.MethodPatch, "/repos/"+p.repository+"/pulls/1", fields{"base": name}, nil)
}

// onlyPull requires that the repository has exactly one.
func (p *project) onlyPull() pull {
	p.t.Helper()
	all := p.forge.pulls(p.t, p.repository)
	if len(all) != 1 {
		p.t.Fatalf("the pull requests are %+v, want one", all)
	}
	return all[0]
}

// requireMerges checks the forge's main: it has one merge of each head, and no other.
func (p *project) requireMerges(heads ...protocol.Commit) {
	p.t.Helper()
	p.Output("git", "fetch", "-q", "origin", "main")
	var merged []protocol.Commit
	for line := range strings.Lines(p.Output("git", "log", "--first-parent", "--format=%P", "main..FETCH_HEAD")) {
		parents := protocol.ParseCommits(line)
		merged = append(merged, parents[len(parents)-1])
	}
	if !slices.Equal(merged, heads) {
		p.t.Fatalf("main has merged %v, want %v", merged, heads)
	}
}

func (p *project) requireWrites(want string) {
	p.t.Helper()
	if got := p.proxy.writes(); got != want {
		p.t.Fatalf("the forge was sent %s, want %s", got, want)
	}
}
