// Package transport serves the wire protocol: it identifies each peer, frames
// its requests and bounds what it may send. It implements no operation.
package transport

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// Response is a successful reply.
type Response struct {
	Body any
	protocol.Position
	Parts []protocol.Source
}

// Handler answers one call. What it does not read of the upload is skipped. Its context is
// canceled when the peer disconnects or exits, and when the server stops.
type Handler func(context.Context, *Call) (Response, error)

// Server serves one listener.
type Server struct {
	// Admit runs once for each connection, and returns what handles its calls.
	Admit func(*linuxsec.Peer) (Handler, error)
	// Hold is called when a connection is accepted, and release when it ends. It prevents the daemon's idle exit.
	Hold func() (release func())
	Log  zerolog.Logger
	// OnResponse is called for each response. spec is nil if a connection or a header was refused.
	OnResponse func(spec *protocol.Spec, refusal *protocol.Error, duration time.Duration)
	// UntrustedUIDs each have their own small limits of connections and requests,
	// so that they cannot exhaust the connections that a supervisor needs.
	UntrustedUIDs []uint32

	disconnects *linuxsec.DisconnectWatcher
	transfers   sync.Map // uid to a semaphore
}

// Serve returns after ctx has ended and every call in progress has been answered.
func (s *Server) Serve(ctx context.Context, listener *linuxsec.Listener) (err error) {
	if s.disconnects, err = linuxsec.NewDisconnectWatcher(); err != nil {
		return err
	}
	defer s.disconnects.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	var sessions sync.WaitGroup
	defer sessions.Wait()
	shared, perUID, rates := make(chan struct{}, protocol.MaxConnections), map[uint32]chan struct{}{}, map[uint32]*rate.Limiter{}
	for _, uid := range s.UntrustedUIDs {
		perUID[uid] = make(chan struct{}, protocol.MaxSlotConnections)
		rates[uid] = rate.NewLimiter(protocol.MaxSlotRequestsPerSecond, protocol.MaxSlotRequestsPerSecond)
	}
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		}
		if err != nil {
			// Out of descriptors, most likely. Connections that end will free some.
			s.Log.Error().Err(err).Msg("accept")
			time.Sleep(100 * time.Millisecond)
			continue
		}
		session := &session{server: s, serverCtx: ctx, conn: conn, stream: linuxsec.NewStream(conn, protocol.StallTimeout), rate: rates[conn.PeerUID()]}
		semaphore := cmp.Or(perUID[conn.PeerUID()], shared)
		select {
		case semaphore <- struct{}{}:
			release := s.Hold()
			sessions.Go(func() {
				session.serve()
				<-semaphore
				release()
			})
		default:
			_ = session.sendHello(protocol.Errorf(protocol.Busy, "the authority has its limit of %d connections", cap(semaphore)).
				WithNext("close some, then try again"))
			_ = conn.Close()
		}
	}
}

// getTransferSemaphore returns the semaphore that bounds the concurrent large uploads of uid.
func (s *Server) getTransferSemaphore(uid uint32) chan struct{} {
	semaphore, _ := s.transfers.LoadOrStore(uid, make(chan struct{}, protocol.MaxTransfers))
	return semaphore.(chan struct{})
}
