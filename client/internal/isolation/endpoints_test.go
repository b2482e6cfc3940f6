package isolation

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/protocol"
)

func TestAgentWarningNamesExactlyTheMissingFlags(t *testing.T) {
	catalog, err := agent.LoadShipped()
	home := t.TempDir()
	if err := cmp.Or(err, os.Mkdir(filepath.Join(home, ".aws"), 0o700)); err != nil {
		t.Fatal(err)
	}
	const bedrock = "CLAUDE_CODE_USE_BEDROCK=1 AWS_REGION=eu-west-1"
	for _, testCase := range []struct {
		env, allowHost, passedName, writable string
		network                              protocol.Network
		expectedFlags                        string
	}{
		{env: "ANTHROPIC_BASE_URL=http://localhost:4000/v1", expectedFlags: "--allow-host localhost:4000"},
		{env: "ANTHROPIC_BASE_URL=http://[::1]", expectedFlags: "--allow-host localhost:80"},
		{env: "ANTHROPIC_BASE_URL=http://127.0.0.1:4000", allowHost: "localhost:4000"},
		{env: "ANTHROPIC_BASE_URL=http://localhost:4000", network: protocol.NetworkHost},
		{env: "ANTHROPIC_BASE_URL=https://gateway.test"},
		{env: "ANTHROPIC_BASE_URL=https://Gateway.test", allowHost: "other.test:443", expectedFlags: "--allow-host gateway.test:443"},
		{env: "ANTHROPIC_BASE_URL=https://gateway.test", allowHost: "gateway.test:443"},
		{env: "ANTHROPIC_BASE_URL=https://api.anthropic.com", allowHost: "other.test:443"},
		{env: "ANTHROPIC_BASE_URL=https://gateway.test", network: protocol.NetworkNone, expectedFlags: "--network proxy"},
		{env: "ANTHROPIC_BASE_URL=https://zoe:made-up-password@gateway.test", expectedFlags: "--env ANTHROPIC_BASE_URL"},
		{env: "CLAUDE_CODE_USE_BEDROCK=0"},
		{env: bedrock, expectedFlags: "--writable ~/.aws"},
		{env: bedrock, writable: ".aws", allowHost: "other.test:443", expectedFlags: "--allow-host bedrock-runtime.eu-west-1.amazonaws.com:443"},
		{env: bedrock + " AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=b", passedName: "AWS_ACCESS_KEY_ID", expectedFlags: "--env AWS_SECRET_ACCESS_KEY"},
		{
			env: "CLAUDE_CODE_USE_VERTEX=true CLOUD_ML_REGION=global GOOGLE_APPLICATION_CREDENTIALS=/key.json", allowHost: "oauth2.googleapis.com:443",
			expectedFlags: "--env GOOGLE_APPLICATION_CREDENTIALS --allow-host aiplatform.googleapis.com:443",
		},
	} {
		env := map[string]string{"HOME": home}
		for entry := range strings.FieldsSeq(testCase.env) {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = value
		}
		options := protocol.SandboxOptions{AllowHosts: strings.Fields(testCase.allowHost), Env: strings.Fields(testCase.passedName)}
		if testCase.writable != "" {
			options.Writable = []string{filepath.Join(home, testCase.writable)}
		}
		confinement := protocol.Confinement{Isolation: protocol.IsolationNamespaces, Network: cmp.Or(testCase.network, protocol.NetworkProxy)}
		warnings := strings.Join(ListAgentWarnings(catalog.Presets["claude"], confinement, options, env), "\n")
		if _, flags, _ := strings.Cut(warnings, "; add "); flags != testCase.expectedFlags {
			t.Errorf("%+v: the warnings are %q", testCase, warnings)
		}
	}
}
