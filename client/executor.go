package client

import (
	"context"

	"github.com/ace-authority/ace/protocol"
)

// CompleteService records the outcome of a dispatch, or of an inspection that did not show the effect to be absent.
// log is the content that receipt.Log pins.
//
// Errors: InvalidInput if receipt does not match the request or log, or has a state that is not allowed. Conflict if the request
// is not assigned to this process, or if receipt has a stale challenge.
func (a *Attempt) CompleteService(ctx context.Context, receipt *protocol.ServiceReceipt, log protocol.Source, options ...MutationOption) (protocol.Service, error) {
	return a.sendServiceReceipt(ctx, protocol.CompleteService, receipt, log, options)
}

// ClaimServiceSettlement returns the challenge that the receipt of the next inspection of request id must have.
//
// Errors: Conflict if the request is not assigned to this process, or has no failed or uncertain outcome.
func (a *Attempt) ClaimServiceSettlement(ctx context.Context, id protocol.RequestID, options ...MutationOption) (protocol.Challenge, error) {
	return callAttemptForBody(ctx, a, protocol.ClaimServiceSettlement, protocol.ServiceRef{RequestID: id}, newOptions(options))
}

// CompleteNoEffect settles a request with an inspection that found no effect. inspection is the content that receipt.Log pins.
//
// Errors: those of CompleteService, and Conflict if the request is uncertain and no operator asked for a conclusion.
func (a *Attempt) CompleteNoEffect(ctx context.Context, receipt *protocol.ServiceReceipt, inspection protocol.Source, options ...MutationOption) (protocol.Service, error) {
	return a.sendServiceReceipt(ctx, protocol.CompleteNoEffect, receipt, inspection, options)
}

// ImportForgeBase copies the commit request.Head into the authority's store. pack may omit the objects that the store has.
//
// Errors: InvalidInput if pack is malformed or lacks the history of request.Head.
func (a *Attempt) ImportForgeBase(ctx context.Context, request protocol.ImportBaseRequest, pack protocol.Source) (protocol.BaseState, error) {
	return callAttemptForBody(ctx, a, protocol.ImportForgeBase, request, newOptions(nil, pack))
}

func (a *Attempt) sendServiceReceipt(ctx context.Context, op protocol.Op[protocol.ServiceRef, protocol.Service], receipt *protocol.ServiceReceipt, log protocol.Source, options []MutationOption) (protocol.Service, error) {
	if receipt == nil {
		return protocol.Service{}, newNilArgumentError("receipt")
	}
	part, err := encodeJSONPart("receipt", receipt)
	if err != nil {
		return protocol.Service{}, err
	}
	return callAttemptForBody(ctx, a, op, protocol.ServiceRef{RequestID: receipt.RequestID}, newOptions(options, part, log))
}
