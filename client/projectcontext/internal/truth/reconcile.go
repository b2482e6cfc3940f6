package truth

import (
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

type reconciler struct {
	store  *store.Store
	input  *Input
	review *Review

	// The digests that the input's baseline claims.
	sourceDigests map[contract.SourceID]canon.Digest
	itemDigests   map[contract.ItemID]canon.Digest
	baselineLive  bool
}

// Reconcile reviews one or more inputs against the live store. With a previous
// review it also judges the decisions that the inputs carry.
func Reconcile(s *store.Store, inputs []*Input, previous *Review) (*Review, error) {
	in, err := pool(inputs)
	if err != nil {
		return nil, err
	}
	if in.ProjectID != s.Project().ID {
		return nil, fault.Invalid(inputInvalid, "the input is for the project %s, not %s", in.ProjectID, s.Project().ID)
	}
	decided, err := decidedFindings(in, previous)
	if err != nil {
		return nil, err
	}
	review := &Review{
		SchemaVersion: 2, Kind: "truth-reconciliation-review-bundle", Project: s.Project(), Task: in.Task,
		Current: in.Current.Revision, InputDigest: canon.Sum(in), Guarantees: guarantees, Boundaries: Boundaries{ReadOnly: true},
	}
	r := &reconciler{store: s, input: in, review: review}
	r.checkBaseline()
	eligible := canon.Filter(in.Candidates, r.admit)
	r.findCollisions(eligible)
	for _, global := range in.GlobalFindings {
		r.adopt(global)
	}
	slices.SortFunc(review.Findings, compareFindings)
	r.judge(decided)

	review.Summary = Summary{len(in.Candidates), len(eligible), len(review.Collisions), len(review.Findings), "ready", "clean", "not-blocked"}
	if len(review.Findings) > 0 {
		review.Summary.GlobalHealth = string(attention)
	}
	if slices.ContainsFunc(review.Findings, func(f *Finding) bool { return f.BlocksTask }) {
		review.Summary.TaskHealth = string(blocked)
	}
	review.BundleDigest = canon.SumWithout(canon.Marshal(review), "bundleDigest")
	return review, nil
}

// checkBaseline reports each way in which the input's baseline is not the live store.
func (r *reconciler) checkBaseline() {
	wrong := func(affected Affected, claimed, live canon.Digest) {
		r.reportBlocker("truth-current-baseline-invalid", affected, mismatch(claimed, live), fixSource)
	}
	current := r.input.Current
	if current.ProjectSnapshots != r.store.Snapshots {
		wrong(Affected{}, canon.Sum(current.ProjectSnapshots), canon.Sum(r.store.Snapshots))
	}
	r.sourceDigests, r.itemDigests = map[contract.SourceID]canon.Digest{}, map[contract.ItemID]canon.Digest{}
	for _, source := range current.Sources {
		r.sourceDigests[source.ID] = source.Digest
	}
	everySource := slices.Concat(current.Sources, r.store.SourcesLock.Sources)
	for _, id := range canon.Set(canon.Map(everySource, func(s store.LockedSource) contract.SourceID { return s.ID })) {
		if claimed, live := r.sourceDigests[id], r.store.Locked[id]; claimed != live {
			wrong(Affected{SourceIDs: []contract.SourceID{id}}, claimed, live)
		}
	}
	for _, claimed := range current.Items {
		r.itemDigests[claimed.ID] = claimed.Digest
		if live := r.store.Item(claimed.ID); live == nil {
			wrong(ofItem(claimed.ID, claimed.Subject, claimed.Scope, nil), claimed.Digest, "")
		} else if claimed.Scope = claimed.Scope.Key(); claimed != (BaselineItem{live.ID, live.Digest(), live.Subject, live.Kind, live.Scope.Key()}) {
			wrong(ofItem(claimed.ID, claimed.Subject, claimed.Scope, live.Sources), claimed.Digest, live.Digest())
		}
	}
	for _, live := range r.store.Items {
		if r.itemDigests[live.ID] == "" {
			wrong(ofItem(live.ID, live.Subject, live.Scope, live.Sources), "", live.Digest())
		}
	}
	r.baselineLive = len(r.review.Findings) == 0
}

func (r *reconciler) adopt(global GlobalFinding) {
	affected := Affected{global.SourceIDs, global.ItemIDs, global.Subjects, global.Scopes}
	related, mandatory := affected.appliesTo(r.input.Task.Paths), slices.ContainsFunc(global.ItemKinds, contract.Kind.Mandatory)
	resolutions := []Resolution{deferConflict}
	if related && mandatory {
		resolutions = append(resolutions, fixSource)
	}
	r.report(Facts{affected, global.Code, global.Severity, Mismatch{}, related && (mandatory || global.Severity != attention)}, resolutions...)
}
