package handler

import "github.com/ace-authority/ace/protocol"

// pageBytes bounds the encoded items of a page, so that the whole reply fits in a frame.
const pageBytes = protocol.MaxFrameBytes - 1024

// pager fills a page up to the size of a frame.
type pager[T any] struct {
	protocol.Page[T]
	size int
}

// add reports false if the page is full. The next page then starts at cursor.
func (p *pager[T]) add(item T, cursor uint64) bool {
	encoded, _ := protocol.Encode(item)
	if p.size += len(encoded); p.size > pageBytes && len(p.Items) > 0 {
		p.Next = cursor
		return false
	}
	p.Items = append(p.Items, item)
	return true
}
