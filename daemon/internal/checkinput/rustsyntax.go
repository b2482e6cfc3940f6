package checkinput

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// rustToken is a token of Rust source, other than a comment. For an opening delimiter, closer is the index of its match.
type rustToken struct {
	text          string
	start, closer int
}

func (t rustToken) getEnd() int { return t.start + len(t.text) }

// maxRustDepth limits the nesting of delimiters.
const maxRustDepth = 256

// tokenizeRust splits source into words, literals and single punctuation characters.
func tokenizeRust(source string) (tokens []rustToken, _ error) {
	var openers []int
	for offset := 0; offset < len(source); {
		length, isToken := measureRustToken(source[offset:])
		if length < 0 || len(openers) > maxRustDepth {
			return nil, errNotMergeable
		}
		text := source[offset : offset+length]
		switch text {
		case "(", "[", "{":
			openers = append(openers, len(tokens))
		case ")", "]", "}":
			if len(openers) == 0 {
				return nil, errNotMergeable
			}
			tokens[openers[len(openers)-1]].closer, openers = len(tokens), openers[:len(openers)-1]
		}
		if isToken {
			tokens = append(tokens, rustToken{text: text, start: offset})
		}
		offset += length
	}
	if len(openers) > 0 {
		return nil, errNotMergeable
	}
	return tokens, nil
}

// measureRustToken returns the length of the token, comment or space at the start of rest, or -1 if it does not end.
func measureRustToken(rest string) (length int, isToken bool) {
	switch {
	case rest[0] <= ' ':
		return 1, false
	case strings.HasPrefix(rest, "//"):
		line, _, _ := strings.Cut(rest, "\n")
		return len(line), false
	case strings.HasPrefix(rest, "/*"):
		return measureBlockComment(rest), false
	case rest[0] == '"', strings.HasPrefix(rest, `'\`):
		for i := 1; i < len(rest); i++ {
			switch rest[i] {
			case '\\':
				i++
			case rest[0]:
				return i + 1, true
			}
		}
		return -1, true
	case rest[0] == '\'':
		// Without a closing quote, this starts a lifetime.
		if _, size := utf8.DecodeRuneInString(rest[1:]); strings.HasPrefix(rest[1+size:], "'") {
			return size + 2, true
		}
		return 1, true
	}
	for length < len(rest) && isWordByte(rest[length]) {
		length++
	}
	if !slices.Contains([]string{"r", "br", "cr"}, rest[:length]) {
		return max(length, 1), true
	}
	body := strings.TrimLeft(rest[length:], "#")
	if !strings.HasPrefix(body, `"`) {
		return length, true
	}
	terminator := `"` + rest[length:len(rest)-len(body)]
	if _, after, isTerminated := strings.Cut(body[1:], terminator); isTerminated {
		return len(rest) - len(after), true
	}
	return -1, true
}

func isWordByte(b byte) bool {
	return b == '_' || b >= utf8.RuneSelf || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

func measureBlockComment(rest string) int {
	for i, depth := 0, 0; i+1 < len(rest); i++ {
		switch rest[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}
