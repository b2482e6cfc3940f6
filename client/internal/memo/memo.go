// Package memo keeps the results of work that the tasks of one command share.
package memo

// Map holds one result for each key. The zero value is empty. It is not safe for concurrent use.
type Map[K comparable, V any] struct{ values map[K]V }

// Get returns the value for key, and calls compute if there is none yet. An error is not kept.
func (m *Map[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	if value, isKnown := m.values[key]; isKnown {
		return value, nil
	}
	value, err := compute()
	if err != nil {
		return value, err
	}
	if m.values == nil {
		m.values = map[K]V{}
	}
	m.values[key] = value
	return value, nil
}
