package spec

import (
	"strings"
	"unicode/utf8"

	"github.com/ace-authority/ace/deploy/config"
)

// HasReviewAgent reports whether a coding agent reviews each candidate.
func (p Project) HasReviewAgent() bool { return p.ReviewAgent.Name != "" }

// ListCheckCommands returns the shell command of each of p.Checks, in order.
func (p Project) ListCheckCommands() (commands []string) {
	for _, check := range p.Checks {
		commands = append(commands, check.Command)
	}
	return commands
}

// GetInstalledChecks returns the checks of each slot's unit manifest.
func (p Project) GetInstalledChecks() config.InstalledChecks {
	checks := config.InstalledChecks{Commands: p.Checks, Agent: p.ReviewAgent.Host, RequiresApproval: p.RequiresApproval}
	if len(p.Checks) > 0 {
		checks.Setup = p.Setup
	}
	return checks
}

// areValidCommands reports whether each of commands is UTF-8 with no NUL, and their total size is at most maxCommandBytes.
func areValidCommands(commands ...string) bool {
	totalBytes := 0
	for _, command := range commands {
		if !utf8.ValidString(command) || strings.ContainsRune(command, 0) {
			return false
		}
		totalBytes += len(command)
	}
	return totalBytes <= maxCommandBytes
}
