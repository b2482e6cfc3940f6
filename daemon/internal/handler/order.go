package handler

import (
	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/daemon/internal/dispatch"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// buildOrder returns an order with the assignment's pull request state and parameters, and the caller's roles.
func (c *call) buildOrder(kind dispatch.Kind, id protocol.AssignmentID, registration record.Registration) (dispatch.Order, error) {
	order := dispatch.Order{Kind: kind, AssignmentID: id, Roles: c.view.Principal.Role}
	assignment, err := c.Engine.GetAssignment(id)
	if err != nil || registration.TaskID == "" {
		return order, err
	}
	definition := protocol.Definition{Delivery: &order.Parameters}
	order.Earlier, err = assignment.GetDelivery(), c.decodeBlob(registration.Definition, &definition)
	return order, err
}

// queryExecutor returns the executor's claim for an order that needs no permission.
func (c *call) queryExecutor(order dispatch.Order) (dispatch.Claim, error) {
	session, err := c.Executors.StartSession(c.newDeadlineContext(), c.request.Caller.UID, order)
	if err != nil {
		return dispatch.Claim{}, err
	}
	session.Close()
	return session.Claim, nil
}

// checkGoal refuses a reservation whose work could not be delivered.
func (c *call) checkGoal(request protocol.ReserveRequest) error {
	if request.Goal == "" {
		return nil
	}
	assignment, err := c.Engine.GetAssignment(request.AssignmentID)
	if err != nil {
		return err
	}
	order, err := c.buildOrder(dispatch.Check, assignment.ID, assignment.Registration)
	if order.Goal = request.Goal; err == nil {
		_, err = c.queryExecutor(order)
	}
	return err
}

func queryForge(c *call, query protocol.ForgeQuery) (emptyResponse, error) {
	order, err := c.buildOrder(dispatch.Query, c.view.Attempt.AssignmentID, c.view.Attempt.Registration)
	if err != nil {
		return emptyResponse{}, err
	}
	order.Query = query
	claim, err := c.queryExecutor(order)
	if err != nil {
		return emptyResponse{}, err
	}
	data, err := json.Marshal(claim.Report)
	if err != nil {
		return emptyResponse{}, err
	}
	return respond(c, protocol.Empty{}, protocol.BytesSource(data))
}
