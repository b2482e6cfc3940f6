// Package secretfile classifies files that usually hold credentials, by name and by content. It does no I/O.
package secretfile

import (
	"path"
	"slices"
	"strings"
)

// secretNamePatterns are path.Match patterns for the lower-case last element of a path.
var secretNamePatterns = []string{
	".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc", ".envrc.*", ".dev.vars", ".dev.vars.*",
	"*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.keytab", "*.kdbx",
	"id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk", "ssh_host_*_key",
	".npmrc", ".netrc", "_netrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".s3cfg", ".dockercfg",
	".git-credentials", ".vault-token", ".terraformrc", "kubeconfig", "*.kubeconfig",
	"credentials", ".credentials", "credentials.json", ".credentials.json", "credentials.toml", "credentials.ini",
	"credentials.csv", "credentials.yml", "credentials.yaml", "credentials.tfrc.json", "*_credentials.json",
	"*-credentials.json", "client_secret*.json", "service-account*.json", "service_account*.json",
	".secrets", "secrets.json", "secrets.toml", "secrets.yml", "secrets.yaml",
	"*.tfvars", "*.tfvars.json", "*.tfstate", "*.tfstate.backup",
}

// secretPathSuffixes identify credential files whose last element alone is too common to match.
var secretPathSuffixes = []string{"/.docker/config.json", "/.kube/config", "/.config/gh/hosts.yml", "/.codex/auth.json"}

// templateWords mark a name as a template with placeholder values, as in .env.example.
var templateWords = []string{"example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"}

// documentExtensions mark a file that describes a credential file, as in .env.md.
var documentExtensions = []string{".md", ".mdx", ".rst", ".adoc", ".html"}

// IsSecretName reports whether the slash-separated filePath has a name that conventionally holds credentials, such as
// .env, id_rsa or prod.tfvars. Case is ignored. Templates such as .env.example and public keys such as id_rsa.pub do
// not match.
func IsSecretName(filePath string) bool {
	lowerPath := path.Clean("/" + strings.ToLower(filePath))
	name := path.Base(lowerPath)
	words := strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '-' || r == '_' })
	isTemplate := slices.ContainsFunc(words, func(word string) bool { return slices.Contains(templateWords, word) })
	// A key is often named after its domain, so example.com.key is not a template.
	if isTemplate && !strings.Contains(name, "example.com") || slices.Contains(documentExtensions, path.Ext(name)) {
		return false
	}
	matchesName := func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // A test checks that every pattern is well-formed.
		return matched
	}
	return slices.ContainsFunc(secretNamePatterns, matchesName) ||
		slices.ContainsFunc(secretPathSuffixes, func(suffix string) bool { return strings.HasSuffix(lowerPath, suffix) })
}
