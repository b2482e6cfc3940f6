package protocol_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/ace-authority/ace/protocol"
)

func framed(cbor string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(cbor))), cbor...)
}

func sampleFrame(t testing.TB) []byte {
	t.Helper()
	var wire bytes.Buffer
	request := protocol.Request{Op: "record_note", AttemptID: "att-1", ExpectedGeneration: 7, Body: []byte{0xa0}, Parts: []protocol.Part{{Bytes: 1}}}
	if err := protocol.WriteFrame(&wire, request); err != nil {
		t.Fatal(err)
	}
	return wire.Bytes()
}

func TestFrameIsALengthAndOneDeterministicMap(t *testing.T) {
	want := framed("\xa5" + "\x62op\x6brecord_note" + "\x64body\xa0" +
		"\x65parts\x81\xa2\x65bytes\x01\x66sha256\x58\x20" + strings.Repeat("\x00", 32) +
		"\x6aattempt_id\x65att-1" + "\x73expected_generation\x07")
	if got := sampleFrame(t); !bytes.Equal(got, want) {
		t.Errorf("the frame is\n%q, want\n%q", got, want)
	}
}

func TestFrameThatCouldBeReadTwoWaysIsRefused(t *testing.T) {
	for name, cbor := range map[string]string{
		"an unknown key":        "\xa1\x64role\x6asupervisor",
		"a duplicate key":       "\xa2\x62op\x61a\x62op\x61b",
		"a key in another case": "\xa1\x62OP\x61a",
		"an indefinite length":  "\xbf\x62op\x61a\xff",
		"a tag":                 "\xa1\x62op\xd8\x20\x61a",
		"stray bytes":           "\xa1\x62op\x61a\x00",
		"text that is no UTF-8": "\xa1\x62op\x61\xff",
		"a short digest":        "\xa1\x65parts\x81\xa1\x66sha256\x41x",
		"a negative generation": "\xa1\x73expected_generation\x20",
		"nothing":               "",
	} {
		if err := protocol.ReadFrame(bytes.NewReader(framed(cbor)), new(protocol.Request)); !errors.Is(err, protocol.InvalidInput) {
			t.Errorf("a frame with %s: %v, want %s", name, err, protocol.InvalidInput)
		}
	}
}

func TestEndOfFileIsCleanOnlyBetweenFrames(t *testing.T) {
	frame := sampleFrame(t)
	for cut := range len(frame) {
		want := io.ErrUnexpectedEOF
		if cut == 0 {
			want = io.EOF
		}
		if err := protocol.ReadFrame(bytes.NewReader(frame[:cut]), new(protocol.Request)); !errors.Is(err, want) {
			t.Errorf("cut after %d bytes: %v, want %v", cut, err, want)
		}
	}
}

func TestFrameOverTheLimitIsNeitherWrittenNorRead(t *testing.T) {
	largest := strings.Repeat("x", protocol.MaxFrameBytes-len("\x79??"))
	var wire bytes.Buffer
	if err := protocol.WriteFrame(&wire, largest+"x"); !errors.Is(err, protocol.InvalidInput) || wire.Len() > 0 {
		t.Errorf("one byte over: %v, with %d bytes written", err, wire.Len())
	}
	var got string
	if err := errors.Join(protocol.WriteFrame(&wire, largest), protocol.ReadFrame(&wire, &got)); err != nil || got != largest {
		t.Errorf("at the limit: %v", err)
	}
	lengthOnly := binary.BigEndian.AppendUint32(nil, protocol.MaxFrameBytes+1)
	if err := protocol.ReadFrame(bytes.NewReader(lengthOnly), &got); !errors.Is(err, protocol.InvalidInput) {
		t.Errorf("a length over the limit: %v, want it refused before the frame is awaited", err)
	}
}

func TestPartMustHaveItsDeclaredBytes(t *testing.T) {
	part := protocol.BytesSource([]byte("abc")).Part
	for sent, want := range map[string]error{"abc": nil, "abd": protocol.InvalidInput, "ab": io.ErrUnexpectedEOF} {
		if err := part.Receive(io.Discard, strings.NewReader(sent)); !errors.Is(err, want) {
			t.Errorf("receiving %q: %v, want %v", sent, err, want)
		}
	}
	shrunk := protocol.Source{Part: part, Open: protocol.BytesSource([]byte("ab")).Open}
	if err := shrunk.Send(io.Discard); !errors.Is(err, protocol.InvalidInput) {
		t.Errorf("sending a file that has shrunk: %v", err)
	}
}

func FuzzAcceptedRequestSurvivesTheWire(f *testing.F) {
	f.Add(sampleFrame(f))
	f.Add(framed("\xa2\x62op\x61a\x62op\x61b"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second protocol.Request
		err := protocol.ReadFrame(bytes.NewReader(data), &first)
		if err != nil && !errors.Is(err, protocol.InvalidInput) && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("an untyped refusal: %v", err)
		}
		if err != nil || first.Body == nil {
			return
		}
		for _, spec := range protocol.Operations {
			if err := spec.Check(&first); err != nil && !errors.Is(err, protocol.InvalidInput) {
				t.Fatalf("%s: an untyped refusal: %v", spec.Name, err)
			}
		}
		encoded, err := protocol.Encode(first)
		if err = errors.Join(err, protocol.Decode(encoded, &second)); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v: %v", first, second, err)
		}
	})
}
