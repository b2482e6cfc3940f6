package start

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/report"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/protocol"
)

func newQueueCommand(s *session.Session) *cobra.Command {
	newSubcommand := func(name, short, long string, action func(context.Context, *client.Client) (protocol.Queue, error)) *cobra.Command {
		return &cobra.Command{
			Use: name, Short: short, Long: short + ".\n" + long, Example: "  ace-assign queue " + name, Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				c, err := s.Connect(cmd.Context())
				// A pause may precede the first submission, and then creates the authority.
				if name == "pause" && errors.Is(err, session.ErrNeverRun) {
					err = git.CheckVersion(cmd.Context())
				}
				if err != nil {
					return err
				}
				queue, err := action(cmd.Context(), c)
				if err != nil {
					return err
				}
				if name == "wait" {
					return report.PrintIdleQueue(cmd.Context(), s, c, queue)
				}
				return report.PrintQueue(s, queue)
			},
		}
	}
	return session.NewGroupCommand("queue", "Pause, resume or wait for the tasks that run --detach queued",
		newSubcommand("pause", "Start no more queued tasks", "Those that are running go on.",
			func(ctx context.Context, c *client.Client) (protocol.Queue, error) {
				if err := c.PauseQueue(ctx); err != nil {
					return protocol.Queue{}, err
				}
				return c.GetQueue(ctx)
			}),
		newSubcommand("resume", "Start the queued tasks again", "This also ends a back-off. Local tasks that lost their environment, as in a reboot,\nget that of this command.",
			func(ctx context.Context, c *client.Client) (protocol.Queue, error) {
				if err := cmp.Or(s.RestoreEnvironment(ctx, c, ""), c.ResumeQueue(ctx)); err != nil {
					return protocol.Queue{}, err
				}
				return c.GetQueue(ctx)
			}),
		newSubcommand("wait", "Wait until no queued task is running or about to", "The exit code is 1 if tasks are still queued, as during a pause or a back-off.\nTasks that are blocked, need a person or have failed are counted, and do not\nchange the exit code.",
			func(ctx context.Context, c *client.Client) (protocol.Queue, error) {
				if err := s.RestoreEnvironment(ctx, c, ""); err != nil {
					return protocol.Queue{}, err
				}
				c.RetryTimeout = client.UnlimitedRetryTimeout
				return c.AwaitQueueIdle(ctx)
			}))
}
