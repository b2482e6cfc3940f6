package compile

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
)

// Bundle is the audit record of one query.
type Bundle struct {
	SchemaVersion int                `json:"schemaVersion" shape:"enum=2"`
	Kind          string             `json:"kind" shape:"enum=adaptive-context-bundle"`
	Project       contract.Project   `json:"project"`
	Task          Task               `json:"task"`
	Level         Level              `json:"level"`
	Snapshots     contract.Snapshots `json:"snapshots"`

	QueryDigest          canon.Digest `json:"queryDigest"`
	TaskDigest           canon.Digest `json:"taskDigest"`
	BundleDigest         canon.Digest `json:"bundleDigest"`
	PreviousBundleDigest canon.Digest `json:"previousBundleDigest,omitzero"`
	ExpansionDepth       int          `json:"expansionDepth" shape:"enum=0|1"`

	TaskHealth   Severity `json:"taskHealth" shape:"enum=ready|needs-expansion|blocked"`
	GlobalHealth string   `json:"globalHealth" shape:"enum=not-checked|snapshot-stale|clean|attention|conflict"`
	Delivery     Delivery `json:"delivery"`

	HydratedItems   []HydratedItem    `json:"hydratedItems" shape:"sorted"`
	RetainedItemIDs []contract.ItemID `json:"retainedItemIds" shape:"sorted"`
	DeferredItems   []DeferredItem    `json:"deferredItems" shape:"sorted"`
	Sources         []SourceEvidence  `json:"sources" shape:"sorted"`
	EvidenceEdges   []EvidenceEdge    `json:"evidenceEdges" shape:"unique"`
	TargetStates    []TargetState     `json:"targetStates" shape:"sorted"`
	ReadTargets     []ReadTarget      `json:"readTargets" shape:"sorted"`
	Findings        []Finding         `json:"findings"`

	Guarantees Guarantees `json:"guarantees"`
	Budget     BudgetUse  `json:"budget"`
	Routing    Routing    `json:"routing"`
	Excluded   []string   `json:"excluded" shape:"sorted,min=5,enum=chat-history|git-diffs|source-bodies|task-path-bodies|verification-logs"`
	Metrics    Metrics    `json:"metrics"`
}

// Mode says which applicable items a prompt holds: all, or the selected ones.
type Mode string

// The modes.
const (
	ModeComplete Mode = "complete"
	ModeAdaptive Mode = "adaptive"
)

// Delivery describes the prompt, or says that there is none.
type Delivery struct {
	Status        string            `json:"status" shape:"enum=ready|withheld"`
	Format        string            `json:"format" shape:"enum=project-context-markdown"`
	Mode          *Mode             `json:"mode" shape:"enum=complete|adaptive"`
	ItemIDs       []contract.ItemID `json:"itemIds" shape:"sorted"`
	ContentDigest *canon.Digest     `json:"contentDigest"`
	Bytes         int               `json:"utf8Bytes" shape:"min=0"`
}

// ItemHeader describes an item without its content.
type ItemHeader struct {
	ID         contract.ItemID     `json:"id" shape:"key"`
	Kind       contract.Kind       `json:"kind"`
	Subject    contract.Subject    `json:"subject"`
	Scope      contract.Scope      `json:"scope"`
	SourceIDs  []contract.SourceID `json:"sourceIds" shape:"sorted,min=1"`
	ItemDigest canon.Digest        `json:"itemDigest"`
}

func headerOf(item *contract.Item) ItemHeader {
	return ItemHeader{item.ID, item.Kind, item.Subject, item.Scope, canon.Set(item.Sources), item.Digest()}
}

// HydratedItem is a chosen item in full.
type HydratedItem struct {
	ItemHeader
	Value            jsontext.Value         `json:"value"`
	Statement        string                 `json:"statement" shape:"text"`
	Overrides        []contract.ItemID      `json:"overrides" shape:"sorted"`
	Verification     *contract.Verification `json:"verification,omitzero"`
	SelectionReasons []string               `json:"selectionReasons" shape:"unique,min=1,reason"`
}

// DeferredItem applies to the task but was left out.
type DeferredItem struct {
	ItemHeader
	Reason string `json:"reason" shape:"enum=applicable-not-selected"`
}

// SourceHeader describes a source as the contract has it.
type SourceHeader struct {
	ID           contract.SourceID   `json:"id" shape:"key"`
	Kind         contract.SourceKind `json:"kind"`
	Locator      contract.Locator    `json:"locator"`
	SourceDigest canon.Digest        `json:"sourceDigest"`
}

func sourceHeaderOf(source *contract.Source) SourceHeader {
	return SourceHeader{source.ID, source.Kind, source.Locator, canon.Sum(source)}
}

// SourceEvidence is a chosen item's source, as it was found.
type SourceEvidence struct {
	SourceHeader
	ExpectedDigest shape.Nullable[canon.Digest] `json:"expectedDigest,omitzero"`
	ActualDigest   shape.Nullable[canon.Digest] `json:"actualDigest,omitzero"`
	Freshness      string                       `json:"freshness" shape:"enum=current|drifted|unreadable|unverifiable-non-local"`
}

// EvidenceEdge says that an item rests on a source.
type EvidenceEdge struct {
	ItemID   contract.ItemID   `json:"itemId"`
	SourceID contract.SourceID `json:"sourceId"`
}

// TargetState says whether a task's path exists yet.
type TargetState struct {
	Path  string `json:"path" shape:"key,text"`
	State string `json:"state" shape:"enum=existing|prospective-or-deleted"`
}

// ReadTarget is a path that whoever does the task should read.
type ReadTarget struct {
	Path     string            `json:"path" shape:"key,text"`
	Reason   string            `json:"reason" shape:"enum=task-target|host-changed-path-signal|contract-source"`
	SourceID contract.SourceID `json:"sourceId,omitzero"`
}

// Guarantees states separately each thing that was established.
type Guarantees struct {
	MandatoryCoverage    string    `json:"mandatoryCoverage" shape:"enum=complete|blocked"`
	DependencyCoverage   string    `json:"declaredDependencyCoverage" shape:"enum=complete|missing|not-declared"`
	RetrievalStatus      string    `json:"retrievalStatus" shape:"enum=matched|no-candidate|ambiguous|complete"`
	SemanticCompleteness string    `json:"semanticCompleteness" shape:"enum=not-claimed"`
	Freshness            Freshness `json:"freshness"`
	RegistrationCoverage string    `json:"registrationCoverage" shape:"enum=not-checked|not-declared|closed-for-declared-scope|review-required"`
}

// BudgetUse is the query's budget and what was used of it.
type BudgetUse struct {
	Unit  string `json:"unit" shape:"enum=canonical-utf8-bytes"`
	Audit struct {
		AuditBudget
		Used int `json:"usedUtf8Bytes" shape:"min=0"`
	} `json:"audit"`
	Delivery struct {
		DeliveryBudget
		Used int `json:"usedUtf8Bytes" shape:"min=0"`
	} `json:"delivery"`
	ReadTargets struct {
		ReadBudget
		Count int `json:"count" shape:"min=0"`
	} `json:"readTargets"`
}

// Metrics counts the work that a query did.
type Metrics struct {
	SourceIdentityReads int `json:"sourceIdentityReads" shape:"min=0"`
	SourceDigestReads   int `json:"sourceDigestReads" shape:"min=0"`
	SourceBodyReads     int `json:"sourceBodyReads" shape:"min=0"`
	HydratedItemCount   int `json:"hydratedItemCount" shape:"min=0"`
	RetainedItemCount   int `json:"retainedItemCount" shape:"min=0"`
	DeferredItemCount   int `json:"deferredItemCount" shape:"min=0"`
	HostToolCalls       int `json:"hostToolCalls" shape:"enum=1"`
}

// Variants ties the delivery to the task's health in the published schema.
func (Bundle) Variants() string {
	return `[{"properties": {"taskHealth": {"enum": ["ready"]}, "delivery": {"properties": {"status": {"enum": ["ready"]},
			"mode": {"type": "string"}, "contentDigest": {"type": "string"}, "utf8Bytes": {"minimum": 1}}}}},
		{"properties": {"taskHealth": {"enum": ["needs-expansion", "blocked"]}, "delivery": {"properties": {"status": {"enum": ["withheld"]},
			"mode": {"type": "null"}, "contentDigest": {"type": "null"}, "utf8Bytes": {"maximum": 0}, "itemIds": {"maxItems": 0}}}}}]`
}
