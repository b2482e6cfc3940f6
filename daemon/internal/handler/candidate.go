package handler

import (
	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/store"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func submitCandidate(c *call, request protocol.CandidateRequest) (response[protocol.Candidate], error) {
	var bundle *record.Blob
	var diff protocol.DiffSize
	decide := func(a *ledger.Attempt, _ ledger.Principal) (record.Events, error) {
		return a.SubmitCandidate(request, bundle, &diff)
	}
	if c.wire.CountRemainingParts() > 0 {
		// Nothing is staged or added to the store for a request that would be refused.
		bundle = new(record.Blob)
		outcome, err := engine.DryRunMutation(c.Engine, buildMutation[protocol.Candidate](c, decide, nil))
		if err == nil && !outcome.Replayed {
			*bundle, err = c.receiveCommit(request.Head, func(terms protocol.Terms) store.Rules {
				return store.Rules{Terms: terms, RequireReferences: true, RequireResolved: c.view.Attempt.RetryOf != ""}
			})
		}
		if err == nil && !outcome.Replayed {
			diff, err = c.Store.MeasureDiff(c.newWorkContext(), c.view.Attempt.BaseHead, request.Head)
		}
		if err != nil || outcome.Replayed {
			return response[protocol.Candidate]{Outcome: outcome}, err
		}
	}
	return mutate(c, decide, (*ledger.Attempt).GetCurrentCandidate)
}

// receiveCommit adds the uploaded bundle to the store, if it satisfies the rules for the attempt's terms.
func (c *call) receiveCommit(head protocol.Commit, rules func(protocol.Terms) store.Rules) (record.Blob, error) {
	terms, err := c.readTerms()
	if err != nil {
		return record.Blob{}, err
	}
	bundle, payload, err := c.stagePart()
	if err != nil {
		return bundle, err
	}
	all := rules(terms)
	all.Secrets = c.secrets
	return bundle, c.Store.AdmitCandidate(c.newWorkContext(), c.view.Attempt.BaseHead, head, payload.Reader, all)
}
