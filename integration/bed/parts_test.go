package bed

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"
)

func TestRelayFindsTheStatusHoweverTheStreamIsCut(t *testing.T) {
	const output = "text\x00MAR, nearly\x00\x00"
	const stream = output + "\x00MARK042late output"
	readers := []io.Reader{iotest.OneByteReader(strings.NewReader(stream))}
	for cut := range len(stream) {
		readers = append(readers, io.MultiReader(strings.NewReader(stream[:cut]), strings.NewReader(stream[cut:])))
	}
	for i, reader := range readers {
		var out bytes.Buffer
		if status, err := relay(&out, reader, "MARK"); status != 42 || err != nil || out.String() != output {
			t.Errorf("reader %d: status %d, error %v, output %q", i, status, err, &out)
		}
	}
	if _, err := relay(io.Discard, strings.NewReader("\x00MARK00"), "MARK"); !errors.Is(err, io.EOF) {
		t.Errorf("a cut-off status gave error %v, want io.EOF", err)
	}
}

func TestCacheKeyFollowsWhatARecipeUses(t *testing.T) {
	key := func(arg, script, read, unread string) string {
		got, err := recipe{name: "r", args: []string{arg}, reads: []string{"guest/*"}}.key(fstest.MapFS{
			"recipes/r.sh":     {Data: []byte(script)},
			"guest/file":       {Data: []byte(read)},
			"recipes/other.sh": {Data: []byte(unread)},
		})
		if err != nil {
			t.Fatal(err)
		}
		return got
	}
	original := key("a", "a", "a", "a")
	for changed, got := range map[string]string{
		"argument": key("b", "a", "a", "a"), "script": key("a", "b", "a", "a"), "input file": key("a", "a", "b", "a"),
	} {
		if got == original {
			t.Errorf("a changed %s kept the key", changed)
		}
	}
	if key("a", "a", "a", "b") != original {
		t.Error("another recipe's change altered the key")
	}
}

// verdict records how Require would have ended a test.
type verdict struct {
	testing.TB
	ended string
}

func (v *verdict) Skipf(string, ...any)  { v.ended = "skipped" }
func (v *verdict) Fatalf(string, ...any) { v.ended = "failed" }

func TestRequireFailsWhereSkipsAreForbidden(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for noSkip, want := range map[string]string{"": "skipped", "1": "failed"} {
		t.Setenv("ACE_TEST_NO_SKIP", noSkip)
		v := &verdict{TB: t}
		if Require(v, VM61); v.ended != want {
			t.Errorf("with ACE_TEST_NO_SKIP=%q and no tools the test %q, want %q", noSkip, v.ended, want)
		}
	}
}
