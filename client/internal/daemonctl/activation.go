package daemonctl

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"

	"github.com/ace-authority/ace/deploy/config"
)

// SuspendActivation stops a project's socket unit, and with it the daemon, so that the runner's next connection cannot
// start another daemon. resume starts the unit again. Both do nothing if the unit is not active. The caller must be root.
func SuspendActivation(ctx context.Context, project string) (resume func() error, err error) {
	unit := config.GetSocketUnit(project)
	if isActive := runSystemctl(ctx, "is-active", unit) == nil; !isActive {
		return func() error { return nil }, nil
	}
	// An interrupt must not leave the unit stopped.
	ctx = context.WithoutCancel(ctx)
	return func() error { return runSystemctl(ctx, "start", unit) }, runSystemctl(ctx, "stop", unit)
}

func runSystemctl(ctx context.Context, verb, unit string) error {
	if output, err := exec.CommandContext(ctx, "systemctl", verb, unit).CombinedOutput(); err != nil {
		return fmt.Errorf("systemctl %s %s: %w: %s", verb, unit, err, bytes.TrimSpace(output))
	}
	return nil
}
