package secretfile

import (
	"bytes"
	"regexp"

	"github.com/ace-authority/ace/protocol/lazy"
)

const (
	// lineSeparator matches what separates two lines of a key: white space, an escaped newline in a JSON or shell
	// string, and the quotes, operators and comment markers around a line of source code.
	lineSeparator = `(?:\\+[nr]|[\s"'+,#>\\]|// )`
	// armorHeaders matches header lines such as "Proc-Type: 4,ENCRYPTED" and "Version: GnuPG v2".
	armorHeaders = `(?:[A-Za-z-]+: [^\n\\]*` + lineSeparator + `+)*`
	// keyMaterial requires the 64 base64 characters of the shortest real key, Ed25519 in PKCS #8.
	keyMaterial = `(?:[A-Za-z0-9+/]{64}|[A-Za-z0-9+/]{32,}` + lineSeparator + `+[A-Za-z0-9+/]{32})`
	// armorBody matches the lines between the BEGIN and END lines, which exclude an ellipsis.
	armorBody = lineSeparator + `*` + armorHeaders + keyMaterial + `(?:[A-Za-z0-9+/=]|` + lineSeparator + `)*`
)

// armorBegin matches the first line of a key in PEM, OpenSSH, SSH2 or OpenPGP format.
const armorBegin = `-----? ?BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-----?`

// privateKeyFormats pairs each pattern with a literal that it contains, so that most content needs no regexp scan.
// The patterns are compiled on first use, because every command that links this package would pay for them at its start.
var privateKeyFormats = []struct {
	marker  string
	pattern func() *regexp.Regexp
}{
	{"PRIVATE KEY", lazy.Regexp(armorBegin + armorBody + `(?:----|$)`)},
	// A file that starts with a complete block is a key file, however short the block is.
	{"PRIVATE KEY", lazy.Regexp(`^\s*` + armorBegin + `\s+[A-Za-z0-9+/]{16}[A-Za-z0-9+/=\s]*----`)},
	{"Private-Lines:", lazy.Regexp(`Private-Lines: \d+\s+[A-Za-z0-9+/]{40}`)},
	{"AGE-SECRET-KEY-1", lazy.Regexp(`AGE-SECRET-KEY-1[0-9A-Z]{58}`)},
}

// filler matches what example code puts in place of key material, and random bytes practically never encode to.
var filler = lazy.Regexp(`X{16}|x{16}|0123456789`)

// HasPrivateKey reports whether content holds a private key in PEM, OpenSSH, OpenPGP, PuTTY or age format, also when
// the key is indented or embedded in a string literal. A header line without key material does not match, and neither
// does an example within other text whose material is abbreviated or is filler.
func HasPrivateKey(content []byte) bool {
	for _, format := range privateKeyFormats {
		if !bytes.Contains(content, []byte(format.marker)) {
			continue
		}
		for _, match := range format.pattern().FindAllIndex(content, -1) {
			if match[0] == 0 || !filler().Match(content[match[0]:match[1]]) {
				return true
			}
		}
	}
	return false
}
