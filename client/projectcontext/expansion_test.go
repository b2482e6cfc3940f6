package projectcontext

import (
	"testing"

	"github.com/ace-authority/ace/client/projectcontext/handoff"
	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/compile"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

func (p project) expand(previous []byte, flags ...string) result {
	return p.run(append([]string{"context-query", "--previous", p.write("previous.json", previous)}, flags...)...)
}

func (r result) handoff() *handoff.Output {
	r.Helper()
	conforms(r.T, "context-handoff", r.stdout)
	out, err := handoff.Parse(r.stdout, r.stderr)
	if err != nil {
		r.Fatal(err)
	}
	return out
}

func newSections(out *handoff.Output) (names []string) {
	for _, section := range out.Sections {
		if section.New && section.ItemID != "" {
			names = append(names, section.ItemID)
		} else if section.New {
			names = append(names, section.Text[:min(len(section.Text), 16)])
		}
	}
	return names
}

func TestHandoffIsThePromptAndAnExpansionMarksWhatIsNew(t *testing.T) {
	p := copyProject(t, "ferry")
	first := p.query("Tidy wording", quote, "--complete-below", "1", "--handoff").exits(0)
	equal(t, "prompt", first.handoff().Prompt(), string(p.query("Tidy wording", quote, "--complete-below", "1", "--prompt").stdout))
	equal(t, "new sections at first", len(newSections(first.handoff())), len(first.handoff().Sections))

	second := p.expand(first.stdout, "--want", "currency", "--handoff").exits(0)
	equal(t, "new sections", newSections(second.handoff()), []string{"## Applies to al", "currency", "rounding-fares", "Source ids: `boa"})
	equal(t, "prompt", second.handoff().Prompt(), string(p.expand(first.stdout, "--want", "currency", "--prompt").stdout))
	equal(t, "task digest", second.handoff().TaskDigest, first.handoff().TaskDigest)

	third := p.expand(second.stdout, "--want", "concession", "--handoff").exits(1).handoff()
	equal(t, "a second expansion", []any{third.Ready, third.Sections, len(third.Reasons), third.Reasons[0].Code}, []any{false, []int{}, 1, "context-query-expansion-depth-exceeded"})
}

func TestAllIsNewAfterAWithheldHandoff(t *testing.T) {
	p := copyProject(t, "ferry")
	first := p.query("Nothing matches", "src/fares", "--complete-below", "1", "--handoff").exits(1)
	equal(t, "reason", first.handoff().Reasons[0].Code, "task-candidate-miss")
	second := p.expand(first.stdout, "--want", first.handoff().Available[0].ID, "--handoff").exits(0).handoff()
	equal(t, "new sections", len(newSections(second)), len(second.Sections))
}

func TestHandoffReportsAnErrorAsAFailure(t *testing.T) {
	r := copyProject(t, "").query("Tidy", ".", "--handoff").exits(2)
	_, err := handoff.Parse(r.stdout, r.stderr)
	equal(t, "code", decode[handoff.Failure](t, canon.Marshal(err)).Code, "file-read-failed")
}

func TestExpansionTakesOnlyWhatThePreviousBundleOffered(t *testing.T) {
	p := copyProject(t, "ferry")
	first := p.query("Tidy wording", quote, adaptive...).exits(0).stdout
	b := p.expand(first, "--want-source", "deck-plan", "--json").exits(0).bundle()
	equal(t, "added", canon.Map(b.HydratedItems, func(i compile.HydratedItem) any { return i.ID }), []string{"deck-height"})
	for _, probe := range [][]string{{"--want", "bicycle-ramp"}, {"--want-subject", "boarding.gates"}, {"--want-source", "timetable-doc"}} {
		p.expand(first, append(probe, "--json")...).blockedBy("expansion-request-unavailable")
	}
	p.expand(first, "--want", "currency", "--max-bytes", "9000", "--json").blockedBy("context-query-budget-shrunk")
	p.expand(first, "--want", "currency", "--max-bytes", "900000", "--json").exits(0)
}

func TestForgedPreviousBundleIsReadableButPassesNothingOn(t *testing.T) {
	p := copyProject(t, "ferry")
	genuine := p.query("Tidy wording", quote, adaptive...).exits(0)
	sibling := p.query("Tidy wording", "src/boarding", "--json").exits(0).bundle().HydratedItems[0]
	for name, forge := range map[string]func(*compile.Bundle){
		"item of a sibling scope": func(b *compile.Bundle) { b.HydratedItems = append([]compile.HydratedItem{sibling}, b.HydratedItems...) },
		"edited statement":        func(b *compile.Bundle) { b.HydratedItems[0].Statement = "Anything goes." },
		"delivered ids":           func(b *compile.Bundle) { b.Delivery.ItemIDs = b.Delivery.ItemIDs[1:] },
		"delivered bytes":         func(b *compile.Bundle) { b.Delivery.Bytes++ },
		"content digest":          func(b *compile.Bundle) { b.Delivery.ContentDigest = &b.TaskDigest },
		"source":                  func(b *compile.Bundle) { b.Sources[0].SourceDigest = b.TaskDigest },
		"finding":                 func(b *compile.Bundle) { b.Findings[0].Severity = compile.Blocked },
		"offer":                   func(b *compile.Bundle) { b.DeferredItems[0].Subject = "boarding.gates" },
	} {
		t.Run(name, func(t *testing.T) {
			p, forged := project{t, p.dir}, genuine.bundle()
			forge(forged)
			document := resealed(t, canon.Marshal(forged))
			_, err := compile.ParseBundle("forged", document)
			p.must(err)
			b := p.expand(document, "--want", "currency", "--json").blockedBy("context-query-previous-item-invalid")
			equal(t, "retained", b.RetainedItemIDs, []string{})
			p.expand(document, "--want", "currency", "--prompt").fails(1, "adaptive-context-delivery-withheld")
		})
	}
}

func TestBothParserAndSchemaRefuseAMalformedPreviousBundle(t *testing.T) {
	p := copyProject(t, "ferry")
	genuine := p.query("Tidy wording", quote, adaptive...).exits(0)
	for name, damage := range map[string]func(*compile.Bundle){
		"earlier version":       func(b *compile.Bundle) { b.SchemaVersion = 1 },
		"ready with no digest":  func(b *compile.Bundle) { b.Delivery.ContentDigest = nil },
		"ready with no bytes":   func(b *compile.Bundle) { b.Delivery.Bytes = 0 },
		"blocked but delivered": func(b *compile.Bundle) { b.TaskHealth = compile.Blocked },
		"unknown finding":       func(b *compile.Bundle) { b.Findings[0].Code = "all-is-well" },
		"unknown reason":        func(b *compile.Bundle) { b.HydratedItems[0].SelectionReasons = []string{"whim"} },
	} {
		t.Run(name, func(t *testing.T) {
			b := genuine.bundle()
			damage(b)
			document := resealed(t, canon.Marshal(b))
			project{t, p.dir}.expand(document, "--want", "currency").fails(2, "adaptive-context-bundle-schema-invalid")
			if validate(t, "adaptive-context-bundle", document) == nil {
				t.Error("the published schema accepts it")
			}
		})
	}
	edited := genuine.bundle()
	edited.Project.Name = "Another"
	p.expand(canon.Pretty(edited), "--want", "currency").fails(2, "does not match its bundleDigest")
}

func TestPreviousItemThatIsNowOverriddenIsNotRetained(t *testing.T) {
	p := copyProject(t, "ferry")
	first := p.query("Tidy wording", quote, adaptive...).exits(0).stdout
	p.edit(func(s *store.Store) {
		narrower := *s.Item("totals-check")
		narrower.ID, narrower.Overrides, narrower.Scope.Path = "totals-fares", []contract.ItemID{"totals-check"}, "src/fares"
		s.Contract.Items = append(s.Contract.Items, &narrower)
	})
	p.expand(first, "--want", "currency", "--json").blockedBy("context-query-previous-item-invalid", "context-query-previous-stale", "contract-baseline-stale")
}
