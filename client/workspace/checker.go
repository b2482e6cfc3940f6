package workspace

import (
	"bytes"
	"cmp"
	"context"
	"path/filepath"

	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/protocol"
)

// SecretChecker checks files of the user's own that are about to be stored, where no scope's host is involved.
type SecretChecker struct {
	repo    git.Git
	base    protocol.Commit
	secrets []protocol.Secret
	// filters has the name of the encrypting filter of each absolute path that has one.
	filters map[string]string
	// isPublic caches whether base has a value.
	isPublic map[string]bool
}

// NewSecretChecker reads the secrets of repo's environment and working tree.
func NewSecretChecker(ctx context.Context, repo git.Git, base protocol.Commit) (*SecretChecker, error) {
	source, err := OpenSource(ctx, repo)
	if err != nil {
		return nil, err
	}
	if _, err := source.FindIncluded(ctx); err != nil {
		return nil, err
	}
	c := &SecretChecker{repo: git.Git{Dir: cmp.Or(source.Top, repo.Dir), Env: repo.Env}, base: base, filters: map[string]string{}, isPublic: map[string]bool{}}
	for _, filter := range source.filters {
		if filter.isCleanOnly() || source.Top == "" {
			continue
		}
		names, err := repo.In(source.Top).Names(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", ":(attr:filter="+filter.name+")")
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			c.filters[filepath.Join(source.Top, name)] = filter.name
		}
	}
	c.secrets, err = source.FindSecrets()
	return c, err
}

// findSecret returns a secret that content has. As in a scope, a value that the base commit has is exempt.
func (c *SecretChecker) findSecret(ctx context.Context, content []byte) (protocol.Secret, bool) {
	for _, secret := range c.secrets {
		if !bytes.Contains(content, secret.Value) {
			continue
		}
		if _, isKnown := c.isPublic[string(secret.Value)]; !isKnown {
			c.isPublic[string(secret.Value)] = c.repo.ContainsText(ctx, c.base, secret.Value)
		}
		if !c.isPublic[string(secret.Value)] {
			return secret, true
		}
	}
	return protocol.Secret{}, false
}

// CheckFile returns the reason why content, which was read from absolutePath, must not be stored, or "".
func (c *SecretChecker) CheckFile(ctx context.Context, absolutePath string, content []byte) string {
	resolved, _ := filepath.EvalSymlinks(absolutePath)
	if name := c.filters[resolved]; name != "" {
		return "git stores it only through the required filter " + name
	}
	if secret, isFound := c.findSecret(ctx, content); isFound {
		return "it contains " + secret.Source
	}
	return ""
}

// CheckUpload refuses an upload that contains a secret.
func (c *SecretChecker) CheckUpload(ctx context.Context, upload []protocol.Source) error {
	for _, part := range upload {
		var content bytes.Buffer
		if err := part.Send(&content); err != nil {
			return err
		}
		if secret, isFound := c.findSecret(ctx, content.Bytes()); isFound {
			return protocol.NewSecretError(secret)
		}
	}
	return nil
}
