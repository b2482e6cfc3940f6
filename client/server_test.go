package client_test

import (
	"bytes"
	"io"
	"path/filepath"
	"sync"
	"testing"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// receivedRequest is a request with the contents of its parts.
type receivedRequest struct {
	protocol.Request
	contents []string
}

// responder writes the response to one request, or less. The server then closes the connection.
type responder func(io.Writer)

func closeWithoutReply(io.Writer) {}

func replyWith(body any, parts ...protocol.Source) responder {
	return func(w io.Writer) {
		envelope := protocol.Envelope{Position: protocol.Position{Generation: 1}, Parts: protocol.Declare(parts)}
		_ = protocol.WriteMessage(w, protocol.Response[any]{Body: body, Envelope: envelope}, parts)
	}
}

func refuseWith(refusal *protocol.Error, parts ...protocol.Source) responder {
	return func(w io.Writer) {
		_ = protocol.WriteMessage(w, protocol.Response[any]{Envelope: protocol.Envelope{Error: refusal, Parts: protocol.Declare(parts)}}, parts)
	}
}

// omitLastBytes returns respond without the last byteCount bytes of its response.
func omitLastBytes(byteCount int, respond responder) responder {
	return func(w io.Writer) {
		var response bytes.Buffer
		respond(&response)
		_, _ = w.Write(response.Bytes()[:response.Len()-byteCount])
	}
}

func newPart(content string) protocol.Source { return protocol.BytesSource([]byte(content)) }

// startServer serves one request on each connection, with the responder that handle returns.
func startServer(t *testing.T, handle func(receivedRequest) responder) *client.Client {
	t.Helper()
	c := &client.Client{Socket: filepath.Join(t.TempDir(), "socket")}
	listener, err := linuxsec.Listen(c.Socket)
	if err != nil {
		t.Fatal(err)
	}
	var server sync.WaitGroup
	t.Cleanup(func() {
		c.Close()
		_ = listener.Close()
		server.Wait()
	})
	server.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if request, err := receiveRequest(conn); err == nil {
				handle(request)(conn)
			}
			_ = conn.Close()
		}
	})
	return c
}

func receiveRequest(conn io.ReadWriter) (request receivedRequest, err error) {
	if err := protocol.WriteFrame(conn, protocol.Hello{Version: protocol.Version}); err != nil {
		return request, err
	}
	if err := protocol.ReadFrame(conn, &request.Request); err != nil {
		return request, err
	}
	for _, part := range request.Parts {
		var content bytes.Buffer
		if err := part.Receive(&content, conn); err != nil {
			return request, err
		}
		request.contents = append(request.contents, content.String())
	}
	return request, nil
}

// startScriptedServer answers each request with the next of responders, and refuses any further ones. It returns the answered requests.
func startScriptedServer(t *testing.T, responders ...responder) (*client.Attempt, <-chan receivedRequest) {
	t.Helper()
	requests := make(chan receivedRequest, len(responders))
	return startServer(t, func(request receivedRequest) (respond responder) {
		if len(responders) == 0 {
			return refuseWith(protocol.Errorf(protocol.Internal, "unexpected request %s", request.Op))
		}
		requests <- request
		respond, responders = responders[0], responders[1:]
		return respond
	}).Attempt("att-1"), requests
}

func decodeBody[T any](t *testing.T, request receivedRequest) (body T) {
	t.Helper()
	if err := protocol.Decode(request.Body, &body); err != nil {
		t.Fatal(err)
	}
	return body
}
