package handler

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/daemon/internal/daemontest"
	"github.com/ace-authority/ace/daemon/internal/engine"
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/daemon/internal/transport"
	"github.com/ace-authority/ace/journal"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

const attemptID protocol.AttemptID = "attempt"

// fixture is a Handler behind a socket. Every caller has the role that newFixture was given.
type fixture struct {
	*daemontest.Authority
	handler *Handler
	server  *daemontest.Server
	// started receives a value as each call starts.
	started chan struct{}
}

// newFixture lets replaceHandlers, unless it is nil, change the handler before it is served.
func newFixture(t *testing.T, role protocol.Role, replaceHandlers func(*Handler)) *fixture {
	f := &fixture{Authority: daemontest.NewAuthority(t), started: make(chan struct{}, 256)}
	f.SetRole(role)
	f.StartControllers()
	f.handler = &Handler{
		Info: protocol.AuthorityInfo{Mode: protocol.Local, JournalRepository: f.JournalDir}, Engine: f.Engine, Journal: f.Journal, Scopes: f.Controllers,
	}
	if f.RequireNoError(f.handler.Init()); replaceHandlers != nil {
		replaceHandlers(f.handler)
	}
	f.server = daemontest.StartServer(t, &transport.Server{Admit: func(peer *linuxsec.Peer) (transport.Handler, error) {
		handle, err := f.handler.Admit(peer, func(*linuxsec.Peer, *ledger.Caller) error { return nil })
		return func(ctx context.Context, wire *transport.Call) (transport.Response, error) {
			f.started <- struct{}{}
			return handle(ctx, wire)
		}, err
	}})
	return f
}

// launchAttempt returns once the attempt's slot host is bound.
func (f *fixture) launchAttempt() {
	f.Controllers.StartController(f.ReserveAttempt(attemptID))
	f.WaitForStage(attemptID, protocol.StageNativeBound)
}

func (f *fixture) getRecordCount() uint64 {
	head, _ := f.Journal.Head()
	return uint64(head)
}

// callOperation sends op, for the attempt and its current generation where op takes them.
func callOperation[Req, Rep any](ctx context.Context, f *fixture, op protocol.Op[Req, Rep], body Req, options client.Options) (client.Reply[Rep], error) {
	if op.OnAttempt {
		options.Attempt = attemptID
	}
	if op.Guard == protocol.ByGeneration && options.Generation == 0 {
		options.Generation = f.GetAttempt(attemptID).Generation
	}
	return client.Call(ctx, f.server.Client, op, body, options)
}

// bindCall returns a function that sends op with body and no options.
func bindCall[Req, Rep any](op protocol.Op[Req, Rep], body Req) func(context.Context, *fixture) error {
	return func(ctx context.Context, f *fixture) error {
		_, err := callOperation(ctx, f, op, body, client.Options{})
		return err
	}
}

// replaceStatusHandler makes handle the handler of authority_status.
func replaceStatusHandler(h *Handler, handle func(*call) error) {
	route(h, protocol.AuthorityStatus, func(c *call, _ protocol.Empty) (response[protocol.AuthorityInfo], error) {
		return refuse[protocol.AuthorityInfo](handle(c))
	})
}

func buildUpload(text string) []protocol.Source {
	return []protocol.Source{protocol.BytesSource([]byte(text))}
}

// disconnectDuringCall starts send, and closes its connection once the handler has the call.
func (f *fixture) disconnectDuringCall(send func(context.Context, *fixture) error) {
	f.Helper()
	ctx, cancel := context.WithCancel(f.Context())
	result := make(chan error, 1)
	go func() { result <- send(ctx, f) }()
	daemontest.Receive(f.T, f.started, "the call")
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		f.Fatalf("the call returned %v, expected its reply to be held", err)
	}
	daemontest.Receive(f.T, f.server.Disconnects, "the release of the connection")
}

func sendSecrets(ctx context.Context, f *fixture) error {
	_, err := callOperation(ctx, f, protocol.ShareSecrets, protocol.Empty{}, client.Options{Upload: buildUpload("[]")})
	return err
}

func TestEveryHeldReplyEndsWhenItsPeerDisconnects(t *testing.T) {
	const launchRecordCount = 4
	for name, test := range map[string]struct {
		role protocol.Role
		send func(context.Context, *fixture) error
	}{
		"share_secrets":  {protocol.Host, sendSecrets},
		"await_release":  {protocol.Worker, bindCall(protocol.AwaitRelease, protocol.Empty{})},
		"attempt_status": {protocol.Supervisor, bindCall(protocol.AttemptStatus, protocol.StatusRequest{AfterGeneration: launchRecordCount})},
		"journal_events": {protocol.Supervisor, bindCall(protocol.JournalEvents, protocol.EventsRequest{After: launchRecordCount})},
		"read_output":    {protocol.Supervisor, bindCall(protocol.ReadOutput, protocol.ReadOutputRequest{Scope: protocol.WorkerScope})},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.role, nil)
			f.launchAttempt()
			f.disconnectDuringCall(test.send)
		})
	}
	t.Run("service_status", func(t *testing.T) {
		f := newFixture(t, protocol.Supervisor, nil)
		f.ReserveAttempt(attemptID)
		f.AppendEvents(attemptID, buildServiceRequest(attemptID)...)
		f.disconnectDuringCall(bindCall(protocol.ServiceStatus, protocol.ServiceStatusRequest{ServiceRef: requestRef, Wait: true}))
	})
}

func TestDisconnectDoesNotCancelStoreWork(t *testing.T) {
	workErr := make(chan error, 1)
	f := newFixture(t, protocol.Supervisor, func(h *Handler) {
		replaceStatusHandler(h, func(c *call) error {
			work := c.newWorkContext()
			<-c.newDeadlineContext().Done()
			workErr <- work.Err()
			return c.ctx.Err()
		})
	})
	f.disconnectDuringCall(bindCall(protocol.AuthorityStatus, protocol.Empty{}))
	f.RequireNoError(<-workErr)
}

func TestErrorCodeNamesTheKindOfFailure(t *testing.T) {
	for _, test := range []struct{ err, expected error }{
		{errors.New("unexpected"), protocol.Internal},
		{&subprocess.GitError{Command: "index-pack", Stderr: "fatal: unknown option"}, protocol.Internal},
		{&fs.PathError{Op: "write", Path: "pack", Err: syscall.ENOSPC}, protocol.EvidenceUnavailable},
		{&subprocess.GitError{Command: "index-pack", Stderr: "fatal: write error: No space left on device"}, protocol.EvidenceUnavailable},
		{fmt.Errorf("read: %w", journal.ErrDamaged), protocol.EvidenceUnavailable},
		{fmt.Errorf("stage: %w", journal.ErrHalted), protocol.JournalHalted},
		{fmt.Errorf("%w: %w", journal.ErrOutcomeUnknown, journal.ErrHalted), protocol.OutcomeUnknown},
		{os.NewSyscallError("pipe2", syscall.EMFILE), protocol.Busy},
		{context.DeadlineExceeded, protocol.Busy},
		{protocol.Invalid("no space left on device"), protocol.InvalidInput},
	} {
		f := newFixture(t, protocol.Supervisor, func(h *Handler) {
			replaceStatusHandler(h, func(*call) error { return test.err })
		})
		if err := bindCall(protocol.AuthorityStatus, protocol.Empty{})(t.Context(), f); !errors.Is(err, test.expected) || !strings.Contains(err.Error(), test.err.Error()) {
			t.Errorf("%q was reported as %s: %v, expected %v", test.err, protocol.AsError(err, "").Code, err, test.expected)
		}
	}
}

var requestRef = protocol.ServiceRef{RequestID: "request"}

// buildServiceRequest returns the events after which an executor holds a request of attempt id.
func buildServiceRequest(id protocol.AttemptID) record.Events {
	return record.Events{record.ServiceRequested{ServiceBinding: protocol.ServiceBinding{RequestID: requestRef.RequestID, AttemptID: id}}, record.ServiceClaimed{ServiceRef: requestRef}}
}

// exhaustQuota journals a note of the worker of attempt id that counts for its whole quota.
func (f *fixture) exhaustQuota(id protocol.AttemptID) {
	request := engine.NewInternalRequest(id)
	request.Spec, request.Caller = protocol.DeliverPiece.Spec, &ledger.Caller{Lineage: []protocol.Process{{PID: 10}}}
	_, err := engine.Mutate(f.Engine, &engine.Mutation[protocol.Empty]{Request: request, Decide: func(ledger.State, ledger.Principal) (record.Events, error) {
		return record.Events{record.NoteRecorded{Note: record.Blob{Part: protocol.Part{Bytes: protocol.MaxAttemptBytes}}}}, nil
	}})
	f.RequireNoError(err)
}

func TestWorkerPastAQuotaCannotSettleARequest(t *testing.T) {
	const ownerID protocol.AttemptID = "owner"
	for _, exhaustedID := range []protocol.AttemptID{attemptID, ownerID} {
		f := newFixture(t, protocol.Worker, nil)
		for _, id := range []protocol.AttemptID{attemptID, ownerID} {
			f.CreateAttempt(id, record.AttemptReserved{}, record.ScopeReserved{Scope: protocol.WorkerScope}, record.ChildReleased{Scope: protocol.WorkerScope})
		}
		f.AppendEvents(ownerID, append(buildServiceRequest(ownerID), record.ExecutorExited{ServiceRef: requestRef})...)
		f.exhaustQuota(exhaustedID)
		err := bindCall(protocol.SettleService, protocol.SettleRequest{ServiceRef: requestRef})(t.Context(), f)
		if !errors.Is(err, protocol.InvalidInput) || !strings.Contains(err.Error(), fmt.Sprint(int64(protocol.MaxAttemptBytes))) {
			t.Errorf("with the quota of %s exhausted, settle_service returned %v", exhaustedID, err)
		}
	}
}

func TestLackOfDescriptorsIsNotTakenForAnExitedAgent(t *testing.T) {
	f := newFixture(t, protocol.Supervisor, nil)
	f.CreateAttempt(attemptID, record.AttemptStarted{Agent: &protocol.AgentBinding{Process: daemontest.GetProcess(t, os.Getpid())}})
	reconcile := bindCall(protocol.ReconcileAttempt, protocol.ReconcileRequest{})
	// This also opens the connection, and the flush leaves no index write to fail.
	f.RequireNoError(errors.Join(reconcile(t.Context(), f), f.Engine.Flush(), f.Journal.Publish()))
	var err error
	daemontest.RunWithoutDescriptors(t, func() { err = reconcile(t.Context(), f) })
	if outcome := f.GetAttempt(attemptID).Outcome; !errors.Is(err, protocol.Busy) || outcome.State != protocol.Running {
		t.Errorf("reconcile_attempt returned %v and left the outcome %v, expected %s and %s", err, outcome, protocol.Busy, protocol.Running)
	}
}

func TestCallerWithoutARoleReachesNoHandler(t *testing.T) {
	f := newFixture(t, 0, func(h *Handler) {
		for spec := range h.handlers {
			h.handlers[spec] = func(*call) (transport.Response, error) {
				return transport.Response{}, errors.New("the handler was called")
			}
		}
	})
	f.ReserveAttempt(attemptID)
	for _, spec := range protocol.Operations {
		var options client.Options
		for _, rule := range spec.Upload {
			for range rule.Min {
				options.Upload = append(options.Upload, buildUpload("part")...)
			}
		}
		if _, err := callOperation(t.Context(), f, protocol.Op[protocol.Empty, protocol.Empty]{Spec: spec}, protocol.Empty{}, options); !errors.Is(err, protocol.Unauthorized) {
			t.Errorf("%s returned %v, expected %s", spec.Name, err, protocol.Unauthorized)
		}
	}
}

func TestNoteIsJournaledOnceAndReadBack(t *testing.T) {
	f := newFixture(t, protocol.Supervisor, nil)
	f.ReserveAttempt(attemptID)
	options := client.Options{Mutation: "note", Generation: 1, Upload: buildUpload("the text")}
	for _, expectedReplayed := range []bool{false, true} {
		if reply, err := callOperation(t.Context(), f, protocol.RecordNote, protocol.Empty{}, options); err != nil || reply.Replayed != expectedReplayed || reply.Generation != 2 {
			t.Fatalf("record_note returned %+v and %v, expected generation 2 with Replayed %t", reply.Position, err, expectedReplayed)
		}
	}
	options.Mutation = "stale"
	if _, err := callOperation(t.Context(), f, protocol.RecordNote, protocol.Empty{}, options); !errors.Is(err, protocol.StaleGeneration) || f.getRecordCount() != 2 {
		t.Errorf("a stale record_note returned %v and left %d records, expected %s and 2", err, f.getRecordCount(), protocol.StaleGeneration)
	}
	reply, err := callOperation(t.Context(), f, protocol.AttemptTimeline, protocol.PageRequest{}, client.Options{})
	if f.RequireNoError(err); len(reply.Body.Items) != 2 || reply.Body.Items[0].Events[0].Detail != "the text" {
		t.Errorf("the timeline is %+v, expected the note and the reservation", reply.Body.Items)
	}
}

func TestResentOutputIsStoredOnceAndSurvivesTheScope(t *testing.T) {
	f := newFixture(t, protocol.Host|protocol.Supervisor, nil)
	f.launchAttempt()
	for _, chunk := range []struct {
		offset      int64
		text        string
		expectedErr error
	}{{0, "abc", nil}, {0, "abc", nil}, {2, "cde", nil}, {6, "gap", protocol.InvalidInput}} {
		_, err := callOperation(t.Context(), f, protocol.AppendOutput, protocol.AppendOutputRequest{Offset: chunk.offset}, client.Options{Upload: buildUpload(chunk.text)})
		if !errors.Is(err, chunk.expectedErr) {
			t.Fatalf("append_output at offset %d returned %v, expected %v", chunk.offset, err, chunk.expectedErr)
		}
	}
	checkOutput := func(expectedDone bool) {
		var output bytes.Buffer
		reply, err := callOperation(t.Context(), f, protocol.ReadOutput, protocol.ReadOutputRequest{Scope: protocol.WorkerScope, Offset: 1}, client.Options{Download: &output})
		if err != nil || output.String() != "bcde" || reply.Body.Done != expectedDone {
			t.Errorf("read_output returned %q, Done %t and %v; expected bcde and %t", &output, reply.Body.Done, err, expectedDone)
		}
	}
	checkOutput(false)
	f.RequireNoError(bindCall(protocol.TerminateAttempt, protocol.TerminateRequest{Cause: protocol.Terminated})(t.Context(), f))
	daemontest.Receive(t, f.ControllerExits, "the controller's exit")
	checkOutput(true)
}

// A stopping daemon's controllers can return while its server still has calls to answer.
func TestOpenScopeIsServedAfterItsControllerHasReturned(t *testing.T) {
	f := newFixture(t, protocol.Host|protocol.Supervisor, nil)
	f.launchAttempt()
	f.CancelControllers()
	daemontest.Receive(t, f.ControllerExits, "the controller's exit")
	_, err := callOperation(t.Context(), f, protocol.AppendOutput, protocol.AppendOutputRequest{}, client.Options{Upload: buildUpload("output")})
	f.RequireNoError(err)
	var output bytes.Buffer
	_, err = callOperation(t.Context(), f, protocol.ReadOutput, protocol.ReadOutputRequest{Scope: protocol.WorkerScope, NoWait: true}, client.Options{Download: &output})
	if err != nil || output.String() != "output" {
		t.Errorf("read_output returned %q and %v, expected the appended output", &output, err)
	}
}

func TestLargestTaskFitsInAPage(t *testing.T) {
	t.Parallel()
	id := protocol.TaskID(strings.Repeat("t", protocol.MaxTaskIDBytes))
	text := strings.Repeat("\x01", maxTaskErrorBytes)
	task := protocol.Task{
		ID: id, Name: strings.Repeat("n", maxQuotedBytes), Reason: text + text, Error: &protocol.Error{Message: text, Next: text},
		After: slices.Repeat([]protocol.TaskID{id}, protocol.MaxDependencies), Attempts: slices.Repeat([]protocol.AttemptID{protocol.NewAttemptID()}, protocol.MaxTaskAttempts),
		AssignmentID: protocol.AssignmentID(strings.Repeat("a", 128)), AssignmentTaskID: strings.Repeat("a", 128), Step: protocol.Step(strings.Repeat("1", 128)),
	}
	fitInPage(&task)
	if err := protocol.WriteFrame(io.Discard, protocol.Response[protocol.TaskPage]{Body: protocol.TaskPage{Items: []protocol.Task{task}}}); err != nil || len(task.Reason) < 100 {
		t.Errorf("the reason has %d bytes, and the frame gives %v", len(task.Reason), err)
	}
}
