package handoff

import (
	"crypto/sha256"
	"fmt"
	"go/build"
	"strings"
	"testing"
)

func TestParseRefusesWhatIsNotTheWholePrompt(t *testing.T) {
	whole := fmt.Sprintf(`{"schemaVersion":1,"kind":"context-handoff","ready":true,"contentDigest":"sha256:%x","sections":[{"text":"a"},{"text":"b"}]}`,
		sha256.Sum256([]byte("ab")))
	if out, err := Parse([]byte(whole), nil); err != nil || out.Prompt() != "ab" {
		t.Fatalf("got %v, %v", out, err)
	}
	for _, damaged := range []string{"", whole[:40], strings.Replace(whole, `,{"text":"b"}`, "", 1), strings.Replace(whole, ":1,", ":2,", 1)} {
		if _, err := Parse([]byte(damaged), []byte("killed")); err == nil {
			t.Errorf("accepted %s", damaged)
		}
	}
}

func TestImportsOnlyTheStandardLibrary(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range pkg.Imports {
		if strings.Contains(path, ".") {
			t.Errorf("imports %s", path)
		}
	}
}
