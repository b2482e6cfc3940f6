package prepare

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/ace-authority/ace/client/internal/input"
	"github.com/ace-authority/ace/protocol/secretfile"
)

// maxLinkDepth is the kernel's limit on the symbolic links in one path.
const maxLinkDepth = 40

// refuseSecret reports whether file looks like a secret that --allow-secret does not match, and if so records the refusal.
func (c *collector) refuseSecret(file source, content []byte) bool {
	var cause string
	chain := listLinkChain(file.absolutePath)
	switch index := slices.IndexFunc(chain, secretfile.IsSecretName); {
	case index == 0:
		cause = "its name is that of a credential file"
	case index > 0:
		cause = "it links to " + filepath.Base(chain[index]) + ", a credential file"
	case secretfile.HasPrivateKey(content):
		cause = "it holds a private key"
	case c.checkSecret != nil:
		cause = c.checkSecret(file.absolutePath, content)
	}
	if cause == "" || c.allowSecret.Match(file.piecePath, file.absolutePath) {
		return false
	}
	c.secrets = append(c.secrets, file.piecePath+": "+cause)
	return true
}

// listLinkChain returns filePath and every path that its symbolic links lead through.
func listLinkChain(filePath string) []string {
	chain := []string{filePath}
	for range maxLinkDepth {
		target, err := os.Readlink(filePath)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Dir(filePath) + "/" + target
		}
		if filePath, err = input.Locate(target); err != nil {
			break
		}
		chain = append(chain, filePath)
	}
	return chain
}
