package handler

import (
	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/protocol"
)

// loadSecrets waits until the caller's slot host has shared its secrets with this daemon, if it has any.
func (c *call) loadSecrets() (err error) {
	attempt, id := c.view.Attempt, c.view.Principal.Scope
	if c.Slots == nil {
		if plan, err := c.getPlan(attempt.GetScope(id).Plan); err != nil || !plan.HasSecrets {
			return err
		}
		// Local secrets are found by heuristics. A value that the base commit holds, such as a default password, is none.
		c.secrets.IsPublic = func(value []byte) bool { return c.Store.ContainsText(c.newWorkContext(), attempt.BaseHead, value) }
	}
	spool := c.Scopes.GetSpool(c.getScopeRef(id))
	if spool == nil {
		return newClosedScopeError(id)
	}
	c.secrets.Set, err = spool.AwaitSecrets(c.newWaitContext(protocol.StallTimeout))
	return err
}

// shareSecrets takes one part for each credential file of a slot, or in local mode one part with a list of values.
func shareSecrets(c *call, _ protocol.Empty) (emptyResponse, error) {
	var parts [][]byte
	for c.wire.CountRemainingParts() > 0 {
		part, err := c.readPart()
		if err != nil {
			return emptyResponse{}, err
		}
		parts = append(parts, part)
	}
	spool := c.Scopes.GetSpool(c.getScopeRef(c.view.Principal.Scope))
	if spool == nil {
		return emptyResponse{}, newClosedScopeError(c.view.Principal.Scope)
	}
	var secrets []protocol.Secret
	switch {
	case c.Slots != nil:
		spool.SetSecrets(secret.ParseCredentials(parts...))
	case len(parts) != 1 || protocol.DecodeJSON("secrets", parts[0], &secrets) != nil:
		// The decoder's error could quote a value.
		return emptyResponse{}, protocol.Invalid("share_secrets has %d parts, expected one JSON list of secrets", len(parts))
	default:
		spool.SetSecrets(secret.NewSet(secrets))
	}
	<-c.newWaitContext(protocol.PollTimeout).Done()
	return emptyResponse{}, c.ctx.Err()
}
