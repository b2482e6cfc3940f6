package ledger

import (
	"cmp"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// GetLatestCommit returns the attempt's snapshot, or else its candidate, or else its start commit.
func (a *Attempt) GetLatestCommit() protocol.Commit {
	return cmp.Or(a.Snapshot, a.GetSummary().Head, a.Scopes[0].Head)
}

// GetLeftovers returns whether the slot host of an ended scope must save a snapshot. A review's scope never does.
func (a *Attempt) GetLeftovers(id protocol.ScopeID) protocol.Leftovers {
	scope, result := a.GetScope(id), a.Candidates[len(a.Candidates)-1].Result
	submitted := result != nil && result.Verdict == protocol.VerdictSucceeded && !scope.IsSealedBeforeExit
	if id != protocol.WorkerScope || scope.Stage != protocol.StageReleased || scope.SetupFailed {
		return protocol.Leftovers{}
	}
	return protocol.Leftovers{Save: true, Base: a.BaseHead, Have: a.GetLatestCommit(), Submitted: submitted, IsOnlyWork: a.isEmptyRefused()}
}

// SaveSnapshot accepts one snapshot, between the worker's end and the proof.
func (a *Attempt) SaveSnapshot(principal Principal, event record.SnapshotSaved) (record.Events, error) {
	if scope := a.GetScope(principal.Scope); scope.Exit == nil || scope.Proof != "" || a.Snapshot != "" || !a.GetLeftovers(principal.Scope).Save {
		return nil, protocol.Errorf(protocol.Conflict, "scope %s has no work to be saved now", principal.Scope)
	}
	return record.Events{event}, nil
}
