package protocol_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

const receipt = `{"attempt_id":"att-1","assignment_id":"job","project_id":"local","scope":"010","operation":"implement",` +
	`"producer":{"actor":"zoe","role":"worker","runtime":"ace-slot"},"head":"0123456789012345678901234567890123456789","verdict":"succeeded",` +
	`"artifacts":[{"path":"test.log","sha256":"0000000000000000000000000000000000000000000000000000000000000001"}],"checks":[{"name":"tests","verdict":"passed"}]}`

func digestsOf(t *testing.T, text string) protocol.ReceiptDigests {
	t.Helper()
	parsed, err := protocol.ParseReceipt([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	digests := parsed.Digests([]byte(text), "result-1")
	if strings.HasPrefix(parsed.Artifacts[0].Path, protocol.ImportPrefix) {
		t.Error("taking the digests changed the receipt")
	}
	return digests
}

// Journals hold these digests, so their definition cannot change.
func TestReceiptDigestsAreThoseOfTheCanonicalText(t *testing.T) {
	want := protocol.ReceiptDigests{
		Uploaded:   protocol.Sum([]byte(receipt)),
		Original:   protocol.Sum([]byte("ace.receipt.original/v1\n" + receipt)),
		Normalized: protocol.Sum([]byte("ace.receipt.normalized/v1\n" + strings.Replace(receipt, "test.log", "evidence/imports/result-1.1", 1))),
	}
	if got := digestsOf(t, receipt); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEachReceiptDigestIgnoresOnlyWhatItShould(t *testing.T) {
	first := digestsOf(t, receipt)
	for _, change := range []struct {
		old, new                     string
		sameOriginal, sameNormalized bool
	}{
		{`{"attempt_id"`, "\ufeff{\r\n\t\"attempt_id\"", true, true},
		{`"name":"tests","verdict":"passed"`, `"verdict":"passed","name":"t\u0065sts"`, true, true},
		{`"checks"`, `"review":null,"campaign":null,"checks"`, true, true},
		{`test.log`, `other.log`, false, true},
		{`01"}`, `02"}`, false, false},
		{`"tests"`, `"lint"`, false, false},
	} {
		got := digestsOf(t, strings.Replace(receipt, change.old, change.new, 1))
		if got.Uploaded == first.Uploaded || (got.Original == first.Original) != change.sameOriginal || (got.Normalized == first.Normalized) != change.sameNormalized {
			t.Errorf("%+v: %v became %v", change, first, got)
		}
	}
}

func TestUnacceptableReceiptIsRefusedWithItsFault(t *testing.T) {
	for _, change := range []struct{ old, new, want string }{
		{`"checks"`, `"env":{},"checks"`, `"env"`},
		{`"actor"`, `"token":"x","actor"`, `"token"`},
		{`"checks"`, `"verdict":"failed","checks"`, "duplicate"},
		{`"head"`, `"Head"`, `"Head"`},
		{`"checks"`, `"review":{},"checks"`, "its own review"},
		{`"checks"`, `"campaign":{},"checks"`, "campaign"},
		{`"succeeded"`, `"ok"`, "succeeded or failed"},
		{`"passed"`, `"skipped"`, "every check passed"},
		{`{"name":"tests","verdict":"passed"}`, ``, "at least one check"},
		{`"passed"}`, `"passed"},{"name":"tests","verdict":"passed"}`, "listed twice"},
		{`test.log`, `test\n.log`, "control characters"},
		{`0001"`, `01"`, "64 lowercase hexadecimal digits"},
		{`"head":"0123`, `"head":"`, "40-digit"},
		{`]}`, `]}{}`, "not valid"},
		{`{`, "\xff\xfe{", "UTF-16"},
	} {
		_, err := protocol.ParseReceipt([]byte(strings.Replace(receipt, change.old, change.new, 1)))
		if !errors.Is(err, protocol.InvalidInput) || !strings.Contains(err.Error(), change.want) {
			t.Errorf("with %s: %v, want %q", change.new, err, change.want)
		}
	}
}

func FuzzAcceptedReceiptKeepsItsDigestWhenEncodedAgain(f *testing.F) {
	f.Add([]byte(receipt))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := protocol.ParseReceipt(data)
		if err != nil {
			if !errors.Is(err, protocol.InvalidInput) {
				t.Fatalf("an untyped refusal: %v", err)
			}
			return
		}
		if second, err := protocol.ParseReceipt(first.Encode()); err != nil || second.Digests(nil, "r") != first.Digests(nil, "r") {
			t.Fatalf("%s: %v", first.Encode(), err)
		}
	})
}
