// Package secrets finds the secret values in the user's environment and in the files that are copied into a checkout.
// A false match refuses honest work, so a value counts only if its name or its form suggests a credential.
package secrets

import (
	"cmp"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/lazy"
)

// nameClass says how strongly a variable's name suggests that its value is a secret.
type nameClass int

const (
	// descriptiveName ends in a word such as HOST or FILE.
	descriptiveName nameClass = iota
	neutralName
	// ambiguousName has a word such as KEY, which also names settings.
	ambiguousName
	secretName
)

var (
	secretSuffixes = []string{"SECRET", "SECRETS", "TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "HASHPW", "CREDENTIAL", "CREDENTIALS", "APIKEY", "APIKEYS", "SECRETKEY", "PRIVATEKEY", "ACCESSKEY"}
	secretWords    = []string{"PASS", "PWD", "PW", "PAT", "CREDS", "JWT", "BEARER"}
	// keyQualifiers make a following KEY a secret word.
	keyQualifiers  = []string{"API", "ACCESS", "PRIVATE", "ENCRYPTION", "SIGNING", "MASTER", "LICENSE", "AUTH", "SSH", "APP", "DEPLOY"}
	ambiguousWords = []string{"KEY", "KEYS", "AUTH", "AUTHORIZATION", "COOKIE", "DSN", "SALT", "WEBHOOK", "PRIVATE"}
	// trailingWords may follow a secret word without changing its meaning, as in SECRET_KEY_BASE or TOKEN_PROD.
	trailingWords    = []string{"KEY", "BASE", "VALUE", "HASH", "OLD", "NEW", "PROD", "PRODUCTION", "STAGING", "DEV", "TEST", "LIVE", "LOCAL"}
	publicWords      = []string{"PUBLIC", "PUBLISHABLE"}
	descriptiveWords = strings.Fields(`ADDR ADDRESS ALGORITHM AUDIENCE BACKEND BRANCH BUCKET CMD COMMAND DATABASE DB DIR DIRECTORY DOMAIN DRIVER
		EMAIL ENABLED ENDPOINT ENV ENVIRONMENT EXPIRY FILE FORMAT HELPER HOME HOST HOSTNAME ID IMAGE ISSUER LENGTH LEVEL LIMIT METHOD MODE MODEL MODULE
		NAME ORIGIN PATH PORT PREFIX PROFILE PROJECT PROVIDER QUEUE REGION ROOT SCHEMA SOCK SOCKET STORE TABLE TAG TIMEOUT TIMEZONE TOPIC TTL TYPE URI URL
		USER USERNAME VERSION ZONE`)
	// placeholders are default passwords and setting values, which occur in ordinary code.
	placeholders = strings.Fields(`administrator anonymous changeit changeme default development disabled enabled example localhost mariadb minioadmin
		mongodb optional password placeholder postgres postgresql production rabbitmq required secret staging testing undefined unused`)

	nameWord    = lazy.Regexp(`[A-Z]?[a-z]+|[A-Z]+`)
	urlPassword = lazy.Regexp(`://([^/\s:@]*):([^/\s"']+)@[^/\s]*/?([\w-]*)`)
	// vendorToken matches the documented prefixes of common API tokens.
	vendorToken = lazy.Regexp(`\b(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abpr]-|AIza|npm_|hf_)[\w-]{24,}|\bAKIA[0-9A-Z]{16}\b`)
	token       = lazy.Regexp(`[\w+-]{20,}`)
	// notLiteral matches a number, a version, a reference to another variable, or a template's marker.
	notLiteral = lazy.Regexp(`(?i)^(?:\d{1,11}|[\^~v]?\d+(?:\.\d+)+|\$\{.*\}|\$(?-i:[A-Z_]+)|\$\(.*\)|<.*>|\{\{.*\}\}|x+|\*+|your[-_ ].*)$`)
	// relativePath matches a relative path.
	relativePath = lazy.Regexp(`^(?:\.{1,2}|~)/[\w./-]+$|^[\w./-]+\.(?:json|ya?ml|pem|key|p12|txt)$`)
	// location matches a URL, a path, a host name or an e-mail address.
	location = lazy.Regexp(`^(?:\w[\w+.:-]*://|\.{0,2}/|~/)|^[\w.+@-]+\.[a-z]{2,}(?::\d+)?$`)
)

func isSecretWord(words []string, index int) bool {
	word := words[index]
	return slices.ContainsFunc(secretSuffixes, func(suffix string) bool { return strings.HasSuffix(word, suffix) }) || slices.Contains(secretWords, word) ||
		index > 0 && ((word == "KEY" || word == "KEYS") && slices.Contains(keyQualifiers, words[index-1]) || word == "ID" && words[index-1] == "SECRET")
}

// classifyName also reports whether name has any word that suggests a secret.
func classifyName(name string) (class nameClass, hasSecretWord bool) {
	words := nameWord().FindAllString(name, -1)
	if len(words) == 0 || name == "PWD" {
		return descriptiveName, false
	}
	class = neutralName
	for i := range words {
		switch words[i] = strings.ToUpper(words[i]); {
		case isSecretWord(words, i):
			class = secretName
		case class == secretName && slices.Contains(trailingWords, words[i]):
		// In PASSWORD_HASHER the secret word only says what the setting is about.
		case class == secretName || slices.Contains(ambiguousWords, words[i]):
			class = ambiguousName
		}
	}
	switch lastWord := words[len(words)-1]; {
	case lastWord != "SECRET" && lastWord != "PASSWORD" && slices.ContainsFunc(words, func(word string) bool { return slices.Contains(publicWords, word) }):
		return descriptiveName, false
	case class != secretName && slices.Contains(descriptiveWords, lastWord):
		return descriptiveName, class > neutralName
	}
	return class, class > neutralName
}

func hasLetterAndDigit(text string) bool {
	return strings.ContainsFunc(text, unicode.IsLetter) && strings.ContainsFunc(text, unicode.IsDigit)
}

// looksRandom reports whether text has a long run of letters and digits that is not a word with a number after it.
func looksRandom(text string) bool {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if len(run) >= 12 && hasLetterAndDigit(strings.TrimRightFunc(run, unicode.IsDigit)) {
			return true
		}
	}
	return false
}

// findTokens returns the long random tokens in text, such as the lines of a key.
func findTokens(text string) []string {
	return slices.DeleteFunc(token().FindAllString(text, -1), func(match string) bool { return !looksRandom(match) })
}

func isLiteral(value string) bool {
	return len(value) >= protocol.MinSecretBytes && !slices.Contains(placeholders, strings.ToLower(value)) && !notLiteral().MatchString(value)
}

// findByForm returns the passwords in URLs and the vendors' tokens in text, whatever name it has.
func findByForm(text string) (values []string) {
	if len(text) >= 20 {
		values = vendorToken().FindAllString(text, -1)
	}
	if strings.Contains(text, "://") {
		for _, match := range urlPassword().FindAllStringSubmatch(text, -1) {
			// A password that is also the name of the user or the database is a developer's default.
			if password := match[2]; isLiteral(password) && password != match[1] && password != match[3] {
				decoded, _ := url.PathUnescape(password)
				values = append(values, password, cmp.Or(decoded, password))
			}
		}
	}
	return values
}

// findByName returns the secrets in one variable's value. inSecretFile lowers the threshold, for a file such as .env.
func findByName(name, value string, inSecretFile bool) []string {
	class, hasSecretWord := classifyName(name)
	if value = strings.TrimSpace(value); !hasSecretWord && !inSecretFile || !isLiteral(value) {
		return nil
	}
	if _, err := os.Stat(value); err == nil && strings.HasPrefix(value, "/") || relativePath().MatchString(value) {
		return nil
	}
	isOpaque := !location().MatchString(value) && !strings.ContainsRune(value, ' ')
	switch {
	case class == secretName,
		class == ambiguousName && isOpaque && len(value) >= 12 && hasLetterAndDigit(value),
		class == ambiguousName && isOpaque && len(value) >= 16 && !strings.ContainsRune(value, '_'),
		// Lists, options and time zones have such punctuation.
		class == neutralName && isOpaque && !strings.ContainsAny(value, ",=/") &&
			(len(value) >= 16 && hasLetterAndDigit(value) || len(value) >= 24 && !strings.ContainsRune(value, '_')),
		looksRandom(value) && (hasSecretWord || class == neutralName):
		// A program may print only a part: the token after "Bearer", or one line of a key.
		text := strings.ReplaceAll(value, `\n`, "\n")
		lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return len(line) < 12 || strings.ContainsAny(line, " \r") })
		return slices.Concat(findTokens(text), lines, []string{value})
	}
	return nil
}

func labelValues(source string, values []string) (secrets []protocol.Secret) {
	for _, value := range slices.Compact(slices.Sorted(slices.Values(values))) {
		secrets = append(secrets, protocol.Secret{Source: strings.ToValidUTF8(source, "?"), Value: []byte(value)})
	}
	return secrets
}

// FindInEnvironment returns the secrets in environ, whose entries are NAME=VALUE.
func FindInEnvironment(environ []string) (secrets []protocol.Secret) {
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		values := findByForm(value)
		// GIT_CONFIG_KEY_0 holds the name of a git setting.
		if !strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
			values = append(values, findByName(name, value, false)...)
		}
		// ODBC and JDBC connection strings.
		if strings.Contains(strings.ToLower(value), "password=") {
			values = append(values, findInParameters(value)...)
		}
		secrets = append(secrets, labelValues("the secret in the environment variable "+name, values)...)
	}
	return secrets
}

// IsSecretVariable reports whether a variable holds a secret, or has the name of one whatever its value is.
func IsSecretVariable(name, value string) bool {
	class, _ := classifyName(name)
	isSwitch := slices.Contains([]string{"", "0", "1", "true", "false", "yes", "no", "on", "off"}, strings.ToLower(value))
	return (class == secretName || class == ambiguousName && strings.HasSuffix(name, "_KEY")) && !isSwitch || len(FindInEnvironment([]string{name + "=" + value})) > 0
}

// IsSecretFileVariable reports whether a file that the variable names holds a secret, as with API_TOKEN_FILE.
func IsSecretFileVariable(name string) bool {
	class, _ := classifyName(strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(name), "_FILE"), "_PATH"))
	return class == secretName
}
