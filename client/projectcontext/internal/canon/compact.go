// Package canon defines the canonical JSON, digests and ordering of the
// .project-context formats.
package canon

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth bounds how deeply a document may nest.
const MaxDepth = 256

// Duplicates says what a repeated object key means.
type Duplicates bool

const (
	// RefuseDuplicates suits our own documents, where a repeat is a bad merge.
	RefuseDuplicates Duplicates = false
	// LastDuplicateWins reads other tools' files as ECMAScript does.
	LastDuplicateWins Duplicates = true
)

// Compact returns the canonical form of one JSON text. It differs from
// RFC 8785 in key order and in keeping lone surrogates.
func Compact(data []byte, duplicates Duplicates) (jsontext.Value, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if !utf8.Valid(data) {
		return nil, errors.New("it is not UTF-8; save it as UTF-8")
	}
	c := compactor{in: NewDecoder(data), out: make([]byte, 0, len(data)), duplicates: duplicates, maxDepth: MaxDepth}
	err := c.value()
	if err == nil && len(bytes.TrimLeft(data[c.in.InputOffset():], " \t\r\n")) > 0 {
		err = errors.New("text follows the JSON value")
	}
	if err == nil {
		return c.out, nil
	}
	if errors.Is(err, io.EOF) {
		return nil, errors.New("it is empty")
	}
	offset := c.in.InputOffset()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntax.ByteOffset, syntax.Err
	}
	return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:min(int(offset), len(data))], []byte("\n")), err)
}

// lenient lets lone surrogates through, and leaves duplicate keys to Compact.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// NewDecoder reads the tokens of data without copying it.
func NewDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), lenient...)
}

type compactor struct {
	in         *jsontext.Decoder
	out        []byte
	duplicates Duplicates
	maxDepth   int
	members    []member // of every open object, outermost first
}

// member locates `"key":value` in the output.
type member struct{ start, colon, end int }

func (c *compactor) value() error {
	kind := c.in.PeekKind()
	if kind != '{' && kind != '[' {
		raw, err := c.in.ReadValue()
		if err == nil {
			c.out, err = appendScalar(c.out, raw)
		}
		return err
	}
	if c.in.StackDepth() >= c.maxDepth {
		return fmt.Errorf("it nests deeper than the limit of %d levels", c.maxDepth)
	}
	if _, err := c.in.ReadToken(); err != nil {
		return err
	}
	c.out = append(c.out, byte(kind))
	contents, closer := c.array, byte(']')
	if kind == '{' {
		contents, closer = c.object, '}'
	}
	if err := contents(); err != nil {
		return err
	}
	c.out = append(bytes.TrimSuffix(c.out, []byte(",")), closer)
	_, err := c.in.ReadToken()
	return err
}

func (c *compactor) array() error {
	for c.in.PeekKind() != ']' {
		if err := c.value(); err != nil {
			return err
		}
		c.out = append(c.out, ',')
	}
	return nil
}

func (c *compactor) object() error {
	first, start, ordered := len(c.members), len(c.out), true
	for c.in.PeekKind() != '}' {
		m := member{start: len(c.out)}
		if err := c.value(); err != nil {
			return err
		}
		m.colon = len(c.out)
		c.out = append(c.out, ':')
		if err := c.value(); err != nil {
			return err
		}
		c.out = append(c.out, ',')
		m.end = len(c.out)
		if len(c.members) > first && c.compare(c.members[len(c.members)-1], m) >= 0 {
			ordered = false
		}
		c.members = append(c.members, m)
	}
	members := c.members[first:]
	c.members = c.members[:first]
	if ordered {
		return nil
	}
	return c.reorder(start, members)
}

func (c *compactor) key(m member) []byte { return c.out[m.start:m.colon] }

func (c *compactor) compare(a, b member) int { return compareKeys(c.key(a), c.key(b)) }

func (c *compactor) reorder(start int, members []member) error {
	slices.SortStableFunc(members, c.compare)
	sorted := make([]byte, 0, len(c.out)-start)
	for i, m := range members {
		if i+1 == len(members) || c.compare(m, members[i+1]) != 0 {
			sorted = append(sorted, c.out[m.start:m.end]...)
		} else if c.duplicates == RefuseDuplicates {
			return fmt.Errorf("the object that ends here has the key %.80s twice", c.key(m))
		}
	}
	c.out = append(c.out[:start], sorted...)
	return nil
}
