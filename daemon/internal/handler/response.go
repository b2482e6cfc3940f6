package handler

import (
	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/protocol"
)

// response is a typed reply with its parts.
type response[Rep any] struct {
	engine.Outcome[Rep]
	parts []protocol.Source
}

// emptyResponse is a response whose body has no fields.
type emptyResponse = response[protocol.Empty]

// respond returns body at the position of the call's view, for a read.
func respond[Rep any](c *call, body Rep, parts ...protocol.Source) (response[Rep], error) { //nolint:unparam // The signature matches handlerFunc's results.
	return response[Rep]{engine.Outcome[Rep]{Reply: body, Position: c.view.Position}, parts}, nil
}

func refuse[Rep any](err error) (response[Rep], error) { return response[Rep]{}, err }
