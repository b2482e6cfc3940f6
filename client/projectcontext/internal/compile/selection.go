package compile

import (
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/store"
)

// selection decides which items a query gets. It reads only the contract, so
// it can be replayed to check a previous bundle.
type selection struct {
	findings
	store *store.Store
	query *Query
	rules profile

	views      []*view
	viewAt     []*view // by position in the task's paths
	candidates map[contract.ItemID]*candidate
	applicable []*candidate // in id order
	conflicted bool

	mode   Mode
	chosen []*candidate // in id order
	bytes  int          // of the prompt for chosen
}

func newSelection(s *store.Store, q *Query, rules profile) *selection {
	sel := &selection{store: s, query: q, rules: rules, candidates: map[contract.ItemID]*candidate{}}
	sel.locate()
	return sel
}

func (s *selection) choose() {
	for _, c := range s.applicable {
		if c.Kind.Mandatory() {
			c.reasons = append(c.reasons, "mandatory-kind")
		}
		if s.query.Level == Complete {
			c.reasons = append(c.reasons, "complete-baseline")
		}
	}
	for _, id := range s.query.Task.ItemIDs {
		s.request(id)
	}
	if s.query.Level == Initial {
		s.matchTerms()
	}
	s.closeDependencies()
	s.chooseMode()
	s.checkDependencies()
}

func (s *selection) request(id contract.ItemID) {
	if c := s.candidates[id]; c != nil {
		c.reasons = append(c.reasons, "explicit-item-id")
		return
	}
	item := s.store.Approved(id)
	if item == nil {
		s.block("requested-item-unavailable", "%s is not an approved item; leave it out, or approve it", id).ItemID = id
	} else if overriders := s.applicableOverriders(item); len(overriders) > 0 {
		s.block(notEffective, "%s is overridden here; ask for %s instead", id, canon.Brief(overriders)).ItemID = id
	} else {
		s.block(outOfScope, "%s applies to none of the task's paths; leave it out, or add a path in its scope", id).ItemID = id
	}
}

func (s *selection) applicableOverriders(item *contract.Item) []contract.ItemID {
	var ids []contract.ItemID
	for overrider := range s.store.Overriders(item) {
		if s.candidates[overrider.ID] != nil {
			ids = append(ids, overrider.ID)
		}
	}
	return canon.Set(ids)
}

func (s *selection) matchTerms() {
	wanted := map[string]bool{}
	for _, text := range append([]string{s.query.Task.Text}, s.query.Task.Topics...) {
		Terms(text, func(term string) { wanted[term] = true })
	}
	for _, c := range s.applicable {
		if !c.Kind.Mandatory() {
			itemTerms(c.Item, s.rules[c.ID].Aliases, func(term string) {
				if wanted[term] {
					c.reasons = append(c.reasons, "term:"+term)
				}
			})
		}
	}
}

// eachDependency visits what stands for each item that c requires, at every
// view that holds c. standIn is nil where nothing does.
func (s *selection) eachDependency(c *candidate, visit func(v *view, required contract.ItemID, standIn *contract.Item)) {
	for _, required := range s.rules[c.ID].Requires {
		for _, v := range s.views {
			if v.holds(c.Item) {
				visit(v, required, v.resolve(s.store.Index, required))
			}
		}
	}
}

func (s *selection) closeDependencies() {
	for queue := canon.Filter(s.applicable, (*candidate).selected); len(queue) > 0; queue = queue[1:] {
		s.eachDependency(queue[0], func(_ *view, _ contract.ItemID, standIn *contract.Item) {
			if standIn == nil {
				return
			}
			dependency := s.candidates[standIn.ID]
			if !dependency.selected() {
				queue = append(queue, dependency)
			}
			dependency.reasons = append(dependency.reasons, "dependency-of:"+string(queue[0].ID))
		})
	}
}

// chooseMode prefers everything to a selection, unless that is too large and
// the selection saves something. Nothing is ever trimmed to fit.
func (s *selection) chooseMode() {
	budget := s.query.Budget.Delivery
	s.mode, s.chosen = ModeAdaptive, canon.Filter(s.applicable, (*candidate).selected)
	s.bytes = s.measure(s.chosen)
	all := s.measure(s.applicable)
	if s.conflicted {
		all = 0 // there is no prompt to weigh, and the audit should show every rival
	}
	if s.query.Level == Complete || all <= budget.CompleteBelow || s.bytes >= all && all <= budget.Max {
		s.mode, s.chosen, s.bytes = ModeComplete, s.applicable, all
	}
	for _, c := range s.chosen {
		if !c.selected() {
			c.reasons = []string{"complete-baseline"}
		}
	}
}

// checkDependencies runs on the final set, which complete mode may have enlarged.
func (s *selection) checkDependencies() {
	for _, c := range s.chosen {
		s.eachDependency(c, func(v *view, id contract.ItemID, standIn *contract.Item) {
			var problem string
			switch required := s.store.Item(id); {
			case required.Status != contract.Approved:
				problem = "is " + string(required.Status) + "; approve it, or revise the retrieval profile"
			case !required.Scope.Contains(c.Scope):
				problem = "does not cover its scope; widen that item, or revise the retrieval profile"
			case standIn == nil:
				problem = "has no single effective override at " + v.path + "; make one override the others"
			default:
				return
			}
			missing := s.block(dependencyMissing, "%s requires %s, which %s", c.ID, id, problem)
			missing.ItemID, missing.RequiredItemID, missing.Path = c.ID, id, v.path
		})
	}
}

func (s *selection) isChosen(id contract.ItemID) bool {
	c := s.candidates[id]
	return c != nil && c.selected()
}

func (s *selection) deferred() []*candidate {
	return slices.DeleteFunc(slices.Clone(s.applicable), (*candidate).selected)
}

func itemsOf(candidates []*candidate) []*contract.Item {
	return canon.Map(candidates, func(c *candidate) *contract.Item { return c.Item })
}
