package launcher

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

// ExplicitLaunch is a protected attempt that belongs to no task. Nothing reviews, retries or finishes it by itself.
type ExplicitLaunch struct {
	Client *client.Client
	Slots  Slots
	// Mapping selects a slot. Without it, any free one is used.
	Mapping string
	// Assignment must be registered, and Base imported.
	Assignment protocol.Assignment
	Step       protocol.Step
	Base       protocol.Commit
	// Mutation, if set, makes the reservation one that can be repeated exactly.
	Mutation protocol.MutationID
	Checkout protocol.CheckoutSettings
	// OnProgress, if set, receives one line for each stage.
	OnProgress func(line string)
}

// Launched is the outcome of Launch.
type Launched struct {
	AssignmentID protocol.AssignmentID `json:"assignment_id"`
	protocol.Reservation
	// Replayed is set if another process made this reservation, so that this one launched nothing.
	Replayed bool `json:"replayed"`
}

// Launch reserves the attempt and returns once its worker is released. After an error nothing of it runs,
// unless the error is protocol.OutcomeUnknown.
func Launch(ctx context.Context, launch ExplicitLaunch) (*Launched, error) {
	id := launch.Assignment.AssignmentID
	p := &performer{attempt: &client.Attempt{Client: launch.Client, Assignment: id}}
	p.AssignmentID, p.Base, p.Spec.Checkout = id, launch.Base, launch.Checkout
	backend := slotBackend{launch.Slots, p}
	request := protocol.ReserveRequest{
		AssignmentID: id, DefinitionSHA256: launch.Assignment.DefinitionSHA256, Step: launch.Step, BaseHead: launch.Base, Mapping: launch.Mapping, Adapter: protocol.Direct,
	}
	// An interruption here would leave an attempt whose id nobody knows.
	if err := p.reserveAttempt(context.WithoutCancel(ctx), backend, request, client.WithMutationID(launch.Mutation)); err != nil {
		return nil, err
	}
	launch.reportProgress("attempt %s of assignment %s, at %s", p.attempt.ID, id, launch.Base.Short())
	launched := &Launched{AssignmentID: id, Reservation: protocol.Reservation{AttemptID: p.attempt.ID, Mapping: p.attempt.Mapping}}
	if _, err := p.attempt.GetStatus(ctx); errors.Is(err, protocol.Unauthorized) {
		launched.Replayed = true
		return launched, nil
	}
	if err := p.releaseScope(ctx, backend, protocol.WorkerScope, workerName); err != nil {
		return nil, p.abortLaunch(ctx, err)
	}
	launch.reportProgress("worker started in slot %s", p.attempt.Mapping)
	return launched, nil
}

func (l ExplicitLaunch) reportProgress(format string, args ...any) {
	if l.OnProgress != nil {
		l.OnProgress(fmt.Sprintf(format, args...))
	}
}

// abortLaunch ends the attempt after cause. It returns the most specific explanation: the scope's log, or else cause.
func (p *performer) abortLaunch(ctx context.Context, cause error) error {
	stopCause, cleanupCtx := protocol.Interrupted, context.WithoutCancel(ctx)
	if ctx.Err() == nil {
		stopCause = protocol.LaunchFailed
		p.recordNote(cleanupCtx, cause.Error())
	}
	status, err := p.attempt.TerminateAndFinish(cleanupCtx, stopCause)
	if err != nil {
		return protocol.Errorf(protocol.OutcomeUnknown, "attempt %s may still be running: %v", p.attempt.ID, errors.Join(cause, err)).
			WithNext("run ace-assign terminate %s", p.attempt.ID)
	}
	var log strings.Builder
	if status.WorkerScope.Closed && p.attempt.FollowOutput(ctx, protocol.WorkerScope, &log) == nil && log.Len() > 0 {
		return errors.New(strings.TrimPrefix(strings.TrimSpace(log.String()), "ace: "))
	}
	return cause
}
