// Package truth compares the changes that parallel branches would make to a
// contract, and follows each finding until live state shows it closed. It
// writes nothing and approves nothing.
package truth

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// Input is a host's account of the baseline and of the candidate changes.
type Input struct {
	SchemaVersion  int             `json:"schemaVersion" shape:"enum=2"`
	Kind           string          `json:"kind" shape:"enum=truth-reconciliation-input"`
	ProjectID      string          `json:"projectId" shape:"id"`
	Task           Task            `json:"task"`
	Current        Baseline        `json:"current"`
	Candidates     []Candidate     `json:"candidates" shape:"unique"`
	GlobalFindings []GlobalFinding `json:"globalFindings" shape:"unique"`
	Attempt        *Attempt        `json:"resolutionAttempt"`
}

// Task is the work that the findings may block.
type Task struct {
	ID    string   `json:"id" shape:"id"`
	Paths []string `json:"paths" shape:"text,unique"`
}

// Revision names a state of the project.
type Revision struct {
	Revision         string             `json:"revision" shape:"text"`
	ProjectSnapshots contract.Snapshots `json:"projectSnapshots"`
}

// Baseline is the project as the host believes it to be.
type Baseline struct {
	Revision
	Sources []store.LockedSource `json:"sources" shape:"unique"`
	Items   []BaselineItem       `json:"items" shape:"unique"`
}

// BaselineItem is one item of the baseline.
type BaselineItem struct {
	ID      contract.ItemID  `json:"id" shape:"key"`
	Digest  canon.Digest     `json:"digest"`
	Subject contract.Subject `json:"subject"`
	Kind    contract.Kind    `json:"kind"`
	Scope   contract.Scope   `json:"scope"`
}

// Lifecycle is what has become of a candidate.
type Lifecycle string

// Shape states the rule for decoding.
func (Lifecycle) Shape() string { return "enum=active|released|withdrawn|rolled-back" }

func (l Lifecycle) discarded() bool { return l == "withdrawn" || l == "rolled-back" }

// Candidate is one branch's changes.
type Candidate struct {
	ID                string             `json:"id" shape:"key,id"`
	TaskID            string             `json:"taskId" shape:"id"`
	Lifecycle         Lifecycle          `json:"lifecycle"`
	TargetStage       string             `json:"targetStage" shape:"enum=development|qa|preproduction|production"`
	BaseRevision      string             `json:"baseRevision" shape:"text"`
	ExpectedSnapshots contract.Snapshots `json:"expectedProjectSnapshots"`

	CodeDigest       canon.Digest `json:"currentCodeSnapshotDigest"`
	SourceDigest     canon.Digest `json:"currentSourceSnapshotDigest"`
	ArtifactDigest   canon.Digest `json:"currentArtifactDigest"`
	AcceptanceDigest canon.Digest `json:"currentAcceptanceSuiteDigest"`

	ChangedPaths  []string          `json:"changedPaths" shape:"text,unique"`
	DecisionIDs   []contract.ItemID `json:"decisionCandidateIds" shape:"unique"`
	Evidence      []Evidence        `json:"promotionEvidence" shape:"unique"`
	SourceChanges []SourceChange    `json:"sourceChanges" shape:"unique"`
	ItemChanges   []ItemChange      `json:"itemChanges" shape:"unique"`
}

// Class is how a change relates to others of the same thing.
type Class string

// Shape states the rule for decoding.
func (Class) Shape() string {
	return "enum=duplicate|compatible-compose|scope-split|supersede|semantic-conflict|implementation-only"
}

// Change is what changes to sources and to items have in common.
type Change struct {
	ExpectedDigest  canon.Digest `json:"expectedDigest"`
	CandidateDigest canon.Digest `json:"candidateDigest"`
	Class           Class        `json:"classification"`
}

// SourceChange is a candidate's change to a source.
type SourceChange struct {
	Change
	SourceID contract.SourceID  `json:"sourceId" shape:"key"`
	ItemIDs  []contract.ItemID  `json:"affectedItemIds" shape:"unique"`
	Subjects []contract.Subject `json:"subjects" shape:"unique"`
	Scopes   []contract.Scope   `json:"scopes" shape:"unique"`
}

// ItemChange is a candidate's change to an item.
type ItemChange struct {
	Change
	ItemID    contract.ItemID     `json:"itemId" shape:"key"`
	SourceIDs []contract.SourceID `json:"sourceIds" shape:"unique"`
	Subject   contract.Subject    `json:"subject"`
	Kind      contract.Kind       `json:"kind"`
	Scope     contract.Scope      `json:"scope"`
}

// Tested identifies what a stage ran on.
type Tested struct {
	CodeDigest       canon.Digest       `json:"codeSnapshotDigest"`
	SourceDigest     canon.Digest       `json:"sourceSnapshotDigest"`
	ArtifactDigest   canon.Digest       `json:"artifactDigest"`
	AcceptanceDigest canon.Digest       `json:"acceptanceSuiteDigest"`
	Snapshots        contract.Snapshots `json:"projectSnapshots"`
}

// Evidence is a host's claim that a candidate passed a stage.
type Evidence struct {
	SchemaVersion     int    `json:"schemaVersion" shape:"enum=1"`
	Kind              string `json:"kind" shape:"enum=host-promotion-evidence"`
	TaskID            string `json:"taskId" shape:"id"`
	Stage             string `json:"stage" shape:"enum=qa|preproduction|production|withdrawn|rollback"`
	BaseRevision      string `json:"baseRevision" shape:"text"`
	CandidateRevision string `json:"candidateRevision" shape:"text"`

	Tested
	EquivalentDigest canon.Digest `json:"equivalentToCodeSnapshotDigest,omitzero"`

	ChangedPaths []string     `json:"changedPaths" shape:"text,unique"`
	Results      []TestResult `json:"verificationResults" shape:"unique"`
	Integration  bool         `json:"integration,omitzero"`
}

// TestResult is one check that a stage ran.
type TestResult struct {
	ID     string `json:"id" shape:"key,text"`
	Status string `json:"status" shape:"enum=passed|failed|skipped|observed"`
}

// Severity is how much a finding matters.
type Severity string

const (
	attention Severity = "attention"
	conflict  Severity = "conflict"
	blocked   Severity = "blocked"
)

// Shape states the rule for decoding.
func (Severity) Shape() string { return "enum=attention|conflict|blocked" }

// GlobalFinding is a problem that the host found for itself.
type GlobalFinding struct {
	Code      string              `json:"code" shape:"id"`
	Severity  Severity            `json:"severity"`
	SourceIDs []contract.SourceID `json:"sourceIds" shape:"unique"`
	ItemIDs   []contract.ItemID   `json:"itemIds" shape:"unique"`
	Subjects  []contract.Subject  `json:"subjects" shape:"unique"`
	Scopes    []contract.Scope    `json:"scopes" shape:"unique"`
	ItemKinds []contract.Kind     `json:"itemKinds" shape:"unique"`
}

// Attempt holds people's choices on the findings of a previous review. It grants nothing.
type Attempt struct {
	PreviousReviewDigest canon.Digest `json:"previousReviewDigest"`
	ProjectStatus        string       `json:"projectContextStatus" shape:"enum=clean|attention|conflict|invalid|partial"`
	Decisions            []Decision   `json:"decisions" shape:"unique"`
}

// Decision is the choice made on one finding.
type Decision struct {
	FindingDigest  canon.Digest              `json:"findingDigest" shape:"key"`
	Kind           Resolution                `json:"resolutionKind"`
	HumanInputs    map[string]jsontext.Value `json:"humanInputs"`
	ExternalAction *ExternalWork             `json:"externalAction,omitzero"`
}

// ExternalWork is a host's account of a fix made outside this tool.
type ExternalWork struct {
	Kind            string         `json:"kind" shape:"text"`
	Completed       bool           `json:"completed"`
	EvidenceDigests []canon.Digest `json:"evidenceDigests" shape:"unique"`
}
