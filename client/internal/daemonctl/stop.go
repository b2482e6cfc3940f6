// Package daemonctl stops, restarts and runs an authority's daemon.
package daemonctl

import (
	"context"
	"errors"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// Stop shuts the daemon down and waits for its exit. It reports whether one was running. Afterwards c starts no daemon.
func Stop(ctx context.Context, c *client.Client) (wasRunning bool, err error) {
	disableStart(c)
	info, err := c.StopAuthority(ctx)
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && refusal.Code == protocol.Busy && !refusal.FromAuthority {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, waitForExit(ctx, info.PID)
}

// HasAttempts reports whether the daemon answers, and has any attempt. Afterwards c starts no daemon.
func HasAttempts(ctx context.Context, c *client.Client) bool {
	disableStart(c)
	for _, err := range c.ListAttempts(ctx, protocol.ListRequest{}) {
		return err == nil
	}
	return false
}

// RebuildIndex replaces the daemon with one that has derived the index again, and describes that one.
func RebuildIndex(ctx context.Context, c *client.Client) (protocol.AuthorityInfo, error) {
	info, err := c.RebuildIndex(ctx)
	if err == nil {
		err = waitForExit(ctx, info.PID)
	}
	if err != nil {
		return protocol.AuthorityInfo{}, err
	}
	return c.GetAuthorityInfo(ctx)
}

// disableStart makes the calls of c fail at once if no daemon listens.
func disableStart(c *client.Client) { c.StartDaemon, c.RetryTimeout = nil, client.NoRetry }

func waitForExit(ctx context.Context, pid int) error {
	if daemon, err := linuxsec.Pin(pid); err == nil {
		defer daemon.Close()
		return daemon.Wait(ctx)
	}
	return nil
}
