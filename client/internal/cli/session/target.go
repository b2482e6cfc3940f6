package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/internal/failure"
	"github.com/ace-authority/ace/client/internal/listing"
	"github.com/ace-authority/ace/client/internal/statustext"
	"github.com/ace-authority/ace/protocol"
)

// Target is the attempt that a command acts on.
type Target struct {
	*client.Attempt
	// NamedTask is set if the user named the task and not the attempt, or if the attempt has not started.
	NamedTask protocol.TaskID
	// IsPending is set if the attempt does not exist yet.
	IsPending bool
	// Variants is set if the user named a whole --best-of. The attempt is that of the picked variant, or else of the first.
	Variants []protocol.TaskID
}

// GetTask reads NamedTask. It returns Conflict if that does not belong to --assignment.
func (t *Target) GetTask(ctx context.Context) (*protocol.Task, error) {
	task, err := t.Client.GetTask(ctx, t.NamedTask)
	if err == nil && t.Assignment != "" && t.Assignment != task.AssignmentID {
		return nil, protocol.Errorf(protocol.Conflict, "task %s belongs to assignment %s, not to %s", task.ID, task.AssignmentID, t.Assignment).WithNext("leave --assignment out")
	}
	return task, err
}

// CheckStarted returns an error with the task's state and reason if IsPending is set.
func (t *Target) CheckStarted(ctx context.Context) error {
	if !t.IsPending {
		return nil
	}
	task, err := t.GetTask(ctx)
	switch {
	case err != nil:
		return err
	case slices.Contains(task.Attempts, t.ID):
		return nil
	case task.State == protocol.TaskBlocked:
		return failure.Errorf("attempt %s has not started: %s", t.ID, statustext.ExplainTask(task)).WithNext("%s", statustext.FormatBlockedAdvice(task))
	case task.State.IsEnded():
		return failure.Errorf("attempt %s could not be started: %s", t.ID, statustext.ExplainTask(task))
	}
	return failure.Errorf("attempt %s has not started: %s", t.ID, statustext.ExplainTask(task)).WithNext("wait for it with ace-assign wait %s", task.ID)
}

// resolveID returns the id that the user gave, or else the scope's. It returns Conflict if they differ.
func resolveID[T ~string](kind, givenID string, scopeID T) (T, error) {
	if givenID != "" && scopeID != "" && T(givenID) != scopeID {
		return "", protocol.Errorf(protocol.Conflict, "this process belongs to %s %s, not to %s", kind, scopeID, givenID).
			WithNext("leave the id out, or run the command outside the scope")
	}
	id := cmp.Or(T(givenID), scopeID)
	if id == "" {
		return "", nil
	}
	return id, protocol.CheckID(kind, id)
}

// HasTarget reports whether the command line or the enclosing scope names an attempt.
func (s *Session) HasTarget() bool {
	scope, _ := s.getConnectedScope()
	return s.TargetName != "" || scope.Attempt != ""
}

// GetAssignment returns the id from --assignment or from the enclosing scope, or "".
func (s *Session) GetAssignment() (protocol.AssignmentID, error) {
	scope, _ := s.getConnectedScope()
	return resolveID("assignment", s.AssignmentName, scope.Assignment)
}

// RunOnTarget calls action with the attempt that TargetName, or else the enclosing scope, names in the authority of c.
// A complete attempt id is not resolved unless action returns Missing. action is then called a second time.
func (s *Session) RunOnTarget(ctx context.Context, c *client.Client, action func(*Target) error) error {
	assignment, err := s.GetAssignment()
	if err != nil {
		return err
	}
	newAttempt := func(id protocol.AttemptID) *client.Attempt {
		return &client.Attempt{Client: c, ID: id, Mapping: s.Mapping, Assignment: assignment}
	}
	scope, isInside := s.getConnectedScope()
	literalID, literalErr := resolveID("attempt", s.TargetName, scope.Attempt)
	runOnLiteral := sync.OnceValue(func() error {
		if literalErr != nil {
			return literalErr
		}
		return action(&Target{Attempt: newAttempt(literalID)})
	})
	if isInside || !utf8.ValidString(s.TargetName) || isCompleteAttemptID(s.TargetName) && !errors.Is(runOnLiteral(), protocol.Missing) {
		return runOnLiteral()
	}
	resolve := listing.ResolveName
	if s.AcceptsVariants {
		resolve = listing.ResolveNameOrVariants
	}
	resolution, err := resolve(ctx, c, s.TargetName)
	if errors.Is(err, protocol.Unauthorized) || errors.Is(err, protocol.Missing) && isCompleteAttemptID(s.TargetName) {
		return runOnLiteral()
	}
	if err != nil {
		return err
	}
	target := &Target{Attempt: newAttempt(resolution.AttemptID), IsPending: !resolution.IsStarted, Variants: resolution.Variants}
	if !resolution.IsAttempt || target.IsPending {
		target.NamedTask = resolution.Task
	}
	return action(target)
}

// attemptIDLength is that of the ids from protocol.NewAttemptID.
const attemptIDLength = len(protocol.AttemptIDPrefix) + 10

func isCompleteAttemptID(name string) bool {
	return len(name) == attemptIDLength && strings.HasPrefix(name, protocol.AttemptIDPrefix)
}

// FindTaskID returns the task that the target belongs to, or "".
func (t *Target) FindTaskID(ctx context.Context) (protocol.TaskID, error) {
	if t.IsPending {
		_, err := t.GetTask(ctx)
		return t.NamedTask, err
	}
	status, err := t.GetStatus(ctx)
	if err != nil {
		return "", err
	}
	return status.Task, nil
}
