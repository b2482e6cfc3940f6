package truth

import (
	"cmp"
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
)

// Affected is what a finding is about. Its lists are sorted sets.
type Affected struct {
	SourceIDs []contract.SourceID `json:"affectedSourceIds" shape:"sorted"`
	ItemIDs   []contract.ItemID   `json:"affectedItemIds" shape:"sorted"`
	Subjects  []contract.Subject  `json:"affectedSubjects" shape:"sorted"`
	Scopes    []contract.Scope    `json:"affectedScopes" shape:"unique"`
}

func union(parts ...Affected) Affected {
	var all Affected
	for _, part := range parts {
		all.SourceIDs, all.ItemIDs = append(all.SourceIDs, part.SourceIDs...), append(all.ItemIDs, part.ItemIDs...)
		all.Subjects, all.Scopes = append(all.Subjects, part.Subjects...), append(all.Scopes, canon.Map(part.Scopes, contract.Scope.Key)...)
	}
	slices.SortFunc(all.Scopes, func(a, b contract.Scope) int { return canon.Compare(a.String(), b.String()) })
	return Affected{canon.Set(all.SourceIDs), canon.Set(all.ItemIDs), canon.Set(all.Subjects), slices.Compact(all.Scopes)}
}

func ofItem(id contract.ItemID, subject contract.Subject, scope contract.Scope, sources []contract.SourceID) Affected {
	return Affected{sources, []contract.ItemID{id}, []contract.Subject{subject}, []contract.Scope{scope}}
}

// appliesTo reports whether one of the scopes covers one of the paths.
func (a Affected) appliesTo(paths []string) bool {
	return slices.ContainsFunc(a.Scopes, func(scope contract.Scope) bool { return slices.ContainsFunc(paths, scope.Applies) })
}

// Mismatch holds the two values that a finding found to differ, where there are any.
type Mismatch struct {
	ExpectedDigest *canon.Digest `json:"expectedDigest"`
	ActualDigest   *canon.Digest `json:"actualDigest"`
	ExpectedLabel  *string       `json:"expectedLabel"`
	ActualLabel    *string       `json:"actualLabel"`
}

func mismatch(expected, actual canon.Digest) Mismatch {
	orNull := func(digest canon.Digest) *canon.Digest {
		if digest == "" {
			return nil
		}
		return &digest
	}
	return Mismatch{ExpectedDigest: orNull(expected), ActualDigest: orNull(actual)}
}

// Facts is the part of a finding that its digest covers.
type Facts struct {
	Affected
	Code       string   `json:"code" shape:"id"`
	Severity   Severity `json:"severity"`
	Baseline   Mismatch `json:"baseline"`
	BlocksTask bool     `json:"blocksTask"`
}

// Finding is something that a person or a host must settle.
type Finding struct {
	Facts
	Digest      canon.Digest       `json:"findingDigest"`
	Resolutions []Resolution       `json:"resolutionKinds" shape:"sorted,min=1"`
	Contract    ResolutionContract `json:"resolutionContract"`
	Previews    []Action           `json:"recoveryPreviews"`
	HumanRoles  []string           `json:"humanRoles" shape:"id"`
	ValidateBy  []string           `json:"validateAfterResolution" shape:"id"`

	BlocksExistingDelivery bool `json:"blocksExistingDelivery" shape:"enum=false"`
	Recompute              bool `json:"recomputeFromCurrentBaseline" shape:"enum=true"`
}

// cause is equal for findings that say the same about the same things.
func (f *Finding) cause() canon.Digest { return canon.Sum([]any{f.Code, f.Affected}) }

// report adds a finding, with the ways in which it can be closed.
func (r *reconciler) report(facts Facts, resolutions ...Resolution) {
	facts.Affected = union(facts.Affected)
	f := &Finding{
		Facts: facts, Digest: canon.Sum(facts), Resolutions: canon.Set(resolutions), Recompute: true,
		HumanRoles: rolesFor(resolutions), ValidateBy: []string{"check", "reconcile-truth", "status"},
	}
	if slices.Contains(resolutions, refreshEvidence) {
		f.ValidateBy = []string{"host-verification", "reconcile-truth"}
	}
	f.Contract = r.contractFor(f)
	f.Previews = f.Contract.NextActions
	r.review.Findings = append(r.review.Findings, f)
}

// reportBlocker adds a finding that blocks every task.
func (r *reconciler) reportBlocker(code string, affected Affected, baseline Mismatch, resolution Resolution) {
	r.report(Facts{affected, code, blocked, baseline, true}, resolution)
}

func compareFindings(a, b *Finding) int {
	return cmp.Or(cmp.Compare(a.Code, b.Code), slices.Compare(a.SourceIDs, b.SourceIDs), slices.Compare(a.ItemIDs, b.ItemIDs),
		slices.Compare(a.Subjects, b.Subjects), cmp.Compare(a.Digest, b.Digest))
}
