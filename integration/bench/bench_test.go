package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/integration/bed"
	"github.com/ace-authority/ace/protocol"
)

func TestMain(m *testing.M) {
	if !playPart(os.Args[1:]) {
		m.Run()
	}
}

func built(t *testing.T) workspace {
	w := workspace{bin: t.TempDir(), scratch: t.TempDir()}
	must(t, run(exec.Command("go", "-C", "../..", "build", "-o", w.bin, "./client/cmd/...", "./daemon/cmd/...", "./deploy/cmd/...")))
	return w
}

func TestARowIsMeasuredInABed(t *testing.T) {
	bed.Require(t, bed.Namespaces)
	w := built(t)
	chosen, err := choose("cli")
	must(t, err)
	rows, err := measureAll(t.Context(), chosen, true, w.bin, w.scratch)
	if err != nil || len(rows) != 1 || rows[0].Peer <= 0 || rows[0].Ratio != rows[0].Ours/rows[0].Peer || rows[0].AtMost == 0 {
		t.Errorf("rows %+v, error %v", rows, err)
	}
}

func TestVerifyNoticesAMiscountOnEitherSide(t *testing.T) {
	w := built(t)
	repo, err := newRepository(t.Context(), w, "repo", 1)
	must(t, err)
	defer repo.stop()
	var attempts []protocol.AttemptID
	must(t, repo.startAttempts(1, func(_ context.Context, attempt *client.Attempt) error {
		attempts = append(attempts, attempt.ID)
		return nil
	}))
	authority, err := connectAuthority(t.Context(), repo.connect, attempts)
	must(t, err)
	server := exec.Command(os.Args[0], serveEtcdCommand, filepath.Join(w.scratch, "etcd"), w.scratch)
	must(t, server.Start())
	defer func() { _, _ = server.Process.Kill(), server.Wait() }()
	etcd, err := connectEtcd(t.Context(), w.scratch, 1)
	must(t, err)

	const swaps = 3
	for _, store := range []store{authority, etcd} {
		for n := range swaps {
			check(t, store.swap(t.Context(), 0, payload(0, n)))
		}
		for claimed := range swaps + 2 {
			if err := store.verify(t.Context(), 0, claimed); (err == nil) != (claimed == swaps) {
				t.Errorf("%T, claiming %d of %d swaps: %v", store, claimed, swaps, err)
			}
		}
		check(t, store.swap(t.Context(), 0, payload(1, swaps)))
		if store.verify(t.Context(), 0, swaps+1) == nil {
			t.Errorf("%T passed with another connection's payload", store)
		}
	}
}

func TestPeakMemoryIsTheChildsAlone(t *testing.T) {
	ballast := bytes.Repeat([]byte{1}, 128<<20)
	mib, err := peakMemory(exec.Command("dd", "if=/dev/zero", "of=/dev/null", "bs=32M", "count=1"))
	runtime.KeepAlive(ballast)
	if err != nil || mib < 32 || mib > 64 {
		t.Errorf("a child with a buffer of 32 MiB peaked at %.1f MiB, error %v", mib, err)
	}
	if _, err := peakMemory(exec.Command("false")); err == nil {
		t.Error("a command that failed was measured")
	}
}

func TestAnotherPromptIsNotTimed(t *testing.T) {
	c := &compiler{argv: []string{"echo", "one prompt"}, prompt: "one prompt\n"}
	check(t, c.time(t.Context()))
	c.argv[1] = "another"
	if err := c.time(t.Context()); err == nil || len(c.times) != 1 {
		t.Errorf("error %v with %d times, want an error and 1", err, len(c.times))
	}
}

func TestPromptsMayDifferOnlyInLayout(t *testing.T) {
	items := []contractItem{{"retry-1", "Retry once."}, {"retry-10", "Retry once."}}
	const ours = "### retry-1\n\nRetry once.\n\n```json\n{\"n\":1}\n```\n"
	const peer = "- **retry-1**: Retry once.\n    ```json\n    {\"n\":1}\n    ```\n"
	check(t, sameContent(ours, peer, items))
	for old, changed := range map[string]string{"retry-1": "retry-10", "once": "twice", ":1}": ":2}"} {
		if sameContent(ours, strings.Replace(peer, old, changed, 1), items) == nil {
			t.Errorf("changing %q to %q went unnoticed", old, changed)
		}
	}
}

func TestMissingNodeFailsOnlyARowAskedForByName(t *testing.T) {
	bin := t.TempDir()
	check(t, os.WriteFile(filepath.Join(bin, "ace-assign"), nil, 0o644))
	t.Setenv("PATH", bin)
	chosen, err := choose("context-100")
	check(t, err)
	for _, byName := range []bool{false, true} {
		rows, err := measureAll(t.Context(), chosen, byName, bin, t.TempDir())
		if len(rows) != 0 || (err != nil) != byName || byName && !errors.Is(err, errNoPeer) {
			t.Errorf("by name %t: %d rows, error %v", byName, len(rows), err)
		}
	}
}

func TestUnknownRowListsTheRows(t *testing.T) {
	if _, err := choose("cas-1,cas-2"); err == nil || !strings.Contains(err.Error(), "cas-64") {
		t.Errorf("error %v, want the list of rows", err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
