package canon

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/collate"
	"golang.org/x/text/language"
)

// A collator keeps state between calls, so each caller borrows one.
var collators = sync.Pool{New: func() any { return collate.New(language.Und) }}

// Compare orders text by the root Unicode collation, whatever the locale.
// For ids this is byte order.
func Compare(a, b string) int {
	collator := collators.Get().(*collate.Collator)
	defer collators.Put(collator)
	return cmp.Or(collator.CompareString(a, b), strings.Compare(a, b))
}

// Collated returns the distinct texts in collation order.
func Collated(texts []string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(texts), Compare))
}

// Set returns the distinct ids of all the lists in order.
func Set[ID ~string](lists ...[]ID) []ID {
	ids := slices.Concat(lists...)
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Has reports whether a list that came from [Set] holds id.
func Has[ID ~string](set []ID, id ID) bool {
	_, found := slices.BinarySearch(set, id)
	return found
}

// Meets reports whether a list that came from [Set] holds any of ids.
func Meets[ID ~string](set, ids []ID) bool {
	return slices.ContainsFunc(ids, func(id ID) bool { return Has(set, id) })
}

// Map converts each element of a list.
func Map[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, element := range list {
		converted[i] = convert(element)
	}
	return converted
}

// Filter returns the elements to keep, leaving list as it is.
func Filter[T any](list []T, keep func(T) bool) []T {
	var kept []T
	for _, element := range list {
		if keep(element) {
			kept = append(kept, element)
		}
	}
	return kept
}
