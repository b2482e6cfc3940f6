package launcher

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/ace-authority/ace/deploy/config"
)

// tokenVariables are where forges' own tools look for a token.
var tokenVariables = []string{"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITEA_TOKEN", "GITEA_SERVER_TOKEN", "FORGEJO_TOKEN"}

// minCredentialBytes keeps a short one from matching unrelated variables.
const minCredentialBytes = 8

// withholdCredentials takes from a scope's environment whatever holds, or leads to, a credential of the user's executor.
func withholdCredentials(env map[string]string, layout config.Local) error {
	policy, err := layout.ReadServicePolicy()
	if policy == nil {
		return err
	}
	if len(policy.Forges) > 0 {
		maps.DeleteFunc(env, func(name, _ string) bool { return slices.Contains(tokenVariables, name) })
	}
	for _, path := range policy.Credentials {
		content, _ := os.ReadFile(path) // The executor reports one that it cannot read.
		credential := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
		maps.DeleteFunc(env, func(_, value string) bool {
			return value == path || len(credential) >= minCredentialBytes && strings.Contains(value, credential)
		})
	}
	return nil
}
