package main

import (
	"bufio"
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/daemon/internal/proxywire"
)

const (
	credentials = "alice:s3cret"
	// Only an upstream can reach these destinations.
	remoteWebServer, remoteEchoServer = "remote.test:80", "remote.test:7"
)

var encodedCredentials = base64.StdEncoding.EncodeToString([]byte(credentials))

// serveRemote is each destination behind an upstream, including the ones that must never be requested from it.
func serveRemote(conn net.Conn, destination string) {
	if destination == remoteEchoServer {
		echoAfterEOF(conn)
	} else {
		serveGreeting(conn)
	}
}

// serveHTTPUpstream quotes the Proxy-Authorization header in each response other than a success.
func serveHTTPUpstream(conn net.Conn) {
	request, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		return
	}
	switch authorization := request.Header.Get("Proxy-Authorization"); {
	case authorization != "Basic "+encodedCredentials:
		fmt.Fprintf(conn, "HTTP/1.0 407 %s\r\n\r\n%[1]s", authorization)
	case request.Host == "down.test:80":
		fmt.Fprintf(conn, "HTTP/1.0 503 Unavailable\r\nX-Squid-Error: ERR_DNS_FAIL 0\r\n\r\n%s", authorization)
	case request.Method == http.MethodTrace:
		fmt.Fprintf(conn, "HTTP/1.0 200 OK\r\n\r\n%s", authorization)
	case request.Method == http.MethodConnect:
		fmt.Fprint(conn, tunnelHeader)
		serveRemote(conn, request.Host)
	case request.URL.IsAbs():
		fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\nhello")
	}
}

// serveSOCKSUpstream implements RFC 1928 and RFC 1929 for destinations that are names.
func serveSOCKSUpstream(conn net.Conn) {
	readBytes := func(count byte) []byte {
		buffer := make([]byte, count)
		_, _ = io.ReadFull(conn, buffer)
		return buffer
	}
	readField := func(skipCount byte) string { return string(readBytes(readBytes(skipCount + 1)[skipCount])) }
	readField(1)
	fmt.Fprint(conn, "\x05\x02")
	if readField(1)+":"+readField(0) != credentials {
		fmt.Fprint(conn, "\x01\x01")
		return
	}
	fmt.Fprint(conn, "\x01\x00")
	destination := fmt.Sprint(readField(4), ":", binary.BigEndian.Uint16(readBytes(2)))
	fmt.Fprint(conn, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
	serveRemote(conn, destination)
}

func TestEachKindOfUpstreamCarriesRequestsAndTunnels(t *testing.T) {
	httpPort, socksPort := startServer(t, "127.0.0.1", serveHTTPUpstream), startServer(t, "127.0.0.1", serveSOCKSUpstream)
	certificateSource := httptest.NewTLSServer(nil)
	certificateSource.Close()
	certificateFile := filepath.Join(t.TempDir(), "certificate.pem")
	checkError(t, os.WriteFile(certificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateSource.Certificate().Raw}), 0o600))
	tlsListener, httpsPort := listenTCP(t, "127.0.0.1")
	go acceptConnections(tls.NewListener(tlsListener, certificateSource.TLS), serveHTTPUpstream)

	formatURL := func(prefix string, port int) string {
		return fmt.Sprintf("%s%s@127.0.0.1:%d", prefix, credentials, port)
	}
	for name, environment := range map[string]map[string]string{
		"http":      {"HTTP_PROXY": formatURL("http://", httpPort), "HTTPS_PROXY": formatURL("", httpPort), "ALL_PROXY": "unused.test"},
		"https":     {"http_proxy": formatURL("https://", httpsPort), "https_proxy": formatURL("https://", httpsPort), "HTTP_PROXY": "unused.test"},
		"socks5":    {"ALL_PROXY": formatURL("socks5://", socksPort)},
		"socks5h":   {"all_proxy": formatURL("socks5h://", socksPort)},
		"by scheme": {"HTTP_PROXY": formatURL("http://", httpPort), "all_proxy": formatURL("socks5://", socksPort)},
	} {
		t.Run(name, func(t *testing.T) {
			p := startProxy(t, proxywire.Config{AllowsAnyHost: true, Environment: environment}, "SSL_CERT_FILE="+certificateFile)
			p.expectAllowed(remoteWebServer)
			expectEcho(t, p.dialListener(0), "CONNECT "+remoteEchoServer+" HTTP/1.0\r\n\r\n", tunnelHeader)
			p.expectReports(proxywire.Report{Destination: remoteWebServer}, proxywire.Report{Destination: remoteEchoServer})
		})
	}
}

func TestRulesApplyBehindAnUpstream(t *testing.T) {
	port := startServer(t, "127.0.0.1", serveHTTPUpstream)
	environment := map[string]string{"ALL_PROXY": fmt.Sprintf("http://%s@127.0.0.1:%d", credentials, port)}
	p := startProxy(t, proxywire.Config{AllowsAnyHost: true, Environment: environment})
	for _, host := range []string{"localhost:", "127.0.0.1:", "0.0.0.0:", "loopback.test:"} {
		p.expectDenied(fmt.Sprint(host, port), fmt.Sprint("--allow-host localhost:", port))
	}
	p = startProxy(t, proxywire.Config{AllowHosts: []string{remoteWebServer}, Environment: environment})
	p.expectAllowed(remoteWebServer)
	p.expectDenied("other.test:80", "--allow-host other.test:80")
}

func TestLoopbackAndNoProxyBypassTheUpstream(t *testing.T) {
	port, closingPort := startServer(t, "::", serveGreeting), startServer(t, "127.0.0.1", func(net.Conn) {})
	p := startProxy(t, proxywire.Config{
		AllowsAnyHost: true, AllowHosts: []string{fmt.Sprint("localhost:", port)},
		Environment: map[string]string{"ALL_PROXY": fmt.Sprint("127.0.0.1:", closingPort), "no_proxy": "other.test,private.test"},
	})
	for _, host := range []string{"localhost:", "[::1]:", "private.test:"} {
		p.expectAllowed(fmt.Sprint(host, port))
	}
	if response := p.fetchResponse(http.MethodGet, fmt.Sprint(privateIP, ":", port)); !strings.HasPrefix(response, "HTTP/1.0 502") {
		t.Errorf("a destination outside no_proxy gave %q, expected the upstream's failure", response)
	}
}

func TestUpstreamCredentialsAppearInNoResponse(t *testing.T) {
	httpPort, socksPort := startServer(t, "127.0.0.1", serveHTTPUpstream), startServer(t, "127.0.0.1", serveSOCKSUpstream)
	for _, testCase := range []struct {
		upstream, destination, expected string
		methods                         []string
	}{
		{fmt.Sprint("http://alice:s3cret-expired@127.0.0.1:", httpPort), remoteWebServer, "407 Proxy Authentication Required", methods},
		{fmt.Sprint("http://alice:s3cret@127.0.0.1:", httpPort), "down.test:80", "503 Service Unavailable", methods},
		{fmt.Sprint("http://alice:s3cret@127.0.0.1:", httpPort), remoteWebServer, "TRACE is not sent", []string{http.MethodTrace}},
		{fmt.Sprint("socks5://alice:s3cret-expired@127.0.0.1:", socksPort), remoteWebServer, "authentication failed", methods},
		{"http://alice:s3cret@127.0.0.1:1", remoteWebServer, "connection refused", methods},
		{"http://alice:s3cret%@127.0.0.1:1", remoteWebServer, "ALL_PROXY is not a valid", methods},
		{"http://alice:1/s3cret@127.0.0.1:1", remoteWebServer, "ALL_PROXY is not a valid", methods},
		{"socks4://alice:s3cret@127.0.0.1:1", remoteWebServer, "ALL_PROXY is not a valid", methods},
	} {
		p := startProxy(t, proxywire.Config{AllowsAnyHost: true, Environment: map[string]string{"ALL_PROXY": testCase.upstream}})
		for _, method := range testCase.methods {
			response := p.fetchResponse(method, testCase.destination)
			hasCredentials := strings.Contains(response, "alice") || strings.Contains(response, "s3cret") || strings.Contains(response, encodedCredentials)
			if hasCredentials || !strings.HasPrefix(response, "HTTP/1.0 502") || !strings.Contains(response, testCase.expected) {
				t.Errorf("%s through %s gave %q, expected 502 with %q and no credentials", method, testCase.upstream, response, testCase.expected)
			}
		}
	}
}
