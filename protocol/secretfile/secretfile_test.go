package secretfile

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"path"
	"strconv"
	"strings"
	"testing"
)

func TestNamePatternsAreWellFormed(t *testing.T) {
	for _, pattern := range secretNamePatterns {
		if _, err := path.Match(pattern, ""); err != nil {
			t.Errorf("pattern %q: %v", pattern, err)
		}
	}
}

func TestIsSecretName(t *testing.T) {
	for expected, paths := range map[bool]string{
		true: `.env apps/web/.env.local .ENV prod.env .envrc tls/server.pem example.com.key a.p12 /home/u/.ssh/id_rsa
			id_ed25519 .npmrc .netrc .pypirc .aws/credentials credentials.json prod.tfvars .docker/config.json
			examples/.env`,
		false: `.env.example .env.local.sample example.env .env.md env.go id_rsa.pub docs/credentials.md credentials.go
			terraform.tfvars.example config.json keys.md .env/readme.txt monkey`,
	} {
		for filePath := range strings.FieldsSeq(paths) {
			if actual := IsSecretName(filePath); actual != expected {
				t.Errorf("IsSecretName(%q) = %t, expected %t", filePath, actual, expected)
			}
		}
	}
}

func TestHasPrivateKey(t *testing.T) {
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		t.Fatal(err)
	}
	encodePEM := func(blockType string, headers map[string]string) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: blockType, Headers: headers, Bytes: der}))
	}
	key := encodePEM("PRIVATE KEY", nil)
	lines := strings.Split(key, "\n")
	for _, test := range []struct {
		name, content string
		expected      bool
	}{
		{"PKCS #8", key, true},
		{"OpenSSH after prose", "The key:\n" + encodePEM("OPENSSH PRIVATE KEY", nil), true},
		{"encrypted", encodePEM("RSA PRIVATE KEY", map[string]string{"Proc-Type": "4,ENCRYPTED", "DEK-Info": "AES-128-CBC,00"}), true},
		{"OpenPGP", encodePEM("PGP PRIVATE KEY BLOCK", map[string]string{"Version": "GnuPG v2"}), true},
		{"CRLF", strings.ReplaceAll(key, "\n", "\r\n"), true},
		{"indented YAML", "key: |\n  " + strings.ReplaceAll(key, "\n", "\n  "), true},
		{"JSON string", `{"private_key": ` + strconv.Quote(key) + "}", true},
		{"one line", strings.ReplaceAll(key, "\n", " "), true},
		{"no END line", lines[0] + "\n" + lines[1], true},
		{"PuTTY", "Private-Lines: 1\n" + lines[1], true},
		{"age", "AGE-SECRET-KEY-1" + strings.Repeat("Q", 58), true},
		{"short key file", lines[0] + "\n" + lines[1][:24] + "\n" + lines[2], true},
		{"filler in example code", "key = " + strconv.Quote(strings.Replace(key, lines[1], strings.Repeat("X", 64), 1)), false},
		{"key after an example", "Like " + strings.Replace(key, lines[1], strings.Repeat("0123456789", 7), 1) + key, true},
		{"header line in prose", "The file starts with `" + lines[0] + "` and holds the key.", false},
		{"placeholder", lines[0] + "\n<your key here>\n" + lines[2], false},
		{"abbreviated", lines[0] + "\n" + lines[1] + "\n...\n" + lines[2], false},
		{"certificate", encodePEM("CERTIFICATE", nil), false},
		{"public key", encodePEM("PUBLIC KEY", nil), false},
		{"empty", "", false},
	} {
		if actual := HasPrivateKey([]byte(test.content)); actual != test.expected {
			t.Errorf("%s: HasPrivateKey = %t, expected %t", test.name, actual, test.expected)
		}
	}
}
