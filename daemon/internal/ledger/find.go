package ledger

import "reflect"

// FindValues returns every nonzero T that is reachable from in. It uses reflection, so that it also covers fields that are added later.
func FindValues[T any](in any) (found []T) {
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch {
		case !v.IsValid() || !v.CanInterface() || v.IsZero():
		case v.Type() == reflect.TypeFor[T]():
			found = append(found, v.Interface().(T))
		case v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface:
			walk(v.Elem())
		case v.Kind() == reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				walk(v.Field(i))
			}
		}
	}
	walk(reflect.ValueOf(in))
	return found
}
