package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	netproxy "golang.org/x/net/proxy"

	"github.com/ace-authority/ace/deploy/egress"
	"github.com/ace-authority/ace/protocol"
)

var (
	// defaultPorts has each scheme that an upstream may have.
	defaultPorts   = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}
	upstreamDialer = net.Dialer{Timeout: protocol.StallTimeout}
)

// upstreamSettings are the user's own proxy variables. With none, every connection is direct.
type upstreamSettings map[string]string

func (s upstreamSettings) getVariable(name string) string {
	return cmp.Or(s[strings.ToLower(name)], s[name])
}

// selectUpstream returns the upstream for scheme and the canonical destination, or nil for a direct connection.
func (s upstreamSettings) selectUpstream(scheme, destination string) (*url.URL, error) {
	name := strings.ToUpper(scheme) + "_PROXY"
	if s.getVariable(name) == "" {
		name = "ALL_PROXY"
	}
	value := s.getVariable(name)
	if value == "" || egress.IsLoopback(destination) {
		return nil, nil
	}
	// httpproxy only matches NO_PROXY here: given a malformed value, it would silently select a direct connection.
	matcher := httpproxy.Config{HTTPProxy: "placeholder", NoProxy: s.getVariable("NO_PROXY")}
	if selected, err := matcher.ProxyFunc()(&url.URL{Scheme: "http", Host: destination}); selected == nil {
		return nil, err
	}
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	// A password with an unescaped delimiter is parsed as part of the host, so the error quotes nothing.
	upstream, err := url.Parse(value)
	if err != nil || defaultPorts[upstream.Scheme] == "" || upstream.Hostname() == "" || strings.Contains(upstream.Path+upstream.RawQuery+upstream.Fragment, "@") {
		return nil, fmt.Errorf("%s is not a valid http, https or socks5 URL; correct it where ace-assign is run, and percent-encode its password", name)
	}
	return upstream, nil
}

// formatHostPort returns the HOST:PORT of target, with the default port of its scheme.
func formatHostPort(target *url.URL) string {
	return net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), defaultPorts[target.Scheme]))
}

func newUpstreamError(upstream *url.URL, statusCode int) error {
	return fmt.Errorf("the upstream proxy %s responded with %d %s; check the proxy variables where ace-assign is run", upstream.Host, statusCode, http.StatusText(statusCode))
}

// dialThroughUpstream returns a tunnel to destination that can be half-closed.
func dialThroughUpstream(ctx context.Context, upstream *url.URL, destination string) (net.Conn, error) {
	conn, err := upstreamDialer.DialContext(ctx, "tcp", formatHostPort(upstream))
	if err != nil {
		return nil, fmt.Errorf("connect to the upstream proxy: %w", err)
	}
	_ = conn.SetDeadline(time.Now().Add(protocol.StallTimeout))
	var tunnel net.Conn
	switch upstream.Scheme {
	case "http":
		tunnel, err = requestHTTPTunnel(conn, upstream, destination)
	case "https":
		tunnel, err = requestHTTPTunnel(tls.Client(conn, &tls.Config{ServerName: upstream.Hostname()}), upstream, destination)
	default:
		tunnel, err = conn, requestSOCKSTunnel(conn, upstream, destination)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	return tunnel, nil
}

func requestHTTPTunnel(conn net.Conn, upstream *url.URL, destination string) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: destination}, Host: destination, Header: http.Header{}}
	if user := upstream.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, fmt.Errorf("send CONNECT to the upstream proxy %s: %w", upstream.Host, err)
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // What follows the header is the tunnel.
	if err != nil {
		return nil, fmt.Errorf("read the response of the upstream proxy %s: %w", upstream.Host, err)
	}
	if response.StatusCode/100 != 2 {
		return nil, newUpstreamError(upstream, response.StatusCode)
	}
	return &bufferedConn{conn, reader}, nil
}

func requestSOCKSTunnel(conn net.Conn, upstream *url.URL, destination string) error {
	dialer, err := netproxy.FromURL(upstream, connectedDialer{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", destination)
	}
	return err
}

// connectedDialer gives the SOCKS client a connection that is already open.
type connectedDialer struct{ conn net.Conn }

func (d connectedDialer) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }
