package ledger

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestLedgerNamesNoCommandOrFlag(t *testing.T) {
	paths, err := filepath.Glob("*.go")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no source file: %v", err)
	}
	commandOrFlag := regexp.MustCompile(`ace-assign|--[a-z]+`)
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if match := commandOrFlag.Find(source); match != nil && !strings.HasSuffix(path, "_test.go") {
			t.Errorf("%s contains %q, which belongs in package hint", path, match)
		}
	}
}
