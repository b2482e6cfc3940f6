package ledger

import (
	"fmt"

	"github.com/ace-authority/ace/daemon/internal/hint"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// EvidenceItem is one item of evidence with its payload.
type EvidenceItem struct {
	protocol.Evidence
	Blob record.Blob
	// Receipt and Index locate the name of a submitted artifact.
	Receipt record.Blob
	Index   int
}

// ListEvidence lists, oldest first, what the caller may read. Operators read all of it. A worker
// reads its own results. The current reviewer reads its own review and that candidate's result.
func (a *Attempt) ListEvidence(principal Principal) []EvidenceItem {
	var items []EvidenceItem
	add := func(kind protocol.EvidenceKind, purpose, name string, generation int, blob *record.Blob) {
		if blob != nil && *blob != (record.Blob{}) {
			key := protocol.EvidenceKey{Kind: kind, PurposeID: purpose, ArtifactID: name}
			evidence := protocol.Evidence{EvidenceKey: key, Name: name, CandidateGeneration: generation, Part: blob.Part}
			items = append(items, EvidenceItem{Evidence: evidence, Blob: *blob})
		}
	}
	operator, worker := principal.Role.Has(protocol.Readers), principal.Role.Has(protocol.Worker)
	var own *Review
	if principal.Role.Has(protocol.Reviewer) {
		own = a.GetCurrentReview()
	}

	if scope := &a.Scopes[0]; operator {
		add(protocol.WorkerEvidence, string(scope.Scope), protocol.WorkerCommandFile, 0, &scope.Wrapper)
		add(protocol.WorkerEvidence, string(scope.Scope), protocol.TermsFile, 0, a.Terms)
		add(protocol.WorkerEvidence, string(scope.Scope), protocol.SpecFile, 0, &a.Task.Spec)
		add(protocol.WorkerEvidence, string(scope.Scope), protocol.WorkerLogFile, 0, scope.Log)
		if a.OutsideChanges != nil {
			add(protocol.WorkerEvidence, string(scope.Scope), protocol.OutsideChangesFile, 0, &a.OutsideChanges.Changes)
		}
	}
	for i := 0; operator && i < len(a.Gate.Revisions); i++ {
		add(protocol.ManifestEvidence, string(protocol.WorkerScope), fmt.Sprintf("manifest-%d.json", i+1), 0, &a.Gate.Revisions[i].Catalog)
	}
	if operator || worker {
		add(protocol.ContextEvidence, string(protocol.WorkerScope), protocol.ExpansionRequestFile, 0, a.Gate.Expansion.Request)
		add(protocol.ContextEvidence, string(protocol.WorkerScope), protocol.ExpansionRefusalFile, 0, a.Gate.Expansion.Refusal)
	}
	for generation, candidate := range a.Candidates {
		result := candidate.Result
		if visible := operator || worker || own != nil && own.CandidateGeneration == generation; result == nil || !visible {
			continue
		}
		add(protocol.ResultEvidence, string(result.ResultID), protocol.ReceiptFile, generation, &result.Receipt)
		for i := range result.Artifacts {
			add(protocol.ResultEvidence, string(result.ResultID), protocol.ArtifactID(result.ResultID, i), generation, &result.Artifacts[i])
			item := &items[len(items)-1]
			item.Submitted, item.Receipt, item.Index = true, result.Receipt, i
		}
	}
	for i := range a.Reviews {
		review := &a.Reviews[i]
		if !operator && review != own {
			continue
		}
		for _, scope := range a.ListReviewScopes(review) {
			add(protocol.ReviewEvidence, string(scope.Scope), protocol.ReviewCommandFile, review.CandidateGeneration, &scope.Wrapper)
			add(protocol.ReviewEvidence, string(scope.Scope), protocol.ReviewLogFile, review.CandidateGeneration, scope.Log)
			if scope.Findings != nil {
				add(protocol.ReviewEvidence, string(scope.Scope), protocol.FindingsFile, review.CandidateGeneration, &scope.Findings.Findings)
			}
		}
		add(protocol.ReviewEvidence, string(review.ReviewID), protocol.ReviewNoteFile, review.CandidateGeneration, review.Note)
	}
	for i := 0; (operator || worker) && i < len(a.Effects); i++ {
		effect := &a.Effects[i]
		id, generation := string(effect.RequestID), effect.CandidateGeneration
		add(protocol.ServiceEvidence, id, protocol.ServiceInputFile, generation, &effect.Input)
		for n, outcome := range effect.Outcomes {
			// An executor's log may contain credentials, so a worker may not read it.
			if add(protocol.ServiceEvidence, id, fmt.Sprintf("receipt-%d.json", n+1), generation, &outcome.Receipt); operator {
				add(protocol.ServiceEvidence, id, fmt.Sprintf("log-%d.txt", n+1), generation, &outcome.Log)
			}
		}
	}
	for i := 0; (operator || worker) && i < len(a.Inbox); i++ {
		add(protocol.InboxEvidence, string(a.Inbox[i].EventID), protocol.QuestionFile, 0, a.Inbox[i].Question)
		add(protocol.InboxEvidence, string(a.Inbox[i].EventID), protocol.AnswerFile, 0, a.Inbox[i].Answer)
	}
	return items
}

// FindEvidence returns one item. Unless principal is a reader, a hidden item and a missing one give the same error.
func (a *Attempt) FindEvidence(principal Principal, key protocol.EvidenceKey) (EvidenceItem, error) {
	for _, item := range a.ListEvidence(principal) {
		if item.EvidenceKey == key {
			return item, nil
		}
	}
	if !principal.Role.Has(protocol.Readers) {
		return EvidenceItem{}, protocol.Errorf(protocol.Unauthorized, "the role %s may read no %s evidence %s of %s", principal.Role, key.Kind, key.ArtifactID, key.PurposeID).
			WithNext(hint.ListReadableEvidence)
	}
	return EvidenceItem{}, protocol.Errorf(protocol.Missing, "attempt %s has no %s evidence %s of %s", a.ID, key.Kind, key.ArtifactID, key.PurposeID).
		WithNext(hint.ListEvidence)
}
