package proxy

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"github.com/ace-authority/ace/daemon/internal/proxywire"
	"github.com/ace-authority/ace/deploy/egress"
)

// ServeLocal serves a local sandbox on the inherited listeners, as package proxywire describes.
// It returns nil when input reaches EOF. The caller must then exit, which closes the listeners and connections.
func ServeLocal(input io.Reader, output io.Writer) error {
	decoder := gob.NewDecoder(input)
	var config proxywire.Config
	if err := decoder.Decode(&config); err != nil {
		return fmt.Errorf("read the configuration from stdin: %w; --local is for the slot host that ace-assign run starts", err)
	}
	rule := egress.LocalRule{Allowed: config.AllowHosts, AllowsAnyHost: config.AllowsAnyHost}
	for _, port := range config.ForwardedPorts {
		rule.Allowed = append(rule.Allowed, fmt.Sprintf("localhost:%d", port))
	}
	policy := newLocalPolicy(rule, output)
	p := &proxy{policy: policy, upstreams: config.Environment}

	listeners := make([]net.Listener, 1+len(config.ForwardedPorts))
	for index := range listeners {
		file := os.NewFile(uintptr(proxywire.ListenerDescriptor+index), "listener")
		listener, err := net.FileListener(file)
		if err != nil {
			return fmt.Errorf("descriptor %d is not a listening socket: %w; install ace-proxy and ace-slot from the same release", proxywire.ListenerDescriptor+index, err)
		}
		listeners[index] = listener
		defer file.Close()
	}
	results := make(chan error, len(listeners)+1)
	go func() { results <- p.serveHTTP(listeners[0]) }()
	for index, port := range config.ForwardedPorts {
		go func() { results <- p.forwardPort(limitConnections(listeners[1+index]), port) }()
	}
	go func() { results <- policy.readAcknowledgements(decoder) }()
	if err := <-results; !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// forwardPort pipes each connection of listener to port on the machine's loopback. It returns only if listener fails.
func (p *proxy) forwardPort(listener net.Listener, port int) error {
	for {
		client, err := listener.Accept()
		if err != nil {
			return fmt.Errorf("accept a connection for localhost:%d: %w", port, err)
		}
		go func() {
			defer client.Close()
			if server, err := p.dialDirect(context.Background(), fmt.Sprintf("localhost:%d", port)); err == nil {
				defer server.Close()
				pipeConnections(client, server)
			}
		}()
	}
}
