// Package proxy is the HTTP proxy through which a protected cell or a local sandbox reaches other hosts.
// One process serves one scope and ends with it, so nothing passes from one attempt to the next.
package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/ace-authority/ace/protocol"
)

const (
	// maxConnections, for each listener, and maxHeaderBytes keep the process within its unit's memory. Further connections wait.
	maxConnections = 512
	maxHeaderBytes = 64 << 10
	idleTimeout    = 90 * time.Second
)

// proxy serves one scope.
type proxy struct {
	policy    policy
	upstreams upstreamSettings
}

// serveHTTP returns only if listener fails.
func (p *proxy) serveHTTP(listener net.Listener) error {
	// A client could fill the system's log with its own errors.
	discardLog := log.New(io.Discard, "", 0)
	forwarder := &httputil.ReverseProxy{
		// The request names its destination already. Its query is forwarded unchanged.
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport: newRouter(p), FlushInterval: -1, ErrorLog: discardLog,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { p.writeError(w, err) },
	}
	server := &http.Server{ReadHeaderTimeout: protocol.StallTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes, ErrorLog: discardLog}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodConnect:
			p.serveTunnel(w, r)
		case r.URL.Scheme == "http" || r.URL.Scheme == "https":
			forwarder.ServeHTTP(w, r)
		default:
			http.Error(w, "ace-proxy: this is a proxy; send CONNECT, or a whole http or https URL", http.StatusBadRequest)
		}
	})
	return server.Serve(limitConnections(listener))
}

func (p *proxy) writeError(w http.ResponseWriter, err error) {
	denial, isDenial := errors.AsType[*denialError](err)
	if !isDenial {
		http.Error(w, "ace-proxy: the destination cannot be reached: "+err.Error(), http.StatusBadGateway)
		return
	}
	summary, body := p.policy.reportDenial(denial)
	// Many clients show only the headers of a response to CONNECT.
	w.Header().Set("X-Ace-Denial", summary)
	http.Error(w, body, http.StatusForbidden)
}

func (p *proxy) serveTunnel(w http.ResponseWriter, r *http.Request) {
	// A client may half-close before the response, which cancels the request's context.
	server, err := p.dialTunnel(context.WithoutCancel(r.Context()), r.URL.Host)
	if err != nil {
		p.writeError(w, err)
		return
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		pipeConnections(&bufferedConn{client, buffered.Reader}, server)
	}
}
