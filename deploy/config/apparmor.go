package config

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ace-authority/ace/protocol"
)

// PackageProgramDirectory is where the .deb installs the commands.
const PackageProgramDirectory = "/usr/bin"

const (
	// appArmorMetacharacters keep a meaning inside a quoted path.
	appArmorMetacharacters = `"\*?[]{}^`

	appArmorPreamble = `# Lets ACE authority create user namespaces, for its local sandbox and for ace-mcp probe. It confines nothing.

abi <abi/4.0>,
include <tunables/global>
`
	appArmorProfile = `
profile %s "%s/ace-{slot,mcp}" flags=(unconfined) {
  userns,

  # Site-specific additions and overrides.
  include if exists <local/%[1]s>
}
`
)

// GetAppArmorProfileName returns the name of the profile for programDirectory, which is also its file's name in /etc/apparmor.d.
// Each directory has its own, since loading a profile replaces any other with its name.
func GetAppArmorProfileName(programDirectory string) string {
	if programDirectory == PackageProgramDirectory {
		return "ace-authority"
	}
	return fmt.Sprintf("ace-authority-%.4x", sha256.Sum256([]byte(programDirectory)))
}

// FormatAppArmorProfile returns the AppArmor 4 policy that lets ace-slot and ace-mcp in programDirectory create user namespaces
// with capabilities. AppArmor matches resolved paths, so programDirectory must have no symbolic link.
// The policy for PackageProgramDirectory also covers the package's hard links in /usr/lib/ace/releases.
func FormatAppArmorProfile(programDirectory string) (string, error) {
	isUnsafe := func(r rune) bool {
		return r == utf8.RuneError || !unicode.IsPrint(r) || strings.ContainsRune(appArmorMetacharacters, r)
	}
	if !filepath.IsAbs(programDirectory) || filepath.Clean(programDirectory) != programDirectory || strings.ContainsFunc(programDirectory, isUnsafe) {
		return "", protocol.Invalid("an AppArmor profile needs a canonical absolute path of printable characters other than %s, got %q", appArmorMetacharacters, programDirectory).
			WithNext("install the commands in another directory, such as /usr/local/bin")
	}
	name := GetAppArmorProfileName(programDirectory)
	text := appArmorPreamble + fmt.Sprintf(appArmorProfile, name, strings.TrimSuffix(programDirectory, "/"))
	if programDirectory == PackageProgramDirectory {
		text += fmt.Sprintf(appArmorProfile, name+"-releases", "/usr/lib/ace/releases/*")
	}
	return text, nil
}
