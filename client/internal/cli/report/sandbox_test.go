package report

import (
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/protocol"
)

var namespaces = protocol.Confinement{Isolation: protocol.IsolationNamespaces, Network: protocol.NetworkProxy}

func printSandbox(t *testing.T, report sandboxReport, changeCount int, isJSON bool) string {
	t.Helper()
	var text strings.Builder
	if err := (&output.Printer{Stdout: &text, IsJSON: isJSON}).PrintTable(report, report.listSandboxRows(changeCount)); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestSandboxRows(t *testing.T) {
	timeline := []protocol.RecordSummary{{Events: []protocol.TimelineEvent{
		{Type: "connection_opened", Detail: "worker: a.test:443"},
		{Type: "connection_denied", Detail: "worker: b.test:80 is not listed"},
		{Type: "connection_opened", Detail: "review-1: a.test:443"},
		{Type: "connection_opened", Detail: "review-1, and no later one is recorded: [::1]:80"},
	}}}
	hosts, err := fetchSandboxReport(t.Context(), nil, &protocol.Status{}, timeline)
	if err != nil {
		t.Fatal(err)
	}
	changes := protocol.OutsideChanges{Changes: []protocol.OutsideChange{{Path: "/tmp/\x1b[2J\nstate", Kind: protocol.PathAdded}}, OmittedCount: 2, Directory: "/copies"}
	off := protocol.Confinement{Isolation: protocol.IsolationNone, Network: protocol.NetworkHost}
	for _, test := range []struct {
		report      sandboxReport
		changeCount int
		expected    string
	}{
		{sandboxReport{}, 0, ""},
		{hosts, 0, "hosts   a.test:443\n        [::1]:80\ndenied  b.test:80 is not listed\n"},
		{sandboxReport{Sandbox: &sandboxSettings{namespaces, protocol.SandboxOptions{Writable: []string{"/data"}, AllowHosts: []string{"a.test:443"}, Env: []string{"TOKEN"}}}}, 0,
			"sandbox  isolation namespaces, network proxy\n         --writable /data\n         --allow-host a.test:443\n         --env TOKEN\n"},
		{sandboxReport{Sandbox: &sandboxSettings{off, protocol.SandboxOptions{Requested: off}}}, 0, "sandbox  isolation none, network host\n         --sandbox off\n         --network host\n"},
		{sandboxReport{OutsideChanges: &outsideChanges{changes, false}}, 3,
			"outside  added /tmp/␛[2J␊state\n         and 2 more\n         none of it reached your files; the worker's copies are in /copies\n"},
		{sandboxReport{OutsideChanges: &outsideChanges{IsFreed: true}}, 1, "outside  none of it reached your files; gc has freed the worker's copies\n"},
		{sandboxReport{}, 3, "outside  3 paths; the list is redacted, or is not for this role\n"},
	} {
		if actual := printSandbox(t, test.report, test.changeCount, false); actual != test.expected {
			t.Errorf("the rows are\n%sexpected\n%s", actual, test.expected)
		}
	}
}

func TestSandboxWithNoOptionsIsInTheJSON(t *testing.T) {
	const expected = `{"sandbox":{"isolation":"namespaces","network":"proxy"}}` + "\n"
	if actual := printSandbox(t, sandboxReport{Sandbox: &sandboxSettings{Confinement: namespaces}}, 0, true); actual != expected {
		t.Errorf("the JSON is %s, expected %s", actual, expected)
	}
}
