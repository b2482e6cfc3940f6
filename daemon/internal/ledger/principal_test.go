package ledger_test

import (
	"testing"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// A test cannot force the kernel to reuse a pid, so this one uses constructed lineages.
func TestLocalRoleFollowsTheProcessAndNotItsPID(t *testing.T) {
	gate := buildProcess(30)
	attempt := &ledger.Attempt{ID: attemptID, Candidates: []ledger.Candidate{{}}, Scopes: []ledger.Scope{{ScopeStatus: protocol.ScopeStatus{Scope: protocol.WorkerScope}}}}
	reviewer := buildProcess(40)
	attempt.Reviews = []ledger.Review{{ReviewAssigned: record.ReviewAssigned{Reviewer: reviewer}}}
	bindings := func(pid int) []ledger.Binding {
		return map[int][]ledger.Binding{
			host.PID: {{Process: host, Attempt: attemptID, Role: protocol.Host, Scope: protocol.WorkerScope}},
			gate.PID: {{Process: gate, Attempt: attemptID, Role: protocol.Worker, Scope: protocol.WorkerScope}},
		}[pid]
	}
	reused := protocol.Process{PID: gate.PID, StartedAt: "linux:boot:2"}
	for name, test := range map[string]struct {
		caller   ledger.Caller
		expected protocol.Role
	}{
		"the host":                      {ledger.Caller{Lineage: []protocol.Process{host}}, protocol.Host},
		"an orphan that it adopted":     {ledger.Caller{Lineage: []protocol.Process{buildProcess(31), host}}, protocol.Worker},
		"an orphan of a dead host":      {ledger.Caller{Lineage: []protocol.Process{buildProcess(31)}, Session: protocol.Process{PID: gate.PID}}, protocol.Worker},
		"an unbound sandboxed process":  {ledger.Caller{Lineage: []protocol.Process{reused}, IsSandboxed: true}, 0},
		"a sandboxed worker":            {ledger.Caller{Lineage: []protocol.Process{gate, host}, IsSandboxed: true}, protocol.Worker},
		"a reviewer":                    {ledger.Caller{Lineage: []protocol.Process{reviewer}}, launcher.Role | protocol.Reviewer},
		"a sandboxed reviewer":          {ledger.Caller{Lineage: []protocol.Process{reviewer}, IsSandboxed: true}, 0},
		"a later process with that pid": {ledger.Caller{Lineage: []protocol.Process{reused}, Session: reused}, launcher.Role},
	} {
		if actual := ledger.GetLocalPrincipal(&test.caller, bindings, attempt).Role; actual != test.expected {
			t.Errorf("%s has the role %s, expected %s", name, actual, test.expected)
		}
	}
}
