package secrets

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/lazy"
	"github.com/ace-authority/ace/protocol/secretfile"
)

var (
	// assignment matches NAME=VALUE and NAME: VALUE as dotenv, INI, TOML, YAML, JSON and XML write them. Its groups are
	// the name and the value in double quotes, in single quotes, or bare.
	assignment = lazy.Regexp(`([A-Za-z_][\w.-]*)["']?[ \t]*(?:=>|:=|[:=]|>)[ \t]*(?:[>|][+-]?\s+)?(?:\[?"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s{\[<][^\r\n]*|[{\[][^\s"']+(?: #|[ \t]*(?:[\r\n]|$))))`)
	// parameter matches an assignment within a value, as in a connection string, a URL's query or a YAML flow mapping.
	parameter = lazy.Regexp(`([A-Za-z_][\w.-]*)(?:=|: )["']?([^\s;,&}"']+)`)
	// positionalPassword matches the password fields of .netrc and .pgpass.
	positionalPassword = lazy.Regexp(`(?m)\bpassword[ \t]+([^\s=:]\S*)|^[^:\s]+:[\d*]+:[^:\s]+:[^:\s]+:(\S+)`)
)

var sourceExtensions = []string{".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".php", ".go", ".java", ".kt", ".swift", ".cs", ".rs", ".exs", ".dart"}

// IsSecretPath reports whether filePath, which is slash-separated, has the name of a credential file or lies in a
// directory such as secrets.
func IsSecretPath(filePath string) bool {
	return secretfile.IsSecretName(filePath) || slices.ContainsFunc(strings.Split(path.Dir(filePath), "/"), func(directory string) bool {
		class, _ := classifyName(directory)
		return class == secretName
	})
}

// FindInFile returns the secrets in content, which is that of the file at the slash-separated filePath.
func FindInFile(filePath string, content []byte) (secrets []protocol.Secret) {
	hasKey := secretfile.HasPrivateKey(content)
	isSecretFile, text := hasKey || IsSecretPath(filePath), strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	source := "a secret of the file " + filePath
	if strings.ContainsRune(text, 0) || isSecretFile && !utf8.ValidString(text) && !assignment().MatchString(text) {
		if !isSecretFile {
			return nil
		}
		return labelValues(source, []string{string(content)})
	}
	if !hasKey && strings.Contains(text, "-----BEGIN ") && path.Ext(filePath) == ".pem" {
		return nil // Certificates and public keys.
	}
	values, lines := findByForm(text), text
	if path.Ext(filePath) == ".xml" {
		lines = strings.ReplaceAll(text, "><", ">\n<")
	}
	matches := assignment().FindAllStringSubmatch(lines, -1)
	for _, match := range matches {
		bare, _, _ := strings.Cut(match[4], " #")
		bare, _, _ = strings.Cut(bare, "</")
		// In source code, a value without quotes is an expression.
		if slices.Contains(sourceExtensions, path.Ext(filePath)) {
			bare = ""
		}
		value := cmp.Or(match[2], match[3], strings.TrimRight(bare, ",; \t\r\n"))
		named := append(findByName(match[1], value, isSecretFile), findByForm(value)...)
		named = append(named, findInParameters(match[2]+match[3]+bare)...)
		// A program that reads the file sees the value without its escapes.
		if unquoted, err := strconv.Unquote(`"` + match[2] + `"`); err == nil && len(named) > 0 && unquoted != match[2] {
			named = append(named, unquoted)
		}
		secrets = append(secrets, labelValues("the value of "+match[1]+" in the file "+filePath, named)...)
	}
	if hasKey {
		// A key's lines are base64, which has slashes.
		values = append(values, slices.DeleteFunc(strings.Fields(strings.ReplaceAll(text, `\n`, "\n")), func(line string) bool {
			return len(line) < 20 || strings.ContainsAny(line, `-"':`)
		})...)
	}
	if isSecretFile {
		values = append(values, findTokens(assignment().ReplaceAllString(text, ""))...)
		for _, match := range positionalPassword().FindAllStringSubmatch(text, -1) {
			values = append(values, findByName("password", match[1]+match[2], true)...)
		}
	}
	// The file may hold nothing but the value.
	if !strings.ContainsAny(text, " \n") && (len(matches) == 0 || strings.HasSuffix(text, "=") || isSecretFile && !secretfile.IsSecretName(filePath)) {
		name := strings.TrimSuffix(path.Base(filePath), ".txt")
		if isSecretFile {
			name = "secret"
		}
		values = append(values, findByName(name, text, looksRandom(text))...)
	}
	return append(secrets, labelValues(source, values)...)
}

func findInParameters(value string) (values []string) {
	if !strings.ContainsAny(value, "=:") {
		return nil
	}
	for _, match := range parameter().FindAllStringSubmatch(value, -1) {
		values = append(values, findByName(match[1], match[2], false)...)
	}
	return values
}
