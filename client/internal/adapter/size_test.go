package adapter_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"pgregory.net/rapid"

	"github.com/ace-authority/ace/client/internal/adapter"
	"github.com/ace-authority/ace/protocol"
)

// repeated draws a few runs of awkward text, of up to most bytes each.
func repeated(most int) *rapid.Generator[string] {
	unit := rapid.OneOf(rapid.StringN(1, 4, -1), rapid.SampledFrom([]string{
		"a", "\n", "\r\n", "\ufeff", `"`, `\`, "<>&", "\t\b\f", "\x00\x1b\x7f", "\u2028\u2029", "\ufffd", "設計", "🙂", "/",
	}))
	run := rapid.Custom(func(t *rapid.T) string {
		text := unit.Draw(t, "unit")
		return strings.Repeat(text, rapid.IntRange(1, most/len(text)).Draw(t, "times"))
	})
	return rapid.Map(rapid.SliceOfN(run, 0, 6), func(runs []string) string { return strings.Join(runs, "") })
}

type textInput struct {
	Text string `json:"text"`
}

// throughSDK returns a function that sends text as a tool's result, and returns that result as it was on the wire.
func throughSDK(t *testing.T, version string) func(text string) (jsontext.Value, error) {
	server := adapter.NewServer()
	adapter.AddTool(server, "send", "", func(_ context.Context, _ *mcp.CallToolRequest, in textInput) (string, error) { return in.Text, nil })
	near, far := net.Pipe()
	go func() { _ = server.Run(t.Context(), &mcp.IOTransport{Reader: far, Writer: far}) }()
	var wire bytes.Buffer
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).
		Connect(t.Context(), &mcp.IOTransport{Reader: tap{io.TeeReader(near, &wire), near}, Writer: near}, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return func(text string) (jsontext.Value, error) {
		if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "send", Arguments: textInput{text}}); err != nil {
			return nil, err
		}
		lines := bytes.Split(bytes.TrimSpace(wire.Bytes()), []byte("\n"))
		var response struct {
			Result jsontext.Value `json:"result"`
		}
		defer wire.Reset()
		err := json.Unmarshal(lines[len(lines)-1], &response)
		return response.Result, err
	}
}

type tap struct {
	io.Reader
	io.Closer
}

func TestAdmissionChecksTheSizeThatIsSent(t *testing.T) {
	// The newer handshake puts the server's version into each result.
	defer func(release string) { protocol.Release = release }(protocol.Release)
	protocol.Release = "v10.100.100-rc.10-1000-g0123456789ab-dirty"
	for name, version := range map[string]string{"discover": "", "initialize": "2025-06-18"} {
		t.Run(name, func(t *testing.T) {
			send := throughSDK(t, version)
			rapid.Check(t, func(t *rapid.T) {
				content := []byte(repeated(9000).Draw(t, "content"))
				entry := protocol.ManifestPiece{ID: "piece-0001", FileRef: protocol.NewFileRef(repeated(600).Draw(t, "path"), content)}
				sent := protocol.NewPiece(entry, content, protocol.NewPartedNonce(content)).HostText()
				raw, err := send(sent)
				var result struct {
					Content []struct {
						Text jsontext.Value `json:"text"`
					} `json:"content"`
				}
				var text string
				if err != nil || json.Unmarshal(raw, &result) != nil || len(result.Content) != 1 || json.Unmarshal(result.Content[0].Text, &text) != nil || text != sent {
					t.Fatalf("the result is not the one text that was sent: %v: %.300s", err, raw)
				}
				want := protocol.Size{
					Bytes: len(text), Characters: len(utf16.Encode([]rune(text))), Lines: len(strings.Split(text, "\n")),
					Serialized: len(result.Content[0].Text) + protocol.ResultEnvelopeBytes,
				}
				if got := protocol.SentSize(entry, content); got != want || len(raw) > got.Serialized {
					t.Fatalf("admission counts %+v, but %+v was sent in a result of %d bytes", got, want, len(raw))
				}
			})
		})
	}
}

func TestNoncePartsAreSpreadThroughAPieceThatStaysWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		content := repeated(9000).Draw(t, "content")
		piece := protocol.NewPiece(protocol.ManifestPiece{ID: "p", FileRef: protocol.NewFileRef("f", []byte(content))}, []byte(content), protocol.NewPartedNonce([]byte(content)))
		_, rest, _ := strings.Cut(piece.HostText(), "\n")
		partLine := regexp.MustCompile(`(?m)^\[ace ` + piece.SHA256.String()[:8] + `\] nonce part \d+ of \d+: (\w{4,})( \(the file has no line break here\))?\n`)
		var file, nonce string
		for at := partLine.FindStringSubmatchIndex(rest); at != nil; at = partLine.FindStringSubmatchIndex(rest) {
			stretch := rest[:at[0]]
			if at[4] >= 0 {
				stretch = strings.TrimSuffix(stretch, "\n")
			}
			if len(stretch) > protocol.MaxStretchBytes {
				t.Fatalf("%d bytes have no part of the nonce in them", len(stretch))
			}
			file, nonce, rest = file+stretch, nonce+rest[at[2]:at[3]], rest[at[1]:]
		}
		if file != content || nonce != piece.Nonce {
			t.Fatalf("read %q with the nonce %s, want the nonce %s", file, nonce, piece.Nonce)
		}
	})
}
