package store

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
)

const pointerMissing = "json-pointer-missing"

// node is a JSON value that is split into its children once, however many
// pointers pass through it.
type node struct {
	value    jsontext.Value
	children map[string]*node
}

func (n *node) child(token string) *node {
	if n.children == nil {
		n.children = map[string]*node{}
		var members map[string]jsontext.Value
		var elements []jsontext.Value
		if canon.Unmarshal(n.value, &members) != nil {
			_ = canon.Unmarshal(n.value, &elements) // a scalar has no children
		}
		for name, value := range members {
			n.children[name] = &node{value: value}
		}
		for index, value := range elements {
			n.children[strconv.Itoa(index)] = &node{value: value}
		}
	}
	return n.children[token]
}

// value returns the canonical JSON that a json-pointer source points at.
func (d *Disk) value(source *contract.Source) (jsontext.Value, error) {
	at, err := d.documents.get(source.Path, func() (*node, error) {
		data, err := d.root.read(source.Path)
		if err != nil {
			return nil, err
		}
		document, err := canon.Compact(data, canon.LastDuplicateWins)
		if err != nil {
			return nil, fault.Invalid("json-invalid", "%s is not valid JSON: %v", source.Path, err)
		}
		return &node{value: document}, nil
	})
	if err != nil {
		return nil, err
	}
	for token := range jsontext.Pointer(*source.Pointer).Tokens() {
		if at = at.child(token); at == nil {
			return nil, fault.Invalid(pointerMissing, "%s has no value at %s", source.Path, *source.Pointer)
		}
	}
	return at.value, nil
}
