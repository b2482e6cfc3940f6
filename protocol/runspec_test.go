package protocol_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/ace-authority/ace/protocol"
)

func TestRunSpecSurvivesEncodingByteForByte(t *testing.T) {
	t.Parallel()
	expected := protocol.RunSpec{
		RunPolicy:     protocol.RunPolicy{Base: "b", Timeout: protocol.NoTimeout, IdleTimeout: protocol.Duration(time.Minute), Priority: -2},
		LocalCommands: protocol.LocalCommands{Worker: []string{"caf\xe9", "café", "", `{"base64":"eA=="}`}, Worktree: "/home/caf\xe9"},
		Compilation:   []byte{0, 255},
	}
	data, err := protocol.EncodeDocument(expected)
	if err != nil {
		t.Fatal(err)
	}
	var actual protocol.RunSpec
	if err := protocol.DecodeDocument("spec", data, &actual); err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("%s decodes as %+v, %v; expected %+v", data, actual, err, expected)
	}
}

func TestFindCycleReturnsOnlyTheCycle(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		edges    map[string][]string
		expected []string
	}{
		{map[string][]string{"a": {"b", "c"}, "b": {"d"}, "c": {"d"}}, nil},
		{map[string][]string{"a": {"a"}}, []string{"a", "a"}},
		{map[string][]string{"a": {"b"}, "b": {"x", "c"}, "c": {"b"}}, []string{"b", "c", "b"}},
	} {
		if actual := protocol.FindCycle(test.edges); !slices.Equal(actual, test.expected) {
			t.Errorf("FindCycle(%v) = %v, expected %v", test.edges, actual, test.expected)
		}
	}
}
