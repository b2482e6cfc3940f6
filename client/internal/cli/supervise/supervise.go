// Package supervise has the commands that inspect, review and end tasks and attempts.
package supervise

import (
	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/internal/cli/session"
)

// NewCommands returns the group's commands. attemptStart becomes the first subcommand of attempt, and rerun the last of review.
func NewCommands(s *session.Session, attemptStart, rerun *cobra.Command) []*cobra.Command {
	return []*cobra.Command{
		newTasksCommand(s), newStatusCommand(s), newShowCommand(s), newLogsCommand(s), newWaitCommand(s), newDiffCommand(s), newReviewCommand(s, rerun), newPickCommand(s),
		newEvidenceCommand(s), newCandidateCommand(s), NewTerminateCommand(s, "terminate"), newFinishCommand(s, "finish"), newResumeCommand(s),
		session.NewGroupCommand("attempt", "Start, describe, finish or reconcile one attempt",
			attemptStart, newAttemptStatusCommand(s), newFinishCommand(s, "attempt finish"), newReconcileCommand(s)),
	}
}
