package follow

import (
	"context"
	"io"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

// outputCopier copies one scope's output in the background.
type outputCopier struct {
	observer    *Observer
	attempt     *client.Attempt
	destination io.WriteCloser
	// request and isComplete belong to the goroutine until stopped is closed.
	request    protocol.ReadOutputRequest
	isComplete bool
	cancel     context.CancelFunc
	stopped    chan struct{}
}

func (a *attemptFollower) startOutputCopier(ctx context.Context, scope protocol.ScopeID) *outputCopier {
	ctx, cancel := context.WithCancel(ctx)
	c := &outputCopier{
		observer: a.Observer, attempt: a.handle, destination: a.OpenOutput(), request: protocol.ReadOutputRequest{Scope: scope},
		cancel: cancel, stopped: make(chan struct{}),
	}
	go func() {
		defer close(c.stopped)
		c.copyOutput(ctx)
	}()
	return c
}

// copyOutput returns at the end of the output, or when ctx ends.
func (c *outputCopier) copyOutput(ctx context.Context) {
	if c.isComplete {
		return
	}
	_, err := retryDuringOutage(ctx, c.observer, func() (struct{}, error) {
		return struct{}{}, c.attempt.CopyOutput(ctx, c.request, c)
	})
	if err != nil && ctx.Err() != nil {
		return
	}
	if err != nil {
		c.observer.reportf("cannot show the output of scope %s: %v", c.request.Scope, err)
	}
	c.complete()
}

// Write passes data to the destination, and advances the offset at which the next request starts.
// It ignores the destination's error, because the journal has the whole output.
func (c *outputCopier) Write(data []byte) (int, error) {
	_, _ = c.destination.Write(data)
	c.request.Offset += int64(len(data))
	return len(data), nil
}

func (c *outputCopier) complete() {
	if !c.isComplete {
		c.isComplete = true
		_ = c.destination.Close()
	}
}

// waitForEnd is for a closed scope, whose output has an end.
func (c *outputCopier) waitForEnd() { <-c.stopped }

// drain copies what the scope has printed so far, and no more.
func (c *outputCopier) drain(ctx context.Context) {
	c.cancel()
	<-c.stopped
	c.request.NoWait = true
	c.copyOutput(ctx)
}

// abort stops copying.
func (c *outputCopier) abort() {
	c.cancel()
	<-c.stopped
	c.complete()
}
