package forge

import (
	"encoding/base64"
	"fmt"

	"github.com/ace-authority/ace/linuxsec/subprocess"
)

// BasicCredential is the form in which git sends a token. It is as secret as the token.
func BasicCredential(token string) string {
	return base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))
}

// openRepository returns the repository in gitDir, set to authenticate with token.
// The token is in the environment, where other accounts cannot read it as they could an argument.
func openRepository(gitDir, token string) subprocess.Repository {
	return subprocess.Repository{GitDir: gitDir, Settings: []string{"http.followRedirects=false"}}.
		With("GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic "+BasicCredential(token))
}

func (r Route) getCloneURL(branch Branch) string {
	return fmt.Sprintf("%s/%s/%s.git", r.URL, branch.Owner, branch.Repository)
}
