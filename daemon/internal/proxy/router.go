package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"

	"github.com/ace-authority/ace/protocol"
)

// router is the http.RoundTripper for requests other than CONNECT. It sends each one directly or through an upstream.
type router struct {
	proxy *proxy
	// Only directTransport applies the policy to the address that it dials. upstreamTransport dials nothing but upstreams.
	directTransport, upstreamTransport *http.Transport
}

// upstreamKey is the context key of a request's upstream URL.
type upstreamKey struct{}

func newRouter(p *proxy) *router {
	newTransport := func(dial func(context.Context, string, string) (net.Conn, error)) *http.Transport {
		return &http.Transport{DialContext: dial, DisableCompression: true, IdleConnTimeout: idleTimeout, TLSHandshakeTimeout: protocol.StallTimeout, MaxResponseHeaderBytes: maxHeaderBytes}
	}
	r := &router{
		proxy: p,
		directTransport: newTransport(func(ctx context.Context, _, destination string) (net.Conn, error) {
			return p.dialDirect(ctx, destination)
		}),
		upstreamTransport: newTransport(upstreamDialer.DialContext),
	}
	r.upstreamTransport.Proxy = func(request *http.Request) (*url.URL, error) {
		return request.Context().Value(upstreamKey{}).(*url.URL), nil
	}
	return r
}

func (r *router) RoundTrip(request *http.Request) (*http.Response, error) {
	_, upstream, err := r.proxy.selectRoute(request.Context(), request.URL.Scheme, formatHostPort(request.URL))
	switch {
	case err != nil:
		return nil, err
	case upstream == nil:
		return r.directTransport.RoundTrip(request)
	case upstream.User != nil && request.Method == http.MethodTrace:
		return nil, errors.New("TRACE is not sent to an upstream proxy that has credentials, since the response would repeat them; use another method")
	}
	response, err := r.upstreamTransport.RoundTrip(request.WithContext(context.WithValue(request.Context(), upstreamKey{}, upstream)))
	// An upstream's own error page can quote the request, with its Proxy-Authorization header.
	if err == nil && (response.StatusCode == http.StatusProxyAuthRequired || upstream.User != nil && response.Header.Get("X-Squid-Error") != "") {
		_ = response.Body.Close()
		return nil, newUpstreamError(upstream, response.StatusCode)
	}
	return response, err
}
