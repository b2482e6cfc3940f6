package handler

import (
	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

// rule is the ledger's decision on one attempt.
type rule func(*ledger.Attempt, ledger.Principal) (record.Events, error)

func buildMutation[Rep any](c *call, decide rule, reply func(*ledger.Attempt) Rep) *engine.Mutation[Rep] {
	m := &engine.Mutation[Rep]{Request: c.request, Payloads: c.staged}
	m.Decide = func(state ledger.State, principal ledger.Principal) (record.Events, error) {
		return decide(state.Attempt, principal)
	}
	if reply != nil {
		m.Reply = func(state ledger.State) Rep { return reply(state.Attempt) }
	}
	return m
}

// mutate journals the call's decision with everything it has staged.
func mutate[Rep any](c *call, decide rule, reply func(*ledger.Attempt) Rep) (response[Rep], error) {
	outcome, err := engine.Mutate(c.Engine, buildMutation(c, decide, reply))
	return response[Rep]{Outcome: outcome}, err
}

// mutateWithoutReply is mutate for an operation whose reply has no fields.
func mutateWithoutReply(c *call, decide rule) (emptyResponse, error) {
	return mutate[protocol.Empty](c, decide, nil)
}

// replayFirst answers an exact retry, and makes the common refusals, before
// handle reads an upload or observes something that may have changed since.
func replayFirst[Req, Rep any](handle handlerFunc[Req, Rep]) handlerFunc[Req, Rep] {
	noEvents := func(*ledger.Attempt, ledger.Principal) (record.Events, error) { return nil, nil }
	return func(c *call, body Req) (response[Rep], error) {
		if outcome, err := engine.DryRunMutation(c.Engine, buildMutation[Rep](c, noEvents, nil)); err != nil || outcome.Replayed {
			return response[Rep]{Outcome: outcome}, err
		}
		return handle(c, body)
	}
}

// withText handles an operation whose only input is one part.
func withText(decide func(*ledger.Attempt, ledger.Principal, record.Blob) (record.Events, error)) handlerFunc[protocol.Empty, protocol.Empty] {
	return func(c *call, _ protocol.Empty) (emptyResponse, error) {
		text, _, err := c.stagePart()
		if err != nil {
			return emptyResponse{}, err
		}
		return mutateWithoutReply(c, func(a *ledger.Attempt, principal ledger.Principal) (record.Events, error) {
			return decide(a, principal, text)
		})
	}
}
