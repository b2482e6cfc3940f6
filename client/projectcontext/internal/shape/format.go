package shape

import (
	"bytes"
	"regexp"
	"sync"
	"time"
)

// format is a form of string. matches is the fast twin of pattern, which only
// the published schemas use.
type format struct {
	pattern  string
	matches  func([]byte) bool
	code     string
	expected string
}

var formats = map[string]*format{
	"id": {
		`^[a-z0-9]+([.-][a-z0-9]+)*$`, isID, "schema-invalid-id",
		"an id: lowercase letters and digits, in groups joined by one . or -",
	},
	"digest": {`^sha256:[0-9a-f]{64}$`, isDigest, "schema-invalid", "sha256: and 64 lowercase hex digits"},
	"text":   {`\S`, isText, "schema-invalid", "text that is not blank"},
	"reason": {reasonPattern, isReason, "schema-invalid", "a selection reason"},
	"time":   {`^\d{4}-\d\d-\d\d`, isTime, "schema-invalid", "a time such as 2026-01-31T12:00:00Z"},
}

const reasonPattern = `^(mandatory-kind|explicit-item-id|targeted-expansion|complete-baseline|dependency-or-retained-closure|(term|dependency-of):.+)$`

var reasons = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(reasonPattern) })

func isReason(text []byte) bool { return reasons().Match(text) }

func isID(text []byte) bool {
	inGroup := false
	for _, b := range text {
		alphanumeric := b >= 'a' && b <= 'z' || b >= '0' && b <= '9'
		if !alphanumeric && (!inGroup || b != '.' && b != '-') {
			return false
		}
		inGroup = alphanumeric
	}
	return inGroup
}

func isDigest(text []byte) bool {
	digits, prefixed := bytes.CutPrefix(text, []byte("sha256:"))
	return prefixed && len(digits) == 64 && len(bytes.TrimLeft(digits, "0123456789abcdef")) == 0
}

func isText(text []byte) bool { return len(bytes.TrimSpace(text)) > 0 }

func isTime(text []byte) bool {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", time.DateOnly} {
		if _, err := time.Parse(layout, string(text)); err == nil {
			return true
		}
	}
	return false
}
