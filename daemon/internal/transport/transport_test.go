package transport_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/daemon/internal/daemontest"
	"github.com/ace-authority/ace/daemon/internal/transport"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// peerSocketVariable makes the test binary run runPeer on the socket that it names.
const peerSocketVariable = "TRANSPORT_TEST_PEER_SOCKET"

func TestMain(m *testing.M) {
	if path := os.Getenv(peerSocketVariable); path != "" {
		fmt.Fprintln(os.Stderr, runPeer(path))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// runPeer sends a request from a socket that a child also holds. Both run until standard input is closed.
func runPeer(path string) error {
	conn, nonce, err := dial(path)
	if err != nil {
		return err
	}
	socket, err := conn.File()
	if err != nil {
		return err
	}
	child := exec.Command("cat")
	child.Stdin, child.ExtraFiles = os.Stdin, []*os.File{socket}
	if err := child.Start(); err != nil {
		return err
	}
	return errors.Join(sendStatusRequest(conn, nonce), child.Wait())
}

// dial returns a connection and the nonce of its greeting, or the greeting's refusal.
func dial(path string) (*net.UnixConn, string, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
	if err != nil {
		return nil, "", err
	}
	var hello protocol.Hello
	if err = protocol.ReadFrame(conn, &hello); hello.Error != nil {
		err = hello.Error
	}
	if err != nil {
		return nil, "", errors.Join(err, conn.Close())
	}
	return conn, hello.Nonce, nil
}

func sendStatusRequest(conn io.Writer, nonce string) error {
	return protocol.WriteFrame(conn, protocol.Request{Op: protocol.AuthorityStatus.Name, Nonce: nonce, Body: []byte{0xa0}})
}

// fixture is a server that treats the test's account as untrusted, so the small connection limit applies.
type fixture struct {
	*testing.T
	*daemontest.Server
}

func newFixture(t *testing.T, handle transport.Handler) fixture {
	admit := func(*linuxsec.Peer) (transport.Handler, error) { return handle, nil }
	return fixture{t, daemontest.StartServer(t, &transport.Server{Admit: admit, UntrustedUIDs: []uint32{uint32(os.Geteuid())}})}
}

// newHoldingFixture holds each reply until the handler's context is canceled. The channel receives each call as it starts.
func newHoldingFixture(t *testing.T) (fixture, <-chan *transport.Call) {
	calls := make(chan *transport.Call, 1)
	return newFixture(t, func(ctx context.Context, call *transport.Call) (transport.Response, error) {
		calls <- call
		<-ctx.Done()
		return transport.Response{}, ctx.Err()
	}), calls
}

func respondEmpty(context.Context, *transport.Call) (transport.Response, error) {
	return transport.Response{Body: protocol.Empty{}}, nil
}

func (f fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) connect() (conn *net.UnixConn, nonce string) {
	f.Helper()
	conn, nonce, err := dial(f.Client.Socket)
	f.requireNoError(err)
	f.Cleanup(func() { _ = conn.Close() })
	return conn, nonce
}

func (f fixture) readRefusal(conn io.Reader) *protocol.Error {
	f.Helper()
	var response protocol.Response[any]
	f.requireNoError(protocol.ReadFrame(conn, &response))
	return response.Error
}

func (f fixture) callStatus() error {
	_, err := client.Call(f.Context(), f.Client, protocol.AuthorityStatus, protocol.Empty{}, client.Options{})
	return err
}

func TestHeldReplyStopsCountingWhenThePeerCloses(t *testing.T) {
	f, calls := newHoldingFixture(t)
	for range 2 * protocol.MaxSlotConnections {
		conn, nonce := f.connect()
		f.requireNoError(sendStatusRequest(conn, nonce))
		call := daemontest.Receive(t, calls, "the call")
		f.requireNoError(conn.Close())
		daemontest.Receive(t, f.Disconnects, "the release of the connection")
		f.requireNoError(call.ServerContext().Err())
	}
}

func TestHeldReplyStopsCountingWhenThePeerDiesAndItsChildKeepsTheSocket(t *testing.T) {
	f, calls := newHoldingFixture(t)
	stdin, stdinWriter, err := os.Pipe()
	f.requireNoError(err)
	defer stdinWriter.Close()
	peer := exec.Command(os.Args[0])
	peer.Env, peer.Stdin = append(os.Environ(), peerSocketVariable+"="+f.Client.Socket), stdin
	f.requireNoError(errors.Join(peer.Start(), stdin.Close()))
	defer func() { _ = peer.Wait() }()
	defer func() { _ = peer.Process.Kill() }()
	daemontest.Receive(t, calls, "the call")
	f.requireNoError(peer.Process.Kill())
	daemontest.Receive(t, f.Disconnects, "the release of the connection")
}

func TestHalfClosedConnectionStillGetsItsReply(t *testing.T) {
	started, proceed := make(chan struct{}), make(chan struct{})
	f := newFixture(t, func(ctx context.Context, _ *transport.Call) (transport.Response, error) {
		started <- struct{}{}
		select {
		case <-proceed:
		case <-ctx.Done():
		}
		return transport.Response{Body: protocol.Empty{}}, ctx.Err()
	})
	halfClosed, nonce := f.connect()
	f.requireNoError(errors.Join(sendStatusRequest(halfClosed, nonce), halfClosed.CloseWrite()))
	daemontest.Receive(t, started, "the first call")
	// Events are dispatched in order, so the later disconnect shows that the half-close gave none.
	closed, nonce := f.connect()
	f.requireNoError(sendStatusRequest(closed, nonce))
	daemontest.Receive(t, started, "the second call")
	f.requireNoError(closed.Close())
	daemontest.Receive(t, f.Disconnects, "the release of the closed connection")
	close(proceed)
	if refusal := f.readRefusal(halfClosed); refusal != nil {
		t.Error(refusal)
	}
}

func TestConnectionPastTheLimitIsRefusedUntilOneCloses(t *testing.T) {
	f := newFixture(t, respondEmpty)
	var last *net.UnixConn
	for range protocol.MaxSlotConnections {
		last, _ = f.connect()
	}
	if err := f.callStatus(); !errors.Is(err, protocol.Busy) || !strings.Contains(err.Error(), "limit of 64 connections") {
		t.Fatalf("the call returned %v, expected the connection limit", err)
	}
	f.requireNoError(last.Close())
	daemontest.Receive(t, f.Disconnects, "the release of the connection")
	f.requireNoError(f.callStatus())
}

func TestClientRetriesAtTheConnectionLimit(t *testing.T) {
	f := newFixture(t, respondEmpty)
	var last *net.UnixConn
	for range protocol.MaxSlotConnections {
		last, _ = f.connect()
	}
	dialCount := 0
	f.Client.RetryTimeout, f.Client.Dial = daemontest.EventTimeout, func(ctx context.Context) (linuxsec.Socket, error) {
		if dialCount++; dialCount == 2 {
			f.requireNoError(last.Close())
		}
		return f.Client.OpenSocket(ctx)
	}
	f.requireNoError(f.callStatus())
}

func TestStopAnswersACompletedCallAndDropsAnInterruptedOne(t *testing.T) {
	for name, handlerErr := range map[string]error{"completed": nil, "interrupted": context.Canceled} {
		t.Run(name, func(t *testing.T) {
			started := make(chan struct{})
			f := newFixture(t, func(ctx context.Context, _ *transport.Call) (transport.Response, error) {
				close(started)
				<-ctx.Done()
				return transport.Response{Body: protocol.Empty{}}, handlerErr
			})
			conn, nonce := f.connect()
			f.requireNoError(sendStatusRequest(conn, nonce))
			daemontest.Receive(t, started, "the call")
			f.Stop()
			if err := protocol.ReadFrame(conn, new(protocol.Response[any])); (err == nil) != (handlerErr == nil) {
				t.Errorf("reading the reply returned %v after the handler returned %v", err, handlerErr)
			}
		})
	}
}

// delayedContext cancels the contexts that derive from it only when propagation ends.
type delayedContext struct {
	context.Context
	propagation context.Context
}

func (delayedContext) Value(any) any { return nil }

func (c delayedContext) AfterFunc(f func()) func() bool { return context.AfterFunc(c.propagation, f) }

// Cancellation reaches derived contexts one by one, so another part of the daemon can stop before a call's context is canceled.
func TestNoRefusalIsSentBeforeTheStopReachesTheCall(t *testing.T) {
	path := filepath.Join(t.TempDir(), "socket")
	listener, err := linuxsec.Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	propagation, propagate := context.WithCancel(context.Background())
	server := &transport.Server{
		Hold: func() func() { return func() {} }, OnResponse: func(*protocol.Spec, *protocol.Error, time.Duration) {},
		Admit: func(*linuxsec.Peer) (transport.Handler, error) {
			return func(_ context.Context, call *transport.Call) (transport.Response, error) {
				stop()
				return transport.Response{}, call.ServerContext().Err()
			}, nil
		},
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(delayedContext{ctx, propagation}, listener) }()
	f := fixture{T: t, Server: &daemontest.Server{Client: &client.Client{Socket: path}}}
	conn, nonce := f.connect()
	f.requireNoError(sendStatusRequest(conn, nonce))
	var response protocol.Response[any]
	if protocol.ReadFrame(conn, &response) == nil {
		t.Errorf("the stopping server answered %v, expected a closed connection, on which a client retries", response.Error)
	}
	stop()
	propagate()
	f.requireNoError(<-served)
}

func TestHandlerErrorsKeepTheirCodeAndContext(t *testing.T) {
	for _, test := range []struct {
		err             error
		expectedCode    protocol.Code
		expectedMessage string
	}{
		{errors.New("nil map"), protocol.Internal, "authority_status failed unexpectedly: nil map"},
		{fmt.Errorf("read terms: %w", protocol.Errorf(protocol.Missing, "no blob").WithNext("verify")), protocol.Missing, "read terms: no blob"},
		{protocol.Invalid("%s", strings.Repeat("x", protocol.MaxFrameBytes)), protocol.InvalidInput, strings.Repeat("x", 4<<10)},
	} {
		f := newFixture(t, func(context.Context, *transport.Call) (transport.Response, error) {
			return transport.Response{}, test.err
		})
		if refusal := protocol.AsError(f.callStatus(), ""); refusal.Code != test.expectedCode || refusal.Message != test.expectedMessage {
			t.Errorf("the refusal is %s: %.80q, expected %s: %.80q", refusal.Code, refusal.Message, test.expectedCode, test.expectedMessage)
		}
	}
}

func TestOnlyExhaustionDuringAdmissionIsRetried(t *testing.T) {
	for admitErr, expectedErr := range map[error]error{fmt.Errorf("read /proc: %w", syscall.EMFILE): nil, errors.New("wrong account"): protocol.Unauthorized} {
		var failed atomic.Bool
		f := fixture{t, daemontest.StartServer(t, &transport.Server{Admit: func(*linuxsec.Peer) (transport.Handler, error) {
			if !failed.Swap(true) {
				return nil, admitErr
			}
			return respondEmpty, nil
		}})}
		f.Client.RetryTimeout = daemontest.EventTimeout
		if err := f.callStatus(); !errors.Is(err, expectedErr) {
			t.Errorf("after %q the call returned %v, expected %v", admitErr, err, expectedErr)
		}
	}
}

func TestBadHeaderIsRefusedAndEndsTheConnection(t *testing.T) {
	f := newFixture(t, func(_ context.Context, call *transport.Call) (transport.Response, error) {
		t.Errorf("the handler was called for %+v", call.Request)
		return transport.Response{}, nil
	})
	for expectedText, change := range map[string]func(*protocol.Request){
		"nonce":                func(r *protocol.Request) { r.Nonce = "other" },
		"no operation":         func(r *protocol.Request) { r.Op = "unknown" },
		"takes no mutation_id": func(r *protocol.Request) { r.MutationID = "id" },
		"more parts":           func(r *protocol.Request) { r.Parts = []protocol.Part{{Bytes: 1}} },
	} {
		conn, nonce := f.connect()
		request := protocol.Request{Op: protocol.AuthorityStatus.Name, Nonce: nonce, Body: []byte{0xa0}}
		change(&request)
		f.requireNoError(protocol.WriteFrame(conn, request))
		if refusal := f.readRefusal(conn); refusal == nil || !strings.Contains(refusal.Message, expectedText) {
			t.Errorf("the refusal is %v, expected it to contain %q", refusal, expectedText)
		}
		daemontest.Receive(t, f.Disconnects, "the end of the connection")
	}
}

func TestUnreadUploadIsSkippedAndItsTransferSlotReleased(t *testing.T) {
	f := newFixture(t, func(ctx context.Context, call *transport.Call) (transport.Response, error) {
		_, reader, err := call.NextPart(ctx)
		if err == nil {
			_, err = io.CopyN(io.Discard, reader, 1)
		}
		return transport.Response{Body: protocol.BaseState{}}, err
	})
	upload := []protocol.Source{protocol.BytesSource(bytes.Repeat([]byte{0xff}, 2<<20))}
	for range protocol.MaxTransfers + 1 {
		_, err := client.Call(t.Context(), f.Client, protocol.ImportBase, protocol.ImportBaseRequest{}, client.Options{Upload: upload})
		f.requireNoError(err)
	}
	if count := len(f.Disconnects); count != 0 {
		t.Errorf("%d connections ended, expected all calls to share one", count)
	}
}
