package projectcontext

import (
	"cmp"
	"slices"
	"testing"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
	"github.com/ace-authority/ace/client/projectcontext/internal/truth"
)

const (
	itemCollision = "truth-item-collision"
	heights       = "src/heights/chart.txt"
)

// dispute is the tide project, with two branches that change its unit of height.
type dispute struct {
	project
	input *truth.Input
}

func newDispute(t *testing.T, class truth.Class) dispute {
	d := dispute{project: copyProject(t, "tide")}
	input, err := truth.ParseInput("case", readCase(t, "truth-defer.json").Previous.Input)
	d.must(err)
	for _, c := range input.Candidates {
		c.ItemChanges[0].Class = cmp.Or(class, c.ItemChanges[0].Class)
	}
	d.input = input
	return d
}

// reconcile also checks that the command changes no file.
func (d dispute) reconcile(flags ...string) result {
	d.Helper()
	d.write("input.json", canon.Pretty(d.input))
	before := d.files()
	r := d.run(append([]string{"reconcile-truth", "--input", "input.json", "--json"}, flags...)...)
	equal(d.T, "the project's files", d.files(), before)
	return r
}

// decide answers one finding of a fresh review, which it saves as review.json.
func (d dispute) decide(code string, kind truth.Resolution) *truth.Decision {
	d.Helper()
	r := d.reconcile()
	d.write("review.json", r.stdout)
	d.input.Attempt = &truth.Attempt{
		PreviousReviewDigest: canon.SumBytes(r.stdout), ProjectStatus: "clean",
		Decisions: []truth.Decision{{FindingDigest: finding(d.T, r.review(), code).Digest, Kind: kind}},
	}
	return &d.input.Attempt.Decisions[0]
}

func (d dispute) recompute() result { return d.reconcile("--previous-review", "review.json") }

func (d dispute) endsAs(state truth.State, outcome string) {
	d.Helper()
	got := d.recompute().review().Outcomes[0]
	equal(d.T, "outcome", []any{got.State, got.Outcome}, []any{state, outcome})
}

// refresh reads the baseline again, as a host does.
func (d dispute) refresh() {
	s := d.load()
	d.input.Current.ProjectSnapshots, d.input.Current.Sources = s.Snapshots, s.SourcesLock.Sources
	d.input.Current.Items = canon.Map(s.Items, func(i *contract.Item) truth.BaselineItem {
		return truth.BaselineItem{ID: i.ID, Digest: i.Digest(), Subject: i.Subject, Kind: i.Kind, Scope: i.Scope}
	})
}

func finding(t *testing.T, review *truth.Review, code string) *truth.Finding {
	t.Helper()
	at := slices.IndexFunc(review.Findings, func(f *truth.Finding) bool { return f.Code == code })
	if at < 0 {
		t.Fatalf("no %s in %s", code, review)
	}
	return review.Findings[at]
}

func TestFindingHasAStableDigestAndItsExactReach(t *testing.T) {
	d := newDispute(t, "")
	first := d.reconcile().exits(1)
	f := finding(t, first.review(), itemCollision)
	// As frontend-project-context 1.8.0 gives it.
	equal(t, "digest", f.Digest, "sha256:911264f7c174dfa451a8f4332b582bcbe9f68ce02a7115a28b5e176fe0f8d1b8")
	equal(t, "reach", []any{f.ItemIDs, f.SourceIDs, f.Scopes[0].Path, len(f.Contract.Criteria)}, []any{[]string{"height-unit"}, []string{"rules"}, "src/heights", 5})

	// The same candidates, in another order and in two files.
	other := *d.input
	other.Candidates, d.input.Candidates = d.input.Candidates[:1], d.input.Candidates[1:]
	d.write("other.json", canon.Pretty(other))
	equal(t, "pooled review", string(d.reconcile("--input", "other.json").stdout), string(first.stdout))
	d.reconcile("--input", "input.json").fails(2, "truth-reconciliation-input-invalid")
}

func TestEachClassOfCollisionNamesAConcreteNextStep(t *testing.T) {
	for class, want := range map[truth.Class][]any{
		"semantic-conflict":  {"needs-human-decision", truth.Action{Kind: "keep-current-baseline", HumanInputs: []string{"decisionRationale"}}},
		"compatible-compose": {"contract-action-required", truth.Action{Kind: "compose-compatible-changes", HumanInputs: []string{"value", "statement", "sourceIds"}}},
		"scope-split":        {"contract-action-required", truth.Action{Kind: "split-scope-or-override", HumanInputs: []string{"scopes", "overrideIds"}}},
		"supersede": {"contract-action-required", truth.Action{Kind: "replace-or-deprecate-source",
			Invocation: &truth.Invocation{Command: "review-source", Args: []string{"--project", ".", "--id", "rules"}}}},
		"implementation-only": {"external-fix-required", truth.Action{Kind: "external-implementation-fix-required",
			External: &truth.ExternalAction{Kind: "fix-implementation-outside-project-context", Paths: []string{"src/heights"}}}},
	} {
		c := finding(t, newDispute(t, class).reconcile().review(), itemCollision).Contract
		equal(t, string(class), []any{c.State, c.NextActions[len(c.NextActions)-1]}, want)
	}
}

func TestDecisionCountsOnlyWithTheReviewThatItAnswers(t *testing.T) {
	for code, damage := range map[string]func(dispute){
		"previous-digest-mismatch": func(d dispute) { d.input.Attempt.PreviousReviewDigest = canon.Sum(0) },
		"previous-scope-mismatch":  func(d dispute) { d.input.Task.Paths = []string{"src"} },
		"finding-unavailable":      func(d dispute) { d.input.Attempt.Decisions[0].FindingDigest = canon.Sum(0) },
		"kind-unavailable":         func(d dispute) { d.input.Attempt.Decisions[0].Kind = "fix-source-and-rerun" },
	} {
		d := newDispute(t, "")
		d.decide(itemCollision, "keep-current-baseline")
		d.reconcile().fails(1, "truth-resolution-previous-required")
		damage(d)
		d.recompute().fails(1, "truth-resolution-"+code)
		d.input.Attempt = nil
		d.recompute().fails(2, "truth-resolution-previous-unexpected")
	}
}

func TestAttemptCannotCarryAnApproval(t *testing.T) {
	d := newDispute(t, "")
	d.decide(itemCollision, "accept-branch-change")
	input := decode[map[string]any](t, canon.Marshal(d.input))
	input["resolutionAttempt"].(map[string]any)["write"] = true
	d.write("granted.json", canon.Pretty(input))
	d.run("reconcile-truth", "--input", "granted.json", "--previous-review", "review.json").fails(2, "truth-reconciliation-input-invalid")
}

func TestCorrectedContractResolvesOnlyOnceItIsApprovedAndTheBaselineIsLive(t *testing.T) {
	d := newDispute(t, "")
	d.decide(itemCollision, "accept-branch-change")
	d.input.Candidates = nil
	d.write("rules.md", []byte("Heights are feet.\n"))
	d.run("accept-source-change", "--id", "rules", "--expected-digest", string(canon.SumBytes(d.read("rules.md"))), "--affected-items", "height-unit", "time-zone", "--write").exits(0)
	d.refresh()
	d.endsAs("revalidation-required", "open")
	d.run("approve", "--pending", "--ids", "height-unit", "time-zone", "--by", "ana", "--write").exits(0)
	d.endsAs("revalidation-required", "open")
	d.refresh()
	d.endsAs("resolved", "resolved")
	d.input.Attempt.ProjectStatus = "attention"
	d.endsAs("revalidation-required", "open")
}

func TestExternalFixNeedsCompletionAndEvidence(t *testing.T) {
	d := newDispute(t, "implementation-only")
	f := finding(t, d.reconcile().review(), itemCollision)
	equal(t, "offer", []any{f.Resolutions, slices.Contains(f.Contract.Evidence, "test-results")}, []any{[]string{"external-implementation-fix-required"}, true})
	decision := d.decide(itemCollision, "external-implementation-fix-required")
	d.input.Candidates = nil
	d.endsAs("external-fix-required", "open")
	decision.ExternalAction = &truth.ExternalWork{Kind: "fix", Completed: true}
	d.endsAs("revalidation-required", "open")
	decision.ExternalAction.EvidenceDigests = []canon.Digest{canon.Sum("tests")}
	d.endsAs("resolved", "resolved")
}

func TestKeepingTheBaselineNeedsEveryCandidateDiscarded(t *testing.T) {
	d := newDispute(t, "")
	d.decide(itemCollision, "keep-current-baseline")
	d.input.Candidates[0].Lifecycle = "withdrawn"
	d.endsAs("revalidation-required", "open")
	d.input.Candidates[1].Lifecycle = "rolled-back"
	d.endsAs("resolved", "rejected")
}

func TestNewBlockerOnTheSameSubjectKeepsAFindingOpen(t *testing.T) {
	d := newDispute(t, "")
	d.decide(itemCollision, "accept-branch-change")
	d.input.Candidates = d.input.Candidates[:1]
	d.endsAs("resolved", "resolved")
	d.input.Candidates[0].ItemChanges[0].ExpectedDigest = canon.Sum("earlier")
	d.endsAs("revalidation-required", "open")
	equal(t, "next", finding(t, d.recompute().exits(1).review(), "truth-candidate-baseline-stale").Contract.State, "revalidation-required")
}

func TestPromotionNeedsCurrentEvidence(t *testing.T) {
	d := newDispute(t, "")
	d.input.Candidates = d.input.Candidates[:1]
	c := &d.input.Candidates[0]
	c.TargetStage = "production"
	finds := func(want ...string) {
		t.Helper()
		equal(t, "findings", canon.Map(d.recompute().review().Findings, func(f *truth.Finding) string { return f.Code }), want)
	}
	const unintegrated = "promotion-integration-verification-required"
	d.decide(unintegrated, "refresh-promotion-evidence")
	c.Evidence = []truth.Evidence{{
		SchemaVersion: 1, Kind: "host-promotion-evidence", TaskID: c.TaskID, Stage: "preproduction", BaseRevision: "1", CandidateRevision: "2", Integration: true,
		Results: []truth.TestResult{{ID: "suite", Status: "skipped"}},
		Tested:  truth.Tested{CodeDigest: canon.Sum("other"), SourceDigest: c.SourceDigest, ArtifactDigest: c.ArtifactDigest, AcceptanceDigest: c.AcceptanceDigest, Snapshots: c.ExpectedSnapshots},
	}}
	finds("promotion-code-snapshot-unbound", unintegrated)
	c.Evidence[0].Results[0].Status = "passed"
	finds("promotion-evidence-stale", unintegrated)
	d.endsAs("revalidation-required", "open")
	c.Evidence[0].EquivalentDigest = c.CodeDigest
	finds()
	d.endsAs("resolved", "resolved")
}

func TestOpenFindingWithholdsOnlyTheTasksThatItConcerns(t *testing.T) {
	d := newDispute(t, "")
	ask := func(r result, path string) result {
		return d.query("Tidy", path, "--json", "--truth-review", d.write("latest.json", r.stdout))
	}
	ask(d.reconcile(), heights).blockedBy("truth-finding-open")
	ask(d.reconcile(), "src/times/clock.txt").exits(0)

	decision := d.decide(itemCollision, "defer-scoped-conflict")
	d.input.Candidates = nil // a deferral stays open even when its finding is gone
	ask(d.recompute(), heights).blockedBy("truth-finding-open")
	ask(d.recompute(), "src/times/clock.txt").exits(0)

	decision.Kind = "keep-current-baseline"
	closed := d.recompute()
	ask(closed, heights).exits(0)
	d.edit(func(s *store.Store) { s.Item("time-zone").Statement = "Times are UTC." })
	ask(closed, heights).blockedBy("truth-review-stale")
}

func TestGlobalFindingBlocksWhenRelatedAndMandatoryOrSevere(t *testing.T) {
	d := newDispute(t, "")
	d.input.Candidates = nil
	for _, c := range []struct {
		path     string
		kind     contract.Kind
		severity truth.Severity
		exit     int
	}{{"src", contract.Policy, "attention", 1}, {"src", contract.Fact, "conflict", 1}, {"src", contract.Fact, "attention", 0}, {"docs", contract.Policy, "blocked", 0}} {
		d.input.GlobalFindings = []truth.GlobalFinding{{
			Code: "lint", Severity: c.severity, ItemKinds: []contract.Kind{c.kind}, Scopes: []contract.Scope{{Kind: "path-prefix", Path: c.path}},
		}}
		finding(t, d.reconcile().exits(c.exit).review(), "lint")
	}
}

func TestLargeContractCanBeReconciled(t *testing.T) {
	d := dispute{generated(t, 300), newDispute(t, "").input}
	d.input.ProjectID, d.input.Candidates = "shop", nil
	d.refresh()
	d.reconcile().exits(0)
}

func TestIdenticalChangesToASourceAreADuplicate(t *testing.T) {
	d := newDispute(t, "")
	for i := range d.input.Candidates {
		d.input.Candidates[i].ItemChanges, d.input.Candidates[i].SourceChanges = nil, []truth.SourceChange{{
			Change:   truth.Change{ExpectedDigest: d.input.Current.Sources[0].Digest, CandidateDigest: canon.Sum("same"), Class: "supersede"},
			SourceID: "rules", Scopes: []contract.Scope{{Kind: "path-prefix", Path: "src/times"}},
		}}
	}
	f := finding(t, d.reconcile().exits(0).review(), "truth-source-collision")
	equal(t, "finding", []any{f.Severity, f.Resolutions}, []any{"attention", []string{"keep-current-baseline"}})
}
