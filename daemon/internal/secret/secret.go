// Package secret finds a scope's secrets in what leaves it. It sees only their
// literal bytes, so it stops accidents and not a worker that encodes them.
package secret

import (
	"bytes"
	"iter"
	"slices"

	"github.com/ace-authority/ace/protocol"
)

const (
	// minLineBytes is what makes one line of a longer secret, such as a key's, a secret too.
	minLineBytes = 20
	// maxPatternBytes bounds the work for each write. A longer secret is searched for in chunks of this size.
	maxPatternBytes = 256
	// prefixMask keeps the last protocol.MinSecretBytes bytes of a rolling window.
	prefixMask = 1<<(8*protocol.MinSecretBytes) - 1
)

// Set is the byte strings to look for. The zero value is empty.
type Set struct {
	// patterns is sorted by value.
	patterns []protocol.Secret
	// prefixFilter is true at the hash of each pattern's first protocol.MinSecretBytes bytes.
	prefixFilter *[1 << 16]bool
}

func hashPrefix(prefix uint64) uint16 { return uint16(prefix * 0x9e3779b97f4a7c15 >> 48) }

func compareValue(pattern protocol.Secret, value []byte) int {
	return bytes.Compare(pattern.Value, value)
}

// NewSet returns the set for secrets. It ignores a value that is shorter than protocol.MinSecretBytes.
func NewSet(secrets []protocol.Secret) Set {
	set := Set{prefixFilter: new([1 << 16]bool)}
	for _, secret := range secrets {
		value := secret.Value
		for end := 0; len(value) >= protocol.MinSecretBytes && end < len(value); {
			end = min(end+maxPatternBytes, len(value))
			chunk := value[max(end-maxPatternBytes, 0):end]
			// A run of one byte, such as a binary file's padding, identifies nothing.
			if len(chunk) < len(value) && bytes.Count(chunk, chunk[:1]) == len(chunk) {
				continue
			}
			var prefix uint64
			for _, b := range chunk[:protocol.MinSecretBytes] {
				prefix = prefix<<8 | uint64(b)
			}
			set.prefixFilter[hashPrefix(prefix)] = true
			set.patterns = append(set.patterns, protocol.Secret{Source: secret.Source, Value: chunk})
		}
	}
	slices.SortStableFunc(set.patterns, func(a, b protocol.Secret) int { return compareValue(a, b.Value) })
	set.patterns = slices.CompactFunc(set.patterns, func(a, b protocol.Secret) bool { return bytes.Equal(a.Value, b.Value) })
	return set
}

// ParseCredentials returns the set for the contents of a slot's credential files.
func ParseCredentials(files ...[]byte) Set {
	const source = "one of the slot's secrets"
	var secrets []protocol.Secret
	for _, file := range files {
		whole := bytes.TrimSpace(bytes.TrimPrefix(file, []byte("\ufeff")))
		secrets = append(secrets, protocol.Secret{Source: source, Value: whole})
		for line := range bytes.Lines(whole) {
			if line = bytes.TrimSpace(line); len(line) >= minLineBytes && !bytes.ContainsRune(line, ' ') {
				secrets = append(secrets, protocol.Secret{Source: source, Value: line})
			}
		}
	}
	return NewSet(secrets)
}

// With returns a set that also has secret.
func (s Set) With(secret protocol.Secret) Set { return NewSet(append(slices.Clip(s.patterns), secret)) }

// IsEmpty reports whether the set has nothing to look for.
func (s Set) IsEmpty() bool { return len(s.patterns) == 0 }

// findPrefix returns the sorted patterns that start with prefix, and any that sort after them.
func (s Set) findPrefix(prefix []byte) []protocol.Secret {
	index, _ := slices.BinarySearchFunc(s.patterns, prefix, compareValue)
	return s.patterns[index:]
}

// findMatches yields the offset and the pattern of each occurrence in text, overlapping ones included.
func (s Set) findMatches(text []byte) iter.Seq2[int, protocol.Secret] {
	return func(yield func(int, protocol.Secret) bool) {
		var window uint64
		for i, b := range text {
			window = (window<<8 | uint64(b)) & prefixMask
			offset := i + 1 - protocol.MinSecretBytes
			if !s.prefixFilter[hashPrefix(window)] || offset < 0 {
				continue
			}
			prefix := text[offset : i+1]
			for _, pattern := range s.findPrefix(prefix) {
				if !bytes.HasPrefix(pattern.Value, prefix) {
					break
				}
				if bytes.HasPrefix(text[offset:], pattern.Value) && !yield(offset, pattern) {
					return
				}
			}
		}
	}
}

// countPendingBytes returns the length of the longest suffix of text that is a proper prefix of a pattern.
func (s Set) countPendingBytes(text []byte) int {
	for length := min(maxPatternBytes-1, len(text)); length > 0; length-- {
		suffix := text[len(text)-length:]
		patterns := s.findPrefix(suffix)
		if len(patterns) > 0 && bytes.Equal(patterns[0].Value, suffix) {
			patterns = patterns[1:]
		}
		if len(patterns) > 0 && bytes.HasPrefix(patterns[0].Value, suffix) {
			return length
		}
	}
	return 0
}
