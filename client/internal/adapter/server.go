// Package adapter serves one attempt to a model's host as MCP tools. It decides
// nothing: the authority checks the host, the sizes and the acks.
package adapter

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/client/agent"
	"github.com/ace-authority/ace/protocol"
)

// VoidNotice is what a model is told when it has to take the pieces again.
const VoidNotice = "Your context was compacted or is new, so your acknowledgements are void and the gate is closed. Your files and commits are kept. " +
	"Call the ace tools next_piece and ack_piece until none is left, then begin, and carry on where you were."

var errVoid = errors.New(VoidNotice) //nolint:staticcheck // A model reads it, so it is in sentences.

type server struct {
	attempt *client.Attempt
	preset  *agent.Preset
	role    *Role
	// mu takes the calls one at a time, as a host may send several at once.
	mu sync.Mutex
	// context is the one that was opened for caller, or empty.
	context protocol.ContextID
	caller  Caller
}

// New returns the server for an attempt. Only the paths into _meta are taken from preset.
func New(attempt *client.Attempt, preset *agent.Preset, role *Role) *mcp.Server {
	s := &server{attempt: attempt, preset: preset, role: role}
	tools := NewServer()
	s.addGateTools(tools)
	role.addTools(s, tools)
	return tools
}

// add registers a tool that runs in the caller's current context.
func add[In any](s *server, tools *mcp.Server, name, description string, handle func(context.Context, In) (string, error)) {
	AddTool(tools, name, description, func(ctx context.Context, request *mcp.CallToolRequest, in In) (string, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		voided, err := s.enter(ctx, Identify(request, s.preset))
		// next_piece is what the notice would ask for, and a piece is sent exactly as it was measured.
		if err == nil && voided && name != nextPiece {
			return "", errVoid
		}
		var text string
		if err == nil {
			text, err = handle(ctx, in)
		}
		return text, s.forModel(err)
	})
}

// enter opens a context at the first call, when the host's window or model has
// changed, and when a hook has voided the last one. It reports whether acks were lost.
func (s *server) enter(ctx context.Context, caller Caller) (voided bool, err error) {
	status, err := s.attempt.GetStatus(ctx)
	if err != nil || s.context != "" && s.context == status.ContextID && s.caller == caller {
		return false, err
	}
	var progress protocol.Progress
	if err = caller.Host.Validate(); err == nil {
		progress, err = s.attempt.OpenContext(ctx, protocol.OpenContextRequest{Host: &caller.Host})
	}
	if errors.Is(err, protocol.UnregisteredHost) || errors.Is(err, protocol.InvalidInput) {
		return false, s.turnAway(ctx, status, err)
	}
	if err != nil {
		return false, err
	}
	voided = s.context != "" || status.Delivery != protocol.DeliveryPending
	s.context, s.caller = progress.ContextID, caller
	return voided, nil
}

// turnAway closes the gate, which another host or model may have opened, and leaves the cause where a person will find it.
func (s *server) turnAway(ctx context.Context, status *protocol.Status, refusal error) error {
	if status.Host != nil && status.Delivery != protocol.DeliveryPending {
		if _, err := s.attempt.OpenContext(ctx, protocol.OpenContextRequest{}); err != nil {
			return err
		}
	}
	_ = s.attempt.RecordNote(ctx, refusal.Error()) // The model is told either way.
	return fmt.Errorf("no piece can be delivered, and you cannot repair that. Do no work. Stop, and give the user this message: %s", refusal.Error())
}

// forModel replaces a next step that is meant for the command line.
func (s *server) forModel(err error) error {
	refusal, refused := errors.AsType[*protocol.Error](err)
	if !refused {
		return err
	}
	next := *refusal
	switch {
	case errors.Is(err, protocol.ContextVoid):
		return errVoid
	case errors.Is(err, protocol.GateClosed):
		next.Next = "call next_piece and ack_piece until none is left, then begin, and then try again"
	case errors.Is(err, protocol.WrongNonce):
		next.Next = "call next_piece again, on its own and showing its whole text, and join all the parts of the new nonce in order. " +
			"If a part is missing again, the piece is being cut on its way to you: do not guess it, but " + s.role.stepAfterTruncation
	case errors.Is(err, protocol.ScopeSealed), errors.Is(err, protocol.AttemptFinished):
		next.Next = "the attempt is over, so stop"
	case errors.Is(err, protocol.Busy), errors.Is(err, protocol.OutcomeUnknown):
		next.Next = "call status, and then try again if need be"
	}
	return &next
}
