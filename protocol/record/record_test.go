package record_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol/record"
)

// readSamples returns, for each version, one record for each type of event that is new or has changed, with every field set.
// The files pin the stored formats: add lines to the latest, and never regenerate one.
func readSamples(t *testing.T) []string {
	t.Helper()
	var samples []string
	for version := 2; version <= record.Version; version++ {
		data, err := os.ReadFile(fmt.Sprintf("testdata/version%d.jsonl", version))
		if err != nil {
			t.Fatal(err)
		}
		samples = slices.AppendSeq(samples, strings.Lines(string(data)))
	}
	return samples
}

func TestEveryEventTypeKeepsItsEncoding(t *testing.T) {
	hasSample := map[string]bool{}
	for _, expected := range readSamples(t) {
		rec, err := record.Parse([]byte(expected))
		if err != nil {
			t.Fatalf("parse %s: %v", expected, err)
		}
		if actual, err := rec.Encode(); err != nil || string(actual) != expected {
			t.Errorf("Encode returned\n%sand %v, expected\n%s", actual, err, expected)
		}
		hasSample[record.GetEventName(rec.Events[0])] = true
	}
	for _, event := range record.ListEventTypes() {
		if name := record.GetEventName(event); !hasSample[name] {
			t.Errorf("%s has no line in testdata/version%d.jsonl", name, record.Version)
		}
	}
}

func TestParseRefusesUnknownVersionEventOrKey(t *testing.T) {
	line := readSamples(t)[0]
	for _, change := range []struct{ old, new, expected string }{
		{`"version":2`, `"version":999`, "format version 999"},
		{`"version":2`, `"version":999,"novel":1`, "format version 999"},
		{`"version":2,`, ``, "format version 0"},
		{`"type":"assignment_registered"`, `"type":"novel"`, `unknown event "novel"`},
		{`"task_id":`, `"novel":1,"task_id":`, "novel"},
		{`"mode":`, `"novel":1,"mode":`, "novel"},
	} {
		if _, err := record.Parse([]byte(strings.Replace(line, change.old, change.new, 1))); err == nil || !strings.Contains(err.Error(), change.expected) {
			t.Errorf("with %s instead of %s, Parse returned %v, expected %q", change.new, change.old, err, change.expected)
		}
	}
}

func TestPersonIsTheLoginUIDExceptForGroupRoles(t *testing.T) {
	const uid, loginUID = 1, 2
	for role, expected := range map[string]uint32{"launcher": loginUID, "supervisor": loginUID, "member": uid, "approver": uid, "observer": uid} {
		if actual := (record.Actor{Role: role, UID: uid, LoginUID: new(uint32(loginUID))}).GetPersonUID(); actual != expected {
			t.Errorf("the role %s gives uid %d, expected %d", role, actual, expected)
		}
		if actual := (record.Actor{Role: role, UID: uid}).GetPersonUID(); actual != uid {
			t.Errorf("the role %s with no login uid gives uid %d, expected %d", role, actual, uid)
		}
	}
}
