package ledger

import (
	"testing"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

var (
	namespaces = protocol.Confinement{Isolation: protocol.IsolationNamespaces, Network: protocol.NetworkProxy}
	landlock   = protocol.Confinement{Isolation: protocol.IsolationLandlock, Network: protocol.NetworkHost}
)

func TestAuditRefusesScopeWithAnotherConfinement(t *testing.T) {
	for name, test := range map[string]struct {
		required  protocol.Confinement
		command   record.Command
		isAllowed bool
	}{
		"the task's own":    {namespaces, record.Command{Confinement: namespaces}, true},
		"none is required":  {protocol.Confinement{}, record.Command{Confinement: landlock}, true},
		"a weaker level":    {namespaces, record.Command{Confinement: landlock}, false},
		"no level":          {namespaces, record.Command{}, false},
		"a level in a cell": {protocol.Confinement{}, record.Command{Cell: "cell", Confinement: namespaces}, false},
	} {
		state := State{Attempt: &Attempt{Outcome: protocol.Outcome{State: protocol.Reserved}, AttemptReserved: record.AttemptReserved{Task: record.TaskLink{Confinement: test.required}}}}
		if err := new(Audit).checkEvent(state, record.ScopeReserved{Scope: protocol.WorkerScope, Command: test.command}, new(record.Record)); (err == nil) != test.isAllowed {
			t.Errorf("%s gave %v, expected it allowed: %t", name, err, test.isAllowed)
		}
	}
}

func TestEndedNamespaceProvesOnlyThatLevel(t *testing.T) {
	for confinement, isValid := range map[protocol.Confinement]bool{namespaces: true, landlock: false, {}: false} {
		status := protocol.ScopeStatus{Scope: protocol.WorkerScope, Sealed: true, Confinement: confinement}
		attempt := &Attempt{Scopes: []Scope{{ScopeStatus: status, Native: protocol.Native{Version: "1"}}}}
		if _, err := attempt.ProveEmpty(protocol.WorkerScope, record.Closure{Proof: protocol.ProofNamespaceEnded}, record.Blob{}); (err == nil) != isValid {
			t.Errorf("%s gave %v, expected the proof to be valid: %t", confinement.Describe(), err, isValid)
		}
	}
}

func TestReportsNeedAnUnprovedScopeAndOutsideChangesASealedWorker(t *testing.T) {
	for name, test := range map[string]struct {
		scope                           protocol.ScopeStatus
		allowsConnection, allowsChanges bool
	}{
		"a running worker": {protocol.ScopeStatus{Scope: protocol.WorkerScope}, true, false},
		"a sealed worker":  {protocol.ScopeStatus{Scope: protocol.WorkerScope, Sealed: true}, true, true},
		"a proved worker":  {protocol.ScopeStatus{Scope: protocol.WorkerScope, Sealed: true, Proof: protocol.ProofNoChildren}, false, false},
		"a sealed check":   {protocol.ScopeStatus{Scope: "review-1", Sealed: true}, true, false},
	} {
		attempt, host := &Attempt{Scopes: []Scope{{ScopeStatus: test.scope}}}, Principal{Scope: test.scope.Scope}
		_, connectionErr := attempt.RecordConnection(host, record.Blob{})
		_, changesErr := attempt.ReportOutsideChanges(host, record.OutsideChangesReported{})
		if (connectionErr == nil) != test.allowsConnection || (changesErr == nil) != test.allowsChanges {
			t.Errorf("%s gave %v for a connection and %v for outside changes", name, connectionErr, changesErr)
		}
	}
}
