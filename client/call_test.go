package client_test

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

func TestLostReplyIsRetriedWithTheIdenticalRequest(t *testing.T) {
	attempt, requests := startScriptedServer(t, closeWithoutReply, replyWith(protocol.Progress{}))
	if _, err := attempt.BeginWork(t.Context(), client.WithGeneration(7)); err != nil {
		t.Fatal(err)
	}
	if first, second := <-requests, <-requests; first.MutationID == "" || !reflect.DeepEqual(first, second) {
		t.Errorf("%+v was retried as %+v", first, second)
	}
}

func TestMutationOptionsSetTheHeaderAndReturnThePosition(t *testing.T) {
	attempt, requests := startScriptedServer(t, replyWith(protocol.Empty{}))
	var position protocol.Position
	if err := attempt.RecordNote(t.Context(), "text", client.WithMutationID("m-1"), client.WithGeneration(7), client.WithPosition(&position)); err != nil {
		t.Fatal(err)
	}
	if request := <-requests; request.MutationID != "m-1" || request.ExpectedGeneration != 7 || position.Generation != 1 {
		t.Errorf("sent %+v and got the position %+v", request, position)
	}
}

func TestMalformedReplyIsNeitherSuccessNorRefusal(t *testing.T) {
	for name, respond := range map[string]responder{
		"no body":              replyWith(nil),
		"an unknown body key":  replyWith(map[string]int{"unknown": 1}),
		"an unknown frame key": func(w io.Writer) { _ = protocol.WriteFrame(w, map[string]int{"unknown": 1}) },
	} {
		attempt, _ := startScriptedServer(t, respond, respond)
		_, err := attempt.BeginWork(t.Context(), client.WithMutationID("m-1"), client.WithGeneration(7))
		if !errors.Is(err, protocol.OutcomeUnknown) || !strings.Contains(err.Error(), "mutation id m-1") {
			t.Errorf("a mutation answered with %s: got %v", name, err)
		}
		if _, err := attempt.GetStatus(t.Context()); err == nil || !strings.Contains(err.Error(), "authority's release") {
			t.Errorf("a read answered with %s: got %v", name, err)
		}
	}
}

func TestLostReplyIsUnknownAndSaysHowToRetry(t *testing.T) {
	attempt, _ := startScriptedServer(t, closeWithoutReply)
	attempt.Client.RetryTimeout = client.NoRetry
	_, err := attempt.BeginWork(t.Context(), client.WithMutationID("m-1"), client.WithGeneration(7))
	if !errors.Is(err, protocol.OutcomeUnknown) || !strings.Contains(err.Error(), "mutation id m-1 and expected generation 7") {
		t.Errorf("got %v", err)
	}
}

func TestMutationCanceledAfterItWasSentIsUnknown(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	attempt, _ := startScriptedServer(t, func(io.Writer) { cancel() })
	if _, err := attempt.BeginWork(ctx, client.WithGeneration(7)); !errors.Is(err, protocol.OutcomeUnknown) || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestMutationThatWasNeverSentIsNotUnknown(t *testing.T) {
	c := &client.Client{Socket: filepath.Join(t.TempDir(), "absent"), RetryTimeout: client.NoRetry}
	if _, err := c.Attempt("att-1").BeginWork(t.Context(), client.WithGeneration(7)); !errors.Is(err, protocol.Busy) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAClientInsideAScopeRetriesUntilItsContextEnds(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "absent")
	t.Setenv(protocol.EnvSocket, socket)
	t.Setenv(protocol.EnvAttempt, "att-1")
	enclosing, err := client.OpenScope()
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		attempt  *client.Attempt
		expected error
	}{
		"OpenScope":          {enclosing, context.DeadlineExceeded},
		"the zero Client":    {new(client.Client).Attempt("att-1"), context.DeadlineExceeded},
		"a nil Client":       {&client.Attempt{ID: "att-1"}, context.DeadlineExceeded},
		"an explicit socket": {(&client.Client{Socket: socket}).Attempt("att-1"), protocol.Busy},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			if _, err := test.attempt.GetStatus(ctx); !errors.Is(err, test.expected) {
				t.Errorf("%s: got %v, expected %v", name, err, test.expected)
			}
		})
	}
}
