package shape

import (
	"math"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
)

// Schema is the part of JSON Schema 2020-12 that the rules need.
type Schema struct {
	Dialect              string             `json:"$schema,omitzero"`
	Title                string             `json:"title,omitzero"`
	Description          string             `json:"description,omitzero"`
	Type                 string             `json:"type,omitzero"`
	AnyOf                []*Schema          `json:"anyOf,omitzero"`
	Enum                 []jsontext.Value   `json:"enum,omitempty"`
	Pattern              string             `json:"pattern,omitzero"`
	Minimum              *float64           `json:"minimum,omitzero"`
	Maximum              *float64           `json:"maximum,omitzero"`
	Items                *Schema            `json:"items,omitzero"`
	MinItems             *float64           `json:"minItems,omitzero"`
	MaxItems             *float64           `json:"maxItems,omitzero"`
	UniqueItems          bool               `json:"uniqueItems,omitzero"`
	Properties           map[string]*Schema `json:"properties,omitzero"`
	Required             []string           `json:"required,omitzero"`
	AdditionalProperties *bool              `json:"additionalProperties,omitzero"`
}

// Variants is a document whose fields depend on one another. It returns JSON
// Schemas of which one must hold as well as the rules.
type Variants interface{ Variants() string }

// SchemaOf returns the JSON Schema of T.
func SchemaOf[T any](title string) *Schema {
	schema := compile(reflect.TypeFor[T]()).schema()
	schema.Dialect, schema.Title = "https://json-schema.org/draft/2020-12/schema", title
	if document, ok := any(new(T)).(Variants); ok {
		if err := canon.Unmarshal(jsontext.Value(document.Variants()), &schema.AnyOf); err != nil {
			panic(err)
		}
	}
	return schema
}

func (r *rule) schema() *Schema {
	s := &Schema{Type: r.jsonType, Enum: canon.Map(r.enum, r.literal), UniqueItems: r.unique}
	if r.format != nil {
		s.Pattern = r.format.pattern
	}
	switch r.jsonType {
	case anyType:
		s.Description = "Any JSON value."
	case integerType, numberType:
		s.Minimum, s.Maximum = finite(r.min), finite(r.max)
	case arrayType:
		s.Items, s.MinItems, s.MaxItems = r.element.schema(), finite(r.min), finite(r.max)
		if r.sorted {
			s.Description = "In collation order."
		}
	case objectType:
		s.Properties, s.AdditionalProperties = map[string]*Schema{}, &r.open
		for _, f := range r.fields {
			s.Properties[f.name] = f.schema()
			if !f.optional {
				s.Required = append(s.Required, f.name)
			}
		}
	}
	if r.nullable {
		return &Schema{AnyOf: []*Schema{s, {Type: "null"}}}
	}
	return s
}

func finite(bound float64) *float64 {
	if math.IsInf(bound, 0) {
		return nil
	}
	return &bound
}
