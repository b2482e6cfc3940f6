package terminal_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/ace-authority/ace/protocol/terminal"
)

func shown(writes ...string) string {
	var out strings.Builder
	w := terminal.NewWriter(&out)
	for _, text := range writes {
		_, _ = w.Write([]byte(text)) // A builder cannot fail.
	}
	_ = w.Close()
	return out.String()
}

func TestOutputStaysReadable(t *testing.T) {
	for _, test := range []struct {
		writes []string
		want   string
	}{
		{nil, ""},
		{[]string{"a\tb\n"}, "a\tb\n"},
		{[]string{"no newline"}, "no newline\n"},
		{[]string{"\x1b[1;32mok\x1b[0m\x1b[K\r\n"}, "ok\n"},
		{[]string{"10%\r20%\n"}, "10%\n20%\n"},
		{[]string{"\x1b[2J\a\n"}, "␛[2J␇\n"},
		{[]string{"\x1b", "[1;3", "2mok\r", "\n"}, "ok\n"},
		{[]string{"cut\x1b[1"}, "cut␛[1\n"},
		{[]string{"caf\xc3", "\xa9\n"}, "café\n"},
	} {
		if got := shown(test.writes...); got != test.want {
			t.Errorf("%q is shown as %q, want %q", test.writes, got, test.want)
		}
	}
}

func TestNothingReachesTheTerminalThatItWouldActOn(t *testing.T) {
	fragment := rapid.SampledFrom([]string{"\x1b", "[", "0", "m", "]", "\a", "\r", "\n", "\t", "\b", "\x7f", "\x9b", "\xc2", "\u009b", "\u202e", "\xe2\x80", "\xae", "a"})
	acts := func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }
	rapid.Check(t, func(t *rapid.T) {
		writes := rapid.SliceOf(rapid.Map(rapid.SliceOf(fragment), func(parts []string) string { return strings.Join(parts, "") })).Draw(t, "writes")
		text := strings.NewReplacer("\n", "", "\t", "").Replace(shown(writes...)) + terminal.Line(strings.Join(writes, ""))
		if !utf8.ValidString(text) || strings.ContainsFunc(text, acts) {
			t.Fatalf("shown as %q", text)
		}
	})
}
