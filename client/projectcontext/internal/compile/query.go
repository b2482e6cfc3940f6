package compile

import (
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
)

// Level is how much a query asks for.
type Level string

// The levels.
const (
	Initial  Level = "initial"
	Expanded Level = "expanded"
	Complete Level = "complete"
)

// Shape states the rule for decoding.
func (Level) Shape() string { return "enum=initial|expanded|complete" }

// Freshness says which sources must be current: those of the delivered items, or all.
type Freshness string

// The freshness settings.
const (
	SnapshotBound Freshness = "snapshot-and-signal-bound"
	StrictCurrent Freshness = "strict-current"
)

// Shape states the rule for decoding.
func (Freshness) Shape() string { return "enum=snapshot-and-signal-bound|strict-current" }

// Query asks for one task's context.
type Query struct {
	SchemaVersion int                `json:"schemaVersion" shape:"enum=2"`
	Kind          string             `json:"kind" shape:"enum=context-query"`
	ProjectID     string             `json:"projectId" shape:"id"`
	Snapshots     contract.Snapshots `json:"snapshots"`
	Task          Task               `json:"task"`
	Level         Level              `json:"level"`
	Freshness     Freshness          `json:"freshness"`
	Budget        Budget             `json:"budget"`
	Expansion     *Expansion         `json:"expansion"`
}

// Task is the work that the context is for.
type Task struct {
	Text         string            `json:"text" shape:"text"`
	Paths        []string          `json:"paths" shape:"text,sorted,min=1,max=1024"`
	Topics       []string          `json:"topics" shape:"text,sorted"`
	ItemIDs      []contract.ItemID `json:"itemIds" shape:"sorted"`
	ChangedPaths []string          `json:"changedPaths" shape:"text,sorted"`
}

// Budget holds three independent budgets, each with a soft and a hard value.
type Budget struct {
	Audit       AuditBudget    `json:"audit"`
	Delivery    DeliveryBudget `json:"delivery"`
	ReadTargets ReadBudget     `json:"readTargets"`
}

// AuditBudget bounds the bundle. It never affects the prompt.
type AuditBudget struct {
	Target int `json:"targetUtf8Bytes" shape:"min=1"`
	Max    int `json:"maxUtf8Bytes" shape:"min=1"`
}

// DeliveryBudget bounds the prompt.
type DeliveryBudget struct {
	CompleteBelow int `json:"completeBelowUtf8Bytes" shape:"min=1"`
	Max           int `json:"maxUtf8Bytes" shape:"min=1"`
}

// ReadBudget bounds the number of paths that the task is pointed at.
type ReadBudget struct {
	Target int `json:"target" shape:"min=1"`
	Max    int `json:"max" shape:"min=1"`
}

// values lists each budget's soft value, then its hard one.
func (b Budget) values() []int {
	return []int{b.Audit.Target, b.Audit.Max, b.Delivery.CompleteBelow, b.Delivery.Max, b.ReadTargets.Target, b.ReadTargets.Max}
}

// Expansion names what to add from the previous bundle's deferred items.
type Expansion struct {
	PreviousBundleDigest canon.Digest        `json:"previousBundleDigest"`
	ItemIDs              []contract.ItemID   `json:"requestedItemIds" shape:"sorted"`
	Subjects             []contract.Subject  `json:"requestedSubjects" shape:"sorted"`
	SourceIDs            []contract.SourceID `json:"requestedSourceIds" shape:"sorted"`
}

// Variants ties the expansion to its level in the published schema.
func (Query) Variants() string {
	return `[{"properties": {"level": {"enum": ["expanded"]}, "expansion": {"type": "object"}}},
		{"properties": {"level": {"enum": ["initial", "complete"]}, "expansion": {"type": "null"}}}]`
}

const queryInvalid = "context-query-schema-invalid"

// ParseQuery reads a query file.
func ParseQuery(name string, data []byte) (*Query, error) {
	q, _, err := shape.Decode[Query](name, data)
	if err != nil {
		return nil, fault.Recode(queryInvalid, err)
	}
	if (q.Level == Expanded) != (q.Expansion != nil) {
		return nil, fault.Invalid(queryInvalid, "%s: expansion must be set when the level is expanded, and null otherwise", name)
	}
	for pair := range slices.Chunk(q.Budget.values(), 2) {
		if pair[0] > pair[1] {
			return nil, fault.Invalid(queryInvalid, "%s: the soft budget %d is above its maximum %d", name, pair[0], pair[1])
		}
	}
	for _, path := range slices.Concat(q.Task.Paths, q.Task.ChangedPaths) {
		clean, err := contract.CleanPath(path)
		if err != nil {
			return nil, fault.Recode(queryInvalid, err)
		}
		if clean != path {
			return nil, fault.Invalid(queryInvalid, "%s: write the path %q as %q", name, path, clean)
		}
	}
	return q, nil
}

// taskDigest ties an expansion to its task. Level and budgets are left out
// because an expansion changes them.
func (q *Query) taskDigest() canon.Digest {
	return canon.Sum(struct {
		ProjectID string    `json:"projectId"`
		Task      Task      `json:"task"`
		Freshness Freshness `json:"freshness"`
	}{q.ProjectID, q.Task, q.Freshness})
}
