package handler

import (
	"context"
	"errors"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
)

func listServices(c *call, request protocol.PageRequest) (response[protocol.ServicePage], error) {
	assignment, err := c.Engine.GetAssignment(c.view.Attempt.AssignmentID)
	if err != nil {
		return refuse[protocol.ServicePage](err)
	}
	var page pager[protocol.Service]
	for i := request.Cursor; i < uint64(len(assignment.Services)); i++ {
		if !page.add(assignment.Services[i], i) {
			break
		}
	}
	return respond(c, page.Page)
}

// findRequestOwner returns the attempt of the caller's assignment that made request id.
// With wait, it first waits up to protocol.PollTimeout for the executor to finish.
func (c *call) findRequestOwner(id protocol.RequestID, wait bool) (*ledger.Attempt, error) {
	assignment, err := c.Engine.GetAssignment(c.view.Attempt.AssignmentID)
	if err != nil {
		return nil, err
	}
	service, err := assignment.FindService(id)
	if err != nil {
		return nil, err
	}
	view, err := c.Engine.Await(c.newWaitContext(protocol.PollTimeout), engine.NewInternalRequest(service.AttemptID), func(v engine.View) bool { return !wait || !v.Attempt.GetEffect(id).Busy })
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return view.Attempt, err
}

// getServiceStatus reads the latest receipt from the journal, so that a state is never reported without its evidence.
func getServiceStatus(c *call, request protocol.ServiceStatusRequest) (response[protocol.ServiceReport], error) {
	principal := c.view.Principal
	if principal.Role == protocol.Executor && c.view.Attempt.FindEffectByExecutor(principal.GetProcess()).RequestID != request.RequestID {
		return refuse[protocol.ServiceReport](protocol.Errorf(protocol.Unauthorized, "an executor reads only the request that it was given"))
	}
	owner, err := c.findRequestOwner(request.RequestID, request.Wait)
	if err != nil {
		return refuse[protocol.ServiceReport](err)
	}
	effect := owner.GetEffect(request.RequestID)
	body := protocol.ServiceReport{Service: effect.Service}
	if principal.Role == protocol.Executor {
		body.Settlement = effect.GetSettlementContext()
	}
	if len(effect.Outcomes) > 0 {
		var receipt protocol.ServiceReceipt
		if err := c.decodeBlob(effect.Outcomes[len(effect.Outcomes)-1].Receipt, &receipt); err != nil && !errors.Is(err, protocol.Redacted) {
			return refuse[protocol.ServiceReport](err)
		}
		body.Detail, body.Pull, body.Obstacle = receipt.Detail, receipt.Pull, receipt.Obstacle
	} else if effect.State == protocol.ServiceUncertain {
		body.Detail = "its executor ended without reporting"
	}
	return respond(c, body)
}
