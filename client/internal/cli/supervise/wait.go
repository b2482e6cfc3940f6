package supervise

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/output"
	"github.com/ace-authority/ace/client/internal/cli/report"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/follow"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

func newObserver(s *session.Session, c *client.Client, task protocol.TaskID) *follow.Observer {
	return &follow.Observer{Client: c, Task: task, OnProgress: s.PrintMessage}
}

func newWaitCommand(s *session.Session) *cobra.Command {
	var timeout time.Duration
	cmd := s.BindTarget(&cobra.Command{
		PreRun: func(*cobra.Command, []string) { s.AcceptsVariants = true },
		Use:    "wait [TASK]", Short: "Wait for a task's end, through its retries, and exit as run would", Args: s.ParseTargetArgument(session.NoOperands),
		Example: "  ace-assign wait fix-login --timeout 1h && ace-assign candidate fetch fix-login",
	}, func(ctx context.Context, target *session.Target, _ []string) error {
		ctx, cancel := session.WithOptionalTimeout(ctx, timeout)
		defer cancel()
		if len(target.Variants) > 0 {
			return waitForVariants(ctx, s, target)
		}
		id, err := target.FindTaskID(ctx)
		if err != nil {
			return err
		}
		if id != "" && !s.IsInsideScope() {
			return waitForTask(ctx, s, target.Client, id)
		}
		status, err := follow.WaitForAttemptEnd(ctx, target.Attempt)
		if err != nil {
			return err
		}
		return cmp.Or(report.PrintStatus(ctx, s, target.Client, status, ""), report.GetExitCode(status.State))
	})
	session.BindTimeoutFlag(cmd, &timeout, "give up after this `DURATION`; the task goes on")
	return cmd
}

// awaitTaskEnd is Observer.WaitForEnd. After a timeout, its error says what the task waits for.
func awaitTaskEnd(ctx context.Context, s *session.Session, c *client.Client, id protocol.TaskID) (*protocol.Task, *protocol.Status, error) {
	task, status, err := newObserver(s, c, id).WaitForEnd(ctx, func(ctx context.Context) error { return s.RestoreEnvironment(ctx, c, id) })
	if errors.Is(err, context.DeadlineExceeded) && task != nil {
		err = output.NewTimeoutError(statustext.ExplainTask(task))
	}
	return task, status, err
}

func waitForVariants(ctx context.Context, s *session.Session, target *session.Target) error {
	for _, id := range target.Variants {
		if _, _, err := awaitTaskEnd(ctx, s, target.Client, id); err != nil {
			return err
		}
	}
	return report.PrintVariants(ctx, s, target.Client, target.Variants)
}

func waitForTask(ctx context.Context, s *session.Session, c *client.Client, id protocol.TaskID) error {
	task, status, err := awaitTaskEnd(ctx, s, c, id)
	switch {
	case err != nil:
		return err
	case status == nil:
		return follow.GetError(task, nil)
	}
	return cmp.Or(report.PrintStatus(ctx, s, c, status, ""), follow.GetError(task, status), report.GetExitCode(status.State))
}
