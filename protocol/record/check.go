package record

import "github.com/ace-authority/ace/protocol"

// ChecksPlanned fixes what must pass in a review. It is in the record of that review's ReviewAssigned.
type ChecksPlanned struct {
	ReviewID protocol.ReviewID `json:"review_id"`
	// Checks is a JSON list of CommandCount protocol.ReviewCheck.
	Checks       Blob `json:"checks"`
	CommandCount int  `json:"command_count"`
	protocol.CheckedTrees
	// ChangedInputs is a JSON list of paths, if there is a baseline tree.
	ChangedInputs *Blob `json:"changed_inputs,omitzero"`
	// ReviewFiles is a tar archive that is extracted over each command's checkout.
	ReviewFiles *Blob `json:"review_files,omitzero"`
	// Agent has the measured limits of the reviewing agent, if there is one.
	Agent            *protocol.Conformance `json:"agent,omitzero"`
	RequiresApproval bool                  `json:"requires_approval,omitzero"`
	// Installation is the digest of the slot's unit manifest, which has the checks, in protected mode.
	Installation protocol.Digest `json:"unit_manifest_sha256,omitzero"`
}

// CheckStarted says which step of the current review runs in Scope. It precedes that ScopeReserved in one record.
type CheckStarted struct {
	Scope protocol.ScopeID `json:"scope"`
	protocol.CheckKey
	// Manifest has the reviewing agent's pieces. The events of the gate apply to them while Scope is the latest.
	Manifest *Revision `json:"manifest,omitzero"`
}

// FindingsSubmitted is the verdict of the reviewing agent in Scope.
type FindingsSubmitted struct {
	Scope    protocol.ScopeID       `json:"scope"`
	Verdict  protocol.ReviewVerdict `json:"verdict"`
	Findings Blob                   `json:"findings"`
}

// CandidateAdopted gives a new attempt the pieces, the last candidate and the result of its RetryOf, in place of a worker.
type CandidateAdopted struct {
	Revisions []Revision         `json:"manifests"`
	Candidate CandidateSubmitted `json:"candidate"`
	Result    ResultSubmitted    `json:"result"`
	Snapshot  *SnapshotSaved     `json:"snapshot,omitzero"`
}
