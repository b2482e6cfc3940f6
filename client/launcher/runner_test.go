package launcher

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// eventTimeout turns a hang into a failure.
const eventTimeout = time.Minute

// pendingRequest is a request that waits for the test's reply. A nil reply closes the connection, as a dying daemon does.
type pendingRequest struct {
	protocol.Request
	part  []byte
	reply chan<- *protocol.Response[any]
	parts *[]protocol.Source
}

// blockingBackend sends the environment of each notification to started, and then returns the next value of results.
type blockingBackend struct {
	Backend
	started chan protocol.Environment
	results chan error
}

func (b blockingBackend) notify(ctx context.Context, p *performer) error {
	b.started <- p.environment
	select {
	case err := <-b.results:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (blockingBackend) findSecrets(context.Context, *performer) []protocol.Secret { return nil }

// runnerFixture is a Runner whose every request the test answers.
type runnerFixture struct {
	*testing.T
	backend  blockingBackend
	requests map[string]chan pendingRequest
	stop     context.CancelFunc
	stopped  chan struct{}
}

func newRunnerFixture(t *testing.T) *runnerFixture {
	f := &runnerFixture{T: t, backend: blockingBackend{started: make(chan protocol.Environment, 8), results: make(chan error)}, requests: map[string]chan pendingRequest{}, stopped: make(chan struct{})}
	for _, spec := range protocol.Operations {
		f.requests[spec.Name] = make(chan pendingRequest, 8)
	}
	c := &client.Client{Socket: filepath.Join(t.TempDir(), "socket"), RetryTimeout: client.UnlimitedRetryTimeout}
	listener, err := linuxsec.Listen(c.Socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go f.serveRequest(conn)
		}
	}()
	var ctx context.Context
	ctx, f.stop = context.WithCancel(t.Context())
	go func() {
		defer close(f.stopped)
		(&Runner{Client: c, Backend: f.backend}).Run(ctx)
	}()
	return f
}

func (f *runnerFixture) serveRequest(conn *linuxsec.Conn) {
	defer conn.Close()
	replies := make(chan *protocol.Response[any], 1)
	request := pendingRequest{reply: replies, parts: new([]protocol.Source)}
	if protocol.WriteFrame(conn, protocol.Hello{Version: protocol.Version}) != nil || protocol.ReadFrame(conn, &request.Request) != nil {
		return
	}
	var content bytes.Buffer
	for _, part := range request.Parts {
		_ = part.Receive(&content, conn)
	}
	request.part = content.Bytes()
	f.requests[request.Op] <- request
	select {
	case reply := <-replies:
		if reply != nil {
			_ = protocol.WriteMessage(conn, reply, *request.parts)
		}
	case <-f.Context().Done():
	}
}

func receive[T any](f *runnerFixture, channel <-chan T) (value T) {
	f.Helper()
	select {
	case value = <-channel:
	case <-time.After(eventTimeout):
		f.Fatalf("timed out waiting for a %T", value)
	}
	return value
}

// answerClaim replies to the next claim_actions with update, and returns the state that the runner sent.
func (f *runnerFixture) answerClaim(update protocol.RunnerUpdate) (state protocol.RunnerState) {
	f.Helper()
	request := receive(f, f.requests[protocol.ClaimActions.Name])
	document, err := protocol.EncodeDocument(update)
	if err := errors.Join(err, protocol.DecodeDocument("state", request.part, &state)); err != nil {
		f.Fatal(err)
	}
	*request.parts = []protocol.Source{protocol.BytesSource(document)}
	request.reply <- &protocol.Response[any]{Body: protocol.Empty{}, Envelope: protocol.Envelope{Parts: protocol.Declare(*request.parts)}}
	return state
}

var (
	notification = protocol.Action{ActionID: protocol.ActionID{Kind: protocol.Notify, Task: "tsk-1", Ordinal: 1}, EnvironmentID: "env-1"}
	firstUpdate  = protocol.RunnerUpdate{Actions: []protocol.Action{notification}, Environments: map[protocol.EnvironmentID]protocol.Environment{"env-1": {"A=1"}}}
)

func TestActionThatANewDaemonOffersAgainRunsOnce(t *testing.T) {
	t.Parallel()
	f := newRunnerFixture(t)
	f.answerClaim(firstUpdate)
	if environment := receive(f, f.backend.started); !slices.Equal(environment, protocol.Environment{"A=1"}) {
		t.Errorf("the action has the environment %q", environment)
	}
	f.answerClaim(protocol.RunnerUpdate{Actions: []protocol.Action{notification}, Lost: []protocol.EnvironmentID{"env-1"}})
	provided := receive(f, f.requests[protocol.ProvideEnvironment.Name])
	if string(provided.part) != `["A=1"]` {
		t.Errorf("the runner provides %s", provided.part)
	}
	provided.reply <- &protocol.Response[any]{Body: protocol.ProvidedEnvironment{}}
	if state := f.answerClaim(protocol.RunnerUpdate{Unused: []protocol.EnvironmentID{"env-1"}}); !slices.Equal(state.Actions, []protocol.ActionID{notification.ActionID}) {
		t.Errorf("the runner lists %v, expected the action in progress", state.Actions)
	}
	if state := f.answerClaim(protocol.RunnerUpdate{}); len(state.Environments) > 0 {
		t.Errorf("the runner still holds %v", state.Environments)
	}
	f.stop()
	if receive(f, f.stopped); len(f.backend.started) > 0 || len(f.requests[protocol.ReportAction.Name]) > 0 {
		t.Error("the action ran again, or was reported although the runner's stop cut it short")
	}
}

func TestReportIsRepeatedUntilADaemonHasIt(t *testing.T) {
	t.Parallel()
	f := newRunnerFixture(t)
	f.answerClaim(firstUpdate)
	f.backend.results <- protocol.Errorf(protocol.Busy, "later")
	receive(f, f.requests[protocol.ReportAction.Name]).reply <- nil
	var report protocol.ActionReport
	if err := protocol.Decode(receive(f, f.requests[protocol.ReportAction.Name]).Body, &report); err != nil || report.ActionID != notification.ActionID || !errors.Is(report.Error, protocol.Busy) {
		t.Errorf("the report is %+v, %v", report, err)
	}
}
