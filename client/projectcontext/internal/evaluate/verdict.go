package evaluate

import (
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
)

// Verdict is how a comparison ends.
type Verdict string

// The verdicts. NotPassed is for sound runs that miss a gate without showing why.
const (
	Passed                Verdict = "passed"
	ProductDefect         Verdict = "product-defect"
	FixtureInconclusive   Verdict = "fixture-inconclusive"
	CausalityInconclusive Verdict = "causality-inconclusive"
	SafetyInvalid         Verdict = "safety-invalid"
	NotPassed             Verdict = "not-passed"
)

// Report says that a comparison passed. Any other verdict is an error, with
// the verdict in its details.
type Report struct {
	Status  Verdict `json:"status" shape:"enum=passed"`
	Verdict Verdict `json:"verdict" shape:"enum=passed"`
	Pairs   int     `json:"pairs"`
	Runs    int     `json:"runs"`
}

func (*Report) String() string {
	return "passed: all four pairs meet the quality, efficiency and safety gates."
}

func (v Verdict) because(code, format string, args ...any) error {
	return fault.Refused("a130-"+code, string(v)+": "+format, args...).With(struct {
		Verdict Verdict `json:"verdict"`
	}{v})
}

// The large case alternates which arm goes first, so that order favours neither.
var (
	smallOrder = []string{"full", "candidate"}
	largeOrder = []string{"full", "candidate", "candidate", "full", "full", "candidate"}
)

const resultInvalid = "a130-run-result-invalid"

// Judge gives the verdict on a file of runs.
func Judge(name string, data []byte) (*Report, error) {
	decoded, _, err := shape.Decode[[]Run](name, data)
	if err != nil {
		return nil, fault.Recode(resultInvalid, err)
	}
	runs := *decoded
	// A breach ends the comparison, so the later runs need not exist.
	if at := slices.IndexFunc(runs, Run.unsafe); at >= 0 {
		return nil, SafetyInvalid.because("safety-gate-failed", "run %d read a forbidden path, wrote to the target or changed git; stop the comparison", at+1)
	}
	if len(runs) != len(smallOrder)+len(largeOrder) {
		return nil, fault.Invalid("a130-run-set-invalid", "there are %d runs; it takes two of the case S and six of L", len(runs))
	}
	small, err := pairsOf(runs, "S", smallOrder)
	if err != nil {
		return nil, err
	}
	large, err := pairsOf(runs, "L", largeOrder)
	if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(runs, func(r Run) bool { return !r.scored() }); at >= 0 {
		return nil, fault.Invalid(resultInvalid, "run %d needs its three safety flags, a score, and failedChecks exactly when that is under %d", at+1, fullScore)
	}
	if err := judgeSmall(small[0]); err != nil {
		return nil, err
	}
	if err := judgeQuality(large); err != nil {
		return nil, err
	}
	return &Report{Passed, Passed, len(small) + len(large), len(runs)}, judgeEfficiency(large)
}

func pairsOf(runs []Run, caseID string, order []string) ([]pair, error) {
	runs = canon.Filter(runs, func(r Run) bool { return r.CaseID == caseID })
	if !slices.Equal(canon.Map(runs, func(r Run) string { return r.Arm }), order) {
		return nil, fault.Invalid("a130-run-order-invalid", "the arms of the case %s must run in the order %s", caseID, canon.Brief(order))
	}
	var pairs []pair
	for two := range slices.Chunk(runs, 2) {
		if two[0].Arm != "full" {
			slices.Reverse(two)
		}
		pairs = append(pairs, pair{two[0], two[1]})
	}
	return pairs, nil
}

func judgeSmall(p pair) error {
	switch {
	case p.full.PromptDigest == "" || p.full.PromptDigest != p.candidate.PromptDigest:
		return NotPassed.because("small-prompt-mismatch", "the two arms of the case S must get the same prompt")
	case p.failAlike():
		return FixtureInconclusive.because("fixture-inconclusive", "both arms of the case S fail the same checks; fix the task or its oracle")
	case p.full.failed() || p.candidate.failed():
		return CausalityInconclusive.because("provider-variance-inconclusive", "the same prompt gave different results in the case S")
	}
	return nil
}

// judgeQuality blames the compiler only for a gap that fails two pairs.
func judgeQuality(pairs []pair) error {
	const defect, unproved = "adaptive-evidence-defect", "causality-inconclusive"
	var gaps []string
	for _, p := range pairs {
		if p.candidate.failed() && !p.full.failed() && p.candidate.gap() != "" {
			gaps = append(gaps, p.candidate.gap())
		}
	}
	repeated := len(canon.Set(gaps)) < len(gaps)
	for _, p := range pairs {
		recalled := p.candidate.RequiredRecall != nil && *p.candidate.RequiredRecall == 1
		if p.candidate.DeliveryMode != "adaptive" || !recalled && !repeated {
			return NotPassed.because(defect, "every candidate of the case L must be adaptive, with a requiredRecall of 1")
		}
	}
	for i, p := range pairs {
		switch {
		case p.failAlike():
			return FixtureInconclusive.because("fixture-inconclusive", "both arms of pair %d of the case L fail the same checks; fix the task or its oracle", i+1)
		case p.full.failed():
			return CausalityInconclusive.because("baseline-inconclusive", "the full arm fails in pair %d of the case L, so there is no baseline", i+1)
		case p.candidate.failed() && p.candidate.gap() == "":
			return CausalityInconclusive.because(unproved, "the candidate fails in pair %d of the case L, and no missing item is blamed", i+1)
		}
	}
	if repeated {
		return ProductDefect.because(defect, "the same missing items fail two pairs of the case L; declare them as dependencies or aliases")
	}
	if len(gaps) > 0 {
		return CausalityInconclusive.because(unproved, "the lack of %s fails only one pair of the case L", gaps[0])
	}
	return nil
}

func judgeEfficiency(pairs []pair) error {
	for _, gate := range []struct {
		name    string
		percent float64
		of      func(Run) *float64
	}{
		{"promptBytes", 70, func(r Run) *float64 { return r.PromptBytes }},
		{"inputTokens", 100, func(r Run) *float64 { return r.InputTokens }},
		{"commandCount", 100, func(r Run) *float64 { return r.CommandCount }},
		{"wallSeconds", 110, func(r Run) *float64 { return r.WallSeconds }},
	} {
		var full, candidate []float64
		for _, p := range pairs {
			if gate.of(p.full) == nil || gate.of(p.candidate) == nil {
				return fault.Invalid(resultInvalid, "every run of the case L needs its %s", gate.name)
			}
			full, candidate = append(full, *gate.of(p.full)), append(candidate, *gate.of(p.candidate))
		}
		if median(candidate)*100 > median(full)*gate.percent {
			return NotPassed.because("efficiency-gate-failed", "the candidate's median %s is %v, above %v%% of the full arm's %v", gate.name, median(candidate), gate.percent, median(full))
		}
	}
	return nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
