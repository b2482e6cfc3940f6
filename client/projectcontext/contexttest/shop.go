package contexttest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/shape"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

const roundingStatement = "Billing rounds each refund up to the next cent, in the customer's favour."

// shop is a made-up web shop: a few project-wide rules, and modules that each
// have a document and their own items.
type shop struct {
	contract contract.Contract
	lock     store.SourcesLock
	files    map[string][]byte
}

func newShop(items int) *shop {
	s := &shop{contract: contract.Contract{SchemaVersion: 1}, lock: store.SourcesLock{SchemaVersion: 1}, files: map[string][]byte{}}
	s.contract.Project.Project, s.contract.Project.Root = contract.Project{ID: "shop", Name: "Web shop"}, contract.Root
	s.addCore()
	for n := 0; len(s.contract.Items) < items; n++ {
		s.addRoutine(n)
	}
	contract.Sorted(s.contract.Items)
	slices.SortFunc(s.contract.Sources, func(a, b *contract.Source) int { return cmp.Compare(a.ID, b.ID) })
	return s
}

// add approves an item. It cites its module's document, which it writes if need be.
func (s *shop) add(module, id string, kind contract.Kind, subject, statement, value string) *contract.Item {
	scope := contract.Scope{Kind: contract.PrefixScope, Path: "src/" + module}
	if module == "handbook" {
		scope = contract.Scope{Kind: contract.ProjectScope}
	}
	if path := "docs/" + module + ".md"; s.files[path] == nil {
		s.files[path] = []byte("# " + module + "\n\n" + strings.Repeat("The owners of this part agreed on the items that cite this page.\n", 30))
		digest := canon.SumBytes(s.files[path])
		s.contract.Sources = append(s.contract.Sources, &contract.Source{
			ID: contract.SourceID(module), Kind: contract.FileSource, Locator: contract.Locator{Path: path}, Digest: shape.Some(digest),
		})
		s.lock.Set(contract.SourceID(module), digest)
	}
	item := &contract.Item{
		ID: contract.ItemID(id), Kind: kind, Subject: contract.Subject(subject), Statement: statement, Value: jsontext.Value(value),
		Scope: scope, Status: contract.Approved, Sources: []contract.SourceID{contract.SourceID(module)},
		Approval: &contract.Signature{By: "maintainer", At: "2026-01-05T09:00:00.000Z"},
	}
	s.contract.Items = append(s.contract.Items, item)
	return item
}

// addCore adds what the task needs: a policy, an override, a dependency and an alias.
func (s *shop) addCore() {
	s.add("handbook", "error-codes", contract.Policy, "style.errors", "Every error that reaches a customer carries a stable code.", `{"format":"AREA-000"}`)
	s.add("handbook", "money-rounding", contract.Fact, "money.rounding", "Amounts are rounded half to even.", `"half-even"`)
	s.add("handbook", "retrieval", contract.Policy, "project.context-retrieval", "Approved dependencies and aliases.",
		`{"rules":[{"itemId":"billing-totals-check","requires":["billing-currency"],"aliases":[]},{"itemId":"billing-return-window","requires":[],"aliases":["refunds"]}]}`)
	s.add("billing", "money-rounding-billing", contract.Fact, "money.rounding", roundingStatement, `"ceiling"`).Overrides = []contract.ItemID{"money-rounding"}
	s.add("billing", "billing-totals-check", contract.Validation, "billing.totals", "The lines of an invoice add up to its total.", `{"run":"npm test -- billing"}`)
	s.add("billing", "billing-currency", contract.Fact, "billing.currency", "Amounts are whole cents of one currency.", `{"code":"EUR","digits":2}`)
	s.add("billing", "billing-return-window", contract.Fact, "billing.returns", "Goods may be sent back within thirty days.", `{"days":30}`)
	s.add("billing", "billing-ledger-guide", contract.Reference, "billing.ledger", "The ledger guide explains each account.", `"docs/billing.md"`)
}

var (
	areas   = []string{"catalog", "checkout", "search", "shipping", "accounts", "reviews", "stock", "support"}
	things  = []string{"basket", "coupon", "invoice", "parcel", "session", "address", "voucher", "receipt", "banner", "wishlist", "export"}
	aspects = []string{"timeout", "retry", "cache", "paging", "locale", "audit", "quota"}
	kinds   = []contract.Kind{
		contract.Policy, contract.Fact, contract.Fact, contract.Reference, contract.Fact,
		contract.Validation, contract.Fact, contract.Fact, contract.Reference, contract.Fact,
	}
)

// addRoutine adds the nth everyday item. Modules hold sixty each, billing first,
// and one item in fifty is a fact about the whole project.
func (s *shop) addRoutine(n int) {
	module := "billing"
	if number := n / 60; n%50 == 49 {
		module = "handbook"
	} else if number > 0 {
		module = fmt.Sprintf("%s-%d", areas[number%len(areas)], number)
	}
	thing, aspect, limit := things[n%len(things)], aspects[n%len(aspects)], 5+n%90
	s.add(module, fmt.Sprintf("%s-%s-%s-%d", module, thing, aspect, n), kinds[n%len(kinds)], fmt.Sprintf("%s.%s.%s-%d", module, thing, aspect, n),
		fmt.Sprintf("The %s %s is at most %d, and the owning team must agree before any caller goes beyond it.", thing, aspect, limit),
		fmt.Sprintf(`{"limit":%d,"owner":"team-%s","appliesTo":["%sService","%sWorker"]}`, limit, areas[n%len(areas)], thing, thing))
}
