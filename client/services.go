package client

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/ace-authority/ace/protocol"
)

// servicePollInterval separates two reads of a busy request. The authority does not delay the reply for an uncertain attempt.
const servicePollInterval = 100 * time.Millisecond

// RequestService asks for an outside effect of the current candidate. It returns once the request is dispatched.
//
// Errors: Missing if the service or the operation is not installed. Unauthorized if the policy does not grant the request, or the
// attempt has no scope. PolicyUnmet if the executor or the forge is unavailable. Conflict if request.RequestID was used for another
// request or the candidate has no succeeded result, (AwaitingReview) if it has no accepted review, (Unsettled) if an earlier request
// is unresolved, and (CurrentEffectRequired) if the pull request lacks an earlier step.
func (a *Attempt) RequestService(ctx context.Context, request protocol.ServiceRequest, input protocol.ServiceInput, options ...MutationOption) (protocol.Service, error) {
	if err := input.Validate(); err != nil {
		return protocol.Service{}, err
	}
	return callAttemptForBody(ctx, a, protocol.RequestService, request, newOptions(options, protocol.BytesSource(input.Encode())))
}

// RequestAndAwaitService calls RequestService and AwaitService.
//
// Errors: those of both.
func (a *Attempt) RequestAndAwaitService(ctx context.Context, request protocol.ServiceRequest, input protocol.ServiceInput, options ...MutationOption) (*protocol.ServiceReport, error) {
	service, err := a.RequestService(ctx, request, input, options...)
	if err != nil {
		return nil, err
	}
	return a.AwaitService(ctx, service.RequestID)
}

// GetService returns the current state of request id, which may belong to any attempt of the assignment.
//
// Errors: Missing if the request does not exist. Unauthorized if an executor names a request that is not its own.
func (a *Attempt) GetService(ctx context.Context, id protocol.RequestID) (*protocol.ServiceReport, error) {
	return toPointer(Do(ctx, a, protocol.ServiceStatus, protocol.ServiceStatusRequest{ServiceRef: protocol.ServiceRef{RequestID: id}}))
}

// AwaitService returns request id once no executor performs or inspects it.
//
// Errors: Missing if the request does not exist. OutcomeUnknown replaces every other error, as the effect may still happen.
func (a *Attempt) AwaitService(ctx context.Context, id protocol.RequestID) (*protocol.ServiceReport, error) {
	for {
		report, err := Do(ctx, a, protocol.ServiceStatus, protocol.ServiceStatusRequest{ServiceRef: protocol.ServiceRef{RequestID: id}, Wait: true})
		if errors.Is(err, protocol.Missing) || err == nil && !report.Busy {
			return toPointer(report, err)
		}
		if err == nil {
			err = sleep(ctx, servicePollInterval)
		}
		if err != nil {
			return nil, &outcomeUnknownError{protocol.Errorf(protocol.OutcomeUnknown, "request %s may still take effect: %v", id, err).
				WithNext("see ace-assign service status %s --attempt %s --wait", id, a.ID), ctx.Err()}
		}
	}
}

// ListServices yields the requests of all the assignment's attempts, oldest first.
//
// Errors: only the common ones.
func (a *Attempt) ListServices(ctx context.Context) iter.Seq2[protocol.Service, error] {
	return iteratePages(protocol.PageRequest{}, func(page protocol.PageRequest) (protocol.ServicePage, error) {
		return Do(ctx, a, protocol.ServiceList, page)
	})
}

// SettleService makes an executor inspect the target of a failed or uncertain request. It does not wait for the inspection.
//
// Errors: Missing if the request does not exist. Unauthorized if only an operator may settle it. PolicyUnmet if the
// executor's account has changed since the dispatch.
func (a *Attempt) SettleService(ctx context.Context, request protocol.SettleRequest) (protocol.Service, error) {
	return Do(ctx, a, protocol.SettleService, request)
}

// InspectService calls SettleService for request id unless it is resolved, and waits for the inspection. With conclude,
// the absence of an uncertain effect settles the request.
//
// Errors: those of SettleService and AwaitService.
func (a *Attempt) InspectService(ctx context.Context, id protocol.RequestID, conclude bool) (*protocol.ServiceReport, error) {
	if report, err := a.AwaitService(ctx, id); err != nil || report.State.Resolved() {
		return report, err
	}
	if _, err := a.SettleService(ctx, protocol.SettleRequest{ServiceRef: protocol.ServiceRef{RequestID: id}, Conclude: conclude}); err != nil {
		return nil, err
	}
	return a.AwaitService(ctx, id)
}

// InspectUnresolvedService calls InspectService for the assignment's unresolved request. It returns nil if there is none.
//
// Errors: those of InspectService.
func (a *Attempt) InspectUnresolvedService(ctx context.Context, conclude bool) (*protocol.ServiceReport, error) {
	for service, err := range a.ListServices(ctx) {
		if err != nil {
			return nil, err
		}
		if !service.State.Resolved() {
			return a.InspectService(ctx, service.RequestID, conclude)
		}
	}
	return nil, nil
}

// QueryForge reads the assignment's pull request from its forge. It journals nothing.
//
// Errors: PolicyUnmet if the executor or the forge is unavailable. Unauthorized if the policy does not grant the query.
func (a *Attempt) QueryForge(ctx context.Context, query protocol.ForgeQuery) (*protocol.ForgeReport, error) {
	var document bytes.Buffer
	if _, err := CallAttempt(ctx, a, protocol.QueryForge, query, Options{}.withBuffer(&document)); err != nil {
		return nil, err
	}
	var report protocol.ForgeReport
	err := protocol.DecodeJSON("report", document.Bytes(), &report)
	return toPointer(report, err)
}
