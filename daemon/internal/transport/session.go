package transport

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// maxErrorMessageBytes bounds a refusal's message, which may quote git or a caller, so that it fits in a frame.
const maxErrorMessageBytes = 4 << 10

// session is one connection.
type session struct {
	server *Server
	// serverCtx is canceled when the server stops.
	serverCtx context.Context
	conn      *linuxsec.Conn
	stream    *linuxsec.Stream
	peer      *linuxsec.Peer
	// rate is nil for a trusted account. Connecting counts as a request.
	rate *rate.Limiter
	// nonce is set until the first request has echoed it.
	nonce string
	// callMu is held during a call, so that shutdown does not cut off the reply to a mutation.
	callMu sync.Mutex
}

func (s *session) serve() {
	defer s.conn.Close()
	ctx, cancel := context.WithCancel(s.serverCtx)
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		s.callMu.Lock()
		defer s.callMu.Unlock()
		_ = s.conn.Close()
	})()
	if !s.waitForRateLimit(ctx) {
		return
	}
	var handle Handler
	var err error
	if s.peer, err = s.conn.Peer(); err == nil {
		defer s.peer.Close()
		handle, err = s.server.Admit(s.peer)
	}
	if err != nil && !linuxsec.IsResourceExhausted(err) {
		_ = s.sendHello(protocol.AsError(err, protocol.Unauthorized))
		return
	}
	var stopWatching func()
	if err == nil {
		stopWatching, err = s.server.disconnects.Watch(s.conn, s.peer, cancel)
	}
	if err != nil {
		// The peer is not at fault. A client takes a refusal as final, but retries a closed connection.
		s.server.Log.Error().Err(err).Msg("admit a connection")
		return
	}
	defer stopWatching()
	s.nonce = protocol.NewNonce()
	if s.sendHello(nil) != nil {
		return
	}
	for deadline := time.Now().Add(protocol.StallTimeout); s.stream.Await(deadline) == nil && s.waitForRateLimit(ctx) && s.serveRequest(ctx, handle); {
		deadline = time.Time{} // A peer that has echoed the nonce may stay idle.
	}
}

func (s *session) waitForRateLimit(ctx context.Context) bool {
	return s.rate == nil || s.rate.Wait(ctx) == nil
}

func (s *session) sendHello(refusal *protocol.Error) error {
	if refusal != nil {
		s.server.OnResponse(nil, refusal, 0)
	}
	return s.stream.Send(func(w *bufio.Writer) error {
		return protocol.WriteFrame(w, protocol.Hello{Version: protocol.Version, Nonce: s.nonce, Error: refusal})
	})
}

// serveRequest serves one request and reports whether the connection can carry another.
func (s *session) serveRequest(ctx context.Context, handle Handler) bool {
	call, err := s.receive()
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		// The length of the rest of this request is unknown or over the limit, so the connection is closed.
		s.server.OnResponse(nil, refusal, 0)
		_ = s.reply(Response{}, refusal)
	}
	if err != nil {
		return false
	}
	s.callMu.Lock()
	defer s.callMu.Unlock()
	started := time.Now()
	result, err := handle(ctx, call)
	// A stop can reach the part of the daemon that the handler used before it reaches ctx, but not before serverCtx.
	if call.finish() != nil || err != nil && cmp.Or(s.serverCtx.Err(), ctx.Err()) != nil {
		// Without a reply the client retries the same request, against the next daemon if this one is stopping.
		return false
	}
	var refusal *protocol.Error
	if err != nil {
		refusal = s.reportError(call, err)
	}
	s.server.OnResponse(call.Spec, refusal, time.Since(started))
	err = s.reply(result, refusal)
	if errors.Is(err, protocol.InvalidInput) && len(result.Parts) == 0 {
		// The frame was over the limit, so nothing has been sent. Without a reply the client would repeat the request for ever.
		err = s.reply(Response{}, s.reportError(call, protocol.Errorf(protocol.Internal, "its reply does not fit in a frame of %d bytes", protocol.MaxFrameBytes)))
	}
	return err == nil
}

// reportError returns the refusal for a handler's error, and logs it if an operator may have to act.
func (s *session) reportError(call *Call, err error) *protocol.Error {
	refusal := protocol.AsError(err, protocol.Internal)
	if refusal.Code == protocol.Internal {
		refusal.Message = call.Op + " failed unexpectedly: " + refusal.Message
		refusal.Next = cmp.Or(refusal.Next, "read the attempt's status and the daemon's log, then try again")
	}
	if refusal.Code == protocol.Internal || refusal.Code == protocol.EvidenceUnavailable && refusal.Reason == "" {
		s.server.Log.Error().Err(err).Str("operation", call.Op).Msg("request failed")
	}
	return refusal
}

func (s *session) receive() (*Call, error) {
	call := &Call{session: s}
	if err := protocol.ReadFrame(s.stream, &call.Request); err != nil {
		return nil, err
	}
	if call.Nonce != s.nonce {
		return nil, protocol.Errorf(protocol.Unauthorized, "the first request, and only that one, must echo the server's nonce")
	}
	s.nonce = ""
	// The bytes came from the peer's pid. If the peer is alive now, that pid was still its own.
	if !s.peer.Alive() {
		return nil, linuxsec.ErrGone
	}
	if call.Spec = protocol.FindOperation(call.Op); call.Spec == nil {
		return nil, protocol.Invalid("there is no operation %.80q", call.Op).WithNext("use the commands of the authority's release")
	}
	return call, call.Spec.Check(&call.Request)
}

func (s *session) reply(result Response, refusal *protocol.Error) error {
	var response protocol.Response[any]
	if refusal != nil {
		shortened := *refusal
		shortened.Message = strings.ToValidUTF8(refusal.Message[:min(len(refusal.Message), maxErrorMessageBytes)], "?")
		response.Error, result = &shortened, Response{}
		if len(refusal.Details) > 0 {
			result.Parts = []protocol.Source{protocol.BytesSource([]byte(strings.Join(refusal.Details, "\n")))}
		}
	}
	response.Body, response.Position, response.Parts = result.Body, result.Position, protocol.Declare(result.Parts)
	return s.stream.Send(func(w *bufio.Writer) error { return protocol.WriteMessage(w, &response, result.Parts) })
}
