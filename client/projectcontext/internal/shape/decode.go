package shape

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/fault"
)

// Parse returns the canonical form of a document. name says which, in errors.
func Parse(name string, data []byte) (jsontext.Value, error) {
	canonical, err := canon.Compact(data, canon.RefuseDuplicates)
	if err != nil {
		return nil, fault.Invalid("json-invalid", "%s is not valid JSON: %v", name, err)
	}
	return canonical, nil
}

// Decode checks a document against the rules of T and returns it, with its
// canonical form.
func Decode[T any](name string, data []byte) (*T, jsontext.Value, error) {
	canonical, err := Parse(name, data)
	if err != nil {
		return nil, nil, err
	}
	// The two passes are most of a query's time, and neither needs the other.
	checked := make(chan error, 1)
	go func() { checked <- check[T](name, canonical) }()
	document := new(T)
	if err = canon.Unmarshal(canonical, document); err != nil {
		err = fault.Invalid("schema-invalid", "%s: %v", name, err)
	}
	if err := cmp.Or(<-checked, err); err != nil {
		return nil, nil, err
	}
	return document, canonical, nil
}

// DecodeSealed is [Decode] for a document whose field seal holds the digest of
// all its other fields.
func DecodeSealed[T any](name string, data []byte, seal string, stated func(*T) canon.Digest) (*T, error) {
	document, canonical, err := Decode[T](name, data)
	if err == nil && canon.SumWithout(canonical, seal) != stated(document) {
		return nil, fault.Invalid("schema-invalid", "%s does not match its %s, so it was edited; generate it again", name, seal)
	}
	return document, err
}

// Check applies the rules of T to a value that was built in memory, so that
// nothing is written that could not be read back.
func Check[T any](name string, value T) error {
	_, _, err := Decode[T](name, canon.Marshal(value))
	return err
}

func check[T any](name string, canonical jsontext.Value) error {
	r := compile(reflect.TypeFor[T]())
	c := checker{name: name, data: canonical, in: canon.NewDecoder(canonical)}
	_, err := c.value(r)
	if err == nil {
		return nil
	}
	// A document of another version breaks many rules; only the version is worth saying.
	var header struct {
		Version jsontext.Value `json:"schemaVersion"`
	}
	at := slices.IndexFunc(r.fields, func(f field) bool { return f.name == "schemaVersion" })
	if at >= 0 && canon.Unmarshal(canonical, &header) == nil && header.Version != nil {
		if known := r.fields[at].enum; !slices.Contains(known, string(header.Version)) {
			return fault.Invalid("schema-version-unsupported", "%s has schemaVersion %.20s; generate it again as version %s",
				name, header.Version, canon.Join(known, " or "))
		}
	}
	return err
}
