package protocol_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

func TestEveryCheckGetsAUniqueName(t *testing.T) {
	longWord := strings.Repeat("x", 60)
	checks, err := protocol.ParseChecks([]string{"make test # all", "make-test: CI=1 go test", "make  test", "agent", ": ", "echo a: b", "http://x", longWord})
	expected := []protocol.ReviewCheck{
		{Name: "make-test-2", Command: "make test # all"}, {Name: "make-test", Command: "CI=1 go test"}, {Name: "make-test-3", Command: "make  test"},
		{Name: "agent-2", Command: "agent"}, {Name: "check", Command: ": "}, {Name: "echo-a-b", Command: "echo a: b"}, {Name: "http-x", Command: "http://x"},
		{Name: longWord[:37], Command: longWord},
	}
	if err != nil || !slices.Equal(checks, expected) {
		t.Errorf("ParseChecks returned %q and %v, expected %q", checks, err, expected)
	}
	for _, values := range [][]string{{"a: x", "a: y"}, {"agent: x"}, slices.Repeat([]string{"true"}, protocol.MaxChecks+1)} {
		if _, err := protocol.ParseChecks(values); err == nil {
			t.Errorf("ParseChecks accepted %q", values)
		}
	}
}
