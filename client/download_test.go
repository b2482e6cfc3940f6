package client_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

var evidenceKey = protocol.EvidenceKey{Kind: protocol.ResultEvidence, PurposeID: "result-1", ArtifactID: "result-1.1"}

func TestEvidenceIsReturnedOnlyIfItMatchesTheJournal(t *testing.T) {
	right, wrong := newPart("right"), newPart("wrong")
	recorded := protocol.Evidence{EvidenceKey: evidenceKey, Part: right.Part}
	corrupted := replyWith(recorded, protocol.Source{Part: right.Part, Open: wrong.Open})
	for name, test := range map[string]struct {
		responders []responder
		expected   string
	}{
		"the recorded bytes":      {[]responder{replyWith(recorded, right)}, "right"},
		"other bytes":             {[]responder{replyWith(recorded, wrong)}, ""},
		"corrupted bytes":         {[]responder{corrupted}, ""},
		"no bytes":                {[]responder{replyWith(recorded)}, ""},
		"another item":            {[]responder{replyWith(protocol.Evidence{Part: right.Part}, right)}, ""},
		"a corrupted first try":   {[]responder{omitLastBytes(2, corrupted), replyWith(recorded, right)}, ""},
		"three interrupted tries": {[]responder{omitLastBytes(3, replyWith(recorded, right)), omitLastBytes(4, replyWith(recorded, right)), omitLastBytes(1, replyWith(recorded, right)), replyWith(recorded, right)}, "right"},
	} {
		attempt, _ := startScriptedServer(t, test.responders...)
		if _, content, err := attempt.FetchEvidence(t.Context(), evidenceKey); string(content) != test.expected || (err == nil) != (test.expected != "") {
			t.Errorf("sent %s, got %q and %v", name, content, err)
		}
	}
}

func TestPieceThatDiffersFromTheManifestIsNeverReturned(t *testing.T) {
	delivery := protocol.Delivery{Piece: protocol.ManifestPiece{ID: "piece-1", FileRef: protocol.NewFileRef("task.md", []byte("whole"))}, Nonce: "nonce"}
	attempt, _ := startScriptedServer(t, replyWith(delivery, newPart("who")))
	if piece, err := attempt.TakeNextPiece(t.Context()); piece != nil || !errors.Is(err, protocol.EvidenceUnavailable) {
		t.Errorf("got %+v and %v", piece, err)
	}
}

func TestInterruptedPieceIsDeliveredAgainWithTheNewNonce(t *testing.T) {
	entry := protocol.ManifestPiece{ID: "piece-1", FileRef: protocol.NewFileRef("task.md", []byte("whole"))}
	for omittedBytes := 1; omittedBytes <= len("whole")+1; omittedBytes++ {
		attempt, _ := startScriptedServer(t,
			omitLastBytes(omittedBytes, replyWith(protocol.Delivery{Piece: entry, Nonce: "first"}, newPart("whole"))),
			replyWith(protocol.Delivery{Piece: entry, Nonce: "second"}, newPart("whole")))
		if piece, err := attempt.TakeNextPiece(t.Context()); err != nil || piece.Content != "whole" || piece.Nonce != "second" {
			t.Errorf("without the last %d bytes: got %+v and %v", omittedBytes, piece, err)
		}
	}
}

func TestInterruptedPackIsReplaced(t *testing.T) {
	attempt, _ := startScriptedServer(t,
		omitLastBytes(1, replyWith(protocol.Checkout{FromSnapshot: true}, newPart("the first, longer pack"))),
		replyWith(protocol.Checkout{}, newPart("second pack")))
	pack, err := os.Create(filepath.Join(t.TempDir(), "pack"))
	if err != nil {
		t.Fatal(err)
	}
	defer pack.Close()
	checkout, err := attempt.FetchCheckout(t.Context(), protocol.CheckoutRequest{}, pack)
	if content, _ := os.ReadFile(pack.Name()); err != nil || string(content) != "second pack" || checkout.FromSnapshot {
		t.Errorf("got %+v, %q and %v", checkout, content, err)
	}
}

func TestInterruptedDetailsOfARefusalAreRetried(t *testing.T) {
	refuse := refuseWith(protocol.Invalid("refused"), newPart("first\nsecond"))
	attempt, _ := startScriptedServer(t, omitLastBytes(3, refuse), refuse)
	_, err := attempt.GetStatus(t.Context())
	if refusal, isRefusal := errors.AsType[*protocol.Error](err); !isRefusal || !slices.Equal(refusal.Details, []string{"first", "second"}) {
		t.Errorf("got %v", err)
	}
}

func TestCallNeverWritesAByteTwiceToAnArbitraryWriter(t *testing.T) {
	respond := replyWith(protocol.Evidence{}, newPart("content"))
	attempt, _ := startScriptedServer(t, omitLastBytes(3, respond), respond)
	var download bytes.Buffer
	if _, err := client.CallAttempt(t.Context(), attempt, protocol.EvidenceFetch, evidenceKey, client.Options{Download: &download}); err == nil || download.String() != "cont" {
		t.Errorf("got %q and %v", download.String(), err)
	}
}

// newOutputResponder sends log from the offset of request to its end.
func newOutputResponder(request receivedRequest, log string) responder {
	var body protocol.ReadOutputRequest
	if err := protocol.Decode(request.Body, &body); err != nil {
		return refuseWith(protocol.AsError(err, protocol.InvalidInput))
	}
	return replyWith(protocol.Output{Done: true}, newPart(log[body.Offset:]))
}

func TestOutputResumesAfterAnInterruptionAtAnyByte(t *testing.T) {
	const log = "0123456789"
	for omittedBytes := 1; omittedBytes <= len(log)+1; omittedBytes++ {
		requestCount := 0
		c := startServer(t, func(request receivedRequest) responder {
			if requestCount++; requestCount <= 2 {
				return omitLastBytes(omittedBytes, newOutputResponder(request, log))
			}
			return newOutputResponder(request, log)
		})
		var output strings.Builder
		if err := c.Attempt("att-1").FollowOutput(t.Context(), protocol.WorkerScope, &output); err != nil || output.String() != log {
			t.Errorf("without the last %d bytes: got %q and %v", omittedBytes, output.String(), err)
		}
	}
}

type writerFunc func([]byte) (int, error)

func (write writerFunc) Write(p []byte) (int, error) { return write(p) }

func TestOutputResumesAfterTheServerDropsABlockedReader(t *testing.T) {
	log := strings.Repeat("a line of output\n", 1<<18)
	isBlocked, isDropped := make(chan struct{}), make(chan struct{})
	c := startServer(t, func(request receivedRequest) responder {
		respond := newOutputResponder(request, log)
		select {
		case <-isDropped:
			return respond
		default:
		}
		// This is what the daemon does after protocol.StallTimeout.
		return func(conn io.Writer) {
			go func() {
				<-isBlocked
				_ = conn.(io.Closer).Close()
			}()
			respond(conn)
			close(isDropped)
		}
	})
	c.RetryTimeout = client.NoRetry
	var output bytes.Buffer
	err := c.Attempt("att-1").FollowOutput(t.Context(), protocol.WorkerScope, writerFunc(func(p []byte) (int, error) {
		if output.Len() == 0 {
			close(isBlocked)
			<-isDropped
		}
		return output.Write(p)
	}))
	if err != nil || output.String() != log {
		t.Errorf("got %d of %d bytes and %v", output.Len(), len(log), err)
	}
}

func TestErrorOfTheOutputWriterIsNotRetried(t *testing.T) {
	attempt, _ := startScriptedServer(t, replyWith(protocol.Output{}, newPart("output")))
	err := attempt.FollowOutput(t.Context(), protocol.WorkerScope, writerFunc(func([]byte) (int, error) { return 1, io.ErrClosedPipe }))
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
