// Package start has the commands that submit or merge tasks, control the queue, or start an attempt that has no task.
package start

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ace-authority/ace/client/internal/cli/session"
	"github.com/ace-authority/ace/client/internal/git"
	"github.com/ace-authority/ace/client/submission"
	"github.com/ace-authority/ace/protocol"
)

// NewCommands returns the group's commands.
func NewCommands(s *session.Session) []*cobra.Command {
	return []*cobra.Command{newRunCommand(s), newRetryCommand(s), newMergeCommand(s), newQueueCommand(s), newPrepareCommand(s)}
}

// openSubmitter connects, and drops root. Unless mayCreate is set, it returns ErrNeverRun for a repository with no authority.
func openSubmitter(ctx context.Context, s *session.Session, mayCreate bool) (submitter *submission.Submitter, err error) {
	if scope, isInside := s.GetScope(); isInside {
		return nil, protocol.Errorf(protocol.Unauthorized, "a process inside attempt %s cannot launch another", scope.Attempt).WithNext("run this outside the worker")
	}
	if submitter, err = newSubmitter(s); err != nil {
		return nil, err
	}
	if s.IsProtected {
		proxy, err := s.OpenRole(protocol.Launcher)
		if err != nil {
			return nil, err
		}
		submitter.Client = proxy.Client
		if submitter.Reader, err = s.Connect(ctx); err != nil {
			return nil, err
		}
		if err := s.DropRoot(); err != nil {
			return nil, err
		}
	}
	if err := git.CheckVersion(ctx); err != nil || s.IsProtected {
		return submitter, err
	}
	if submitter.Client, err = s.Connect(ctx); mayCreate && errors.Is(err, session.ErrNeverRun) {
		err = nil
	}
	submitter.Reader = submitter.Client
	return submitter, err
}

// newSubmitter returns one that has no clients yet.
func newSubmitter(s *session.Session) (submitter *submission.Submitter, err error) {
	submitter = &submission.Submitter{Mapping: s.Mapping, OnProgress: s.PrintMessage}
	if s.IsProtected {
		submitter.Installation, err = s.FindInstallationWithSlots()
	}
	return submitter, err
}
