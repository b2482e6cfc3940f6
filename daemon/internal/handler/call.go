package handler

import (
	"context"
	"time"

	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/daemon/internal/transport"
	"github.com/ace-authority/ace/journal"
)

// call is one authorized request.
type call struct {
	*Handler
	wire    *transport.Call
	request engine.Request
	// view is the state that authorized it. A mutation decides again, on the current one.
	view engine.View
	// ctx is canceled when the peer disconnects or the daemon stops.
	ctx     context.Context
	cancels []context.CancelFunc
	// staged has the payloads that the mutation adds to the journal. They are discarded if there is none.
	staged []*journal.Payload
	// secrets has the values that the upload must not contain.
	secrets secret.Policy
}

func (c *call) cleanUp() {
	c.discardStaged()
	for _, cancel := range c.cancels {
		cancel()
	}
}

func (c *call) withTimeout(parent context.Context, timeout time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(parent, timeout)
	c.cancels = append(c.cancels, cancel)
	return ctx
}

// newWaitContext returns the context for a wait of at most timeout, which also ends when the peer disconnects.
func (c *call) newWaitContext(timeout time.Duration) context.Context {
	return c.withTimeout(c.ctx, timeout)
}

// newDeadlineContext is newWaitContext with the operation's deadline.
func (c *call) newDeadlineContext() context.Context { return c.newWaitContext(c.wire.Spec.Deadline) }

// newWorkContext returns the context for work on the store or the journal, bounded by the operation's deadline.
// A disconnect does not cancel it: a killed git can leave a lock behind, or a redaction half done.
func (c *call) newWorkContext() context.Context {
	return c.withTimeout(c.wire.ServerContext(), c.wire.Spec.Deadline)
}
