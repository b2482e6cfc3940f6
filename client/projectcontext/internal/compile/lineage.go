package compile

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/handoff"
	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
)

const (
	bundleInvalid       = "adaptive-context-bundle-schema-invalid"
	previousItemInvalid = "context-query-previous-item-invalid"
	startAgain          = "start a new query"
)

// ParseBundle reads a bundle, alone or inside a handoff. It checks the document
// only; [Compile] checks it against the project.
func ParseBundle(name string, data []byte) (*Bundle, error) {
	if wrapped, _, err := shape.Decode[handoff.Output](name, data); err == nil {
		data = wrapped.Bundle
	}
	b, err := shape.DecodeSealed(name, data, "bundleDigest", func(b *Bundle) canon.Digest { return b.BundleDigest })
	if err != nil {
		return nil, fault.Recode(bundleInvalid, err)
	}
	d, ready, expanded := b.Delivery, b.TaskHealth == Ready, b.Level == Expanded
	if slices.Contains([]bool{d.Status == string(Ready), d.Mode != nil, d.ContentDigest != nil, d.Bytes > 0}, !ready) || !ready && len(d.ItemIDs) > 0 {
		return nil, fault.Invalid(bundleInvalid, "%s: its delivery does not fit its taskHealth; generate it again", name)
	}
	if expanded != (b.ExpansionDepth == 1) || expanded != (b.PreviousBundleDigest != "") {
		return nil, fault.Invalid(bundleInvalid, "%s: its expansionDepth and previousBundleDigest do not fit its level; generate it again", name)
	}
	return b, nil
}

// inherit keeps the previous bundle's items and adds the requested ones. A
// bundle whose lineage does not hold passes nothing on.
func (r *Result) inherit(previous *Bundle) {
	trusted := r.checkLineage(previous) && r.replay(previous)
	if trusted {
		for _, item := range previous.HydratedItems {
			c := r.candidates[item.ID]
			c.retained, c.reasons = true, append(c.reasons, "dependency-or-retained-closure")
		}
	}
	for _, id := range r.requested(previous) {
		if c := r.candidates[id]; c != nil {
			c.reasons = append(c.reasons, "targeted-expansion")
		}
	}
	was := previous.query(r.query.Freshness).Budget.values()
	for i, now := range r.query.Budget.values() {
		if now < was[i] {
			r.block("context-query-budget-shrunk", "an expansion may raise a budget but not lower one; keep the earlier values")
		}
	}
}

func (r *Result) checkLineage(previous *Bundle) bool {
	before := len(r.list)
	if previous.Snapshots != r.store.Snapshots {
		r.block("context-query-previous-stale", "the project has changed since the previous bundle; "+startAgain)
	}
	if previous.TaskDigest != r.query.taskDigest() {
		r.block("context-query-previous-task-mismatch", "the previous bundle is for another task; "+startAgain)
	}
	if previous.BundleDigest != r.query.Expansion.PreviousBundleDigest {
		r.block("context-query-previous-digest-mismatch", "--previous is not the bundle that the query names; pass that one")
	}
	if previous.ExpansionDepth > 0 {
		r.block("context-query-expansion-depth-exceeded", "the task has had its one expansion; "+startAgain+" that names the items it needs")
	}
	for _, item := range previous.HydratedItems {
		if c := r.candidates[item.ID]; c == nil || c.Digest() != item.ItemDigest {
			r.block(previousItemInvalid, "%s, from the previous bundle, has changed or does not apply here; "+startAgain, item.ID).ItemID = item.ID
		}
	}
	return len(r.list) == before
}

// replay answers the previous query again, because a self-digest shows only
// that a bundle is consistent, not that it is true.
func (r *Result) replay(previous *Bundle) bool {
	q := previous.query(r.query.Freshness)
	q.Task = r.query.Task
	again := &Result{selection: newSelection(r.store, q, r.rules)}
	again.choose()
	again.checkSufficiency()
	again.auditContract()
	// What the audit of the files finds may have changed since; these reasons cannot.
	lasting := again.obstacles()
	again.auditChosen()
	live := again.describe(previous.TaskHealth == Ready)

	claimed := &findings{list: canon.Map(previous.Findings, func(f Finding) *Finding { return &f })}
	omitted := slices.ContainsFunc(lasting, func(f *Finding) bool { return !claimed.has(f.Code) })
	if omitted || claimed.health() != previous.TaskHealth || !bytes.Equal(contractFacts(previous), contractFacts(live)) {
		r.block(previousItemInvalid, "the previous bundle is not what this contract and renderer give for its query; "+startAgain)
		return false
	}
	if previous.TaskHealth == Ready {
		r.delivered = again.selection
	}
	return true
}

// contractFacts returns the parts of a bundle that follow from the contract
// alone. The rest depends on the disk, which may have changed since.
func contractFacts(b *Bundle) []byte {
	return canon.Marshal([]any{
		b.Project, b.Task, b.QueryDigest, b.Delivery, b.HydratedItems, b.RetainedItemIDs, b.DeferredItems, b.EvidenceEdges, b.ReadTargets,
		canon.Map(b.Sources, func(s SourceEvidence) SourceHeader { return s.SourceHeader }),
		b.Budget.Delivery, b.Budget.ReadTargets, b.Metrics.HydratedItemCount, b.Metrics.RetainedItemCount, b.Metrics.DeferredItemCount,
	})
}

// requested returns the deferred items that the expansion names. Only the
// previous bundle is consulted, so a request cannot probe other scopes.
func (r *Result) requested(previous *Bundle) []contract.ItemID {
	want := r.query.Expansion
	var ids, offeredIDs []contract.ItemID
	var subjects []contract.Subject
	var sources []contract.SourceID
	for _, item := range previous.DeferredItems {
		offeredIDs, subjects, sources = append(offeredIDs, item.ID), append(subjects, item.Subject), append(sources, item.SourceIDs...)
		if canon.Has(want.ItemIDs, item.ID) || canon.Has(want.Subjects, item.Subject) || canon.Meets(want.SourceIDs, item.SourceIDs) {
			ids = append(ids, item.ID)
		}
	}
	const unavailable = "expansion-request-unavailable"
	if len(want.ItemIDs)+len(want.Subjects)+len(want.SourceIDs) == 0 {
		r.block(unavailable, "the expansion asks for nothing; name a deferred item, subject or source")
	}
	for _, name := range slices.Concat(lacking(offeredIDs, want.ItemIDs), lacking(subjects, want.Subjects), lacking(sources, want.SourceIDs)) {
		r.block(unavailable, "%s is not among the items that the previous bundle left out (%s); ask only for those", name, cmp.Or(canon.Brief(offeredIDs), "none"))
	}
	return ids
}

func lacking[ID ~string](offered, wanted []ID) (names []string) {
	offered = canon.Set(offered)
	for _, id := range wanted {
		if !canon.Has(offered, id) {
			names = append(names, string(id))
		}
	}
	return names
}
