package wal

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/ace-authority/ace/journal/internal/object"
	"github.com/ace-authority/ace/journal/internal/pack"
)

var testSalt = Salt([]byte("0123456789abcdef"))

func frameOf(salt Salt, seq uint64, content []byte) []byte {
	frame := NewFrame(0).Add(Entry, seq, object.Hash(object.Blob, content), object.Blob, content)
	frame.Seal(salt, seq, 1, object.ID{byte(seq)})
	return frame
}

func frames(seqs ...uint64) (segment []byte) {
	for _, seq := range seqs {
		segment = append(segment, frameOf(testSalt, seq, []byte("{}"))...)
	}
	return segment
}

func receipt(next uint64) []byte {
	frame := NewFrame(0)
	frame.Seal(testSalt, next, 0, object.ID{})
	return frame
}

func TestEveryTruncationKeepsTheWholeFrames(t *testing.T) {
	segment := slices.Concat(frames(1, 2, 3), receipt(4))
	for cut := range len(segment) + 1 {
		got, err := Replay(testSalt, 0, segment[:cut])
		if want := cut / len(frames(1)); err != nil || len(got) != want {
			t.Fatalf("cut at %d: %d frames, want %d; error %v", cut, len(got), want, err)
		}
	}
}

func TestEveryFlippedBitOfAnAcknowledgedFrameIsDamage(t *testing.T) {
	for bit := range 8 * len(frames(1, 2, 3)) {
		segment := slices.Concat(frames(1, 2, 3), receipt(4))
		segment[bit/8] ^= 1 << (bit % 8)
		if _, err := Replay(testSalt, 0, segment); !errors.Is(err, object.ErrDamaged) {
			t.Fatalf("bit %d: %v", bit, err)
		}
	}
}

func TestReplayJoinsSegmentsAndIgnoresWhatTheyHeldBefore(t *testing.T) {
	lookalike := frameOf(testSalt, 1, frameOf(Salt{1}, 9, nil))[3:]
	newer := slices.Concat(frames(7), receipt(8), lookalike, frames(2))
	older := slices.Concat(frames(4, 5, 6), receipt(7))
	got, err := Replay(testSalt, 4, newer, older)
	if err != nil || !bytes.Equal(slices.Concat(got...), frames(5, 6, 7)) {
		t.Errorf("got %d frames, error %v", len(got), err)
	}
}

func FuzzReplay(f *testing.F) {
	f.Add(slices.Concat(frames(1, 2), receipt(3)), uint64(0))
	f.Add(frames(3, 1), uint64(2))
	f.Add(frames(1)[headerSize:], uint64(0))
	f.Fuzz(func(t *testing.T, segment []byte, published uint64) {
		// The fuzzer cannot guess a checksum, so its bytes also go inside a valid frame.
		wrapped := append(NewFrame(0), segment...)
		wrapped.Seal(testSalt, published+1, 1, object.ID{})
		for _, data := range [][]byte{segment, wrapped} {
			got, err := Replay(testSalt, published, data)
			if err != nil && !errors.Is(err, object.ErrDamaged) {
				t.Fatal(err)
			}
			next := published + 1
			for _, frame := range got {
				if frame.First() != next || !bytes.Contains(data, frame) {
					t.Fatalf("frame %d in place of %d", frame.First(), next)
				}
				next = frame.Next()
				for item := range frame.Items() {
					if content, err := pack.Content(item.Body); err == nil && len(content) > len(item.Body) {
						t.Fatalf("%d bytes came out of %d", len(content), len(item.Body))
					}
				}
			}
		}
	})
}
