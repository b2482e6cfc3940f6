package protocol_test

import (
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

func TestDecodeJSONNamesTheLineTheKeyAndTheNextStep(t *testing.T) {
	for document, expected := range map[string]string{
		" \n":                                     "it is empty; write a JSON object in it",
		"[]":                                      "line 1: the document must be an object, not an array; correct that value",
		"\ufeff{\r\n\"forge\": 1}":                `line 2: unknown key "forge" in the document; remove it, or use one of forge_server, forge_default, pr_provenance`,
		`{"pr_provenance": {"Mode": 1}}`:          `unknown key "Mode" in "pr_provenance"; remove it, or use one of mode, head_repository_url,`,
		"{\n\n\"forge_default\": \"secret\"}":     `line 3: "forge_default" must be true or false, not a string`,
		`{"pr_provenance": {"mode": 1}}`:          `"pr_provenance.mode" must be a string, not a number`,
		`{"forge_server":"a","forge_server":"b"}`: `duplicate key "forge_server" in the document; keep one of them`,
		"{\"forge_server\": \"a\",\n}":            "remove any comma after a last item",
		"{\n// server\n}":                         "remove the comment",
		"{'forge_server': 'a'}":                   "straight double quotes",
		`{"forge_server": "C:\lab"}`:              `write a backslash as \\`,
		"{\"forge_server\": \"caf\xe9\"}":         "line 1: it is not UTF-8; save it as UTF-8",
		"{\n\"forge_server\": \"a\"":              "line 2: it ends before the JSON value is complete",
	} {
		err := protocol.DecodeJSON("file", []byte(document), new(protocol.DeliveryParameters))
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: error is %v, expected %q", document, err, expected)
		}
	}
}
