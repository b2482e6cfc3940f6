package protocol

import "cmp"

// CandidateRequest submits a commit. Unless Head is the base, a bundle follows as a part.
type CandidateRequest struct {
	Head Commit `json:"head"`
	// CandidateGeneration is the current one, zero before the first candidate.
	CandidateGeneration int `json:"candidate_generation"`
}

// Validate checks the commit id.
func (r CandidateRequest) Validate() error { return r.Head.Check("head") }

// Candidate is an accepted commit.
type Candidate struct {
	Head                Commit `json:"head"`
	CandidateGeneration int    `json:"candidate_generation"`
}

// ResultRequest submits a result. The receipt and then its artifacts, in the
// receipt's order, follow as parts. A failed result with no candidate has
// generation zero and the base as its head.
type ResultRequest struct {
	Head                Commit `json:"head"`
	CandidateGeneration int    `json:"candidate_generation"`
	ReceiptSHA256       Digest `json:"receipt_sha256"`
}

// Validate checks the commit id.
func (r ResultRequest) Validate() error { return r.Head.Check("head") }

// ResultArtifactsListed is how many artifacts a Result lists; evidence_list pages through all.
const ResultArtifactsListed = 32

// Result is the public part of a submitted result.
type Result struct {
	ResultID ResultID `json:"result_id"`
	Candidate
	Verdict       Verdict `json:"verdict"`
	ArtifactCount int     `json:"artifact_count"`
	// Artifacts are canonical references: ImportPrefix and an artifact id.
	Artifacts []Artifact `json:"artifacts"`
	ReceiptDigests
}

// ReviewVerdict is a reviewer's decision.
type ReviewVerdict string

// The decisions.
const (
	Approved ReviewVerdict = "approved"
	Rejected ReviewVerdict = "rejected"
)

func (v ReviewVerdict) validate() error {
	if v != Approved && v != Rejected {
		return Invalid("a review's verdict is %s or %s, not %.40q", Approved, Rejected, v)
	}
	return nil
}

// AssignReviewRequest names the reviewer's process; zero means the caller.
type AssignReviewRequest struct {
	Candidate
	PID int `json:"pid,omitzero"`
	// Reassign allows taking the review from a reviewer that is still alive.
	Reassign bool `json:"reassign,omitzero"`
}

// Validate checks the commit id.
func (r AssignReviewRequest) Validate() error { return r.Head.Check("head") }

// OpenReviewScopeRequest starts a review's command. Plan and wrapper are as for ReserveRequest.
type OpenReviewScopeRequest struct {
	ReviewID ReviewID `json:"review_id"`
	Plan     Plan     `json:"plan,omitzero"`
}

// Validate checks the id and the plan.
func (r OpenReviewScopeRequest) Validate() error {
	return cmp.Or(CheckID("review_id", r.ReviewID), r.Plan.Validate())
}

// RecordReviewRequest gives the verdict on Head. A note may follow as a part.
type RecordReviewRequest struct {
	ReviewID ReviewID      `json:"review_id"`
	Head     Commit        `json:"head"`
	Verdict  ReviewVerdict `json:"verdict"`
}

// Validate checks every field.
func (r RecordReviewRequest) Validate() error {
	return cmp.Or(r.Verdict.validate(), CheckID("review_id", r.ReviewID), r.Head.Check("head"))
}

// DecideReviewRequest gives a person's verdict on the current candidate, which must be Head. A note may follow as a part.
type DecideReviewRequest struct {
	Head    Commit        `json:"head"`
	Verdict ReviewVerdict `json:"verdict"`
}

// Validate checks every field.
func (r DecideReviewRequest) Validate() error {
	return cmp.Or(r.Verdict.validate(), r.Head.Check("head"))
}

// Review is the public state of a review.
type Review struct {
	ReviewID ReviewID `json:"review_id"`
	Candidate
	// ReviewerPID is zero if checks give the verdict.
	ReviewerPID int `json:"reviewer_pid"`
	// Verdict is empty until it is recorded.
	Verdict ReviewVerdict `json:"verdict"`
	// DecidedBy is set in a Status, unless checks gave the verdict.
	DecidedBy *Person `json:"decided_by,omitzero"`
}

// EvidenceKind is what an item of evidence belongs to.
type EvidenceKind string

// The kinds of evidence.
const (
	// ResultEvidence is a result's artifacts and receipt. Its purpose is a result id.
	ResultEvidence EvidenceKind = "result"
	// ReviewEvidence is a review's note, and each check's command, output and findings. Its purpose is a review id or a check's scope.
	ReviewEvidence EvidenceKind = "review"
	// WorkerEvidence is the worker's command and output. Its purpose is WorkerScope.
	WorkerEvidence EvidenceKind = "worker"
	// ManifestEvidence is a JSON array of the pieces of one revision. Its purpose is WorkerScope.
	ManifestEvidence EvidenceKind = "manifest"
	// ContextEvidence is the latest request for an expansion and why it was declined. Its purpose is WorkerScope.
	ContextEvidence EvidenceKind = "context"
	// NoteEvidence is the text of a note. Its purpose is the mutation's sequence number.
	NoteEvidence EvidenceKind = "note"
	// ServiceEvidence is a request's input, receipts and logs. Its purpose is a request id.
	ServiceEvidence EvidenceKind = "service"
	// InboxEvidence is a question and its answer. Its purpose is an event id.
	InboxEvidence EvidenceKind = "inbox"
)

// The artifact ids, and names, of the evidence that the authority names itself.
const (
	TermsFile            = "terms.json"
	SpecFile             = "spec.json"
	ReceiptFile          = "receipt.json"
	WorkerCommandFile    = "worker.command"
	WorkerLogFile        = "worker.log"
	OutsideChangesFile   = "outside-changes.json"
	ReviewCommandFile    = "review.command"
	ReviewLogFile        = "review.log"
	ReviewNoteFile       = "review.txt"
	FindingsFile         = "findings.txt"
	ServiceInputFile     = "input.json"
	QuestionFile         = "question.txt"
	AnswerFile           = "answer.txt"
	NoteFile             = "note.txt"
	ExpansionRequestFile = "expansion-request.json"
	ExpansionRefusalFile = "expansion-refusal.txt"
)

// EvidenceKey selects one item of an attempt's evidence.
type EvidenceKey struct {
	Kind       EvidenceKind `json:"kind"`
	PurposeID  string       `json:"purpose_id"`
	ArtifactID string       `json:"artifact_id"`
}

// Validate checks the ids.
func (k EvidenceKey) Validate() error {
	return cmp.Or(CheckID("kind", k.Kind), CheckID("purpose_id", k.PurposeID), CheckID("artifact_id", k.ArtifactID))
}

// Evidence describes one item of evidence.
type Evidence struct {
	EvidenceKey
	// Name is the name it was submitted under, or a fixed one such as review.log.
	Name string `json:"name"`
	// Submitted marks an artifact that the worker named in its receipt.
	Submitted           bool `json:"submitted"`
	CandidateGeneration int  `json:"candidate_generation"`
	Redacted            bool `json:"redacted,omitzero"`
	Part
}
