package handler

import (
	"cmp"
	"maps"
	"strings"
	"unicode"

	"github.com/ace-authority/ace/daemon/internal/dispatch"
	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

type serviceResponse = response[protocol.Service]

func (h *Handler) routeEffects() {
	route(h, protocol.RequestService, replayFirst(requestService))
	route(h, protocol.CompleteService, completeService(false))
	route(h, protocol.CompleteNoEffect, completeService(true))
	route(h, protocol.SettleService, settleService)
	route(h, protocol.ClaimServiceSettlement, claimSettlement)
	route(h, protocol.ServiceStatus, getServiceStatus)
	route(h, protocol.ServiceList, listServices)
	route(h, protocol.QueryForge, queryForge)
	route(h, protocol.ImportForgeBase, importBase)
}

// requestService checks the request, gets an executor's claim, and journals both. Only the call that journals them permits the executor to act.
func requestService(c *call, request protocol.ServiceRequest) (serviceResponse, error) {
	order, event, err := c.receiveRequest(request)
	if err != nil {
		return serviceResponse{}, err
	}
	assignment, err := c.Engine.GetAssignment(order.AssignmentID)
	if err != nil {
		return serviceResponse{}, err
	}
	earlier, err := c.precheckRequest(assignment, event.ServiceBinding, request.Evidence)
	if err != nil {
		return serviceResponse{}, err
	}
	if earlier != nil {
		return respond(c, *earlier)
	}
	// The executor gets the state that precheckRequest checked, in which no request is unresolved.
	order.Earlier = assignment.GetDelivery()
	session, err := c.Executors.StartSession(c.newDeadlineContext(), c.request.Caller.UID, order)
	if err != nil {
		return serviceResponse{}, err
	}
	defer session.Close()
	event.Target, event.RouteSHA256 = session.Target, session.Route
	claim := record.ServiceClaimed{ServiceRef: protocol.ServiceRef{RequestID: request.RequestID}, Executor: session.Process, UID: session.UID}
	var isNew bool
	outcome, err := engine.Mutate(c.Engine, &engine.Mutation[protocol.Service]{
		Request: c.request, NeedsAssignment: true, Payloads: c.staged,
		Decide: func(state ledger.State, _ ledger.Principal) (record.Events, error) {
			events, err := state.RequestService(event, claim, session.NeedsReview)
			if isNew = len(events) > 0; !isNew {
				return nil, err
			}
			if err := state.Assignment.CheckDeliveryUnchanged(event.Operation, order.Earlier); err != nil {
				return nil, err
			}
			return events, nil
		},
		Reply: func(state ledger.State) protocol.Service {
			found, _ := state.Assignment.FindRepeatedRequest(event.ServiceBinding)
			return *found
		},
	})
	if err == nil && isNew {
		c.watchExecutor(c.wire.ServerContext(), c.view.Attempt.ID, session.Process)
		session.Permit(request.RequestID)
	}
	return serviceResponse{Outcome: outcome}, err
}

// precheckRequest makes the checks that need no executor. It returns the earlier request that binding repeats, if any.
func (c *call) precheckRequest(assignment *ledger.Assignment, binding protocol.ServiceBinding, evidence []protocol.EvidenceRef) (earlier *protocol.Service, err error) {
	queue, err := c.Engine.GetQueue()
	if err != nil {
		return nil, err
	}
	if earlier, err = assignment.FindRepeatedRequest(binding); earlier == nil && err == nil {
		_, err = ledger.State{Assignment: assignment, Attempt: c.view.Attempt, Queue: queue}.AuthorizeEffect(binding, false)
	}
	return earlier, cmp.Or(err, c.view.Attempt.CheckEvidence(evidence))
}

func (c *call) receiveRequest(request protocol.ServiceRequest) (order dispatch.Order, event record.ServiceRequested, err error) {
	attempt := c.view.Attempt
	if order, err = c.buildOrder(dispatch.Perform, attempt.AssignmentID, attempt.Registration); err != nil {
		return order, event, err
	}
	data, err := c.readPart()
	if err == nil {
		order.Input, err = protocol.ParseServiceInput(data)
	}
	if _, titled := order.Input[protocol.InputTitle]; err == nil && request.Operation == protocol.PullCreate && !titled && request.Candidate == attempt.GetCurrentCandidate() {
		order.Input, err = c.describeCommit(request.Head, order.Input)
	}
	if err == nil {
		request.Receiver, err = c.Executors.Select(request.Receiver)
	}
	if err != nil {
		return order, event, err
	}
	event.Input, err = c.stageBytes(order.Input.Encode())
	event.ServiceBinding = protocol.ServiceBinding{
		RequestID: request.RequestID, AttemptID: attempt.ID, Receiver: request.Receiver, Operation: request.Operation, Target: request.Target,
		Candidate: request.Candidate, InputSHA256: event.Input.SHA256,
	}
	order.Binding = event.ServiceBinding
	return order, event, err
}

// describeCommit gives a pull request that has no title the commit's message, so that the record holds exactly what is sent.
func (c *call) describeCommit(head protocol.Commit, given protocol.ServiceInput) (protocol.ServiceInput, error) {
	message, err := c.Store.ReadMessage(c.newWorkContext(), head)
	cut := func(text string, size int) string {
		return strings.TrimSpace(strings.ToValidUTF8(text[:min(len(text), size)], ""))
	}
	subject, body, _ := strings.Cut(strings.TrimSpace(message), "\n")
	subject = strings.Join(strings.FieldsFunc(subject, unicode.IsControl), " ")
	input := protocol.ServiceInput{protocol.InputTitle: cmp.Or(cut(subject, protocol.MaxTitleBytes), head.Short()), protocol.InputBody: cut(body, protocol.MaxServiceInputBytes/8)}
	maps.Copy(input, given)
	return input, err
}
