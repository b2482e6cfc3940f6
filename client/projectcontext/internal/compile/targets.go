package compile

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
)

// view is the contract as seen from the targets that lie in the same scopes.
type view struct {
	path      string // the first such target
	effective []*contract.Item
	resolved  map[contract.ItemID]*contract.Item
}

func (v *view) holds(item *contract.Item) bool {
	_, found := slices.BinarySearchFunc(v.effective, item.ID, func(i *contract.Item, id contract.ItemID) int { return cmp.Compare(i.ID, id) })
	return found
}

// resolve returns the item that stands for id here: itself, or the one
// effective item that overrides it. It returns nil if there is no such item.
func (v *view) resolve(index *contract.Index, id contract.ItemID) *contract.Item {
	item := index.Approved(id)
	if item == nil || v.holds(item) {
		return item
	}
	if standIn, known := v.resolved[id]; known {
		return standIn
	}
	var standIns []*contract.Item
	for overrider := range index.Overriders(item) {
		if v.holds(overrider) {
			standIns = append(standIns, overrider)
		}
	}
	if v.resolved[id] = nil; len(standIns) == 1 {
		v.resolved[id] = standIns[0]
	}
	return v.resolved[id]
}

// conflicts reports the subjects that have two answers here. Effective items
// never override one another, so any difference in value is a conflict.
func (v *view) conflicts() []contract.Finding {
	answers := map[contract.Subject][]*contract.Item{}
	for _, item := range v.effective {
		answers[item.Subject] = append(answers[item.Subject], item)
	}
	var conflicts []contract.Finding
	for _, item := range v.effective {
		rivals := answers[item.Subject]
		if item == rivals[0] && slices.ContainsFunc(rivals, func(rival *contract.Item) bool { return !bytes.Equal(rival.Value, item.Value) }) {
			conflicts = append(conflicts, contract.ConflictOf(rivals))
		}
	}
	return conflicts
}

// candidate is an item that is effective at one or more targets.
type candidate struct {
	*contract.Item
	views    int      // how many views hold it
	reasons  []string // why it is selected; empty if it is not
	retained bool     // carried over from the previous bundle
	text     string   // its section of the prompt
}

func (c *candidate) selected() bool { return len(c.reasons) > 0 }

// locate works out the effective items at each target. Nothing else can reach
// the prompt, whatever is requested, matched or required.
func (s *selection) locate() {
	byScope := map[contract.Scope]*view{}
	for _, path := range s.query.Task.Paths {
		scope := s.store.Narrowest(path)
		if byScope[scope] == nil {
			byScope[scope] = &view{path, s.store.Effective(scope), map[contract.ItemID]*contract.Item{}}
			s.views = append(s.views, byScope[scope])
		}
		s.viewAt = append(s.viewAt, byScope[scope])
	}
	for _, v := range s.views {
		for _, item := range v.effective {
			if s.candidates[item.ID] == nil {
				s.candidates[item.ID] = &candidate{Item: item, text: renderItem(item)}
				s.applicable = append(s.applicable, s.candidates[item.ID])
			}
			s.candidates[item.ID].views++
		}
		for _, conflict := range v.conflicts() {
			s.adopt(conflict.Code, conflict, true)
			s.conflicted = true
		}
	}
	slices.SortFunc(s.applicable, func(a, b *candidate) int { return cmp.Compare(a.ID, b.ID) })
}

// reaches reports whether a scope applies to any target.
func (s *selection) reaches(scope contract.Scope) bool {
	return slices.ContainsFunc(s.query.Task.Paths, scope.Applies)
}
