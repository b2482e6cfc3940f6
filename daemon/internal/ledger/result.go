package ledger

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (d *draft) applyResultSubmitted(e record.ResultSubmitted) {
	d.Attempt.Candidates = slices.Clone(d.Attempt.Candidates)
	d.Attempt.Candidates[e.CandidateGeneration].Result = &e
}

// SubmitCandidate decides on a commit. The daemon has shown, or will before it
// journals this, that bundle holds the commit and that it descends from the base.
func (a *Attempt) SubmitCandidate(request protocol.CandidateRequest, bundle *record.Blob, diff *protocol.DiffSize) (record.Events, error) {
	if err := a.Gate.checkOpen(); err != nil {
		return nil, err
	}
	current := a.GetCurrentCandidate()
	switch {
	case request.CandidateGeneration != current.CandidateGeneration:
		return nil, protocol.Errorf(protocol.Conflict, "candidate generation %d is stale: the current one is %d", request.CandidateGeneration, current.CandidateGeneration).
			WithNext("pass result_candidate_generation from the attempt's status")
	case current.CandidateGeneration >= protocol.MaxCandidates:
		return nil, protocol.Invalid("an attempt has at most %d candidates", protocol.MaxCandidates).WithNext("start another attempt")
	case bundle == nil && request.Head != a.BaseHead:
		return nil, protocol.Invalid("head %s is not the base, so it needs a bundle", request.Head.Short()).
			WithNext("make one with git bundle create FILE %s..HEAD", a.BaseHead.Short())
	case bundle != nil && request.Head == a.BaseHead:
		return nil, protocol.Invalid("head %s is the base, which takes no bundle", request.Head.Short()).WithNext("leave the bundle out")
	}
	event := record.CandidateSubmitted{Candidate: protocol.Candidate{Head: request.Head, CandidateGeneration: current.CandidateGeneration + 1}, Bundle: bundle, Diff: diff}
	// A running review command is for the previous candidate, so its scope is sealed.
	return append(record.Events{event}, sealScopes(a.Scopes[1:]...)...), nil
}

// GetResultID names the result of a candidate generation.
func GetResultID(generation int) protocol.ResultID {
	return protocol.ResultID("result-" + strconv.Itoa(generation))
}

// Upload is a parsed receipt with its staged payloads.
type Upload struct {
	Receipt   *protocol.Receipt
	Digests   protocol.ReceiptDigests
	Blob      record.Blob
	Artifacts []record.Blob
}

// SubmitResult returns the event for a valid result. A failed result is accepted even while the gate is closed.
func (a *Attempt) SubmitResult(project protocol.ProjectID, request protocol.ResultRequest, upload Upload) (record.Events, error) {
	receipt, current := upload.Receipt, a.GetCurrentCandidate()
	if err := a.checkVerdictAllowed(receipt.Verdict); err != nil {
		return nil, err
	}
	if err := a.checkCurrentCandidate(protocol.Candidate{Head: request.Head, CandidateGeneration: request.CandidateGeneration}); err != nil {
		return nil, err
	}
	if a.Candidates[current.CandidateGeneration].Result != nil {
		return nil, protocol.Errorf(protocol.Conflict, "candidate generation %d already has its result", current.CandidateGeneration).
			WithNext("to correct it, submit the candidate again; the head may be the same")
	}
	if err := a.checkReceipt(project, request, upload); err != nil {
		return nil, err
	}
	return record.Events{a.buildResult(current, upload)}, nil
}

// checkVerdictAllowed refuses a scoped attempt's succeeded result while its gate is closed or it has no candidate.
func (a *Attempt) checkVerdictAllowed(verdict protocol.Verdict) error {
	if verdict != protocol.VerdictSucceeded || a.Unscoped {
		return nil
	}
	if err := a.Gate.checkOpen(); err != nil {
		return err
	}
	if a.GetCurrentCandidate().CandidateGeneration == 0 {
		return protocol.Errorf(protocol.Conflict, "a succeeded result needs a candidate").WithNext("submit the candidate first")
	}
	return nil
}

func (a *Attempt) buildResult(candidate protocol.Candidate, upload Upload) record.ResultSubmitted {
	return record.ResultSubmitted{
		ResultID: GetResultID(candidate.CandidateGeneration), Candidate: candidate, Verdict: upload.Receipt.Verdict,
		Revisions: len(a.Gate.Revisions), Digests: upload.Digests, Receipt: upload.Blob, Artifacts: upload.Artifacts,
	}
}

func (a *Attempt) checkCurrentCandidate(candidate protocol.Candidate) error {
	if current := a.GetCurrentCandidate(); candidate != current {
		return protocol.Errorf(protocol.Conflict, "the current candidate is %s with generation %d, not %s with generation %d",
			current.Head.Short(), current.CandidateGeneration, candidate.Head.Short(), candidate.CandidateGeneration).WithNext("read the attempt's status")
	}
	return nil
}

func (a *Attempt) checkReceipt(project protocol.ProjectID, request protocol.ResultRequest, upload Upload) error {
	var mismatches []string
	expect := func(field string, actual, expected any) {
		if actual != expected {
			mismatches = append(mismatches, fmt.Sprintf("%s must be %v, not %.140q", field, expected, fmt.Sprint(actual)))
		}
	}
	receipt := upload.Receipt
	expect("receipt_sha256", request.ReceiptSHA256, upload.Blob.SHA256)
	expect("attempt_id", receipt.AttemptID, a.ID)
	expect("assignment_id", receipt.AssignmentID, a.AssignmentID)
	expect("project_id", receipt.ProjectID, project)
	expect("scope", receipt.Scope, a.Step)
	expect("head", receipt.Head, request.Head)
	expect("producer.actor", receipt.Producer.Actor, a.WorkerActor)
	expect("producer.role", receipt.Producer.Role, protocol.ProducerRole)
	expect("producer.runtime", receipt.Producer.Runtime, protocol.RuntimeOf(a.Unscoped))
	expect("the number of artifacts sent", len(upload.Artifacts), len(receipt.Artifacts))
	for i, artifact := range receipt.Artifacts[:min(len(receipt.Artifacts), len(upload.Artifacts))] {
		expect("the sha256 of "+artifact.Path, artifact.SHA256, upload.Artifacts[i].SHA256)
	}
	if len(mismatches) > 0 {
		return protocol.Invalid("the receipt does not match this attempt and upload").WithDetails(mismatches).
			WithNext(hint.BuildReceipt)
	}
	return nil
}

// ToPublicResult returns the wire type of e, which omits the receipt, the producer and the worker's names for artifacts.
func ToPublicResult(e *record.ResultSubmitted) protocol.Result {
	result := protocol.Result{
		ResultID: e.ResultID, Candidate: e.Candidate, Verdict: e.Verdict, ReceiptDigests: e.Digests,
		ArtifactCount: len(e.Artifacts), Artifacts: []protocol.Artifact{},
	}
	for i, blob := range e.Artifacts[:min(len(e.Artifacts), protocol.ResultArtifactsListed)] {
		result.Artifacts = append(result.Artifacts, protocol.Artifact{Path: protocol.ImportPrefix + protocol.ArtifactID(e.ResultID, i), SHA256: blob.SHA256})
	}
	return result
}
