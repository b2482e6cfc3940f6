package shape

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
)

// checker walks canonical JSON beside its rules.
type checker struct {
	name string
	data []byte
	in   *jsontext.Decoder
}

// fail reports a defect in the value that was read last.
func (c *checker) fail(code, format string, args ...any) error {
	where := cmp.Or(string(c.in.StackPointer()), "the top level")
	return fault.Invalid(code, "%s: %.200s %s", c.name, where, fmt.Sprintf(format, args...))
}

var jsonTypes = [256]string{'{': objectType, '[': arrayType, '"': stringType, '0': numberType, 't': booleanType, 'f': booleanType}

// value checks the next value and returns what identifies it within a list.
func (c *checker) value(r *rule) ([]byte, error) {
	kind := c.in.PeekKind()
	found := jsonTypes[kind]
	if found == r.jsonType && (found == objectType || found == arrayType) {
		if _, err := c.in.ReadToken(); err != nil {
			return nil, err
		}
		if found == objectType {
			return c.object(r)
		}
		return nil, c.array(r)
	}
	raw, err := c.in.ReadValue()
	if err != nil || r.jsonType == anyType || kind == 'n' && r.nullable {
		return nil, err
	}
	if found != r.jsonType && (found != numberType || r.jsonType != integerType) {
		return nil, c.fail("schema-invalid", "must be of type %s, not %.40s", r.jsonType, raw)
	}
	end := int(c.in.InputOffset())
	text := c.data[end-len(raw) : end] // raw lasts only until the next read
	if found == stringType {
		text = unquote(text)
	}
	return text, c.scalar(r, text)
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // fails only on a lone surrogate, which it replaces
	return text
}

func (c *checker) scalar(r *rule, text []byte) error {
	if r.enum != nil && !slices.Contains(r.enum, string(text)) {
		return c.fail("schema-invalid-enum", "is %.80q; use one of %s", text, canon.Brief(r.enum))
	}
	if r.format != nil && !r.format.matches(text) {
		return c.fail(r.format.code, "is %.80q; it must be %s", text, r.format.expected)
	}
	if r.jsonType != integerType && r.jsonType != numberType {
		return nil
	}
	number, err := strconv.ParseFloat(string(text), 64)
	if err != nil || r.jsonType == integerType && number != math.Trunc(number) {
		return c.fail("schema-invalid", "must be a whole number, not %s", text)
	}
	return c.bounded(r, "is", number)
}

func (c *checker) bounded(r *rule, verb string, number float64) error {
	switch {
	case number < r.min:
		return c.fail("schema-invalid", "%s %v; the least allowed is %v", verb, number, r.min)
	case number > r.max:
		return c.fail("schema-invalid", "%s %v; the most allowed is %v", verb, number, r.max)
	}
	return nil
}

func (c *checker) object(r *rule) (identity []byte, err error) {
	start := c.in.InputOffset()
	var seen uint64 // a bit per field
	for c.in.PeekKind() != '}' {
		quoted, err := c.in.ReadValue()
		if err != nil {
			return nil, err
		}
		name := quoted[1 : len(quoted)-1]
		at := slices.IndexFunc(r.fields, func(f field) bool { return f.name == string(name) })
		if at < 0 && !r.open {
			return nil, c.fail("schema-unknown-field", "is not a known field; remove it or correct its name")
		}
		if at < 0 {
			if err := c.in.SkipValue(); err != nil {
				return nil, err
			}
			continue
		}
		seen |= 1 << at
		text, err := c.value(r.fields[at].rule)
		if err != nil {
			return nil, err
		}
		if r.fields[at].key {
			identity = text
		}
	}
	if identity == nil {
		identity = c.data[start:c.in.InputOffset()]
	}
	if _, err := c.in.ReadToken(); err != nil {
		return nil, err
	}
	for at, f := range r.fields {
		if !f.optional && seen&(1<<at) == 0 {
			return nil, c.fail("schema-invalid", "lacks the field %q", f.name)
		}
	}
	return identity, nil
}

func (c *checker) array(r *rule) error {
	var previous []byte
	seen, length := map[string]bool{}, 0
	for ; c.in.PeekKind() != ']'; length++ {
		identity, err := c.value(r.element)
		if err != nil {
			return err
		}
		if r.unique && seen[string(identity)] {
			code := "schema-duplicate"
			if r.element.jsonType == objectType {
				code = "schema-duplicate-id"
			}
			return c.fail(code, "repeats %.80q; keep one", identity)
		}
		if r.sorted && length > 0 && outOfOrder(previous, identity) {
			return c.fail("schema-invalid", "is out of order; put %.80q before %.80q", identity, previous)
		}
		if r.unique {
			seen[string(identity)] = true
		}
		previous = identity
	}
	if _, err := c.in.ReadToken(); err != nil {
		return err
	}
	return c.bounded(r, "has length", float64(length))
}

// outOfOrder judges ASCII only: other scripts were sorted by the writer's locale.
func outOfOrder(a, b []byte) bool {
	ascii := utf8.RuneCount(a) == len(a) && utf8.RuneCount(b) == len(b)
	return ascii && canon.Compare(string(a), string(b)) > 0
}
