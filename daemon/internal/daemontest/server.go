package daemontest

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/daemon/internal/transport"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// Server is a transport.Server on a socket of the test's own.
type Server struct {
	// Client makes one try for each call.
	Client *client.Client
	// Disconnects receives a value whenever a connection stops counting against its limit.
	Disconnects chan struct{}
	// Stop returns once Serve has. The test's cleanup calls it.
	Stop func()
}

// StartServer serves server, whose Hold and OnResponse it sets.
func StartServer(t *testing.T, server *transport.Server) *Server {
	path := filepath.Join(t.TempDir(), "socket")
	listener, err := linuxsec.Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{Client: &client.Client{Socket: path, RetryTimeout: -1}, Disconnects: make(chan struct{}, protocol.MaxConnections)}
	server.Hold = func() func() { return func() { s.Disconnects <- struct{}{} } }
	server.OnResponse = func(*protocol.Spec, *protocol.Error, time.Duration) {}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- server.Serve(ctx, listener) }()
	s.Stop = sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Error(err)
		}
		s.Client.Close()
	})
	t.Cleanup(s.Stop)
	return s
}
