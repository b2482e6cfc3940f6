// Package shape reads a document's rules from its Go type. The same rules
// check input and generate the published JSON Schema, so the two cannot differ.
//
// A field is required unless its json tag says omitzero. A required pointer may
// be null. Further rules come from a `shape` tag or a Shape method, separated
// by commas:
//
//	id, digest, text, ...   the form of a string; see formats
//	enum=a|b                the allowed strings, numbers or booleans
//	min=N, max=N            bounds on a number, or on a list's length
//	unique, sorted          a list has no repeats; it is also in collation order
//	key                     this field identifies its object in such a list
//	open                    an object may have other fields
//
// On a list, the rules for strings apply to its elements.
package shape

import (
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// JSON Schema's names for the types. anyType allows every value.
const (
	anyType     = ""
	objectType  = "object"
	arrayType   = "array"
	stringType  = "string"
	integerType = "integer"
	numberType  = "number"
	booleanType = "boolean"
)

type rule struct {
	jsonType string
	nullable bool
	format   *format
	enum     []string
	min, max float64

	element        *rule
	unique, sorted bool

	fields []field
	open   bool
}

type field struct {
	*rule
	name          string
	optional, key bool
}

type shaper interface{ Shape() string }

type wrapper interface{ wrapped() reflect.Type }

func compile(t reflect.Type) *rule {
	if t.Kind() == reflect.Pointer {
		r := compile(t.Elem())
		r.nullable = true
		return r
	}
	zero := reflect.Zero(t).Interface()
	if w, ok := zero.(wrapper); ok {
		return compile(w.wrapped())
	}
	r := &rule{min: math.Inf(-1), max: math.Inf(1)}
	switch t.Kind() {
	case reflect.Struct:
		r.jsonType, r.fields = objectType, compileFields(t)
	case reflect.Map:
		r.jsonType, r.open = objectType, true
	case reflect.Slice:
		if t.Elem().Kind() != reflect.Uint8 { // a slice of bytes is raw JSON
			r.jsonType, r.element = arrayType, compile(t.Elem())
			r.element.nullable = false
		}
	case reflect.String:
		r.jsonType = stringType
	case reflect.Int, reflect.Int64:
		r.jsonType = integerType
	case reflect.Float64:
		r.jsonType = numberType
	case reflect.Bool:
		r.jsonType = booleanType
	default:
		panic("no JSON shape for " + t.String())
	}
	if s, ok := zero.(shaper); ok {
		r.apply(s.Shape())
	}
	return r
}

func compileFields(t reflect.Type) []field {
	var fields []field
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case f.Anonymous && name == "":
			fields = append(fields, compileFields(f.Type)...)
		case f.IsExported() && name != "-":
			tag := f.Tag.Get("shape")
			next := field{rule: compile(f.Type), name: name, optional: options == "omitzero"}
			next.key = slices.Contains(strings.Split(tag, ","), "key")
			if next.optional && f.Type.Kind() == reflect.Pointer {
				next.nullable = false
			}
			next.apply(tag)
			fields = append(fields, next)
		}
	}
	return fields
}

func (r *rule) apply(tag string) {
	scalar := r
	if r.element != nil {
		scalar = r.element
	}
	for word := range strings.SplitSeq(tag, ",") {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "", "key":
		case "enum":
			scalar.enum = strings.Split(value, "|")
		case "min":
			r.min, _ = strconv.ParseFloat(value, 64)
		case "max":
			r.max, _ = strconv.ParseFloat(value, 64)
		case "unique":
			r.unique = true
		case "sorted":
			r.unique, r.sorted = true, true
		case "open":
			r.open = true
		default:
			if scalar.format = formats[name]; scalar.format == nil {
				panic("unknown shape rule " + word)
			}
		}
	}
}

// literal is how JSON spells one of r's enum values.
func (r *rule) literal(value string) jsontext.Value {
	if r.jsonType == stringType {
		value = `"` + value + `"`
	}
	return jsontext.Value(value)
}
