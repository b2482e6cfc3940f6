package protocol

import (
	"fmt"
	"strings"
)

// MinGitVersion is the oldest git that has every option that the commands use.
const MinGitVersion = "2.36"

// CheckGitVersion refuses output of "git version" that names a release before MinGitVersion.
func CheckGitVersion(output string) error {
	var major, minor, minMajor, minMinor int
	_, _ = fmt.Sscanf(MinGitVersion, "%d.%d", &minMajor, &minMinor)
	if _, err := fmt.Sscanf(output, "git version %d.%d", &major, &minor); err != nil {
		return Errorf(PolicyUnmet, "git version printed %.80q, expected a version number", output).WithNext("put git %s or later first on PATH", MinGitVersion)
	}
	if major < minMajor || major == minMajor && minor < minMinor {
		return Errorf(PolicyUnmet, "git %d.%d is too old", major, minor).WithNext("install git %s or later", MinGitVersion)
	}
	return nil
}

// QuoteGitValue writes text as git reads it in its configuration and in a list of alternates.
func QuoteGitValue(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}
