package truth

import (
	"cmp"
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
)

// criteria must all be met before a finding is closed. [reconciler.met] tests them in this order.
var criteria = []string{
	"previous-finding-absent-on-current-baseline",
	"all-related-items-approved-and-effective",
	"all-related-validation-current-and-passing",
	"project-context-impact-closure-clean",
	"no-replacement-blocked-finding-with-same-root-cause",
}

// Outcome is what became of one decision.
type Outcome struct {
	FindingDigest canon.Digest `json:"findingDigest" shape:"key"`
	Kind          Resolution   `json:"resolutionKind"`
	State         State        `json:"resolutionState"`
	Outcome       string       `json:"outcome" shape:"enum=open|deferred|resolved|rejected"`
	CriteriaMet   []string     `json:"completionCriteriaMet" shape:"id,unique"`
	Recomputed    bool         `json:"recomputedFromCurrentBaseline" shape:"enum=true"`
	// StillAffects keeps an open finding's reach once the review no longer lists the finding.
	StillAffects *Affected `json:"stillAffects,omitzero"`
}

// decidedFindings binds each decision to its finding in the previous review.
func decidedFindings(in *Input, previous *Review) ([]*Finding, error) {
	const prefix = "truth-resolution-"
	switch attempt := in.Attempt; {
	case attempt == nil && previous == nil:
		return nil, nil
	case attempt == nil:
		return nil, fault.Invalid(prefix+"previous-unexpected", "--previous-review needs an input with a resolutionAttempt")
	case previous == nil:
		return nil, fault.Refused(prefix+"previous-required", "a resolutionAttempt needs the review that it answers; give it with --previous-review")
	case attempt.PreviousReviewDigest != previous.BundleDigest && attempt.PreviousReviewDigest != previous.fileDigest:
		return nil, fault.Refused(prefix+"previous-digest-mismatch", "previousReviewDigest is neither that review's bundleDigest nor its file's digest; pass the review that was decided on")
	case previous.Project.ID != in.ProjectID || previous.Task.ID != in.Task.ID || !slices.Equal(canon.Collated(previous.Task.Paths), in.Task.Paths):
		return nil, fault.Refused(prefix+"previous-scope-mismatch", "the previous review is for another project, task or paths; start a new review")
	}
	byDigest := map[canon.Digest]*Finding{}
	for _, f := range previous.Findings {
		byDigest[f.Digest] = f
	}
	var decided []*Finding
	for _, decision := range in.Attempt.Decisions {
		f := byDigest[decision.FindingDigest]
		if f == nil {
			return nil, fault.Refused(prefix+"finding-unavailable", "the previous review has no finding %s; copy a findingDigest from it", decision.FindingDigest)
		}
		if !canon.Has(f.Resolutions, decision.Kind) {
			return nil, fault.Refused(prefix+"kind-unavailable", "%s does not offer %s; choose from %s", f.Code, decision.Kind, canon.Brief(f.Resolutions))
		}
		decided = append(decided, f)
	}
	return decided, nil
}

// judge recomputes each decision from the live project, whatever the input claims.
func (r *reconciler) judge(decided []*Finding) {
	if len(decided) == 0 {
		return
	}
	troubles, causes := r.store.Check(), map[canon.Digest]bool{}
	for _, f := range r.review.Findings {
		causes[f.cause()] = true
	}
	promotable := slices.ContainsFunc(r.input.Candidates, func(c Candidate) bool { return !c.Lifecycle.discarded() })
	for i, decision := range r.input.Attempt.Decisions {
		f, work := decided[i], decision.ExternalAction
		o := Outcome{FindingDigest: f.Digest, Kind: decision.Kind, State: needsRevalidation, Outcome: "open", Recomputed: true}
		o.CriteriaMet = r.met(f, !causes[f.cause()], troubles)
		switch external := decision.Kind == fixExternally; {
		case decision.Kind == deferConflict:
			o.State, o.Outcome = deferredOpen, "deferred"
		case external && (work == nil || !work.Completed):
			o.State = needsExternalFix
		case external && len(work.EvidenceDigests) == 0, len(o.CriteriaMet) < len(criteria), decision.Kind == keepCurrent && promotable:
		case decision.Kind == keepCurrent:
			o.State, o.Outcome = resolved, "rejected"
		default:
			o.State, o.Outcome = resolved, "resolved"
		}
		if o.State != resolved {
			o.StillAffects = &f.Affected
		}
		r.review.Outcomes = append(r.review.Outcomes, o)
	}
	slices.SortFunc(r.review.Outcomes, func(a, b Outcome) int { return cmp.Compare(a.FindingDigest, b.FindingDigest) })
}

func (r *reconciler) met(f *Finding, absent bool, troubles []contract.Finding) (met []string) {
	troubles = canon.Filter(troubles, r.closure(f.Affected))
	free := func(codes ...string) bool {
		return !slices.ContainsFunc(troubles, func(t contract.Finding) bool { return slices.Contains(codes, t.Code) })
	}
	replaced := slices.ContainsFunc(r.review.Findings, func(other *Finding) bool {
		return other.Severity == blocked && canon.Meets(f.Subjects, other.Subjects)
	})
	for i, holds := range []bool{
		absent && r.baselineLive,
		free(contract.ApprovalPending, contract.Conflict, contract.OverrideInvalid, contract.OverrideCycle),
		free("verification-failed", "verification-source-incompatible"),
		len(troubles) == 0 && r.input.Attempt.ProjectStatus == "clean",
		!replaced,
	} {
		if holds {
			met = append(met, criteria[i])
		}
	}
	return met
}

// closure returns a test for the project's findings that concern what a truth
// finding affects: its items and subjects, the users of its sources, and the
// evidence of them all. One that names none of these concerns everything.
func (r *reconciler) closure(a Affected) func(contract.Finding) bool {
	items := canon.Filter(r.store.Items, func(item *contract.Item) bool {
		named := canon.Has(a.ItemIDs, item.ID) || canon.Has(a.Subjects, item.Subject) || canon.Meets(a.SourceIDs, item.Evidence())
		return named && item.Status != contract.Deprecated
	})
	ids, sources := contract.IDs(items), canon.Set(a.SourceIDs, contract.EvidenceOf(items))
	return func(trouble contract.Finding) bool {
		// Every generated file goes stale with the contract, and must be published again.
		return len(ids)+len(sources) == 0 || !trouble.Blocking() || canon.Has(sources, trouble.Source) || canon.Meets(ids, trouble.ItemIDs())
	}
}
