package probe

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ace-authority/ace/client/agent/scripted"
	"github.com/ace-authority/ace/client/internal/adapter"
	"github.com/ace-authority/ace/protocol"
)

const (
	prompt = "This is a test of how much of a tool result reaches you. Call the tool sample of the MCP server named ace. " +
		"Its result has markers of eight characters that start with MK. Call it again with every marker that you can see in that result, " +
		"and go on in this way until it tells you to stop. Use no other tool, read no file, and extract nothing with code: report only what you were shown."
	// trialTimeout turns a host that hangs into an error.
	trialTimeout = 5 * time.Minute
)

type sampleInput struct {
	Markers []string `json:"markers,omitempty" jsonschema:"every marker that you saw in the previous result"`
}

// call is the host's request for a sample, which waits for its answer.
type call struct {
	host    protocol.HostIdentity
	markers []string
	answer  chan string
}

// session is one run of the host.
type session struct {
	probe *Probe
	calls chan *call
	// waiting is a live model's call that brought the last markers.
	waiting *call
	// model is nil in a live probe.
	model    *scripted.Model
	lastTurn *scripted.Turn
	trials   int
}

// serve gives the host the one tool, on each connection that it makes.
func (s *session) serve(ctx context.Context, listener net.Listener) {
	server := adapter.NewServer()
	adapter.AddTool(server, "sample", "Report the markers of the previous sample, and get the next.", func(_ context.Context, request *mcp.CallToolRequest, in sampleInput) (string, error) {
		c := &call{adapter.Identify(request, s.probe.Preset).Host, in.Markers, make(chan string, 1)}
		select {
		case s.calls <- c:
		case <-ctx.Done():
		}
		select {
		case text := <-c.answer:
			return text, nil
		case <-ctx.Done():
			return "The test is over. Stop.", nil
		}
	})
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() { _ = server.Run(ctx, &mcp.IOTransport{Reader: conn, Writer: conn}) }()
	}
}

func (s *session) nextCall(ctx context.Context) (*call, error) {
	select {
	case c := <-s.calls:
		if first := s.probe.host; first != (protocol.HostIdentity{}) && first != c.host {
			return nil, fmt.Errorf("the host was %s, and then %s; measure it again", first, c.host)
		}
		s.probe.host = c.host
		return c, c.host.Validate()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// try passes one sample through the host.
func (s *session) try(ctx context.Context, next sample) (outcome, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, trialTimeout, fmt.Errorf("the host did nothing for %s", trialTimeout))
	defer cancel()
	if s.model == nil {
		return s.tryLive(ctx, next)
	}
	// A host takes the same call several times over for a loop, and stops.
	s.trials++
	if err := s.model.Answer(ctx, scripted.Reply{Tool: "sample", Arguments: sampleInput{[]string{fmt.Sprint(s.trials)}}}); err != nil {
		return outcome{}, err
	}
	callCtx, returned := context.WithCancelCause(ctx)
	defer returned(nil)
	served := make(chan error, 1)
	go func() {
		c, err := s.nextCall(callCtx)
		if err == nil {
			c.answer <- next.text
		} else {
			cancel()
		}
		served <- err
	}()
	turn, err := s.model.Await(ctx)
	if err == nil {
		returned(fmt.Errorf("the host did not call the tool, and told the model: %.400s", turn.Result()))
	}
	if err := <-served; err != nil {
		return outcome{}, err
	}
	if err != nil {
		return outcome{}, err
	}
	result := next.judge(turn.Result())
	result.whole, s.lastTurn = turn.Has(next.text), turn
	return result, nil
}

func (s *session) tryLive(ctx context.Context, next sample) (_ outcome, err error) {
	if s.waiting == nil {
		if s.waiting, err = s.nextCall(ctx); err != nil {
			return outcome{}, err
		}
	}
	s.waiting.answer <- next.text
	if s.waiting, err = s.nextCall(ctx); err != nil {
		return outcome{}, err
	}
	return next.judge(fmt.Sprint(s.waiting.markers)), nil
}
