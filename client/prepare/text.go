package prepare

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// binaryProbeBytes is the length of the prefix in which git, too, looks for a NUL byte.
const binaryProbeBytes = 8000

// decodeText returns content as UTF-8. The reason is "" if content is unchanged, the conversion that was applied, or
// ReasonBinary if content is not text.
func decodeText(content []byte) (text []byte, reason Reason) {
	text = content
	switch {
	case bytes.HasPrefix(content, []byte("%PDF-")):
		return nil, ReasonBinary
	case utf8.Valid(content):
	case isMostlyUTF8(content):
		text, reason = bytes.ToValidUTF8(content, []byte("\ufffd")), ReasonInvalidBytes
	default:
		// Both decoders replace what they cannot map, so there is no error.
		text, _, _ = transform.Bytes(unicode.BOMOverride(charmap.Windows1252.NewDecoder()), content)
		if reason = ReasonWindows1252; hasUTF16Mark(content) {
			reason = ReasonUTF16
		}
	}
	if hasEarlyNUL(text) || reason != "" && bytes.ContainsFunc(text, isBinaryControl) {
		return nil, ReasonBinary
	}
	return text, reason
}

// isMostlyUTF8 reports whether nine in ten of content's non-ASCII bytes are valid UTF-8, which no other encoding gives.
func isMostlyUTF8(content []byte) bool {
	nonASCIICount := 0
	for _, b := range content {
		if b >= utf8.RuneSelf {
			nonASCIICount++
		}
	}
	return 10*(len(content)-len(bytes.ToValidUTF8(content, nil))) <= nonASCIICount
}

func hasUTF16Mark(content []byte) bool {
	return bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff"))
}

func hasEarlyNUL(content []byte) bool {
	return bytes.IndexByte(content[:min(len(content), binaryProbeBytes)], 0) >= 0
}

// isBinaryControl matches the control characters that text files do not use.
func isBinaryControl(r rune) bool { return r < '\a' || r > '\r' && r < '\x1a' }
