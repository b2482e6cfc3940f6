package supervise

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/session"
)

const (
	// minRedrawInterval coalesces a burst of mutations. maxRedrawInterval keeps the ages on a terminal current.
	minRedrawInterval = 250 * time.Millisecond
	maxRedrawInterval = 2 * time.Second
)

func bindWatchFlag(cmd *cobra.Command, isWatching *bool) {
	cmd.Flags().BoolVarP(isWatching, "watch", "w", false, "show it again at each change; with --json, one object on each line")
}

// printOrWatch calls printView once or, if isWatching is set, after each change: in place on a terminal, and otherwise in sequence.
func printOrWatch(ctx context.Context, s *session.Session, c *client.Client, isWatching bool, printView func() error) error {
	if !isWatching {
		return printView()
	}
	isInPlace := s.CanRedraw()
	for {
		info, err := c.GetAuthorityInfo(ctx)
		if err != nil {
			return err
		}
		if isInPlace {
			s.ClearScreen()
		}
		if err := printView(); err != nil {
			return err
		}
		if !isInPlace && !s.IsJSON {
			fmt.Fprintln(s.Stdout)
		}
		waitCtx, cancel := context.WithCancel(ctx)
		if isInPlace {
			time.AfterFunc(maxRedrawInterval, cancel)
		}
		for range c.Events(waitCtx, info.Records) {
			break // The next iteration reports any error.
		}
		cancel()
		time.Sleep(minRedrawInterval)
	}
}
