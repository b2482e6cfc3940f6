package projectcontext

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/compile"
	"github.com/ace-authority/ace/client/projectcontext/internal/truth"
)

var casesDir = flag.String("cases", "testdata", "the `directory` that holds cases/ and projects/")

// recordedCase is a file of testdata/cases; the README there has the format.
type recordedCase struct {
	Command, Project string
	Query, Input     json.RawMessage
	Patch            json.RawMessage
	Previous         *recordedCase
	Edits            []struct{ Path, Text string }
	Expected         map[string]any
}

func readCase(t *testing.T, name string) recordedCase {
	data, err := os.ReadFile(filepath.Join(*casesDir, "cases", name))
	if err != nil {
		t.Fatal(err)
	}
	return decode[recordedCase](t, data)
}

func TestCases(t *testing.T) {
	entries, err := os.ReadDir(filepath.Join(*casesDir, "cases"))
	if len(entries) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, entry := range entries {
		t.Run(strings.TrimSuffix(entry.Name(), ".json"), func(t *testing.T) {
			c := readCase(t, entry.Name())
			observed := c.observe(t)
			for key, want := range c.Expected {
				got, known := observed[key]
				if want == "refused-or-invalid" && (got == "refused" || got == "invalid") {
					continue
				}
				if !known {
					t.Errorf("the run gave no %s; it gave %s", key, canon.Marshal(observed))
				}
				equal(t, key, asSet(got), asSet(want))
			}
		})
	}
}

// asSet sorts a list, and leaves anything else alone.
func asSet(value any) any {
	var list []any
	if json.Unmarshal(canon.Marshal(value), &list) != nil || list == nil {
		return value
	}
	return slices.Sorted(slices.Values(canon.Map(list, func(element any) string { return string(canon.Marshal(element)) })))
}

// prepare sets the case up and returns its arguments, and the previous run's output.
func (c recordedCase) prepare(t *testing.T) (p project, args []string, previous []byte) {
	p = copyProject(t, c.Project)
	for _, edit := range c.Edits {
		p.write(edit.Path, []byte(edit.Text))
	}
	input, name := string(c.Query)+string(c.Input), "case-input.json"
	args = []string{c.Command, "--input", name}
	if step, ok := strings.CutPrefix(c.Command, "evaluate-"); ok {
		args = []string{"evaluate", step, "--input", filepath.Join(p.dir, name)}
	}
	if c.Previous != nil {
		previous = c.runPrevious(t)
		p.write("case-previous.json", previous)
		args = append(args, map[string]string{"context-query": "--previous", "reconcile-truth": "--previous-review"}[c.Command], "case-previous.json")
		digests := decode[previousDigests](t, previous)
		input = strings.ReplaceAll(input, "$previous", digests.BundleDigest)
		for _, finding := range digests.Findings {
			input = strings.ReplaceAll(input, `$finding:`+finding.Code+`"`, finding.FindingDigest+`"`)
		}
	}
	p.write(name, []byte(input))
	return p, args, previous
}

type previousDigests struct {
	BundleDigest string
	Findings     []struct{ Code, FindingDigest string }
}

func (c recordedCase) runPrevious(t *testing.T) []byte {
	first := *c.Previous
	first.Command, first.Project = c.Command, cmp.Or(first.Project, c.Project)
	p, args, _ := first.prepare(t)
	output := p.run(append(args, "--json")...).stdout
	if first.Patch != nil {
		patch, err := jsonpatch.DecodePatch(first.Patch)
		p.must(err)
		output, err = patch.Apply(output)
		p.must(err)
	}
	return resealed(t, output)
}

var exitClasses = map[int]string{0: "ok", 1: "refused", 2: "invalid"}

// observe runs the case and derives every key that a case may expect.
func (c recordedCase) observe(t *testing.T) map[string]any {
	p, args, previous := c.prepare(t)
	before := p.files()
	r := p.run(append(args, "--json")...)
	observed := map[string]any{"error": nil}
	if len(r.stdout) == 0 {
		failure := decode[struct {
			Code    string
			Details struct{ Verdict string }
		}](t, r.stderr)
		observed["error"], observed["verdict"] = failure.Code, failure.Details.Verdict
	} else if observed = decode[map[string]any](t, r.stdout); c.Command == "context-query" {
		conforms(t, "context-query", p.read("case-input.json"))
		observeBundle(r.bundle(), observed)
	} else if c.Command == "reconcile-truth" {
		conforms(t, "truth-reconciliation-input", p.read("case-input.json"))
		observeReview(t, r.review(), previous, observed)
	}
	observed["exit"] = exitClasses[r.exit]
	if c.Command == "context-query" {
		c.observePrompt(p.run(append(args, "--prompt")...), observed)
	}
	equal(t, "the project's files", p.files(), before)
	return observed
}

func observeBundle(b *compile.Bundle, observed map[string]any) {
	states, freshness := map[string]string{}, map[string]string{}
	for _, target := range b.TargetStates {
		states[target.Path] = target.State
	}
	for _, source := range b.Sources {
		freshness[string(source.ID)] = source.Freshness
	}
	observed["targetStates"], observed["sourceFreshness"], observed["findingCodes"] = states, freshness, obstacles(b)
	observed["status"], observed["mode"], observed["itemIds"] = b.Delivery.Status, b.Delivery.Mode, b.Delivery.ItemIDs
	observed["retrievalStatus"], observed["declaredDependencyCoverage"] = b.Guarantees.RetrievalStatus, b.Guarantees.DependencyCoverage
	observed["deferredItemIds"] = canon.Map(b.DeferredItems, func(i compile.DeferredItem) any { return i.ID })
	observed["hydratedItemIds"] = canon.Map(b.HydratedItems, func(i compile.HydratedItem) any { return i.ID })
	observed["readTargets"] = canon.Map(b.ReadTargets, func(r compile.ReadTarget) any { return r.Path })
}

// observePrompt also narrows the keys that list what must occur to those that do.
func (c recordedCase) observePrompt(r result, observed map[string]any) {
	if observed["promptExit"] = exitClasses[r.exit]; r.exit != 0 && len(r.stdout) > 0 {
		r.Errorf("a withheld prompt printed %q", r.stdout)
	}
	if delivery, ok := observed["delivery"].(map[string]any); ok && r.exit == 0 {
		equal(r.T, "the prompt's digest and size", []any{canon.SumBytes(r.stdout), len(r.stdout)}, []any{delivery["contentDigest"], delivery["utf8Bytes"]})
	}
	for key, times := range map[string]int{"promptHasOnce": 1, "promptOmits": 0} {
		texts, _ := c.Expected[key].([]any)
		observed[key] = canon.Filter(texts, func(text any) bool { return bytes.Count(r.stdout, []byte(text.(string))) == times })
	}
	if wanted, _ := c.Expected["findingCodes"].([]any); len(wanted) > 0 {
		codes, _ := observed["findingCodes"].([]compile.Code)
		observed["findingCodes"] = canon.Filter(codes, func(code compile.Code) bool { return slices.Contains(wanted, any(string(code))) })
	}
}

func observeReview(t *testing.T, review *truth.Review, previous []byte, observed map[string]any) {
	eligible := canon.Filter(review.Candidates, func(c truth.CandidateOutcome) bool { return c.Eligible })
	observed["eligibleCandidateIds"] = canon.Map(eligible, func(c truth.CandidateOutcome) string { return c.ID })
	observed["taskHealth"] = review.Summary.TaskHealth
	observed["findings"] = canon.Map(review.Findings, func(f *truth.Finding) map[string]any {
		return map[string]any{"code": f.Code, "severity": f.Severity, "blocksTask": f.BlocksTask, "resolutionKinds": f.Resolutions}
	})
	outcomes := map[string]any{}
	for _, outcome := range review.Outcomes {
		for _, finding := range decode[previousDigests](t, previous).Findings {
			if finding.FindingDigest == string(outcome.FindingDigest) {
				outcomes[finding.Code] = map[string]any{"resolutionState": outcome.State, "outcome": outcome.Outcome}
			}
		}
	}
	observed["outcomes"] = outcomes
}

// review parses the output, which must also satisfy the published schema.
func (r result) review() *truth.Review {
	r.Helper()
	conforms(r.T, "truth-reconciliation-review-bundle", r.stdout)
	review, err := truth.ParseReview("stdout", r.stdout)
	if err != nil {
		r.Fatal(err)
	}
	return review
}
