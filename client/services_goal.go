package client

import (
	"context"
	"errors"
	"slices"

	"github.com/ace-authority/ace/protocol"
)

// CheckServiceOutcome returns nil if the request of report succeeded, an error with no code if it is settled as having had
// no effect, and protocol.OutcomeUnknown otherwise.
func CheckServiceOutcome(report *protocol.ServiceReport) error {
	if report == nil {
		return newNilArgumentError("report")
	}
	if report.State == protocol.ServiceSucceeded {
		return nil
	}
	message := report.Operation + " (" + string(report.RequestID) + ") is " + string(report.State)
	if report.Detail != "" {
		message += ": " + report.Detail
	}
	if report.State == protocol.ServiceSettled {
		return errors.New(message)
	}
	return protocol.Errorf(protocol.OutcomeUnknown, "%s", message).
		WithNext("nothing is sent again; have the target inspected with ace-assign service settle --attempt %s", report.AttemptID)
}

// DeliverCandidate requests each step of the attempt's goal that has not succeeded for its accepted candidate. It calls
// onStepDone, unless that is nil, after each step, and stops at the first that does not succeed. In place of the merge, it puts
// a task into its merge queue, and does not wait for that.
//
// Errors: those of InspectUnresolvedService, RequestAndAwaitService and CheckServiceOutcome.
func (a *Attempt) DeliverCandidate(ctx context.Context, onStepDone func(*protocol.ServiceReport)) error {
	if err := a.resolveEarlierRequest(ctx); err != nil {
		return err
	}
	status, err := a.GetStatus(ctx)
	if err != nil {
		return err
	}
	history, err := Collect(a.ListServices(ctx))
	if err != nil {
		return err
	}
	candidate := protocol.Candidate{Head: status.Head, CandidateGeneration: status.ResultCandidateGeneration}
	hasSucceeded := func(operation string) bool {
		return slices.ContainsFunc(history, func(service protocol.Service) bool {
			return service.State == protocol.ServiceSucceeded && service.Operation == operation && service.AttemptID == a.ID && service.CandidateGeneration == candidate.CandidateGeneration
		})
	}
	hasPullRequest := slices.ContainsFunc(history, func(service protocol.Service) bool { return service.PullNumber != 0 })
	for _, operation := range status.Goal.Steps() {
		if operation == protocol.PullCreate && !hasSucceeded(operation) && hasPullRequest {
			operation = protocol.PullUpdate
		}
		if hasSucceeded(operation) {
			continue
		}
		if operation == protocol.PullMerge && status.ForgeQueue != "" {
			_, err := a.Client.RequestMerge(ctx, protocol.MergeRequest{Tasks: []protocol.TaskID{status.Task}}, nil)
			return err
		}
		request := protocol.ServiceRequest{RequestID: protocol.NewID[protocol.RequestID]("req"), Operation: operation, Candidate: candidate}
		report, err := a.RequestAndAwaitService(ctx, request, nil)
		if err == nil {
			err = CheckServiceOutcome(report)
		}
		if err != nil {
			return err
		}
		if onStepDone != nil {
			onStepDone(report)
		}
	}
	return nil
}
