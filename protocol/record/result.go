package record

import "github.com/ace-authority/ace/protocol"

// CandidateSubmitted starts a new candidate generation with the commit Head. Earlier results and reviews do not apply to it.
type CandidateSubmitted struct {
	protocol.Candidate
	// Bundle is the git bundle of Head. It is nil if Head is the base, or if the attempt has no scope.
	Bundle *Blob `json:"bundle,omitzero"`
	// Diff is nil before version 3, and if the attempt has no scope.
	Diff *protocol.DiffSize `json:"diff,omitzero"`
}

// ResultSubmitted is the worker's result for a candidate generation, which has at most one.
type ResultSubmitted struct {
	ResultID protocol.ResultID `json:"result_id"`
	protocol.Candidate
	Verdict protocol.Verdict `json:"verdict"`
	// Revisions is the number of manifests that the attempt had. A later manifest makes the result outdated.
	Revisions int                     `json:"manifest_revisions"`
	Digests   protocol.ReceiptDigests `json:"digests"`
	// Receipt is a protocol.Receipt as JSON. Artifacts are in the order in which it lists them.
	Receipt   Blob   `json:"receipt"`
	Artifacts []Blob `json:"artifacts"`
}

// ReviewAssigned makes a process the reviewer of a candidate, and revokes any earlier review.
type ReviewAssigned struct {
	ReviewID protocol.ReviewID `json:"review_id"`
	protocol.Candidate
	Reviewer protocol.Process `json:"reviewer"`
	// Separate is set if the reviewer neither assigned it nor launched the attempt. It then has no other role.
	Separate bool `json:"separate"`
	// IsCheck is set if a task's checks give the verdict. Since version 3, ChecksPlanned follows and Reviewer is zero.
	IsCheck bool `json:"check,omitzero"`
}

// ReviewRecorded is the verdict of the latest ReviewAssigned.
type ReviewRecorded struct {
	protocol.RecordReviewRequest
	Note *Blob `json:"note,omitzero"`
}
