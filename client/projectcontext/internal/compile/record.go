package compile

import (
	"cmp"
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// Bundle returns the audit record, or an error if it is above the audit budget.
func (r *Result) Bundle() (*Bundle, error) {
	b := r.seal()
	if audit := b.Budget.Audit; audit.Used > audit.Max {
		return nil, fault.Refused("audit-budget-insufficient", "the bundle needs %d bytes and the audit budget is %d; raise it, or use --prompt", audit.Used, audit.Max).
			With(struct {
				Limit    int `json:"limit"`
				Required int `json:"required"`
			}{audit.Max, audit.Used})
	}
	return b, nil
}

func (r *Result) seal() *Bundle {
	b := r.describe(r.Ready())
	b.TaskHealth, b.GlobalHealth, b.Guarantees, b.Routing = r.health(), r.globalHealth, r.guarantees(), r.routing()
	b.Metrics.SourceIdentityReads, b.Metrics.SourceDigestReads, b.Metrics.SourceBodyReads = r.store.Disk.Reads()
	b.Findings = canon.Map(r.list, func(f *Finding) Finding { return *f })
	if b.Routing.IndexState != indexCurrent {
		b.Findings = append(b.Findings, Finding{Code: "routing-index-fallback", Severity: Attention, State: b.Routing.IndexState})
	}
	b.BundleDigest = canon.SumBytes(nil) // of the right length, for measuring
	if b.measure(); b.Budget.Audit.Used > b.Budget.Audit.Target {
		b.Findings = append(b.Findings, Finding{Code: "soft-audit-budget-exceeded", Severity: Attention, Limit: b.Budget.Audit.Target})
		b.measure()
	}
	slices.SortStableFunc(b.Findings, func(x, y Finding) int { return cmp.Compare(x.Code, y.Code) })
	b.BundleDigest = canon.SumWithout(canon.Marshal(b), "bundleDigest")
	return b
}

// measure sets the bundle's size, which counts its own digits.
func (b *Bundle) measure() {
	used := &b.Budget.Audit.Used
	rest := len(canon.Marshal(b)) - len(canon.Marshal(*used))
	for size := rest; size != *used; size = rest + len(canon.Marshal(size)) {
		*used = size
	}
}

// describe fills in what was selected and what it rests on.
func (r *Result) describe(ready bool) *Bundle {
	q := r.query
	b := &Bundle{
		SchemaVersion: 2, Kind: "adaptive-context-bundle", Project: r.store.Project(), Task: q.Task, Level: q.Level, Snapshots: r.store.Snapshots,
		QueryDigest: canon.Sum(q), TaskDigest: q.taskDigest(),
		Delivery: Delivery{Status: "withheld", Format: "project-context-markdown"},
		Excluded: []string{"chat-history", "git-diffs", "source-bodies", "task-path-bodies", "verification-logs"},

		Sources:      canon.Map(r.sources, r.evidence),
		TargetStates: canon.Map(q.Task.Paths, r.targetState),
		ReadTargets:  slices.SortedFunc(slices.Values(r.readTargets), func(x, y ReadTarget) int { return canon.Compare(x.Path, y.Path) }),
	}
	if q.Expansion != nil {
		b.PreviousBundleDigest, b.ExpansionDepth = q.Expansion.PreviousBundleDigest, 1
	}
	if ready {
		b.Delivery = Delivery{string(Ready), b.Delivery.Format, &r.mode, contract.IDs(itemsOf(r.chosen)), new(canon.SumBytes(r.prompt())), r.bytes}
	}
	for _, c := range r.chosen {
		if c.retained {
			b.RetainedItemIDs = append(b.RetainedItemIDs, c.ID)
		} else {
			b.HydratedItems = append(b.HydratedItems, HydratedItem{headerOf(c.Item), c.Value, c.Statement, canon.Set(c.Overrides), c.Verification.Value, canon.Set(c.reasons)})
		}
		for _, source := range canon.Set(c.Sources) {
			b.EvidenceEdges = append(b.EvidenceEdges, EvidenceEdge{c.ID, source})
		}
	}
	b.DeferredItems = canon.Map(r.deferred(), func(c *candidate) DeferredItem { return DeferredItem{headerOf(c.Item), "applicable-not-selected"} })
	b.Budget.Unit, b.Budget.Audit.AuditBudget = "canonical-utf8-bytes", q.Budget.Audit
	b.Budget.Delivery.DeliveryBudget, b.Budget.Delivery.Used = q.Budget.Delivery, b.Delivery.Bytes
	b.Budget.ReadTargets.ReadBudget, b.Budget.ReadTargets.Count = q.Budget.ReadTargets, len(b.ReadTargets)
	b.Metrics = Metrics{HydratedItemCount: len(b.HydratedItems), RetainedItemCount: len(b.RetainedItemIDs), DeferredItemCount: len(b.DeferredItems), HostToolCalls: 1}
	return b
}

func (r *Result) evidence(source *contract.Source) SourceEvidence {
	evidence := SourceEvidence{SourceHeader: sourceHeaderOf(source), Freshness: "unverifiable-non-local"}
	if !source.Local() {
		return evidence
	}
	evidence.ExpectedDigest = shape.Null[canon.Digest]()
	if locked, ok := r.store.Locked[source.ID]; ok {
		evidence.ExpectedDigest = shape.Some(locked)
	}
	switch actual, err := r.store.Disk.Digest(source); {
	case err != nil:
		evidence.Freshness, evidence.ActualDigest = "unreadable", shape.Null[canon.Digest]()
	case r.store.Current(source):
		evidence.Freshness, evidence.ActualDigest = "current", shape.Some(actual)
	default:
		evidence.Freshness, evidence.ActualDigest = "drifted", shape.Some(actual)
	}
	return evidence
}

func (r *Result) targetState(path string) TargetState {
	if _, err := r.store.Root.Resolve(path); store.Absent(err) {
		return TargetState{path, "prospective-or-deleted"}
	}
	return TargetState{path, "existing"}
}

func (r *Result) guarantees() Guarantees {
	g := Guarantees{"complete", "not-declared", "matched", "not-claimed", SnapshotBound, r.registration}
	if r.strict() {
		g.Freshness = StrictCurrent
	}
	if r.has(contract.Conflict, notEffective, outOfScope) {
		g.MandatoryCoverage = "blocked"
	}
	if r.has(dependencyMissing) {
		g.DependencyCoverage = "missing"
	} else if slices.ContainsFunc(r.chosen, func(c *candidate) bool { return r.rules[c.ID].ItemID != "" }) {
		g.DependencyCoverage = "complete"
	}
	if r.mode == ModeComplete {
		g.RetrievalStatus = "complete"
	} else if r.has(candidateMiss) {
		g.RetrievalStatus = "no-candidate"
	}
	return g
}
