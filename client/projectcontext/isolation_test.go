package projectcontext

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/compile"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// Names that are prefixes of one another catch a careless comparison.
var treePaths = []string{"a", "a/b", "a/b/c", "a/bc", "ab", "ab/c"}

// applies and effective restate the rules without the compiler's indexes.
func applies(scope contract.Scope, target string) bool {
	return scope.Kind == "project" || scope.Path == target || scope.Kind == "path-prefix" && strings.HasPrefix(target, scope.Path+"/")
}

func effective(items []*contract.Item, item *contract.Item, target string) bool {
	var overridden func(*contract.Item) bool
	overridden = func(lower *contract.Item) bool {
		return slices.ContainsFunc(items, func(upper *contract.Item) bool {
			return upper.Status == contract.Approved && slices.Contains(upper.Overrides, lower.ID) && (applies(upper.Scope, target) || overridden(upper))
		})
	}
	return item.Status == contract.Approved && applies(item.Scope, target) && !overridden(item)
}

// drawItems returns items with chains of overrides, and a profile whose
// requirements point anywhere.
func drawItems(t *rapid.T, model contract.Item) []*contract.Item {
	var items []*contract.Item
	var rules []string
	for n := range rapid.IntRange(2, 12).Draw(t, "items") {
		item := model
		item.ID, item.Subject = contract.ItemID(fmt.Sprintf("item-%02d", n)), contract.Subject(fmt.Sprintf("subject-%d", n))
		item.Kind = rapid.SampledFrom([]contract.Kind{contract.Fact, contract.Policy, contract.Reference}).Draw(t, "kind")
		item.Statement = fmt.Sprintf("<%s> %s", item.ID, rapid.SampledFrom([]string{"wanted", "other"}).Draw(t, "word"))
		item.Scope = contract.Scope{Kind: rapid.SampledFrom([]string{"project", "path-prefix", "path-prefix", "file"}).Draw(t, "scope")}
		if item.Scope.Kind != "project" {
			item.Scope.Path = rapid.SampledFrom(treePaths).Draw(t, "path")
		}
		if rapid.IntRange(0, 9).Draw(t, "status") == 9 {
			item.Status = contract.Deprecated
		} else if n > 0 {
			earlier := rapid.SampledFrom(items).Draw(t, "earlier")
			if rapid.Bool().Draw(t, "overrides") && earlier.Scope.Contains(item.Scope) {
				item.Subject, item.Overrides = earlier.Subject, []contract.ItemID{earlier.ID}
			} else if rapid.IntRange(0, 3).Draw(t, "requires") == 3 {
				rules = append(rules, fmt.Sprintf(`{"aliases":["wanted"],"itemId":%q,"requires":[%q]}`, item.ID, earlier.ID))
			}
		}
		items = append(items, &item)
	}
	model.ID, model.Subject, model.Scope = "profile", "project.context-retrieval", contract.Scope{Kind: "project"}
	model.Statement, model.Value = "<profile>", []byte(`{"rules":[`+strings.Join(rules, ",")+`]}`)
	return append(items, &model)
}

func TestNoSiblingOrOverriddenItemEverReachesAPrompt(t *testing.T) {
	p := copyProject(t, "tide")
	s := p.load()
	model, prompts := *s.Item("height-unit"), 0
	rapid.Check(t, func(t *rapid.T) {
		items := drawItems(t, model)
		s.Contract.Items = items
		p.write(store.ContractFile, canon.Pretty(s.Contract))
		targets := canon.Collated(rapid.SliceOfN(rapid.SampledFrom(append(treePaths, ".")), 1, 3).Draw(t, "targets"))
		ids := rapid.SampledFrom(canon.Map(items, func(i *contract.Item) string { return string(i.ID) }))
		flags := rapid.SampledFrom([][]string{{}, {"--complete"}, {"--complete-below", "1"}, {"--complete-below", "1", "--item", ids.Draw(t, "asked")}}).Draw(t, "flags")
		judge := func(r result) {
			if r.exit != 0 && len(r.stdout) > 0 || r.exit > 1 {
				t.Fatalf("exit %d with %s%s", r.exit, r.stdout, r.stderr)
			}
			if r.exit == 0 {
				prompts++
				checkPlacement(t, items, targets, string(r.stdout))
			}
		}
		judge(p.query("wanted", strings.Join(targets, " "), append(flags, "--prompt")...))
		first := p.query("wanted", strings.Join(targets, " "), append(flags, "--json")...)
		judge(p.expand(first.stdout, "--prompt", "--want", ids.Draw(t, "probe")))
		for _, offered := range decode[struct{ DeferredItems []compile.ItemHeader }](p.T, first.stdout).DeferredItems {
			judge(p.expand(first.stdout, "--prompt", "--want", string(offered.ID)))
		}
	})
	if prompts == 0 {
		t.Error("no query was ready, so nothing was tested")
	}
}

// checkPlacement demands that each target is told only what is effective there,
// and every mandatory item that is.
func checkPlacement(t *rapid.T, items []*contract.Item, targets []string, prompt string) {
	groups := strings.Split(prompt, "## Applies to ")
	for i, target := range targets {
		told := groups[0] + groups[1] + groups[2+i]
		for _, item := range items {
			times, holds := strings.Count(told, "<"+string(item.ID)+">"), effective(items, item, target)
			if times > 1 || times == 1 && !holds || times == 0 && holds && item.Kind == contract.Policy {
				t.Fatalf("%s is told %s %d times; effective there: %v\n%s", target, item.ID, times, holds, prompt)
			}
		}
	}
}
