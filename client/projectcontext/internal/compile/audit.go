package compile

import (
	"slices"
	"strings"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/truth"
)

const sourceDrift = "source-drift"

// auditChosen checks the evidence of the final item set, and of nothing else.
func (r *Result) auditChosen() {
	items := itemsOf(r.chosen)
	r.sources = canon.Map(contract.EvidenceOf(items), r.store.Source)
	listed := map[string]bool{}
	point := func(path, reason string, source contract.SourceID) {
		if !listed[path] {
			listed[path], r.readTargets = true, append(r.readTargets, ReadTarget{path, reason, source})
		}
	}
	for _, path := range r.query.Task.Paths {
		point(path, "task-target", "")
	}
	for _, path := range r.query.Task.ChangedPaths {
		point(path, "host-changed-path-signal", "")
	}
	for _, source := range canon.Filter(r.sources, (*contract.Source).Local) {
		point(source.Path, "contract-source", source.ID)
		if drift := r.store.CheckSource(source); drift != nil {
			r.adopt(sourceDrift, drift[0], true)
		} else if !r.store.Current(source) {
			r.block(sourceDrift, "the contract and the lock disagree on the source %s; run check", source.ID).SourceID = source.ID
		}
	}
	for _, item := range items {
		for _, failure := range r.store.Verify(item) {
			r.adopt("verification-failed", failure, true)
		}
	}
}

// auditContract reports the contract's own defects. Only those that touch the task block it.
func (r *Result) auditContract() {
	evidence := canon.Map(r.sources, func(s *contract.Source) contract.SourceID { return s.ID })
	for _, f := range r.store.CheckLock() {
		if source := r.store.Source(f.Source); source != nil && source.Local() && source.Status != contract.Deprecated {
			r.adopt(f.Code, f, canon.Has(evidence, f.Source))
		}
	}
	for _, f := range r.store.Pending() {
		r.adopt(f.Code, f, r.owed(f.Item))
	}
	for _, f := range r.store.InvalidOverrides() {
		// A bad override must not hide a mandatory item without a word.
		hides := r.store.Approved(f.Target) != nil && r.candidates[f.Target] == nil && r.owed(f.Target)
		r.adopt(f.Code, f, slices.ContainsFunc(f.ItemIDs(), r.isChosen) || hides)
	}
}

// owed reports whether id is a mandatory item whose scope applies to the task.
func (r *Result) owed(id contract.ItemID) bool {
	item := r.store.Item(id)
	return item != nil && item.Kind.Mandatory() && r.reaches(item.Scope)
}

// auditProject blocks on trouble anywhere in the project.
func (r *Result) auditProject() error {
	r.globalHealth = "clean"
	for _, f := range r.store.Check() {
		code := f.Code
		if strings.HasPrefix(code, "source-") {
			code = sourceDrift
		}
		r.adopt(code, f, f.Blocking())
		r.globalHealth = "attention"
	}
	err := r.auditRegistration()
	if r.health() == Blocked {
		r.globalHealth = "conflict"
	}
	return err
}

func (r *Result) auditTruth(review *truth.Review) {
	if review.Current.ProjectSnapshots != r.store.Snapshots {
		r.block("truth-review-stale", "the truth review was made for another state of the project; run reconcile-truth again")
	}
	items := itemsOf(r.chosen)
	task := truth.Reliance{
		Paths: r.query.Task.Paths, Items: contract.IDs(items), Sources: contract.EvidenceOf(items),
		Subjects: canon.Set(canon.Map(items, func(i *contract.Item) contract.Subject { return i.Subject })),
	}
	for _, open := range review.OpenIssues() {
		if task.TouchedBy(open) {
			r.block("truth-finding-open", "%s is open and concerns this task; resolve it and run reconcile-truth --previous-review", open).ItemIDs = open.ItemIDs
		} else {
			r.add(Attention, "truth-finding-open", "%s is open elsewhere in the project", open)
		}
	}
}
