package handler

import (
	"cmp"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/scope"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// reservation is a request for an attempt, with the inputs that the handler has loaded for it.
type reservation struct {
	protocol.ReserveRequest
	origin ledger.Origin
	// task and feedback are nil for an attempt that belongs to no task. revision is set once feedback has been staged.
	task     *ledger.Task
	feedback *feedback
	revision *record.Revision
}

func reserveAttempt(c *call, request protocol.ReserveRequest) (response[protocol.Reservation], error) {
	r, err := c.prepareReservation(request)
	if err != nil {
		return refuse[protocol.Reservation](err)
	}
	id := cmp.Or(r.AttemptID, protocol.NewAttemptID())
	if r.task != nil && r.task.IsRerun {
		location := scopeLocation{mapping: r.Mapping}
		if r.origin.From != nil {
			location.actor = r.origin.From.WorkerActor
		}
		outcome, err := engine.Mutate(c.Engine, r.buildMutation(c, id, location, record.Command{}))
		return response[protocol.Reservation]{Outcome: outcome}, err
	}
	locations, err := c.listLocations(r.Plan, r.Mapping, "")
	if err != nil {
		return refuse[protocol.Reservation](err)
	}
	for i, location := range locations {
		locations[i].stageCommand = func() (record.Command, error) {
			if err := cmp.Or(c.checkNotDraining(), r.admitPieces(c, location.fillRequest(r.ReserveRequest))); err != nil {
				return record.Command{}, err
			}
			return location.stageCommand()
		}
	}
	return reserveLocation(c, locations, false, scope.Ref{Attempt: id, Scope: protocol.WorkerScope}, func(location scopeLocation, command record.Command) *engine.Mutation[protocol.Reservation] {
		return r.buildMutation(c, id, location, command)
	})
}

func (r *reservation) buildMutation(c *call, id protocol.AttemptID, location scopeLocation, command record.Command) *engine.Mutation[protocol.Reservation] {
	m := &engine.Mutation[protocol.Reservation]{
		Request: c.request, Assignment: r.AssignmentID, NewAttempt: id, Payloads: c.staged,
		Decide: func(state ledger.State, principal ledger.Principal) (record.Events, error) {
			if r.task != nil {
				return state.ReserveTaskAttempt(principal, location.fillRequest(r.ReserveRequest), command, location.actor, r.origin, r.revision)
			}
			return ledger.ReserveAttempt(state.Assignment, principal, location.fillRequest(r.ReserveRequest), command, location.actor, r.origin)
		},
		Reply: func(ledger.State) protocol.Reservation {
			return protocol.Reservation{AttemptID: id, Mapping: location.mapping}
		},
	}
	if r.task != nil {
		m.Tasks = []protocol.TaskID{r.Task}
	}
	return m
}

// prepareReservation leaves out, for a task, the checks that its submission has made.
func (c *call) prepareReservation(request protocol.ReserveRequest) (r *reservation, err error) {
	r = &reservation{ReserveRequest: request}
	if request.Task == "" {
		if err = c.checkBase(request.BaseHead); err == nil {
			err = c.checkGoal(request)
		}
	} else if r.task, err = c.Engine.GetTask(request.Task); err == nil {
		r.ReserveRequest = r.task.FillRequest(request)
	}
	if err == nil {
		r.origin, err = c.receiveOrigin(r.ReserveRequest)
	}
	if err == nil && r.task != nil && !r.task.IsRerun {
		r.feedback, err = c.buildFeedback(r.task, r.origin.From)
	}
	return r, err
}

// admitPieces refuses pieces that would not reach the agent of request whole.
func (r *reservation) admitPieces(c *call, request protocol.ReserveRequest) (err error) {
	if r.task == nil {
		return c.checkPieceLimits(request)
	}
	r.revision, err = r.feedback.stage(c, r.task.Registration, request.Host)
	return err
}

// receiveOrigin stages the terms of a new attempt, and loads the attempt that it continues.
func (c *call) receiveOrigin(request protocol.ReserveRequest) (origin ledger.Origin, err error) {
	if request.From != "" {
		view, err := c.Engine.GetView(engine.NewInternalRequest(request.From))
		if err != nil {
			return origin, err
		}
		origin.From = view.Attempt
	}
	if !request.HasTerms {
		return origin, nil
	}
	if c.wire.CountRemainingParts() == 0 {
		return origin, protocol.Invalid("has_terms is true, but the request has 0 parts")
	}
	data, err := c.readPart()
	if err != nil {
		return origin, err
	}
	var terms protocol.Terms
	if err := protocol.DecodeJSON("terms", data, &terms); err != nil {
		return origin, err
	}
	if err := terms.Validate(); err != nil {
		return origin, err
	}
	blob, err := c.stageBytes(data)
	origin.Terms = &blob
	return origin, err
}
