package contract

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
)

// The codes of findings about the contract itself.
const (
	ApprovalPending = "item-approval-pending"
	OverrideInvalid = "scope-override-invalid"
	OverrideCycle   = "scope-override-cycle"
	Conflict        = "contract-conflict"
)

// Finding is one thing wrong with a project.
type Finding struct {
	Code     string         `json:"code"`
	Message  string         `json:"message"`
	Item     ItemID         `json:"item,omitzero"`
	Target   ItemID         `json:"target,omitzero"`
	Items    []ItemID       `json:"items,omitzero"`
	Subject  Subject        `json:"subject,omitzero"`
	Source   SourceID       `json:"source,omitzero"`
	Path     string         `json:"path,omitzero"`
	Expected jsontext.Value `json:"expected,omitzero"`
	Actual   jsontext.Value `json:"actual,omitzero"`
}

// Blocking is false for findings that concern only generated files.
func (f Finding) Blocking() bool {
	return !strings.HasPrefix(f.Code, "projection-") && !strings.HasPrefix(f.Code, "ai-entry-")
}

// ItemIDs returns every item that the finding names.
func (f Finding) ItemIDs() []ItemID {
	return slices.DeleteFunc(canon.Set(f.Items, []ItemID{f.Item, f.Target}), func(id ItemID) bool { return id == "" })
}

// Pending reports each item that waits for approval.
func (x *Index) Pending() []Finding {
	var findings []Finding
	for _, item := range x.Items {
		if item.Status == Proposed {
			findings = append(findings, Finding{Code: ApprovalPending, Item: item.ID,
				Message: fmt.Sprintf("%s waits for approval; run approve --pending --ids %[1]s, or deprecate it", item.ID)})
		}
	}
	return findings
}

// Inconsistencies reports every conflict and bad override.
func (x *Index) Inconsistencies() []Finding {
	return slices.Concat(x.InvalidOverrides(), x.OverrideLoop(), x.conflicts())
}

func (x *Index) overriding() []*Item {
	return canon.Filter(x.Items, func(i *Item) bool { return i.Status == Approved && len(i.Overrides) > 0 })
}

// InvalidOverrides reports each override of an item that it may not override.
func (x *Index) InvalidOverrides() []Finding {
	return slices.Concat(canon.Map(x.overriding(), x.InvalidOverridesOf)...)
}

// InvalidOverridesOf is [Index.InvalidOverrides] for one item, which need not be in the contract yet.
func (x *Index) InvalidOverridesOf(item *Item) []Finding {
	var findings []Finding
	for _, id := range item.Overrides {
		if problem := overrideProblem(item, x.Approved(id)); problem != "" {
			findings = append(findings, Finding{Code: OverrideInvalid, Item: item.ID, Target: id,
				Message: fmt.Sprintf("%s overrides %s, which %s; revise one of them", item.ID, id, problem)})
		}
	}
	return findings
}

// OverrideLoop reports one loop of overrides, if there is any.
func (x *Index) OverrideLoop() []Finding {
	loop := IDs(Cycle(x.overriding(), x.directlyOverridden))
	if len(loop) == 0 {
		return nil
	}
	return []Finding{{Code: OverrideCycle, Items: canon.Set(loop),
		Message: fmt.Sprintf("%s override one another in a loop; revise one of them", canon.Brief(loop))}}
}

func overrideProblem(item, target *Item) string {
	switch {
	case target == nil:
		return "is not an approved item"
	case target.ID == item.ID:
		return "is the item itself"
	case target.Subject != item.Subject:
		return "has another subject"
	case !target.Scope.Contains(item.Scope):
		return "does not cover its scope"
	}
	return ""
}

// Cycle returns the nodes of one loop that can be reached from roots, or nil.
func Cycle[Node comparable](roots []Node, next func(Node) []Node) []Node {
	var trail []Node
	onTrail := map[Node]bool{} // false once a node is known to lead to no loop
	var visit func(nodes []Node) []Node
	visit = func(nodes []Node) []Node {
		for _, node := range nodes {
			switch open, seen := onTrail[node]; {
			case open:
				return trail[slices.Index(trail, node):]
			case !seen:
				trail, onTrail[node] = append(trail, node), true
				if loop := visit(next(node)); loop != nil {
					return loop
				}
				trail, onTrail[node] = trail[:len(trail)-1], false
			}
		}
		return nil
	}
	return visit(roots)
}

// conflicts reports pairs of approved items that answer one subject
// differently where both hold.
func (x *Index) conflicts() []Finding {
	// A heap of rivals has a pair for every two of them; a few each make the point.
	const mostPerItem = 8
	type place struct {
		subject Subject
		scope   Scope
	}
	places := map[place][]*Item{}
	approved := canon.Filter(x.Items, func(i *Item) bool { return i.Status == Approved })
	for _, item := range approved {
		at := place{item.Subject, item.Scope.Key()}
		places[at] = append(places[at], item)
	}
	var findings []Finding
	for _, item := range approved {
		limit, overridden := len(findings)+mostPerItem, x.Overridden(item)
		for scope := range item.Scope.Containers() {
			for _, rival := range places[place{item.Subject, scope}] {
				if len(findings) == limit || scope == item.Scope.Key() && rival.ID >= item.ID {
					break
				}
				if !bytes.Equal(item.Value, rival.Value) && !overridden[rival] && !x.Overridden(rival)[item] {
					findings = append(findings, ConflictOf([]*Item{item, rival}))
				}
			}
		}
	}
	return findings
}

// ConflictOf reports items that disagree on their subject.
func ConflictOf(rivals []*Item) Finding {
	ids := canon.Set(IDs(rivals))
	return Finding{Code: Conflict, Items: ids, Subject: rivals[0].Subject,
		Message: fmt.Sprintf("%s disagree on %s; deprecate one, or revise it to override the other", canon.Brief(ids), rivals[0].Subject)}
}
