package contract

import (
	"cmp"
	"slices"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
)

// Index answers questions about a contract without scanning it.
type Index struct {
	// Items holds every item in id order.
	Items []*Item

	items      map[ItemID]*Item
	sources    map[SourceID]*Source
	byScope    map[Scope][]*Item  // approved items only
	overriders map[ItemID][]*Item // approved items only
}

// NewIndex indexes c as it is now.
func NewIndex(c *Contract) *Index {
	x := &Index{
		Items:      Sorted(slices.Clone(c.Items)),
		items:      make(map[ItemID]*Item, len(c.Items)),
		sources:    make(map[SourceID]*Source, len(c.Sources)),
		byScope:    map[Scope][]*Item{},
		overriders: map[ItemID][]*Item{},
	}
	for _, source := range c.Sources {
		x.sources[source.ID] = source
	}
	for _, item := range x.Items {
		x.items[item.ID] = item
		if item.Status == Approved {
			x.byScope[item.Scope.Key()] = append(x.byScope[item.Scope.Key()], item)
			for _, id := range item.Overrides {
				x.overriders[id] = append(x.overriders[id], item)
			}
		}
	}
	return x
}

// Sorted puts items in id order, in place.
func Sorted(items []*Item) []*Item {
	slices.SortFunc(items, func(a, b *Item) int { return cmp.Compare(a.ID, b.ID) })
	return items
}

// Item returns the item of any status with that id, or nil.
func (x *Index) Item(id ItemID) *Item { return x.items[id] }

// Approved returns the approved item with that id, or nil.
func (x *Index) Approved(id ItemID) *Item {
	if item := x.items[id]; item != nil && item.Status == Approved {
		return item
	}
	return nil
}

// Source returns the source with that id, or nil.
func (x *Index) Source(id SourceID) *Source { return x.sources[id] }

// Policies returns the approved policies on a subject.
func (x *Index) Policies(subject Subject) []*Item {
	return canon.Filter(x.Items, func(i *Item) bool { return i.Subject == subject && i.Kind == Policy && i.Status == Approved })
}

// Overridden returns the approved items that any of items overrides, directly
// or through a chain.
func (x *Index) Overridden(items ...*Item) map[*Item]bool { return reach(items, x.directlyOverridden) }

// MaxOverridden bounds how many items one item may override, directly or through
// a chain. Checking a chain for conflicts takes the square of its length.
const MaxOverridden = 256

// CheckLimits refuses a contract with a longer chain of overrides.
func (x *Index) CheckLimits() error {
	for _, item := range x.overriding() {
		if len(x.Overridden(item)) > MaxOverridden {
			return fault.Invalid("schema-invalid", "%s overrides more than the limit of %d items; revise items instead of overriding them in turn", item.ID, MaxOverridden)
		}
	}
	return nil
}

// Overriders returns the approved items that override any of items, directly
// or through a chain.
func (x *Index) Overriders(items ...*Item) map[*Item]bool {
	return reach(items, func(item *Item) []*Item { return x.overriders[item.ID] })
}

func (x *Index) directlyOverridden(item *Item) []*Item {
	return slices.DeleteFunc(canon.Map(item.Overrides, x.Approved), func(i *Item) bool { return i == nil })
}

func reach(from []*Item, next func(*Item) []*Item) map[*Item]bool {
	reached := map[*Item]bool{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		for _, item := range next(queue[0]) {
			if !reached[item] {
				reached[item] = true
				queue = append(queue, item)
			}
		}
	}
	return reached
}

// Narrowest returns the narrowest scope in use that applies to target. Targets
// that share it have the same effective items.
func (x *Index) Narrowest(target string) Scope {
	narrowest := Scope{Kind: ProjectScope}
	for scope := range (Scope{FileScope, target}).Containers() {
		if x.byScope[scope] != nil {
			narrowest = scope
		}
	}
	return narrowest
}

// Effective returns, in id order, the approved items that hold throughout
// scope and that no other such item overrides.
func (x *Index) Effective(scope Scope) []*Item {
	var applying []*Item
	for container := range scope.Containers() {
		applying = append(applying, x.byScope[container]...)
	}
	overridden := x.Overridden(applying...)
	return Sorted(slices.DeleteFunc(applying, func(i *Item) bool { return overridden[i] }))
}
