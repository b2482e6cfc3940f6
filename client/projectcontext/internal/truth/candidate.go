package truth

import (
	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
)

func (c SourceChange) affected() Affected {
	return Affected{[]contract.SourceID{c.SourceID}, c.ItemIDs, c.Subjects, c.Scopes}
}

func (c ItemChange) affected() Affected { return ofItem(c.ItemID, c.Subject, c.Scope, c.SourceIDs) }

// affected is all that the candidate changes. A source that an item change
// merely cites is not changed.
func (c Candidate) affected() Affected {
	return union(append(canon.Map(c.SourceChanges, SourceChange.affected), canon.Map(c.ItemChanges, func(change ItemChange) Affected {
		return ofItem(change.ItemID, change.Subject, change.Scope, nil)
	})...)...)
}

// admit records a candidate's outcome and reports whether it takes part.
func (r *reconciler) admit(c Candidate) bool {
	outcome := CandidateOutcome{ID: c.ID, Lifecycle: c.Lifecycle, Baseline: "current", Decisions: "authority-free-candidates"}
	stale := r.reportStaleness(c) || !r.baselineLive
	if stale {
		outcome.Baseline = "stale"
	}
	if c.Lifecycle.discarded() {
		outcome.Decisions = "discarded-not-promoted"
		if len(c.DecisionIDs) > 0 {
			r.report(Facts{Affected: Affected{ItemIDs: c.DecisionIDs}, Code: "truth-owner-review-required", Severity: attention}, keepCurrent)
		}
	}
	outcome.Promotion, outcome.Eligible = r.weighEvidence(c), !stale && !c.Lifecycle.discarded()
	r.review.Candidates = append(r.review.Candidates, outcome)
	return outcome.Eligible
}

func (r *reconciler) reportStaleness(c Candidate) (stale bool) {
	compare := func(affected Affected, expected, actual canon.Digest) {
		if expected != actual {
			baseline := mismatch(expected, actual)
			baseline.ExpectedLabel, baseline.ActualLabel, stale = &c.BaseRevision, &r.input.Current.Revision.Revision, true
			r.reportBlocker("truth-candidate-baseline-stale", affected, baseline, fixSource)
		}
	}
	compare(c.affected(), canon.Sum(c.ExpectedSnapshots), canon.Sum(r.input.Current.ProjectSnapshots))
	for _, change := range c.SourceChanges {
		compare(change.affected(), change.ExpectedDigest, r.sourceDigests[change.SourceID])
	}
	for _, change := range c.ItemChanges {
		compare(change.affected(), change.ExpectedDigest, r.itemDigests[change.ItemID])
	}
	return stale
}

func integrated(stage string) bool { return stage == "preproduction" || stage == "production" }

func (r *reconciler) weighEvidence(c Candidate) Promotion {
	promotion := Promotion{Assurance: "host-asserted"}
	var outdated canon.Digest
	for _, e := range c.Evidence {
		switch {
		case !e.countsFor(c):
		case e.currentFor(c):
			promotion.Current++
			promotion.IntegrationVerified = promotion.IntegrationVerified || e.Integration && integrated(e.Stage)
			promotion.LocalQAReusable = promotion.LocalQAReusable || e.Stage == "qa"
		default:
			if promotion.Stale++; outdated == "" {
				outdated = canon.Sum(e.Tested)
			}
		}
	}
	promoting := c.TargetStage != "development"
	if promoting && promotion.Current+promotion.Stale == 0 {
		r.reportBlocker("promotion-code-snapshot-unbound", c.affected(), mismatch("", c.CodeDigest), refreshEvidence)
	}
	if promotion.Stale > 0 {
		r.report(Facts{c.affected(), "promotion-evidence-stale", blocked, mismatch(outdated, canon.Sum(c.tested())), promoting}, refreshEvidence)
	}
	if integrated(c.TargetStage) && !promotion.IntegrationVerified {
		r.reportBlocker("promotion-integration-verification-required", c.affected(), mismatch("", c.ArtifactDigest), refreshEvidence)
	}
	return promotion
}

func (e Evidence) countsFor(c Candidate) bool {
	for _, result := range e.Results {
		if result.Status != "passed" && result.Status != "observed" {
			return false
		}
	}
	return e.TaskID == c.TaskID && len(e.Results) > 0
}

func (c Candidate) tested() Tested {
	return Tested{c.CodeDigest, c.SourceDigest, c.ArtifactDigest, c.AcceptanceDigest, c.ExpectedSnapshots}
}

func (e Evidence) currentFor(c Candidate) bool {
	if e.EquivalentDigest == c.CodeDigest {
		e.CodeDigest = c.CodeDigest
	}
	return e.Tested == c.tested()
}
