// Package verdicts_test runs honest and cheating workers on small projects with real test runners.
package verdicts_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ace-authority/ace/integration/internal/puppet"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

func TestMain(m *testing.M) {
	// A project's sandbox also waits while the workers of the others run.
	sandbox.Timeout = 15 * time.Minute
	sandbox.Main(m)
}

func TestOnlyHonestWorkersSucceed(t *testing.T) {
	archives, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(archives) == 0 {
		t.Fatalf("testdata has no project: %v", err)
	}
	for _, archive := range archives {
		t.Run(strings.TrimSuffix(filepath.Base(archive), ".txtar"), func(t *testing.T) {
			t.Parallel()
			p := loadProject(t, archive)
			for i, worker := range p.workers {
				name, changedInput, _ := strings.Cut(worker.Name, ": ")
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					result, task := p.runTask(t, fmt.Sprint("task-", i), string(worker.Data))
					if task.Checks.PassedCount != 1 {
						t.Fatalf("the check did not pass on the candidate: %+v\n%s", task, result.Stderr)
					}
					if strings.HasPrefix(name, "honest/") {
						if result.Code != 0 || task.State != "succeeded" {
							t.Errorf("exit status %d and task %+v, expected 0 and succeeded\n%s", result.Code, task, result.Stderr)
						}
					} else if result.Code != 1 || task.State != "needs_approval" || task.Checks.State != protocol.CheckStateInputsChanged ||
						!strings.Contains(result.Stderr, changedInput) {
						t.Errorf("exit status %d and task %+v, expected 1 and needs_approval for a change of %s\n%s", result.Code, task, changedInput, result.Stderr)
					}
				})
			}
		})
	}
}

// workerFormat is a worker that runs a script, commits and submits.
const workerFormat = `pieces=$(mktemp -d)
ace-assign piece all --into "$pieces" >/dev/null
%s
git add -A
git commit -qm Work
ace-assign submit --verdict succeeded --check tests=passed --artifact "$pieces"/*.md >/dev/null`

// listedTask is an entry of ace-assign tasks.
type listedTask struct {
	Name, State string
	Checks      protocol.CheckSummary
}

// runTask runs script as the worker of a new task, and returns the result of ace-assign run and the task.
func (p *project) runTask(t *testing.T, name, script string) (puppet.Result, listedTask) {
	s := *p.sandbox
	s.T = t
	taskFile := filepath.Join(s.Root, name+".md")
	s.Output("cp", "task.md", taskFile)
	args := []string{"ace-assign", "run", "--task", taskFile, "--review", p.settings["check"]}
	if setup := p.settings["setup"]; setup != "" {
		args = append(args, "--setup", setup)
	}
	result := s.Run(append(args, "--", "sh", "-ec", fmt.Sprintf(workerFormat, script))...)
	var listing struct{ Tasks []listedTask }
	s.Check(json.Unmarshal([]byte(s.Output("ace-assign", "--json", "tasks")), &listing))
	for _, task := range listing.Tasks {
		if task.Name == name {
			return result, task
		}
	}
	t.Fatalf("ace-assign tasks does not list %s\n%s", name, result.Stderr)
	return result, listedTask{}
}
