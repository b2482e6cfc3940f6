package truth

import (
	"fmt"
	"strings"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
)

// Review is the result of a reconciliation. It is a record, and authorizes nothing.
type Review struct {
	SchemaVersion int              `json:"schemaVersion" shape:"enum=2"`
	Kind          string           `json:"kind" shape:"enum=truth-reconciliation-review-bundle"`
	Project       contract.Project `json:"project"`
	Current       Revision         `json:"current"`
	Task          Task             `json:"task"`
	InputDigest   canon.Digest     `json:"inputDigest"`
	BundleDigest  canon.Digest     `json:"bundleDigest"`

	Summary    Summary            `json:"summary"`
	Candidates []CandidateOutcome `json:"candidateOutcomes" shape:"sorted"`
	Collisions []Collision        `json:"collisionGroups"`
	Findings   []*Finding         `json:"findings"`
	Outcomes   []Outcome          `json:"resolutionOutcomes" shape:"unique"`
	Guarantees Guarantees         `json:"guarantees"`
	Boundaries Boundaries         `json:"boundaries"`

	fileDigest canon.Digest
}

// Summary counts a review.
type Summary struct {
	Candidates       int    `json:"candidates" shape:"min=0"`
	Eligible         int    `json:"eligibleCandidates" shape:"min=0"`
	Collisions       int    `json:"collisionGroups" shape:"min=0"`
	Findings         int    `json:"findings" shape:"min=0"`
	TaskHealth       string `json:"taskHealth" shape:"enum=ready|blocked"`
	GlobalHealth     string `json:"globalHealth" shape:"enum=clean|attention"`
	ExistingDelivery string `json:"existingDelivery" shape:"enum=not-blocked"`
}

// CandidateOutcome says whether a candidate took part.
type CandidateOutcome struct {
	ID        string    `json:"candidateId" shape:"key,id"`
	Lifecycle Lifecycle `json:"lifecycle"`
	Baseline  string    `json:"baseline" shape:"enum=current|stale"`
	Eligible  bool      `json:"eligibleForReconciliation"`
	Decisions string    `json:"decisionCandidates" shape:"enum=authority-free-candidates|discarded-not-promoted"`
	Promotion Promotion `json:"promotionEvidence"`
}

// Promotion sums up a candidate's evidence.
type Promotion struct {
	Assurance           string `json:"assurance" shape:"enum=host-asserted"`
	Current             int    `json:"currentEvidenceCount" shape:"min=0"`
	Stale               int    `json:"staleEvidenceCount" shape:"min=0"`
	IntegrationVerified bool   `json:"integrationVerified"`
	LocalQAReusable     bool   `json:"localQaReusable"`
}

// Collision is one source, item or subject that several candidates change.
type Collision struct {
	Affected
	Kind             string         `json:"kind" shape:"enum=source|item|subject"`
	Key              string         `json:"key" shape:"id"`
	Class            Class          `json:"classification"`
	CandidateIDs     []string       `json:"candidateIds" shape:"id,sorted"`
	CandidateDigests []canon.Digest `json:"candidateDigests" shape:"unique"`
	Resolutions      []Resolution   `json:"resolutionKinds" shape:"unique"`
	Promoted         bool           `json:"promoted" shape:"enum=false"`
}

// Guarantees says who vouches for each part of a review.
type Guarantees struct {
	Verified     []string `json:"projectContextVerified"`
	HostAsserted []string `json:"hostAsserted"`
	HumanDecided []string `json:"humanDecided"`
}

var guarantees = Guarantees{
	Verified:     []string{"schema", "canonical-digests", "project-snapshots", "scope-impact", "recovery-contract"},
	HostAsserted: []string{"revision", "code-snapshot", "source-snapshot", "artifact", "verification-results", "content-equivalence"},
	HumanDecided: []string{"release", "long-term-semantics", "approval", "rollback"},
}

// Boundaries lists what a reconciliation never does.
type Boundaries struct {
	ReadOnly               bool `json:"readOnly" shape:"enum=true"`
	AutomaticApproval      bool `json:"automaticApproval" shape:"enum=false"`
	AutomaticPromotion     bool `json:"automaticPromotion" shape:"enum=false"`
	BlocksExistingDelivery bool `json:"blocksExistingDelivery" shape:"enum=false"`
	CIClient               bool `json:"ciClient" shape:"enum=false"`
	Git                    bool `json:"git" shape:"enum=false"`
	Network                bool `json:"network" shape:"enum=false"`
	PersistentQueue        bool `json:"persistentQueue" shape:"enum=false"`
	Provider               bool `json:"provider" shape:"enum=false"`
	TaskExecution          bool `json:"taskExecution" shape:"enum=false"`
}

// ExitCode is 1 when a finding blocks the task.
func (r *Review) ExitCode() fault.Exit {
	if r.Summary.TaskHealth == string(blocked) {
		return fault.ExitRefused
	}
	return fault.ExitOK
}

func (r *Review) String() string {
	lines := []string{fmt.Sprintf("The task %s is %s. Findings: %d.", r.Task.ID, r.Summary.TaskHealth, len(r.Findings))}
	for _, f := range r.Findings {
		lines = append(lines, fmt.Sprintf("  %s: %s; choose from %s", f.Severity, f.issue(), canon.Brief(f.Resolutions)))
	}
	for _, o := range r.Outcomes {
		lines = append(lines, fmt.Sprintf("  %s on %.19s: %s", o.Kind, o.FindingDigest, o.State))
	}
	return strings.Join(lines, "\n")
}
