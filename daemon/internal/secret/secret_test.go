package secret

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ace-authority/ace/protocol"
)

func TestASecretIsFoundWhereverTheStreamIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := [][]byte{[]byte(rapid.StringMatching("[ab]{6,9}").Draw(t, "first")), []byte(rapid.StringMatching("[abc]{6,9}").Draw(t, "second"))}
		set := ParseCredentials(values...)
		word := rapid.OneOf(rapid.StringMatching("[abc]{0,5}"), rapid.SampledFrom([]string{string(values[0]), string(values[1])}))
		text := []byte(strings.Join(rapid.SliceOf(word).Draw(t, "text"), ""))
		want := bytes.Clone(text)
		for at := range text {
			for _, secret := range values {
				if bytes.HasPrefix(text[at:], secret) {
					copy(want[at:], strings.Repeat("*", len(secret)))
				}
			}
		}
		var got bytes.Buffer
		masker, detector := &Masker{Set: set, To: &got}, &Detector{Policy: Policy{Set: set}}
		for chunk := range slices.Chunk(text, rapid.IntRange(1, 12).Draw(t, "chunk")) {
			_, _ = masker.Write(chunk)
			_, _ = detector.Write(chunk)
		}
		if err := masker.Close(); err != nil || !bytes.Equal(got.Bytes(), want) {
			t.Fatalf("masked as %q, want %q", &got, want)
		}
		if errors.Is(detector.Err, protocol.SecretFound) == bytes.Equal(text, want) {
			t.Fatalf("the detector says %v of %q", detector.Err, want)
		}
	})
}

func TestASecretsFileIsReadAsPeopleSaveIt(t *testing.T) {
	const key = "-----BEGIN KEY-----\r\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\r\n-----END KEY-----"
	var got bytes.Buffer
	masker := &Masker{Set: ParseCredentials([]byte("\ufeffhunter2\r\n"), []byte(key+"\r\n"), []byte("1\n")), To: &got}
	_, _ = masker.Write([]byte("1 hunter2, BEGIN KEY MIIEvQIBADANBgkqhkiG9w0BAQEFAASC.\n"))
	if want := "1 *******, BEGIN KEY " + strings.Repeat("*", 32) + ".\n"; got.String() != want {
		t.Errorf("got %q, want %q at once", &got, want)
	}
}

func TestLongSecretIsMaskedWhole(t *testing.T) {
	var value []byte
	for i := range 3*maxPatternBytes + 7 {
		value = append(value, byte('a'+i*i%23))
	}
	var actual bytes.Buffer
	masker := &Masker{Set: NewSet([]protocol.Secret{{Value: value}}), To: &actual}
	for chunk := range slices.Chunk(slices.Concat([]byte("<"), value, []byte(">")), 100) {
		_, _ = masker.Write(chunk)
	}
	if expected := "<" + strings.Repeat("*", len(value)) + ">"; actual.String() != expected {
		t.Errorf("masked as %q, expected %q", &actual, expected)
	}
}

func TestDetectorExemptsPublicValuesAndNamesTheSource(t *testing.T) {
	lookupCount := 0
	detector := &Detector{Policy: Policy{
		Set:      NewSet([]protocol.Secret{{Source: "the default", Value: []byte("devpassword")}, {Source: "the variable TOKEN", Value: []byte("made-up-token")}}),
		IsPublic: func(value []byte) bool { lookupCount++; return string(value) == "devpassword" },
	}}
	if _, err := detector.Write([]byte("devpassword and devpassword")); err != nil || lookupCount != 1 {
		t.Errorf("a public value gave the error %v after %d lookups, expected none after 1", err, lookupCount)
	}
	if _, err := detector.Write([]byte("made-up-token")); !errors.Is(err, protocol.SecretFound) || !strings.Contains(err.Error(), "the variable TOKEN") {
		t.Errorf("a secret gave the error %v, expected one that names its source", err)
	}
}
