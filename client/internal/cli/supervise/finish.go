package supervise

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/cli/report"
	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/recovery"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/client/internal/submit"
	"github.com/ace-authority/ace/protocol"
)

// NewTerminateCommand returns terminate. path is how its example invokes it.
func NewTerminateCommand(s *session.Session, path string) *cobra.Command {
	return s.BindTarget(&cobra.Command{
		PreRun: func(*cobra.Command, []string) { s.AcceptsVariants = true },
		Use:    "terminate [TASK]", Short: "Cancel a task, and stop everything that runs in its attempt", Args: s.ParseTargetArgument(session.NoOperands),
		Long: `Cancel the task, so that no retry follows. Its attempt's scopes are sealed, every
process in them is stopped, and the attempt ends as stopped once they are proved
empty. Any attempt of the task names it. A task that has ended keeps its state;
if it has succeeded, it leaves any merge queue, and merge --all leaves it out.`,
		Example: "  ace-assign " + path + " fix-login",
	}, func(ctx context.Context, target *session.Target, _ []string) error {
		if len(target.Variants) > 0 {
			return cancelVariants(ctx, s, target)
		}
		id, err := findTaskToCancel(ctx, target)
		if err != nil {
			return err
		}
		if id != "" {
			task, err := newObserver(s, target.Client, id).Cancel(ctx)
			if err != nil {
				return err
			}
			if isPending := target.IsPending && !slices.Contains(task.Attempts, target.ID); isPending || task.State == protocol.TaskCanceled && task.NextAttempt != "" {
				return report.PrintPending(s, task)
			}
			if task.State == protocol.TaskCanceled || task.Merge != nil && task.Merge.Cause == protocol.Terminated {
				s.PrintMessage(statustext.ExplainTask(task))
			}
			target.ID = task.GetLatestAttemptID()
		}
		status, err := target.TerminateAndFinish(ctx, protocol.Terminated)
		if err != nil {
			return err
		}
		return report.PrintOutcome(ctx, s, target.Client, status)
	})
}

func cancelVariants(ctx context.Context, s *session.Session, target *session.Target) error {
	// All are canceled before any is awaited, so that a queued one does not start in the place of another.
	for _, id := range slices.Backward(target.Variants) {
		if err := target.Client.CancelTask(ctx, id, protocol.Terminated); err != nil {
			return err
		}
	}
	var list report.TaskList
	for _, id := range target.Variants {
		task, err := newObserver(s, target.Client, id).Cancel(ctx)
		if err != nil {
			return err
		}
		list.Tasks = append(list.Tasks, *task)
	}
	return list.Print(s, false)
}

// findTaskToCancel returns "" if target names an attempt that has no task, or whose task has ended and is in no merge queue.
func findTaskToCancel(ctx context.Context, target *session.Target) (protocol.TaskID, error) {
	id, err := target.FindTaskID(ctx)
	if err != nil || id == "" || target.NamedTask != "" {
		return id, err
	}
	task, err := target.Client.GetTask(ctx, id)
	if err != nil || task.IsSettled() {
		return "", err
	}
	return id, nil
}

func bindReceiptFlags(cmd *cobra.Command, receipt *submit.UnscopedReceipt) {
	flags := cmd.Flags()
	flags.StringVar(&receipt.Path, "receipt", "", "for an unscoped attempt, its receipt: a JSON `FILE` whose artifacts are in the working tree")
	flags.StringVar(&receipt.Verdict, "verdict", "", "or build that receipt for HEAD: `succeeded` or failed")
	flags.StringArrayVar(&receipt.Checks, "check", nil, "with --verdict, a check that was run, as `NAME=passed`; repeatable")
	flags.StringArrayVar(&receipt.Artifacts, "artifact", nil, "with --verdict, a `FILE` to keep; repeatable")
	for _, name := range []string{"verdict", "check", "artifact"} {
		cmd.MarkFlagsMutuallyExclusive("receipt", name)
	}
}

// bindFinishAction makes cmd end an attempt with the receipt from its flags or, without one, by calling finish.
func bindFinishAction(s *session.Session, cmd *cobra.Command, finish func(context.Context, *client.Attempt, ...client.MutationOption) (*protocol.Status, error)) *cobra.Command {
	var mutation session.Mutation
	var receipt submit.UnscopedReceipt
	cmd.Args = s.ParseTargetArgument(session.NoOperands)
	bindReceiptFlags(cmd, &receipt)
	mutation.BindFlags(cmd)
	return s.BindAttempt(cmd, func(ctx context.Context, attempt *client.Attempt, _ []string) error {
		if receipt.IsSet() {
			finish = receipt.Finish
		}
		status, err := finish(ctx, attempt, mutation.ListOptions()...)
		if err != nil {
			return err
		}
		return report.PrintOutcome(ctx, s, attempt.Client, status)
	})
}

func newFinishCommand(s *session.Session, path string) *cobra.Command {
	var request protocol.FinishRequest
	cmd := bindFinishAction(s, &cobra.Command{
		Use: "finish [TASK]", Short: "Derive the terminal state of an attempt that waits for that",
		Long: `Derive the terminal state from the record. The daemon does this for a task, unless
it has --deliver manual, and review and terminate do it themselves. An attempt
that attempt start made is finished with its receipt.`,
		Example: "  ace-assign " + path + " att-5m2xq7c4ab",
	}, func(ctx context.Context, attempt *client.Attempt, options ...client.MutationOption) (*protocol.Status, error) {
		return recovery.Finish(ctx, attempt, request, options...)
	})
	cmd.Flags().StringVar((*string)(&request.ResultID), "result", "", "refuse unless the current result has this `ID`")
	cmd.Flags().StringVar((*string)(&request.Head), "head", "", "refuse unless the current candidate is this `COMMIT`")
	cmd.Flags().IntVar(&request.CandidateGeneration, "candidate-generation", 0, "refuse unless the current candidate has generation `N`")
	return cmd
}

func newReconcileCommand(s *session.Session) *cobra.Command {
	return bindFinishAction(s, &cobra.Command{
		Use: "reconcile [TASK]", Short: "Settle an attempt whose launcher or agent has gone",
		Long: `Close a scope that its launcher never released, and finish an attempt whose
outcome is decided. A worker that runs is left running. An unscoped attempt
that is uncertain ends only with a receipt. The exit code is 6 while the
attempt stays uncertain.`,
		Example: "  ace-assign attempt reconcile att-5m2xq7c4ab\n  ace-assign attempt reconcile att-5m2xq7c4ab --receipt receipt.json",
	}, recovery.Reconcile)
}
