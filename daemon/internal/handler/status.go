package handler

import (
	"context"
	"errors"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/protocol"
)

// attemptsPerPage is more than fit in a frame.
const attemptsPerPage = 128

func (h *Handler) routeStatus() {
	route(h, protocol.AssignmentStatus, func(c *call, ref protocol.AssignmentRef) (response[protocol.Assignment], error) {
		assignment, err := h.Engine.GetAssignment(ref.AssignmentID)
		if err != nil {
			return refuse[protocol.Assignment](err)
		}
		return respond(c, assignment.ToPublic())
	})
	route(h, protocol.AttemptStatus, getAttemptStatus)
	route(h, protocol.AttemptList, listAttempts)
	route(h, protocol.AttemptTimeline, listTimeline)
	route(h, protocol.JournalEvents, listJournalEvents)
}

func getAttemptStatus(c *call, request protocol.StatusRequest) (response[protocol.Status], error) {
	if c.view.Generation <= request.AfterGeneration {
		if c.view.Principal.Role == protocol.Worker && c.view.Attempt.Task.ID != "" && len(c.view.Attempt.ListOpenQuestions()) > 0 {
			defer c.Scheduler.MarkAwaitingAnswer(c.view.Attempt.ID)()
		}
		view, err := c.Engine.Await(c.newWaitContext(protocol.PollTimeout), c.request, func(v engine.View) bool { return v.Generation > request.AfterGeneration })
		if err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return refuse[protocol.Status](err)
		}
		c.view = view
	}
	generation, err := c.view.Attempt.SelectCandidate(request.ResultCandidateGeneration)
	if err != nil {
		return refuse[protocol.Status](err)
	}
	body := c.view.Attempt.GetStatus(generation)
	body.Summary, body.ProjectID, body.Mode = c.addDisplayNames(body.Summary, c.view.Attempt), c.Info.ProjectID, c.Info.Mode
	for _, person := range listPeople(&body) {
		*person = c.getPerson(person.UID)
	}
	if attempt := c.view.Attempt; c.view.Principal.Role == protocol.ReviewingAgent {
		gate := attempt.GetActiveGate()
		body.Delivery, body.ContextID, body.Pieces, body.PiecesAcknowledged, body.Host = gate.State, gate.Context, gate.Pieces, gate.Acked, attempt.GetActiveAgent()
	}
	return respond(c, body)
}

func listAttempts(c *call, request protocol.ListRequest) (response[protocol.AttemptPage], error) {
	if request.AssignmentID != "" {
		if _, err := c.Engine.GetAssignment(request.AssignmentID); err != nil {
			return refuse[protocol.AttemptPage](err)
		}
	}
	attempts, err := c.Engine.ListAttempts(request, attemptsPerPage)
	if err != nil {
		return refuse[protocol.AttemptPage](err)
	}
	var page pager[protocol.Summary]
	for _, attempt := range attempts {
		if !page.add(c.addDisplayNames(attempt.GetSummary(), attempt), attempt.FirstSeq+1) {
			break
		}
	}
	return respond(c, page.Page)
}
