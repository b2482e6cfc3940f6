package projectcontext

import (
	"testing"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/evaluate"
)

func TestPlanIsReadyOnlyWithEvidenceAndACurrentSignature(t *testing.T) {
	type object = map[string]any
	p := copyProject(t, "tide")
	check := func(oracle object, change func(plan object)) result {
		input := decode[object](t, readCase(t, "eval-plan-signature-stale.json").Input)
		plan := input["plan"].(object)
		plan["cases"] = []object{{"id": "S", "oracle": []object{oracle}, "task": "not signed"}}
		plan["oracleApproval"].(object)["oracleDigest"] = canon.Sum([]object{{"id": "S", "oracle": []object{oracle}}})
		if change != nil {
			change(plan)
		}
		conforms(t, "evaluation-plan", canon.Marshal(input))
		return p.run("evaluate", "plan", "--json", "--input", p.write("plan.json", canon.Marshal(input)))
	}
	file := object{"sourcePath": "rules.md", "truth": "Heights are metres."}
	equal(t, "status", decode[evaluate.Preflight](t, check(file, nil).exits(0).stdout).Status, "ready")
	check(object{"truth": "Only the scorer knows."}, nil).fails(1, "oracle-evidence-missing")
	check(object{"sourcePath": "hidden.md"}, nil).fails(1, "oracle-evidence-missing")
	check(file, func(plan object) { plan["forbiddenPaths"] = []string{"rules.md"} }).fails(1, "oracle-evidence-forbidden")
	check(file, func(plan object) { delete(plan, "oracleApproval") }).fails(1, "oracle-human-approval-missing")
	check(file, func(plan object) { plan["wrapper"] = "another" }).fails(1, "arm-format-mismatch")
}

func TestRunsGetTheVerdictOfTheFirstGateThatTheyMiss(t *testing.T) {
	type runs = []evaluate.Run
	// The runs are S: 0 full, 1 candidate; L: 2 full, 3 and 4 candidate, 5 and 6 full, 7 candidate.
	fail := func(positions ...int) func(runs) runs {
		return func(r runs) runs {
			for _, at := range positions {
				r[at].Score, r[at].FailedChecks = new(7.0), []string{"unit"}
			}
			return r
		}
	}
	with := func(change func(runs)) func(runs) runs { return func(r runs) runs { change(r); return r } }
	blame := &evaluate.Attribution{Kind: "delivery-evidence-gap", ItemIDs: []contract.ItemID{"height-unit"}}
	for name, c := range map[string]struct {
		change        func(runs) runs
		code, verdict string
	}{
		"breach in an unfinished set": {func(r runs) runs { r[2].GitChanged = new(true); return r[:3] }, "safety-gate-failed", "safety-invalid"},
		"unfinished set":              {func(r runs) runs { return r[:6] }, "run-set-invalid", ""},
		"unbalanced order":            {with(func(r runs) { r[4], r[5] = r[5], r[4] }), "run-order-invalid", ""},
		"no score":                    {with(func(r runs) { r[3].Score = nil }), "run-result-invalid", ""},
		"no safety flag":              {with(func(r runs) { r[3].TargetWritten = nil }), "run-result-invalid", ""},
		"no measurement":              {with(func(r runs) { r[6].InputTokens = nil }), "run-result-invalid", ""},
		"unexplained failure":         {with(func(r runs) { r[3].Score = new(7.0) }), "run-result-invalid", ""},
		"small prompts differ":        {with(func(r runs) { r[1].PromptDigest = "other" }), "small-prompt-mismatch", "not-passed"},
		"small arms fail alike":       {fail(0, 1), "fixture-inconclusive", "fixture-inconclusive"},
		"one small arm fails":         {fail(1), "provider-variance-inconclusive", "causality-inconclusive"},
		"large arms fail alike":       {fail(4, 5), "fixture-inconclusive", "fixture-inconclusive"},
		"baseline fails":              {fail(2), "baseline-inconclusive", "causality-inconclusive"},
		"nothing is blamed":           {fail(3, 4), "causality-inconclusive", "causality-inconclusive"},
		"complete posing as adaptive": {with(func(r runs) { r[7].DeliveryMode = "complete" }), "adaptive-evidence-defect", "not-passed"},
		"low recall once":             {with(func(r runs) { r[7].RequiredRecall = new(0.5) }), "adaptive-evidence-defect", "not-passed"},
		"one gap twice": {with(func(r runs) {
			fail(3, 7)(r)
			r[3].Attribution, r[7].Attribution, r[3].RequiredRecall = blame, blame, new(0.5)
		}), "adaptive-evidence-defect", "product-defect"},
		"saves too little": {with(func(r runs) { r[3].PromptBytes, r[4].PromptBytes = new(28001.0), new(28001.0) }), "efficiency-gate-failed", "not-passed"},
		"more tokens":      {with(func(r runs) { r[3].InputTokens, r[4].InputTokens = new(31001.0), new(31001.0) }), "efficiency-gate-failed", "not-passed"},
		"more commands":    {with(func(r runs) { r[3].CommandCount, r[4].CommandCount = new(6.0), new(6.0) }), "efficiency-gate-failed", "not-passed"},
		"slower":           {with(func(r runs) { r[3].WallSeconds, r[4].WallSeconds = new(66.1), new(66.1) }), "efficiency-gate-failed", "not-passed"},
		"at the limits, with one outlier": {with(func(r runs) {
			r[3].WallSeconds, r[4].WallSeconds, r[3].PromptBytes, r[4].PromptBytes = new(66.0), new(999.0), new(28000.0), new(28000.0)
		}), "", "passed"},
	} {
		t.Run(name, func(t *testing.T) {
			p := copyProject(t, "")
			input := canon.Marshal(c.change(decode[runs](t, readCase(t, "eval-passed.json").Input)))
			conforms(t, "evaluation-runs", input)
			r := p.run("evaluate", "runs", "--json", "--input", p.write("runs.json", input))
			if c.code == "" {
				equal(t, "verdict", decode[evaluate.Report](t, r.exits(0).stdout).Verdict, c.verdict)
				return
			}
			failure := decode[struct {
				Code    string
				Details struct{ Verdict string }
			}](t, r.stderr)
			equal(t, "code and verdict", []string{failure.Code, failure.Details.Verdict}, []string{"a130-" + c.code, c.verdict})
		})
	}
}
