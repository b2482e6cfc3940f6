package client

import (
	"iter"

	"github.com/ace-authority/ace/protocol"
)

// iteratePages yields the items of the page at start and of every later page. It ends after the first error.
func iteratePages[T any](start protocol.PageRequest, fetchPage func(protocol.PageRequest) (protocol.Page[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for request := start; ; {
			page, err := fetchPage(request)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if request.Cursor = page.Next; page.Next == 0 {
				return
			}
		}
	}
}

// Collect returns the items of list up to its first error. The slice is never nil.
func Collect[T any](list iter.Seq2[T, error]) ([]T, error) {
	items := []T{}
	if list == nil {
		return items, nil
	}
	for item, err := range list {
		if err != nil {
			return items, err
		}
		items = append(items, item)
	}
	return items, nil
}
