package client

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/ace-authority/ace/linuxsec/crashpoint"
	"github.com/ace-authority/ace/protocol"
)

// Attempt makes calls on one attempt and tracks its generation. It is safe for concurrent use.
type Attempt struct {
	// Client makes the calls. Nil is equivalent to the zero Client.
	Client *Client
	ID     protocol.AttemptID
	// Mapping and Assignment, if set, must be those of the attempt.
	Mapping    string
	Assignment protocol.AssignmentID

	generation atomic.Uint64
}

// Attempt returns a handle on the attempt with the given id. It makes no call.
func (c *Client) Attempt(id protocol.AttemptID) *Attempt { return &Attempt{Client: c, ID: id} }

// WithClient returns a handle on the same attempt that calls through c.
func (a *Attempt) WithClient(c *Client) *Attempt {
	return &Attempt{Client: c, ID: a.ID, Mapping: a.Mapping, Assignment: a.Assignment}
}

// CallAttempt is Call for an operation on attempt. If options.Generation is set, a mutation is a compare-and-swap.
// Otherwise it uses the current generation and retries on StaleGeneration; the authority still checks what body names.
func CallAttempt[Req, Rep any](ctx context.Context, attempt *Attempt, op protocol.Op[Req, Rep], body Req, options Options) (Reply[Rep], error) {
	switch {
	case attempt == nil:
		return Reply[Rep]{}, newNilArgumentError("attempt")
	case op.Spec == nil:
		return Reply[Rep]{}, newNilArgumentError("op.Spec")
	}
	options.Mapping, options.Assignment, options.Attempt = attempt.Mapping, attempt.Assignment, attempt.ID
	crashpoint.Reach("before", op.Name)
	defer crashpoint.Reach("after", op.Name)
	if op.Urgent && options.Generation == 0 {
		options.Generation = protocol.AnyGeneration
	}
	usesCurrentGeneration := op.Guard == protocol.ByGeneration && options.Generation == 0
	for isStale := attempt.generation.Load() == 0; ; isStale = true {
		if usesCurrentGeneration && isStale {
			if _, err := attempt.GetStatus(ctx); err != nil {
				return Reply[Rep]{}, err
			}
		}
		if usesCurrentGeneration {
			options.Generation = attempt.generation.Load()
		}
		reply, err := Call(ctx, attempt.Client, op, body, options)
		if err == nil && reply.Generation != 0 {
			attempt.generation.Store(reply.Generation)
		}
		if !usesCurrentGeneration || !errors.Is(err, protocol.StaleGeneration) {
			return reply, err
		}
	}
}

// Do is CallAttempt with upload as the only option. It returns the reply body.
func Do[Req, Rep any](ctx context.Context, attempt *Attempt, op protocol.Op[Req, Rep], body Req, upload ...protocol.Source) (Rep, error) {
	return callAttemptForBody(ctx, attempt, op, body, Options{Upload: upload})
}

// callAttemptForBody is CallAttempt without the position and the parts of the reply.
func callAttemptForBody[Req, Rep any](ctx context.Context, attempt *Attempt, op protocol.Op[Req, Rep], body Req, options Options) (Rep, error) {
	reply, err := CallAttempt(ctx, attempt, op, body, options)
	return reply.Body, err
}
