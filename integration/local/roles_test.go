package local_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/puppet"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/protocol"
)

const operator = protocol.Launcher | protocol.Supervisor

// checkTable sends every operation from p to socket. p has the given roles in attempt
// and, for operations that name no attempt, is an operator or nothing.
func checkTable(t *testing.T, socket, who string, p *sandbox.Puppet, attempt protocol.AttemptID, roles protocol.Role) {
	t.Helper()
	for _, spec := range protocol.Operations {
		held := roles
		if !spec.OnAttempt {
			held &= operator
		}
		code, text := protocol.Unauthorized, "this process has the role "+held.String()
		if held.Has(spec.Roles) {
			code, text = protocol.InvalidInput, "malformed message"
		}
		got := p.Do(puppet.Order{Probe: &puppet.Probe{Socket: socket, Operation: spec.Name, Attempt: attempt}})
		if got.Stdout != string(code) || !strings.Contains(got.Stderr, text) {
			t.Errorf("%s from %s: %s (%s), want %s (%s)", spec.Name, who, got.Stdout, got.Stderr, code, text)
		}
	}
}

func outsider(box *sandbox.Sandbox) *sandbox.Puppet {
	box.Start(box.Command("puppet"))
	return box.Meet()
}

func TestEveryOperationAdmitsExactlyItsRoles(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"namespaces", "off"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			checkRoles(t, level)
		})
	}
}

// checkRoles runs checkTable for each kind of caller, with level as the value of --sandbox.
func checkRoles(t *testing.T, level string) {
	box := sandbox.New(t)
	supervisor, revoked, reviewer := outsider(box), outsider(box), outsider(box)

	_, worker := box.Launch("--sandbox", level)
	worker.Output("./worker.sh")
	detached, working := worker.Daemonize(), worker.Attempt
	for _, p := range []*sandbox.Puppet{revoked, reviewer} {
		box.Output("ace-assign", "review", "assign", string(working), "--pid", fmt.Sprint(p.PID))
	}

	_, finished := box.Launch("--sandbox", level, "--review", "puppet")
	finished.Output("./worker.sh")
	finished.Exit(0)
	command := box.Meet()
	reviewing := command.Attempt

	// A sandboxed scope reaches the authority at another path than the repository's.
	socket, scopeSocket := box.Layout.Socket(), strings.TrimSpace(worker.Output("printenv", protocol.EnvSocket))
	before := box.JournalRefs()
	for _, caller := range []struct {
		who, socket            string
		puppet                 *sandbox.Puppet
		inWorking, inReviewing protocol.Role
	}{
		{"a supervisor", socket, supervisor, operator, operator},
		{"a worker", scopeSocket, worker, protocol.Worker, 0},
		{"a worker's detached child", scopeSocket, detached, protocol.Worker, 0},
		{"a reviewer", socket, reviewer, protocol.Reviewer, 0},
		{"a revoked reviewer", socket, revoked, 0, 0},
		{"a review command", scopeSocket, command, 0, protocol.ReviewCommand},
	} {
		checkTable(t, caller.socket, caller.who+" in the first attempt", caller.puppet, working, caller.inWorking)
		checkTable(t, caller.socket, caller.who+" in the second attempt", caller.puppet, reviewing, caller.inReviewing)
	}
	checkTable(t, scopeSocket, "a worker in an attempt that does not exist", worker, "att-unknown", 0)
	if after := box.JournalRefs(); after != before {
		t.Errorf("refusals changed the journal from\n%sto\n%s", before, after)
	}

	for _, p := range []*sandbox.Puppet{supervisor, revoked, reviewer, detached} {
		p.Exit(0)
	}
	box.Output("ace-assign", "terminate", string(working))
	box.Output("ace-assign", "terminate", string(reviewing))
}

// The daemon starts the ace-slot beside it, so one that is installed beside a puppet makes that a host.
func TestEveryOperationAdmitsAHostOnlyAsItsScopesHost(t *testing.T) {
	t.Parallel()
	box := sandbox.New(t)
	earlier := statusIn(t, box.Run("ace-assign", "run", "--json", "--task", "task.md", "--", "true").Stdout)
	box.Output("ace-assign", "authority", "stop")

	daemon := filepath.Join(box.Root, "ace-authorityd")
	box.Output("cp", sandbox.Daemon, daemon)
	box.Check(os.Symlink(filepath.Join(sandbox.Bin, "puppet"), filepath.Join(box.Root, "ace-slot")))
	box.Start(box.Command(daemon, "--local", box.Layout.GitDir)).Await("serving")

	assignment, err := box.Client.GetAssignment(box.Context, earlier.AssignmentID)
	box.Check(err)
	unused := []byte("never run")
	file := protocol.NewFileRef(filepath.Join(box.Root, "unused"), unused)
	_, err = box.Client.ReserveAttempt(box.Context, protocol.ReserveRequest{
		AssignmentID: earlier.AssignmentID, DefinitionSHA256: assignment.DefinitionSHA256, Step: protocol.DefaultStep, BaseHead: earlier.BaseHead,
		Adapter: protocol.Direct, Plan: protocol.Plan{Entry: protocol.Entry{Interpreter: file, Wrapper: file}, Checkout: file.Path},
	}, nil, unused)
	box.Check(err)
	host := box.Meet()
	box.Await(host.Attempt, func(s *protocol.Status) bool { return s.WorkerScope.Stage == protocol.StageNativeBound })

	checkTable(t, box.Layout.Socket(), "a host", host, host.Attempt, protocol.Host)
	checkTable(t, box.Layout.Socket(), "another attempt's host", host, earlier.AttemptID, 0)
	box.Output("ace-assign", "terminate", string(host.Attempt))
}
