package config

import (
	"fmt"
	"strings"

	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/lazy"
)

// LegacyCheckName names the one review command of a manifest or a saved input that has no list of checks.
const LegacyCheckName = "review"

// checkNamePattern matches every name that protocol.ParseChecks returns.
var checkNamePattern = lazy.Regexp(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,39}$`)

// ValidateCheckCommands requires at most protocol.MaxChecks checks, each with a valid, unique name and a command that is not blank.
func ValidateCheckCommands(checks []protocol.ReviewCheck) error {
	if len(checks) > protocol.MaxChecks {
		return fmt.Errorf("must have at most %d checks, got %d", protocol.MaxChecks, len(checks))
	}
	usedNames := map[string]bool{protocol.AgentCheckName: true}
	for _, check := range checks {
		switch {
		case !checkNamePattern().MatchString(check.Name):
			return fmt.Errorf("has the check name %.80q, expected 1 to 40 letters, digits, '_', '.' or '-'", check.Name)
		case usedNames[check.Name]:
			return fmt.Errorf("has the check name %q, which is used twice or is reserved", check.Name)
		case strings.TrimSpace(check.Command) == "":
			return fmt.Errorf("has a blank command in check %q, which would approve every candidate", check.Name)
		}
		usedNames[check.Name] = true
	}
	return nil
}

// resolveChecks validates units.Checks against units.Review, and returns the slot's checks. at is the JSON path of units.Checks.
func (v *validator) resolveChecks(at string, units *UnitManifest) InstalledChecks {
	checks := units.Checks
	v.check(at+".commands", ValidateCheckCommands(checks.Commands))
	if checks.Agent != nil && v.decoded(at+".agent") {
		v.check(at+".agent", checks.Agent.Validate())
	}
	switch review := units.Review; {
	case review == nil && len(checks.Commands) > 0:
		v.add(at+".commands", "needs a review cell, but the manifest has no review")
	case review != nil && checks.Commands == nil:
		// The wrapper of an earlier release ignores protocol.EnvCheckNumber, so it is one check.
		checks.Commands = []protocol.ReviewCheck{{Name: LegacyCheckName, Command: ShellWords(review.Entry.Interpreter.Path, review.Entry.Wrapper.Path)}}
	case review != nil && len(checks.Commands) == 0:
		v.add(at+".commands", "must not be empty, because the manifest has a review")
	}
	return checks
}
