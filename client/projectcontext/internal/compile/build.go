package compile

import (
	"strings"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// DefaultBudget serves queries that are built from flags.
var DefaultBudget = Budget{
	Audit:       AuditBudget{Target: 1 << 20, Max: 64 << 20},
	Delivery:    DeliveryBudget{CompleteBelow: 16 << 10, Max: 128 << 10},
	ReadTargets: ReadBudget{Target: 64, Max: 2048},
}

// NewQuery returns an initial query for a task as a person typed it.
func NewQuery(s *store.Store, task Task) (*Query, error) {
	// The same task saved by any editor has the same digest.
	task.Text = strings.TrimSpace(lineEnds.Replace(strings.TrimPrefix(task.Text, "\ufeff")))
	for _, paths := range []*[]string{&task.Paths, &task.ChangedPaths} {
		if err := contract.CleanPaths(*paths); err != nil {
			return nil, err
		}
		// Shells complete a directory with a slash.
		*paths = canon.Collated(canon.Map(*paths, func(path string) string { return strings.TrimSuffix(path, "/") }))
	}
	task.Topics, task.ItemIDs = canon.Collated(task.Topics), canon.Set(task.ItemIDs)
	return &Query{
		SchemaVersion: 2, Kind: "context-query", ProjectID: s.Project().ID, Snapshots: s.Snapshots,
		Task: task, Level: Initial, Freshness: SnapshotBound, Budget: DefaultBudget,
	}, nil
}

// Expand returns the query that adds the wanted items to b.
func (b *Bundle) Expand(wanted Expansion) *Query {
	q := b.query(b.Guarantees.Freshness)
	q.Level = Expanded
	q.Expansion = &Expansion{b.BundleDigest, canon.Set(wanted.ItemIDs), canon.Set(wanted.Subjects), canon.Set(wanted.SourceIDs)}
	return q
}

// query rebuilds the query that b answered, if that was not an expansion.
func (b *Bundle) query(freshness Freshness) *Query {
	return &Query{
		SchemaVersion: 2, Kind: "context-query", ProjectID: b.Project.ID, Snapshots: b.Snapshots,
		Task: b.Task, Level: b.Level, Freshness: freshness,
		Budget: Budget{b.Budget.Audit.AuditBudget, b.Budget.Delivery.DeliveryBudget, b.Budget.ReadTargets.ReadBudget},
	}
}

// Checked holds a built query to the rules of a query file.
func (q *Query) Checked() (*Query, error) { return ParseQuery("the query", canon.Marshal(q)) }
