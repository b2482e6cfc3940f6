package compile

import (
	"iter"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"

	"github.com/ace-authority/ace/client/projectcontext/internal/canon"
	"github.com/ace-authority/ace/client/projectcontext/internal/contract"
)

// script is the class of a character within a term. Any other separates terms.
type script int

const (
	separator script = iota
	letter
	digit
	han
)

func scriptOf(r rune) script {
	switch {
	case r >= 'a' && r <= 'z':
		return letter
	case r >= '0' && r <= '9':
		return digit
	case r >= 0x3400 && r <= 0x9fff:
		return han
	}
	return separator
}

// fold lowercases text and puts a space at each camelCase boundary.
func fold(text string) string {
	var folded strings.Builder
	folded.Grow(len(text) + 8)
	previous := separator
	for _, r := range norm.NFKC.String(text) {
		if r >= 'A' && r <= 'Z' && (previous == letter || previous == digit) {
			folded.WriteByte(' ')
		}
		previous = scriptOf(r)
		folded.WriteRune(unicode.ToLower(r))
		if r == 'İ' { // its lowercase is an i and a combining dot
			folded.WriteByte(' ')
		}
	}
	return folded.String()
}

// Terms calls found for each routing term of text, repeats included. A word that
// mixes letters, digits and Han counts both whole and in its parts.
func Terms(text string, found func(term string)) {
	emit := func(term string) {
		if meaningful(term) {
			found(term)
		}
	}
	for word := range strings.FieldsFuncSeq(fold(text), func(r rune) bool { return scriptOf(r) == separator }) {
		emit(word)
		start, previous := 0, separator
		for at, r := range word {
			if at > 0 && scriptOf(r) != previous {
				emit(word[start:at])
				start = at
			}
			previous = scriptOf(r)
		}
		if start > 0 {
			emit(word[start:])
		}
	}
}

func meaningful(term string) bool {
	switch term {
	case "an", "and", "apply", "change", "for", "in", "of", "on", "project", "rule", "the", "to", "update", "use":
		return false
	}
	const hanBytes = 3
	return len(term) > 1 && (len(term) > hanBytes || term[0] < unicode.MaxASCII)
}

// itemTerms calls found for each term of what an item says. Its kind, scope and
// sources say where it is rather than what it means, so they give none.
func itemTerms(item *contract.Item, aliases []string, found func(term string)) {
	for _, text := range append([]string{string(item.ID), string(item.Subject), item.Statement}, aliases...) {
		Terms(text, found)
	}
	for text := range stringsOf(item.Value) {
		Terms(text, found)
	}
}

// stringsOf yields every string and key of a JSON value.
func stringsOf(value jsontext.Value) iter.Seq[string] {
	return func(yield func(string) bool) {
		in := canon.NewDecoder(value)
		for {
			token, err := in.ReadToken()
			if err != nil || token.Kind() == '"' && !yield(token.String()) {
				return
			}
		}
	}
}
