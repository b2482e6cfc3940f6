package journal

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestPayloadsOfEverySizeComeBackByteForByte(t *testing.T) {
	dir := newDir(t)
	j := open(t, dir)
	for _, size := range []int{0, 1, 15, 16, 2047, 2048, 65535, 65536, 2 * 65535, maxInlinePayload, maxInlinePayload + 1, 3 << 20} {
		content := noise(1, size)
		source := bytes.NewReader(append(slices.Clone(content), "more"...))
		p := must(j.Stage(source, int64(size)))
		if p.SHA256 != sha256.Sum256(content) || p.Size != int64(size) || source.Len() != len("more") {
			t.Fatalf("size %d: wrong digest or size, or %d bytes left unread", size, source.Len())
		}
		if _, _, err := j.OpenPayload(p.ID); !errors.Is(err, ErrNotFound) {
			t.Errorf("size %d, before it is appended: %v", size, err)
		}
		for _, step := range []func(){func() {}, func() { write(j, 1, p) }, p.Discard, func() { check(j.Publish()) }} {
			step()
			r := must(p.Reader())
			if !bytes.Equal(must(io.ReadAll(r)), content) {
				t.Fatalf("size %d: Reader gave other bytes", size)
			}
			check(r.Close())
			if p.appended {
				expectPayload(t, j, content)
			}
		}
		if !bytes.Equal(must(gitCommand(dir, "cat-file", "blob", p.ID.String()).Output()), content) {
			t.Errorf("size %d: git gave other bytes", size)
		}
	}
	expectClean(t, j)
}

func TestTheSameBytesMayBeAppendedAgain(t *testing.T) {
	dir := newDir(t)
	j := open(t, dir)
	for _, content := range [][]byte{entryData(1), noise(1, maxInlinePayload+1)} {
		p := stage(j, content)
		for range 2 {
			write(j, 2, p, p, stage(j, content))
			expectClean(t, j)
			write(j, 1, p)
			expectPayload(t, j, content)
			expectClean(t, j)
		}
	}
	for _, path := range glob(dir, "objects/pack/*.pack") {
		git(t, dir, "index-pack", "--strict", "--verify", path)
	}
}

func TestEveryPayloadOfAFullEntryStaysReachable(t *testing.T) {
	dir := newDir(t)
	j := open(t, dir)
	payloads := make([]*Payload, maxEntryPayloads+1)
	for i := range payloads {
		payloads[i] = stage(j, noise(uint64(i), 8))
	}
	if _, _, err := j.Append(Entry{Payloads: payloads}); err == nil {
		t.Error("accepted too many payloads")
	}
	write(j, 1, payloads[2:]...)
	expectClean(t, j)
	if got := len(strings.Fields(git(t, dir, "ls-tree", "-r", "--name-only", "ace/payloads"))); got != maxEntryPayloads {
		t.Errorf("the tree holds %d payloads", got)
	}
}

func TestAnUnusedPayloadLeavesNothing(t *testing.T) {
	j, other := open(t, newDir(t)), open(t, newDir(t))
	for _, size := range []int{10, maxInlinePayload + 1} {
		for _, available := range []int{0, size - 1} {
			if _, err := j.Stage(bytes.NewReader(noise(1, available)), int64(size)); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%d of %d bytes: %v", available, size, err)
			}
		}
		p := stage(j, noise(1, size))
		if _, _, err := appendNext(other, p); err == nil {
			t.Error("appended a payload of another journal")
		}
		p.Discard()
		if _, _, err := appendNext(j, p); err == nil {
			t.Error("appended a discarded payload")
		}
	}
	for _, size := range []int64{-1, maxPayloadSize + 1} {
		if _, err := j.Stage(endless{}, size); err == nil {
			t.Errorf("staged %d bytes", size)
		}
	}
	if left := glob(j.repo.stagingDir(), "*"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	write(j, 1)
	expectEntries(t, j, 1)
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestALargePayloadIsNeverHeldInMemory(t *testing.T) {
	const size = 32 << 20
	j := open(t, newDir(t))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p := must(j.Stage(endless{}, size))
	write(j, 1, p)
	check(j.Publish())
	r, _, err := j.OpenPayload(p.ID)
	check(err)
	defer r.Close()
	read := must(io.Copy(io.Discard, r))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; read != size || allocated > size/8 {
		t.Errorf("read %d bytes and allocated %d", read, allocated)
	}
}
