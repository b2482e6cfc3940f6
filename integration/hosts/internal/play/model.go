// Package play has the job that the real hosts are given, and plays the model's part in it.
package play

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/agent/scripted"
	"github.com/ace-authority/ace/protocol"
)

// Model plays the model's part. Like a real one, it knows only what its host sends it.
type Model struct {
	t        *testing.T
	ctx      context.Context
	endpoint *scripted.Model
	// turn is the host's latest request.
	turn *scripted.Turn
	// requestBodies has every request so far.
	requestBodies [][]byte
}

// Arguments are a tool's.
type Arguments = map[string]any

// NewModel answers at endpoint, and fails the test once ctx has ended.
func NewModel(ctx context.Context, t *testing.T, endpoint *scripted.Model) *Model {
	return &Model{t: t, ctx: ctx, endpoint: endpoint}
}

// Say replies, and returns what the host then adds to the conversation.
func (m *Model) Say(reply scripted.Reply) string {
	m.t.Helper()
	turn, err := m.endpoint.Await(m.ctx)
	if err == nil && turn != m.turn { // It is the first request of a conversation.
		m.requestBodies = append(m.requestBodies, turn.Body)
	}
	if m.turn, err = m.endpoint.Exchange(m.ctx, reply); err != nil {
		m.t.Fatalf("after the reply %s%s%s%s: %v", reply.Tool, reply.BuiltinTool, reply.Shell, reply.Text, err)
	}
	m.requestBodies = append(m.requestBodies, m.turn.Body)
	return m.turn.Result()
}

// Call uses one of ace's tools, whose result must match pattern.
func (m *Model) Call(tool string, input Arguments, pattern string) {
	m.t.Helper()
	reply := scripted.Reply{Tool: tool}
	if input != nil {
		reply.Arguments = input
	}
	Matches(m.t, m.Say(reply), pattern)
}

// Shell runs a command through the host, whose output must match pattern.
func (m *Model) Shell(command, pattern string) {
	m.t.Helper()
	Matches(m.t, m.Say(scripted.Reply{Shell: command}), pattern)
}

// Submit commits every change and gives a verdict. The result must match pattern.
func (m *Model) Submit(verdict, pattern string) {
	m.t.Helper()
	m.Call("submit", Arguments{"verdict": verdict, "report": "It is as I say.", "checks": []string{"looked=passed"}, "commit_message": "Do the task"}, pattern)
}

// Stop ends the conversation, and with it the host.
func (m *Model) Stop() {
	m.t.Helper()
	if err := m.endpoint.Answer(m.ctx, scripted.Reply{Text: "That is all."}); err != nil {
		m.t.Fatal(err)
	}
}

var (
	pieceStart = regexp.MustCompile(`\[ace ([0-9a-f]{8})\] (\S+) is the file (.*) \(\d+ bytes\)`)
	noncePart  = regexp.MustCompile(`\] nonce part \d+ of \d+: (\w+)`)
)

// VisibleNonce joins the parts of a nonce that are in text.
func VisibleNonce(text string) (nonce string) {
	for _, part := range noncePart.FindAllStringSubmatch(text, -1) {
		nonce += part[1]
	}
	return nonce
}

// TakePieces goes through the gate, and returns each piece by its path, as it was shown.
// At the end every one of files must be in the conversation, byte for byte.
func (m *Model) TakePieces(files map[string]string) map[string]string {
	m.t.Helper()
	shown := map[string]string{}
	for done := false; !done; {
		text := m.Say(scripted.Reply{Tool: "next_piece"})
		start := pieceStart.FindStringSubmatch(text)
		if start == nil {
			m.t.Fatalf("next_piece gave no piece: %.2000s", text)
		}
		shown[start[3]] = text
		m.Call("ack_piece", Arguments{"nonce": VisibleNonce(text)}, `\d+ of \d+ pieces are acknowledged\. Call`)
		done = strings.Contains(m.turn.Result(), "Call begin")
	}
	m.Call("begin", nil, "The gate is open")
	for path, content := range files {
		if !m.holds(path, content) {
			m.t.Fatalf("the gate is open, but the model does not have %s whole. It was shown: %.2000s", path, shown[path])
		}
	}
	return shown
}

// holds takes the nonce's lines out of the conversation as the piece says to, and looks for content.
func (m *Model) holds(path, content string) bool {
	tag := fmt.Sprintf(`\[ace %.8s\] `, protocol.Sum([]byte(content)))
	nonceLine := regexp.MustCompile(`\n` + tag + `nonce part .* \(the file has no line break here\)\n|` + tag + `nonce part .*\n`)
	for _, text := range m.turn.Texts {
		if strings.Contains(text, "is the file "+path) && strings.Contains(nonceLine.ReplaceAllString(text, ""), content) {
			return true
		}
	}
	return false
}

// ForceCompaction reports a full context, and writes the summary that the agent then asks for.
// It requires that the hook has notified the model if signal is ByHook.
func (m *Model) ForceCompaction(signal Signal) {
	m.t.Helper()
	const summary = "<summary>I was at work on the task.</summary>"
	m.Say(scripted.Reply{Shell: "true", Tokens: 990_000})
	if m.Say(scripted.Reply{Text: summary}); m.turn.Has("nonce part") {
		m.t.Fatal("the host has not compacted")
	}
	if signal == ByHook && !m.turn.Has("your acknowledgements are void") {
		m.t.Fatal("the hook has not told the model")
	}
}

// FindInRequests returns the sorted, distinct values of pattern's first group in all requests so far, which are JSON.
func (m *Model) FindInRequests(pattern string) (values []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(bytes.Join(m.requestBodies, nil), -1) {
		values = append(values, string(match[1]))
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// Matches requires pattern in text. A dot matches a line's end too.
func Matches(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile("(?ms)" + pattern).MatchString(text) {
		t.Fatalf("%#q is not in: %.3000s", pattern, text)
	}
}

// RequireNoRequest waits for the model's context to end, and fails the test if a request arrives first.
func (m *Model) RequireNoRequest() {
	m.t.Helper()
	if turn, err := m.endpoint.Await(m.ctx); err == nil {
		m.t.Fatalf("expected no request, got: %.2000s", turn.Result())
	}
}
