package supervise

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/terminal"
)

func newLogsCommand(s *session.Session) *cobra.Command {
	var isFollowing, isReview, isBaseline bool
	var checkName string
	cmd := s.BindTarget(&cobra.Command{
		Use: "logs [TASK]", Short: "Print what a worker or a check has printed, with control characters made visible", Args: s.ParseTargetArgument(session.NoOperands),
		Example: "  ace-assign logs -f fix-login",
	}, func(ctx context.Context, target *session.Target, _ []string) error {
		if s.IsJSON {
			return protocol.Invalid("logs prints text").WithNext("use ace-assign evidence get --json worker.log, or review.log --of SCOPE")
		}
		if isBaseline && checkName == "" {
			return protocol.Invalid("--baseline needs --check").WithNext("ace-assign show lists the checks' names")
		}
		if isFollowing && target.NamedTask != "" {
			task, err := newObserver(s, target.Client, target.NamedTask).WaitUntil(ctx, func(task *protocol.Task) bool { return task.State != protocol.TaskQueued })
			if err != nil {
				return err
			}
			if !target.IsPending {
				target.ID = task.GetLatestAttemptID()
			}
		}
		if err := target.CheckStarted(ctx); err != nil {
			return err
		}
		status, err := target.AwaitStatus(ctx, func(status *protocol.Status) bool { return !isFollowing || !isReview || status.ReviewScope != nil })
		if err != nil {
			return err
		}
		request := protocol.ReadOutputRequest{Scope: protocol.WorkerScope, NoWait: !isFollowing}
		switch {
		case checkName != "":
			if request.Scope, err = findCheckScope(ctx, target, checkName, isBaseline); err != nil {
				return err
			}
		case isReview && status.ReviewScope != nil:
			request.Scope = status.ReviewScope.Scope
		case isReview || status.Unscoped:
			return protocol.Errorf(protocol.Missing, "attempt %s has run no such command", target.ID).WithNext("ace-assign show %s says what it did", target.ID)
		}
		sanitizer := terminal.NewWriter(s.Stdout)
		return errors.Join(target.CopyOutput(ctx, request, sanitizer), sanitizer.Close())
	})
	cmd.Flags().BoolVarP(&isFollowing, "follow", "f", false, "wait for a queued task, and go on until its scope is empty")
	cmd.Flags().BoolVar(&isReview, "review", false, "the output of the first check that did not pass, or else of the latest")
	cmd.Flags().StringVar(&checkName, "check", "", "the output of the check with this `NAME`")
	cmd.Flags().BoolVar(&isBaseline, "baseline", false, "with --check, its output on the baseline tree")
	return cmd
}

// findCheckScope returns the latest scope of the named check: on the baseline tree if isBaseline is set, or else on the candidate.
func findCheckScope(ctx context.Context, target *session.Target, name string, isBaseline bool) (protocol.ScopeID, error) {
	report, err := target.FetchCheckReport(ctx)
	if err != nil {
		return "", err
	}
	var names []string
	for _, check := range report.Checks {
		run := cmp.Or(check.FindLastRun(protocol.OnCandidate), check.FindLastRun(protocol.ByAgent))
		if isBaseline {
			run = check.FindLastRun(protocol.OnBaseline)
		}
		if run != nil && check.Name == name {
			return run.Scope, nil
		} else if run != nil {
			names = append(names, check.Name)
		}
	}
	return "", protocol.Errorf(protocol.Missing, "no check %.80q of attempt %s has run on that tree", name, target.ID).WithDetails(names).WithNext("ace-assign show %s lists its checks", target.ID)
}
