// Package install compares a rendered installation with the host, and makes the host match it.
package install

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

// Run returns a system tool's output. Its error has what the tool said.
func Run(ctx context.Context, argv ...string) (string, error) {
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(argv, " "), err, strings.TrimSpace(complaint.String()))
	}
	return strings.TrimSpace(string(output)), err
}

func systemctl(ctx context.Context, args ...string) error {
	_, err := Run(ctx, append([]string{"systemctl"}, args...)...)
	return err
}

// unitsIn returns those of units that are in one of the comma-separated states.
func unitsIn(ctx context.Context, states string, units ...string) (names []string, err error) {
	if len(units) == 0 {
		return nil, nil
	}
	output, err := Run(ctx, append([]string{"systemctl", "list-units", "--plain", "--no-legend", "--full", "--state=" + states, "--"}, units...)...)
	for line := range strings.Lines(output) {
		names = append(names, strings.Fields(line)[0])
	}
	return names, err
}

// CheckNotFailing returns an error if service has failed, or is being restarted after a failure.
func CheckNotFailing(ctx context.Context, service string) error {
	output, err := Run(ctx, "systemctl", "show", "--property=ActiveState,Result,NRestarts", "--", service)
	if err != nil {
		return err
	}
	// Each start resets Result, and the first restart has not been counted while systemd delays it.
	switch properties := strings.Fields(output); {
	case slices.Contains(properties, "ActiveState=failed"):
		return fmt.Errorf("%s is failed", service)
	case slices.Contains(properties, "ActiveState=activating") && (!slices.Contains(properties, "NRestarts=0") || !slices.Contains(properties, "Result=success")):
		return fmt.Errorf("%s has failed, and systemd is restarting it", service)
	}
	return nil
}

// running are the states in which a unit can have processes.
const running = "active,activating,deactivating,reloading"

// ReadDirectory returns the host's accounts and groups.
func ReadDirectory() (spec.Directory, error) {
	passwd, err := os.ReadFile("/etc/passwd")
	if err != nil {
		return spec.Directory{}, err
	}
	group, err := os.ReadFile("/etc/group")
	return spec.ParseDirectory(string(passwd), string(group)), err
}

// CheckAccounts refuses accounts that would run with other ids than the configured ones.
func CheckAccounts(l spec.Layout) error {
	directory, err := ReadDirectory()
	if err != nil {
		return err
	}
	var faults []string
	for _, account := range l.Accounts() {
		if directory.Users[account.Name].ID != account.UID || directory.Groups[account.Name].ID != account.GID {
			faults = append(faults, fmt.Sprintf("%s is missing, or its uid or gid is not %d", account.Name, account.UID))
		} else if groups := directory.GroupsOf(account); !slices.Equal(groups, account.Groups) {
			faults = append(faults, fmt.Sprintf("%s has the groups %v, not %v", account.Name, groups, account.Groups))
		}
	}
	if len(faults) > 0 {
		return &config.Error{Cause: "the accounts of project " + l.Name + " are not as installed", Next: "undo the change, then run sudo ace-deploy init --apply", Details: faults}
	}
	return nil
}
