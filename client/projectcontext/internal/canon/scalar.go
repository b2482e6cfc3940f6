package canon

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// appendScalar writes a valid JSON scalar as ECMAScript would.
func appendScalar(out []byte, raw jsontext.Value) ([]byte, error) {
	switch kind := raw.Kind(); {
	case kind == '0':
		number, err := strconv.ParseFloat(string(raw), 64)
		if err != nil {
			return nil, fmt.Errorf("the number %.40s is too large", raw)
		}
		if number == 0 {
			return append(out, '0'), nil
		}
		return jsontext.AppendFloat(out, number, 64), nil
	case kind == '"' && bytes.IndexByte(raw, '\\') >= 0:
		return appendUnits(out, codeUnits(raw)), nil
	}
	return append(out, raw...), nil
}

// The characters that have a one-letter escape, and those letters.
const escaped, escapeLetters = "\"\\\b\f\n\r\t/", `"\bfnrt/`

// codeUnits decodes a valid JSON string to UTF-16, which can hold a lone surrogate.
func codeUnits(quoted []byte) []uint16 {
	units := make([]uint16, 0, len(quoted))
	for text := quoted[1 : len(quoted)-1]; len(text) > 0; {
		switch r, size := utf8.DecodeRune(text); {
		case r != '\\':
			units, text = utf16.AppendRune(units, r), text[size:]
		case text[1] == 'u':
			unit, _ := strconv.ParseUint(string(text[2:6]), 16, 16)
			units, text = append(units, uint16(unit)), text[6:]
		default:
			units, text = append(units, uint16(escaped[bytes.IndexByte([]byte(escapeLetters), text[1])])), text[2:]
		}
	}
	return units
}

func appendUnits(out []byte, units []uint16) []byte {
	out = append(out, '"')
	for i := 0; i < len(units); i++ {
		r := rune(units[i])
		if i+1 < len(units) {
			if pair := utf16.DecodeRune(r, rune(units[i+1])); pair != utf8.RuneError {
				r, i = pair, i+1
			}
		}
		switch letter := bytes.IndexRune([]byte(escaped), r); {
		case letter >= 0 && r != '/':
			out = append(out, '\\', escapeLetters[letter])
		case r < ' ' || utf16.IsSurrogate(r):
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}

// compareKeys orders two quoted keys: array indexes by number, then the rest
// by UTF-16 code unit.
func compareKeys(a, b []byte) int {
	textA, textB := a[1:len(a)-1], b[1:len(b)-1]
	if order := cmp.Compare(arrayIndex(textA), arrayIndex(textB)); order != 0 {
		return order
	}
	if isLiteralASCII(textA) && isLiteralASCII(textB) {
		return bytes.Compare(textA, textB)
	}
	return slices.Compare(codeUnits(a), codeUnits(b))
}

// arrayIndex returns the index that key spells, or a number above every index.
func arrayIndex(key []byte) uint64 {
	if len(key) == 0 || key[0] > '9' || key[0] == '0' && len(key) > 1 {
		return math.MaxUint32
	}
	index, err := strconv.ParseUint(string(key), 10, 32)
	if err != nil {
		return math.MaxUint32
	}
	return index
}

func isLiteralASCII(text []byte) bool {
	for _, b := range text {
		if b >= utf8.RuneSelf || b == '\\' {
			return false
		}
	}
	return true
}
