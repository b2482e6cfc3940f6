package shape

import (
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Nullable is an optional field that may also be null. It remembers which,
// because the two give different digests.
type Nullable[T any] struct {
	Value   *T
	present bool
}

// Some returns a field that holds value.
func Some[T any](value T) Nullable[T] { return Nullable[T]{Value: &value, present: true} }

// Null returns a field that is present and null.
func Null[T any]() Nullable[T] { return Nullable[T]{present: true} }

// Get returns the value, or the zero value if there is none.
func (n Nullable[T]) Get() (value T) {
	if n.Value != nil {
		return *n.Value
	}
	return value
}

// IsZero reports whether the field is absent.
func (n Nullable[T]) IsZero() bool { return !n.present }

// MarshalJSONTo writes the value or null.
func (n Nullable[T]) MarshalJSONTo(out *jsontext.Encoder) error {
	return json.MarshalEncode(out, n.Value)
}

// UnmarshalJSONFrom reads the value or null.
func (n *Nullable[T]) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	n.present = true
	return json.UnmarshalDecode(in, &n.Value)
}

func (Nullable[T]) wrapped() reflect.Type { return reflect.TypeFor[*T]() }
