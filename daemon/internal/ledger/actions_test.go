package ledger_test

import (
	"fmt"
	"strings"

	"pgregory.net/rapid"

	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

const (
	assignmentID protocol.AssignmentID = "job"
	attemptID    protocol.AttemptID    = "att-1"
)

var (
	commits  = []protocol.Commit{buildCommit("0"), buildCommit("a"), buildCommit("b")}
	launcher = buildPrincipal(10, protocol.Launcher|protocol.Supervisor, "")
	worker   = buildPrincipal(30, protocol.Worker, protocol.WorkerScope)
	host     = buildProcess(20)
)

func buildCommit(digit string) protocol.Commit { return protocol.Commit(strings.Repeat(digit, 40)) }

func buildProcess(pid int) protocol.Process {
	return protocol.Process{PID: pid, StartedAt: "linux:boot:1"}
}

func buildPrincipal(pid int, role protocol.Role, scope protocol.ScopeID) ledger.Principal {
	return ledger.Principal{Caller: &ledger.Caller{Lineage: []protocol.Process{buildProcess(pid)}}, Role: role, Scope: scope}
}

func (sim *simulation) reserveAttempt(pieces int) {
	registered, _ := ledger.RegisterAssignment(nil, record.Registration{TaskID: "task", Manifest: record.Revision{Pieces: pieces}})
	sim.apply(registered)
	reserved, err := ledger.ReserveAttempt(sim.state.Assignment, launcher, protocol.ReserveRequest{Step: protocol.DefaultStep, BaseHead: commits[0]}, record.Command{}, "zoe", ledger.Origin{})
	if err != nil {
		sim.t.Fatal(err)
	}
	sim.apply(reserved)
}

// drawBiased returns valid about seven times in eight, and otherwise one of others.
func drawBiased[T any](sim *simulation, valid T, others ...T) T {
	if len(others) == 0 || rapid.IntRange(0, 7).Draw(sim.t, "use invalid value") != 5 {
		return valid
	}
	return rapid.SampledFrom(others).Draw(sim.t, "invalid value")
}

// drawScope usually returns the first scope that is not closed, and otherwise any.
func (sim *simulation) drawScope() ledger.Scope {
	scopes := sim.state.Attempt.Scopes
	index := 0
	for index < len(scopes)-1 && scopes[index].Closed {
		index++
	}
	return scopes[drawBiased(sim, index, 0, len(scopes)-1)]
}

func (sim *simulation) drawCandidate() protocol.Candidate {
	current := sim.state.Attempt.GetCurrentCandidate()
	return protocol.Candidate{Head: drawBiased(sim, current.Head, commits...), CandidateGeneration: drawBiased(sim, current.CandidateGeneration, 0, 1, 2)}
}

func (sim *simulation) drawReviewID() protocol.ReviewID {
	return drawBiased(sim, protocol.ReviewID(fmt.Sprint("review-", len(sim.state.Attempt.Reviews))), "review-1", "review-2")
}

// newInternalAction returns an action of the authority on a scope.
func newInternalAction(decide func(*simulation, *ledger.Attempt, ledger.Scope) (record.Events, error)) func(*simulation) {
	return func(sim *simulation) {
		sim.decide(nil, ledger.Principal{}, func(a *ledger.Attempt) (record.Events, error) { return decide(sim, a, sim.drawScope()) })
	}
}

// newCallerAction returns an action that principal requests through spec.
func newCallerAction(spec *protocol.Spec, principal ledger.Principal, decide func(*simulation, *ledger.Attempt) (record.Events, error)) func(*simulation) {
	return func(sim *simulation) {
		sim.decide(spec, principal, func(a *ledger.Attempt) (record.Events, error) { return decide(sim, a) })
	}
}

// actions has the ledger's operations on an attempt, each with arguments that are usually valid.
var actions = map[string]func(*simulation){
	"bind parent": newInternalAction(func(_ *simulation, a *ledger.Attempt, s ledger.Scope) (record.Events, error) {
		return a.BindParent(s.Scope, record.Parent{BootID: "boot"})
	}),
	"admit": newInternalAction(func(_ *simulation, a *ledger.Attempt, s ledger.Scope) (record.Events, error) {
		return a.AdmitService(s.Scope)
	}),
	"bind host": newInternalAction(func(_ *simulation, a *ledger.Attempt, s ledger.Scope) (record.Events, error) {
		return a.BindNative(s.Scope, protocol.Native{Server: host})
	}),
	"prove": newInternalAction(func(sim *simulation, a *ledger.Attempt, s ledger.Scope) (record.Events, error) {
		proofs := []protocol.Proof{protocol.ProofNoChildren, protocol.ProofNeverBound}
		return a.ProveEmpty(s.Scope, record.Closure{Proof: rapid.SampledFrom(proofs).Draw(sim.t, "proof")}, record.Blob{})
	}),
	"free": newInternalAction(func(_ *simulation, a *ledger.Attempt, s ledger.Scope) (record.Events, error) {
		return a.ReleaseReservation(s.Scope)
	}),
	"lose": newInternalAction(func(_ *simulation, a *ledger.Attempt, s ledger.Scope) (record.Events, error) {
		return a.MarkScopeLost(s.Scope, protocol.HostLost, record.Blob{})
	}),
	"record child": newCallerAction(protocol.RecordChild.Spec, launcher, func(sim *simulation, a *ledger.Attempt) (record.Events, error) {
		return a.RecordChild(launcher, protocol.RecordChildRequest{Scope: sim.drawScope().Scope}, &ledger.Caller{Lineage: []protocol.Process{worker.GetProcess(), host}})
	}),
	"bind child": newCallerAction(protocol.BindChild.Spec, launcher, func(sim *simulation, a *ledger.Attempt) (record.Events, error) {
		return a.BindChild(launcher, sim.drawScope().Scope)
	}),
	"release": newCallerAction(protocol.ReleaseChild.Spec, launcher, func(sim *simulation, a *ledger.Attempt) (record.Events, error) {
		return a.ReleaseChild(launcher, sim.drawScope().Scope)
	}),
	"exit": newCallerAction(protocol.ReportExit.Spec, buildPrincipal(host.PID, protocol.Host, ""), func(sim *simulation, a *ledger.Attempt) (record.Events, error) {
		return a.ReportExit(buildPrincipal(host.PID, protocol.Host, sim.drawScope().Scope), protocol.Exit{Code: drawBiased(sim, 0, 1)})
	}),
	"seal": newCallerAction(protocol.CloseExecutionScope.Spec, launcher, func(sim *simulation, a *ledger.Attempt) (record.Events, error) {
		return a.CloseScope(sim.drawScope().Scope)
	}),
	"terminate": newCallerAction(protocol.TerminateAttempt.Spec, launcher, func(_ *simulation, a *ledger.Attempt) (record.Events, error) {
		return a.Terminate(protocol.Terminated)
	}),
	"finish": newCallerAction(protocol.FinishAttempt.Spec, launcher, func(_ *simulation, a *ledger.Attempt) (record.Events, error) {
		return a.Finish(protocol.FinishRequest{})
	}),
	"deliver": newCallerAction(protocol.DeliverPiece.Spec, worker, (*simulation).deliverPiece),
	"ack":     newCallerAction(protocol.AckPiece.Spec, worker, (*simulation).ackPiece),
	"begin":   newCallerAction(protocol.BeginWork.Spec, worker, func(_ *simulation, a *ledger.Attempt) (record.Events, error) { return a.BeginWork() }),
	"restart": newCallerAction(protocol.OpenContext.Spec, worker, func(_ *simulation, a *ledger.Attempt) (record.Events, error) { return a.OpenContext() }),
	"append": newCallerAction(protocol.AppendPieces.Spec, launcher, func(_ *simulation, a *ledger.Attempt) (record.Events, error) {
		return a.AppendPieces(launcher, len(a.Gate.Revisions), record.PiecesAppended{Manifest: record.Revision{Pieces: 1}})
	}),
	"candidate": newCallerAction(protocol.SubmitCandidate.Spec, worker, func(sim *simulation, a *ledger.Attempt) (record.Events, error) {
		return a.SubmitCandidate(protocol.CandidateRequest{Head: drawBiased(sim, commits[1], commits...), CandidateGeneration: sim.drawCandidate().CandidateGeneration}, &record.Blob{}, nil)
	}),
	"result": newCallerAction(protocol.SubmitResult.Spec, worker, (*simulation).submitResult),
	"assign": newCallerAction(protocol.AssignReview.Spec, launcher, func(sim *simulation, a *ledger.Attempt) (record.Events, error) {
		return a.AssignReview(launcher, protocol.AssignReviewRequest{Candidate: sim.drawCandidate(), Reassign: drawBiased(sim, true, false)}, ledger.Reviewer{Process: buildProcess(40)})
	}),
	"command": newCallerAction(protocol.OpenReviewScope.Spec, launcher, func(sim *simulation, a *ledger.Attempt) (record.Events, error) {
		return a.OpenReviewScope(launcher, sim.drawReviewID(), record.Command{})
	}),
	"verdict": newCallerAction(protocol.RecordReview.Spec, buildPrincipal(40, protocol.Reviewer, ""), func(sim *simulation, a *ledger.Attempt) (record.Events, error) {
		return a.RecordReview(protocol.RecordReviewRequest{ReviewID: sim.drawReviewID(), Head: sim.drawCandidate().Head, Verdict: drawBiased(sim, protocol.Approved, protocol.Rejected)}, nil)
	}),
}

func (sim *simulation) deliverPiece(a *ledger.Attempt) (record.Events, error) {
	if _, _, found := a.Gate.FindNextPiece(); !found {
		return nil, nil
	}
	sim.nonces = append(sim.nonces, fmt.Sprint("nonce-", len(sim.nonces)))
	return a.DeliverPiece(a.Gate.Acked, protocol.ManifestPiece{ID: protocol.PieceID(fmt.Sprint("piece-", a.Gate.Acked))}, sim.nonces[len(sim.nonces)-1])
}

func (sim *simulation) ackPiece(a *ledger.Attempt) (record.Events, error) {
	latest := fmt.Sprint("nonce-", len(sim.nonces)-1)
	nonce := drawBiased(sim, latest, sim.nonces...)
	events, err := a.AckPiece(nonce)
	if err == nil && nonce != latest {
		sim.t.Fatalf("%s was accepted after %s had been delivered", nonce, latest)
	}
	return events, err
}

func (sim *simulation) submitResult(a *ledger.Attempt) (record.Events, error) {
	candidate, status := sim.drawCandidate(), a.GetStatus(0)
	receipt := protocol.NewReceipt(&status, candidate.Head, drawBiased(sim, protocol.VerdictSucceeded, protocol.VerdictFailed))
	return a.SubmitResult("", protocol.ResultRequest{Head: candidate.Head, CandidateGeneration: candidate.CandidateGeneration},
		ledger.Upload{Receipt: &receipt, Artifacts: []record.Blob{}})
}
