package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/ace-authority/ace/daemon/internal/proxywire"
	"github.com/ace-authority/ace/protocol"
)

const tunnelHeader = "HTTP/1.1 200 Connection established\r\n\r\n"

var methods = []string{http.MethodGet, http.MethodConnect}

func (p *proxyProcess) expectAllowed(destination string) {
	p.t.Helper()
	for _, method := range methods {
		if response := p.fetchResponse(method, destination); !strings.HasSuffix(response, "\r\n\r\nhello") {
			p.t.Errorf("%s %s: the response is %q, expected the server's", method, destination, response)
		}
	}
}

// expectDenied expects a 403 with reason in its header and its body.
func (p *proxyProcess) expectDenied(destination, reason string) {
	p.t.Helper()
	for _, method := range methods {
		response := p.fetchResponse(method, destination)
		if header, body, _ := strings.Cut(response, "\r\n\r\n"); !strings.HasPrefix(header, "HTTP/1.0 403") || !strings.Contains(header, reason) || !strings.Contains(body, reason) {
			p.t.Errorf("%s %s: the response is %q, expected 403 with %q", method, destination, response, reason)
		}
	}
}

func TestAnyHostIsAllowedExceptLoopback(t *testing.T) {
	port := startServer(t, "::", serveGreeting)
	p := startProxy(t, proxywire.Config{AllowsAnyHost: true})
	p.expectAllowed(fmt.Sprint("Private.Test.:", port))
	p.expectAllowed(fmt.Sprint(privateIP, ":", port))
	p.expectReports(proxywire.Report{Destination: fmt.Sprint("private.test:", port)}, proxywire.Report{Destination: fmt.Sprint(privateIP, ":", port)})
	for _, host := range []string{"localhost", "LOCALHOST.", "loopback.test", "127.0.0.1", "127.8.9.10", "0.0.0.0", "[::]", "[::1]", "[::ffff:127.0.0.1]"} {
		p.expectDenied(fmt.Sprint(host, ":", port), fmt.Sprint("is the machine's loopback; allow it with --allow-host localhost:", port))
	}
	p.expectDenied(fmt.Sprint("0x7f.1:", port), "is not a valid destination; --allow-host HOST:PORT")
}

func TestAListAllowsOnlyItsDestinations(t *testing.T) {
	port := startServer(t, "::", serveGreeting)
	private, loopback, unlisted := fmt.Sprint("private.test:", port), fmt.Sprint("loopback.test:", port), fmt.Sprint(privateIP, ":", port)
	unlistedReason := fmt.Sprintf("%s is not listed; allow it with --allow-host %[1]s", unlisted)
	loopbackReason := fmt.Sprintf("%s resolves to 127.0.0.1:%d, which is the machine's loopback; allow it with --allow-host localhost:%[2]d", loopback, port)
	p := startProxy(t, proxywire.Config{AllowHosts: []string{private, loopback}})
	p.expectAllowed(private)
	p.expectDenied(unlisted, unlistedReason)
	p.expectDenied(loopback, loopbackReason)
	p.expectReports(proxywire.Report{Destination: private}, proxywire.Report{Denial: unlistedReason}, proxywire.Report{Denial: loopbackReason})
}

func TestListedLocalhostAdmitsBothLoopbackAddresses(t *testing.T) {
	port, otherPort := startServer(t, "::", serveGreeting), startServer(t, "::", serveGreeting)
	p := startProxy(t, proxywire.Config{AllowHosts: []string{fmt.Sprint("localhost:", port)}})
	for _, host := range []string{"localhost:", "127.0.0.1:", "[::1]:"} {
		p.expectAllowed(fmt.Sprint(host, port))
		p.expectDenied(fmt.Sprint(host, otherPort), fmt.Sprint("--allow-host localhost:", otherPort))
	}
}

// echoAfterEOF responds only after the client's half-close.
func echoAfterEOF(conn net.Conn) {
	request, _ := io.ReadAll(conn)
	_, _ = conn.Write(request)
}

// expectEcho sends prefix and a large payload, half-closes conn, and expects responsePrefix and the payload.
func expectEcho(t *testing.T, conn *net.TCPConn, prefix, responsePrefix string) {
	t.Helper()
	payload := strings.Repeat("payload ", 1<<17)
	_, err := io.WriteString(conn, prefix+payload)
	checkError(t, errors.Join(err, conn.CloseWrite()))
	if response, err := io.ReadAll(conn); err != nil || string(response) != responsePrefix+payload {
		t.Errorf("received %d bytes (%.80q) and error %v, expected %d bytes", len(response), response, err, len(responsePrefix+payload))
	}
}

func TestResponseSurvivesTheClientsHalfClose(t *testing.T) {
	port, ipv6Port := startServer(t, "127.0.0.1", echoAfterEOF), startServer(t, "::1", echoAfterEOF)
	p := startProxy(t, proxywire.Config{ForwardedPorts: []int{port, port, ipv6Port}})
	for index := range 3 {
		expectEcho(t, p.dialListener(1+index), "", "")
	}
	p.expectReports(proxywire.Report{Destination: fmt.Sprint("localhost:", port)}, proxywire.Report{Destination: fmt.Sprint("localhost:", ipv6Port)})
	expectEcho(t, p.dialListener(0), fmt.Sprintf("CONNECT localhost:%d HTTP/1.0\r\n\r\n", port), tunnelHeader)
}

func TestUploadSurvivesTheServersHalfClose(t *testing.T) {
	uploads := make(chan string, 1)
	port := startServer(t, "127.0.0.1", func(conn net.Conn) {
		_ = conn.(*net.TCPConn).CloseWrite()
		upload, _ := io.ReadAll(conn)
		uploads <- string(upload)
	})
	p := startProxy(t, proxywire.Config{ForwardedPorts: []int{port}})
	for index, request := range []string{fmt.Sprintf("CONNECT localhost:%d HTTP/1.0\r\n\r\n", port), ""} {
		conn := p.dialListener(index)
		_, requestErr := io.WriteString(conn, request)
		_, readErr := io.ReadAll(conn)
		_, uploadErr := io.WriteString(conn, "upload")
		checkError(t, errors.Join(requestErr, readErr, uploadErr, conn.CloseWrite()))
		if actual := <-uploads; actual != "upload" {
			t.Errorf("listener %d: the server received %q, expected the upload", index, actual)
		}
	}
}

func TestNothingIsDialledWithoutAnAcknowledgement(t *testing.T) {
	server, port := listenTCP(t, "127.0.0.1")
	p := startUnacknowledgedProxy(t, proxywire.Config{ForwardedPorts: []int{port}})
	p.dialListener(1)
	var report proxywire.Report
	checkError(t, errors.Join(p.decoder.Decode(&report), p.stop()))
	// The accept queue is ordered, so a connection from the proxy would precede this one.
	marker, dialErr := net.Dial("tcp", server.Addr().String())
	first, err := server.Accept()
	checkError(t, errors.Join(dialErr, err))
	defer marker.Close()
	defer first.Close()
	if first.RemoteAddr().String() != marker.LocalAddr().String() {
		t.Errorf("the proxy connected although %q was not acknowledged", report)
	}
}

func TestReportsStopAtTheLimitsAndTrafficContinues(t *testing.T) {
	port := startServer(t, "::", serveGreeting)
	p := startProxy(t, proxywire.Config{AllowsAnyHost: true})
	var expected []proxywire.Report
	for index := range protocol.MaxContactedHosts + 2 {
		// All of 10/8 is local in the namespace.
		destination := fmt.Sprintf("10.2.%d.%d:%d", index/200, 1+index%200, port)
		if p.expectAllowed(destination); index < protocol.MaxContactedHosts {
			expected = append(expected, proxywire.Report{Destination: destination})
		}
	}
	for index := range protocol.MaxDenials + 2 {
		reason := fmt.Sprintf("localhost:%d is the machine's loopback; allow it with --allow-host localhost:%[1]d", 1+index)
		if p.expectDenied(fmt.Sprint("localhost:", 1+index), reason); index < protocol.MaxDenials {
			expected = append(expected, proxywire.Report{Denial: reason})
		}
	}
	p.expectReports(expected...)
}
