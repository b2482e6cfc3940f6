package isolation

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/linuxsec/sandbox"
)

func TestSettingsLoseOnlyTheirSecretValues(t *testing.T) {
	const secret = "madeUp0123456789"
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{
		".gitconfig":                "[http]\r\n\textraHeader = Authorization: Bearer VALUE\r\n[include]\r\n\tpath = ~/é git/private\r\n",
		"é git/private":             "[http \"https://host.test/\"]\n\textraHeader = \"AUTHORIZATION: basic VALUE\"\n",
		".m2/settings.xml":          "<server><id>mirror</id><password>\n  VALUE\n</password></server>\n<name>Private-Token</name>\n<value>VALUE</value>\n",
		".gradle/gradle.properties": "org.gradle.parallel=true\ngpr.key=VALUE\n",
		".config/fish/config.fish":  "set -gx EDITOR helix-editor\nset -gx MY_TOKEN VALUE\n",
		"zsh/.zshrc":                "\ufeffexport API_TOKEN='VALUE'\nalias api='curl -H \"Authorization: Bearer $API_TOKEN\"'\n",
		".npmrc":                    "registry=https://mirror.test/0123456789abcdef0123/\n//mirror.test/:_authToken=VALUE\n",
	}
	for name, text := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "VALUE", secret)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	b := newBuilder(Request{Env: map[string]string{"HOME": home, "ZDOTDIR": home + "/zsh"}, Checkout: "/checkout"})
	b.filterSettings()
	for name, text := range files {
		expected := strings.ReplaceAll(text, "VALUE", "")
		if rule := b.policy.FindRule(filepath.Join(home, name)); rule == nil || rule.Access != sandbox.Replaced || string(rule.Content) != expected {
			t.Errorf("%s has the rule %+v, expected the content %q", name, rule, expected)
		}
	}
}
