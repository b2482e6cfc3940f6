package local_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// greeted returns a connection on which nothing has been sent, and the server's nonce.
func greeted(box *sandbox.Sandbox) (*linuxsec.Conn, string) {
	conn, err := linuxsec.Dial(box.Context, box.Layout.Socket(), uint32(os.Geteuid()))
	box.Check(err)
	context.AfterFunc(box.Context, func() { _ = conn.Close() })
	var hello protocol.Hello
	box.Check(protocol.ReadFrame(conn, &hello))
	return conn, hello.Nonce
}

func TestFaultyRequestIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	box := sandbox.New(t)
	_, worker := box.Launch()
	text := protocol.BytesSource([]byte("a note"))
	valid := protocol.Request{
		Op: protocol.RecordNote.Name, AttemptID: worker.Attempt, MutationID: "m-1", Body: []byte{0xa0}, Parts: []protocol.Part{text.Part},
		ExpectedGeneration: box.Await(worker.Attempt, func(*protocol.Status) bool { return true }).AuthorityGeneration,
	}
	// send writes a request in one piece, and returns its connection with the reply unread.
	send := func(change func(*protocol.Request), part string) *linuxsec.Conn {
		conn, nonce := greeted(box)
		request := valid
		request.Nonce = nonce
		change(&request)
		var wire bytes.Buffer
		box.Check(protocol.WriteFrame(&wire, request))
		_, err := io.WriteString(conn, wire.String()+part)
		box.Check(err)
		return conn
	}
	unchanged := func(*protocol.Request) {}

	before := box.JournalRefs()
	box.Check(send(unchanged, "a no").Close())
	for _, test := range []struct {
		change func(*protocol.Request)
		part   string
		code   protocol.Code
		want   string
	}{
		{func(r *protocol.Request) { r.Nonce = "" }, "a note", protocol.Unauthorized, "echo the server's nonce"},
		{func(r *protocol.Request) { r.Op = "novel" }, "a note", protocol.InvalidInput, "no operation"},
		{func(r *protocol.Request) { r.Parts = []protocol.Part{{Bytes: 1 << 40}} }, "", protocol.InvalidInput, "the limit for note"},
		{func(r *protocol.Request) { r.ExpectedGeneration++ }, "a note", protocol.Conflict, "stale"},
		{unchanged, "a vote", protocol.InvalidInput, "its bytes hash to"},
	} {
		var response protocol.Response[any]
		box.Check(protocol.ReadFrame(send(test.change, test.part), &response))
		if response.Error == nil || !errors.Is(response.Error, test.code) || !strings.Contains(response.Error.Message, test.want) {
			t.Errorf("got %+v, want %s: %s", response, test.code, test.want)
		}
	}
	if after := box.JournalRefs(); after != before {
		t.Errorf("the journal changed from\n%sto\n%s", before, after)
	}

	// None of them used the mutation id up. Bytes past the declared part end the connection.
	conn := send(unchanged, "a note, and more")
	var first, second protocol.Response[any]
	box.Check(protocol.ReadFrame(conn, &first), protocol.ReadFrame(conn, &second))
	if first.Error != nil || first.Replayed || second.Error == nil || protocol.ReadFrame(conn, new(protocol.Response[any])) == nil {
		t.Errorf("a valid request and then stray bytes gave %+v and %+v", first, second)
	}
	box.Output("ace-assign", "terminate", string(worker.Attempt))
}
