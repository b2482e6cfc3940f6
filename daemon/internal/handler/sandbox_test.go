package handler

import (
	"errors"
	"reflect"
	"testing"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// The scope has no controller, so it has no secrets to be scanned for, and is never proved empty.
func TestReportsOfASealedScopeAreInTheTimelineAndTheEvidence(t *testing.T) {
	f := newFixture(t, protocol.Host, nil)
	f.ReserveAttempt(attemptID)
	f.AppendEvents(attemptID, record.ScopeSealed{Scope: protocol.WorkerScope})
	ctx, attempt := t.Context(), f.server.Client.Attempt(attemptID)
	for _, invalid := range []protocol.OutsideChanges{{OmittedCount: -1}, {Changes: []protocol.OutsideChange{{Kind: "renamed"}}}} {
		if err := attempt.ReportOutsideChanges(ctx, &invalid); !errors.Is(err, protocol.InvalidInput) {
			t.Errorf("%+v gave %v, expected %s", invalid, err, protocol.InvalidInput)
		}
	}
	expected := protocol.OutsideChanges{Changes: []protocol.OutsideChange{{Path: "/home/user/.bashrc", Kind: protocol.PathModified}}, OmittedCount: 2, Directory: "/copies"}
	f.RequireNoError(errors.Join(attempt.ReportDenial(ctx, "b.test:80 is not listed"), attempt.ReportConnection(ctx, "a.test:443"), attempt.ReportOutsideChanges(ctx, &expected)))

	state, key := f.GetAttempt(attemptID), protocol.EvidenceKey{Kind: protocol.WorkerEvidence, PurposeID: string(protocol.WorkerScope), ArtifactID: protocol.OutsideChangesFile}
	if _, err := state.FindEvidence(ledger.Principal{Role: protocol.Worker}, key); err == nil {
		t.Error("the worker may read the evidence of operators")
	}
	f.SetRole(protocol.Supervisor)
	var actual protocol.OutsideChanges
	_, document, err := attempt.FetchEvidence(ctx, key)
	if err := errors.Join(err, protocol.DecodeDocument("evidence", document, &actual)); err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("the evidence is %+v, %v, expected %+v", actual, err, expected)
	}
	if count := state.GetStatus(0).OutsideChangeCount; count != 3 {
		t.Errorf("the status counts %d outside changes, expected 3", count)
	}
	timeline, err := client.Collect(attempt.ListTimeline(ctx))
	f.RequireNoError(err)
	for i, expected := range []protocol.TimelineEvent{
		{Type: "outside_changes_reported", Detail: "paths: 3"}, {Type: "connection_opened", Detail: "worker: a.test:443"}, {Type: "connection_denied", Detail: "worker: b.test:80 is not listed"},
	} {
		if actual := timeline[i].Events[0]; actual != expected {
			t.Errorf("the timeline has %+v, expected %+v", actual, expected)
		}
	}
}

// A runner may hold the offer of an earlier daemon, which no plan of this one knows.
func TestSecondCheckOnTheMachineNetworkIsRefused(t *testing.T) {
	f := newFixture(t, protocol.Launcher, nil)
	key, candidate := protocol.CheckKey{Number: 1, Target: protocol.OnCandidate}, protocol.Candidate{Head: "head", CandidateGeneration: 1}
	for _, id := range []protocol.AttemptID{"holder", attemptID} {
		f.ReserveAttempt(id)
		f.AppendEvents(id, record.CandidateSubmitted{Candidate: candidate}, record.ResultSubmitted{Candidate: candidate, Verdict: protocol.VerdictSucceeded, Revisions: 1},
			record.ScopeSealed{Scope: protocol.WorkerScope}, record.ReservationReleased{Scope: protocol.WorkerScope},
			record.ReviewAssigned{ReviewID: "review-1", Candidate: candidate, IsCheck: true}, record.ChecksPlanned{ReviewID: "review-1", CommandCount: 1})
	}
	f.AppendEvents("holder", record.CheckStarted{Scope: "review-1", CheckKey: key}, record.ScopeReserved{Scope: "review-1"})
	file := protocol.NewFileRef("/wrapper", []byte("wrapper"))
	openCheck := func() error {
		request := protocol.OpenCheckScopeRequest{ScopeCount: 1, Check: key, Plan: protocol.Plan{Entry: protocol.Entry{Interpreter: file, Wrapper: file}, Checkout: "/checkout"}}
		_, err := callOperation(t.Context(), f, protocol.OpenCheckScope, request, client.Options{Upload: buildUpload("wrapper")})
		return err
	}
	if err := openCheck(); !errors.Is(err, protocol.SlotHeld) {
		t.Fatalf("the second check gave %v, expected %s", err, protocol.SlotHeld)
	}
	f.AppendEvents("holder", record.ReservationReleased{Scope: "review-1"})
	f.RequireNoError(openCheck())
}
