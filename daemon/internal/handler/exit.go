package handler

import (
	"github.com/go-json-experiment/json"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/store"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func (h *Handler) routeScopeExit() {
	route(h, protocol.TermsFetch, fetchTerms)
	route(h, protocol.ReportExit, reportExit)
	route(h, protocol.SaveSnapshot, saveSnapshot)
	route(h, protocol.ReportSetupFailure, func(c *call, exit protocol.Exit) (emptyResponse, error) {
		return mutateWithoutReply(c, func(a *ledger.Attempt, principal ledger.Principal) (record.Events, error) {
			return a.FailSetup(principal, exit)
		})
	})
}

func reportExit(c *call, exit protocol.Exit) (response[protocol.Leftovers], error) {
	result, err := mutate(c, func(a *ledger.Attempt, principal ledger.Principal) (record.Events, error) {
		return a.ReportExit(principal, exit)
	},
		func(a *ledger.Attempt) protocol.Leftovers { return a.GetLeftovers(c.view.Principal.Scope) })
	if err == nil && result.Reply.Submitted {
		var digests []byte
		digests, err = c.encodeSavedDigests()
		result.parts = []protocol.Source{protocol.BytesSource(digests)}
	}
	return result, err
}

// encodeSavedDigests returns the JSON list of the digests of the attempt's artifacts, receipts and pieces.
func (c *call) encodeSavedDigests() ([]byte, error) {
	var digests []protocol.Digest
	for _, item := range c.view.Attempt.ListEvidence(ledger.Principal{Role: protocol.Worker}) {
		digests = append(digests, item.SHA256)
	}
	pieces, err := c.listCatalogEntries(c.view.Attempt.Gate.Revisions)
	if err != nil {
		return nil, err
	}
	for _, piece := range pieces {
		digests = append(digests, piece.SHA256)
	}
	return json.Marshal(digests)
}

func saveSnapshot(c *call, request protocol.SnapshotRequest) (emptyResponse, error) {
	event := record.SnapshotSaved{Head: request.Head}
	decide := func(a *ledger.Attempt, principal ledger.Principal) (record.Events, error) {
		return a.SaveSnapshot(principal, event)
	}
	outcome, err := engine.DryRunMutation(c.Engine, buildMutation[protocol.Empty](c, decide, nil))
	if err == nil && !outcome.Replayed {
		// A snapshot may change any path, but private and unfiltered files stay out of the journal.
		event.Bundle, err = c.receiveCommit(request.Head, func(terms protocol.Terms) store.Rules {
			return store.Rules{Terms: protocol.Terms{Private: terms.Private, Checkout: terms.Checkout}}
		})
	}
	if err != nil || outcome.Replayed {
		return emptyResponse{Outcome: outcome}, err
	}
	return mutateWithoutReply(c, decide)
}
