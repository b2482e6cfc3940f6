// Package scripted is a model endpoint on loopback whose every answer a program
// chooses, and which shows that program what a host really sent.
package scripted

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ace-authority/ace/protocol"
)

// fewTokens is far below any context window.
const fewTokens = 1000

// Model takes a host through one conversation. Its methods are for one goroutine.
type Model struct {
	URL     string
	api     api
	server  *http.Server
	turns   chan *Turn
	pending *Turn
	replies atomic.Int64
}

// Turn is one request of the host's.
type Turn struct {
	// Texts has every string in the conversation, and Latest those since the model last spoke.
	Texts, Latest []string
	// Tools is the JSON that offers the model its tools.
	Tools string
	// Body is the whole request, including the system prompt.
	Body   []byte
	answer chan Reply
}

// Has reports whether text is somewhere in the conversation, in one part and unchanged.
func (t *Turn) Has(text string) bool {
	return slices.ContainsFunc(t.Texts, func(s string) bool { return strings.Contains(s, text) })
}

// Result is what the host added since the model last spoke.
func (t *Turn) Result() string { return strings.Join(t.Latest, "\n") }

// Reply is the model's answer: a call of one of ace's tools, or else of one of the agent's built-in tools, or else a shell command, or else text.
type Reply struct {
	Tool        string
	BuiltinTool string
	Arguments   any
	Shell       string
	Text        string
	// Tokens is the size of the context that the model reports. A large one makes a host compact.
	Tokens int
}

// Listen serves the named API at address, such as 127.0.0.1:0.
func Listen(name, address string) (*Model, error) {
	m := &Model{api: apis[name], turns: make(chan *Turn)}
	if m.api.events == nil {
		return nil, protocol.Invalid("a scripted model cannot speak the API %q", name).WithNext("use messages, responses or generate-content")
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	m.URL, m.server = "http://"+listener.Addr().String(), &http.Server{Handler: http.HandlerFunc(m.serve)}
	go func() { _ = m.server.Serve(listener) }()
	return m, nil
}

// Close ends every connection.
func (m *Model) Close() { _ = m.server.Close() }

// Await returns the request that waits for an answer.
func (m *Model) Await(ctx context.Context) (*Turn, error) {
	if m.pending == nil {
		select {
		case m.pending = <-m.turns:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return m.pending, nil
}

// Answer replies to the request that waits.
func (m *Model) Answer(ctx context.Context, reply Reply) error {
	turn, err := m.Await(ctx)
	if err == nil {
		turn.answer <- reply
		m.pending = nil
	}
	return err
}

// Exchange replies, and returns the request that follows.
func (m *Model) Exchange(ctx context.Context, reply Reply) (*Turn, error) {
	if err := m.Answer(ctx, reply); err != nil {
		return nil, err
	}
	return m.Await(ctx)
}

func (m *Model) serve(w http.ResponseWriter, r *http.Request) {
	var body object
	data, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(data, &body, jsontext.AllowInvalidUTF8(true)) != nil {
		http.NotFound(w, r)
		return
	}
	if !strings.HasSuffix(r.URL.Path, m.api.path) {
		m.api.aside(w, r)
		return
	}
	turn := m.api.read(body)
	turn.Body = data
	select {
	case m.turns <- turn:
	case <-r.Context().Done():
		return
	}
	select {
	case reply := <-turn.answer:
		if reply.Arguments == nil {
			reply.Arguments = object{}
		}
		// Told of no tokens, a host counts them itself, and compacts beside the conversation.
		reply.Tokens = cmp.Or(reply.Tokens, fewTokens)
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range m.api.events(turn, reply, fmt.Sprint(m.replies.Add(1))) {
			if name, named := event["type"]; named {
				fmt.Fprintf(w, "event: %s\n", name)
			}
			fmt.Fprintf(w, "data: %s\n\n", encode(event))
		}
	case <-r.Context().Done():
	}
}
