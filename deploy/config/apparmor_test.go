package config

import (
	"regexp"
	"slices"
	"testing"
)

func TestAppArmorProfileAttachesOnlyToTheDirectorysCommands(t *testing.T) {
	for directory, expected := range map[string][]string{
		"/usr/bin":              {`profile ace-authority "/usr/bin/ace-{slot,mcp}"`, `profile ace-authority-releases "/usr/lib/ace/releases/*/ace-{slot,mcp}"`},
		"/home/zoë@corp/my bin": {`profile ` + GetAppArmorProfileName("/home/zoë@corp/my bin") + ` "/home/zoë@corp/my bin/ace-{slot,mcp}"`},
	} {
		text, err := FormatAppArmorProfile(directory)
		if actual := regexp.MustCompile(`(?m)^profile .*"`).FindAllString(text, -1); err != nil || !slices.Equal(actual, expected) {
			t.Errorf("%s has the profiles %q and error %v, expected %q", directory, actual, err, expected)
		}
	}
	if name := GetAppArmorProfileName("/usr/local/bin"); name == GetAppArmorProfileName("/opt/bin") {
		t.Errorf("two directories share the profile name %s", name)
	}
}

func TestAppArmorProfileRefusesAPathThatWouldChangeItsMeaning(t *testing.T) {
	for _, directory := range []string{"", "bin", "/opt/../bin", "/opt/", "/opt/*", "/opt/a?", "/opt/[a]", "/opt/@{HOME}", `/opt/a"b`, `/opt/a\b`, "/opt/a\nb", "/opt/\xff"} {
		if text, err := FormatAppArmorProfile(directory); err == nil {
			t.Errorf("%q gave a profile, expected an error:\n%s", directory, text)
		}
	}
}
