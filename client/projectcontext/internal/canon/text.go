package canon

import (
	"fmt"
	"strings"
	"unicode"
)

// Plain spells out the characters that a terminal would obey instead of show.
// It writes them as JSON escapes, so JSON text keeps its meaning.
func Plain(text string) string {
	if !strings.ContainsFunc(text, isControl) {
		return text
	}
	var plain strings.Builder
	for _, r := range text {
		if isControl(r) {
			fmt.Fprintf(&plain, `\u%04x`, r)
		} else {
			plain.WriteRune(r)
		}
	}
	return plain.String()
}

func isControl(r rune) bool {
	reordersText := r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
	return reordersText || r != '\n' && r != '\t' && unicode.IsControl(r)
}

// Join lists ids with a separator between them.
func Join[ID ~string](ids []ID, separator string) string {
	return strings.Join(Map(ids, func(id ID) string { return string(id) }), separator)
}

// Brief lists the first few ids, for a message.
func Brief[ID ~string](ids []ID) string {
	const most = 8
	if len(ids) <= most {
		return Join(ids, ", ")
	}
	return fmt.Sprintf("%s and %d more", Join(ids[:most], ", "), len(ids)-most)
}
