package crash

import (
	"bytes"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/puppet"
	"github.com/ace-authority/ace/integration/internal/sandbox"
	"github.com/ace-authority/ace/linuxsec"
	"github.com/ace-authority/ace/protocol"
)

// capped returns a sandbox whose daemon, and each git that it starts, dies if it needs 384 MiB.
func capped(t *testing.T) *sandbox.Sandbox {
	t.Parallel()
	box := sandbox.New(t)
	box.Start(box.Command("prlimit", "--data=402653184", sandbox.Daemon, "--local", box.Layout.GitDir)).Await("serving")
	pid := box.Authority().PID
	t.Cleanup(func() {
		if box.Authority().PID != pid {
			t.Error("the daemon died")
		}
	})
	return box
}

// packEntry is an object's type and size, then what follows that, then its content deflated.
func packEntry(kind byte, size int, base []byte, content io.Reader) []byte {
	entry := bytes.NewBuffer(append(binary.AppendUvarint([]byte{0x80 | kind<<4 | byte(size&15)}, uint64(size>>4)), base...))
	deflate, _ := zlib.NewWriterLevel(entry, zlib.BestSpeed)
	_, _ = io.CopyN(deflate, content, int64(size))
	_ = deflate.Close()
	return entry.Bytes()
}

func bundleOf(head string, count uint32, entries []byte) []byte {
	pack := append(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), count), entries...)
	sum := sha1.Sum(pack)
	return append(append([]byte("# v2 git bundle\n"+head+" HEAD\n\n"), pack...), sum[:]...)
}

// delta copies its base's first 64 KiB over and over.
func delta(size int) []byte {
	script := append(binary.AppendUvarint(binary.AppendUvarint(nil, 1<<16), uint64(size)), bytes.Repeat([]byte{0x80}, size>>16)...)
	base := sha1.Sum(append([]byte("blob 65536\x00"), make([]byte, 1<<16)...))
	return packEntry(7, len(script), base[:], bytes.NewReader(script))
}

func TestABundleThatExpandsHugelyOrEscapesIsRefused(t *testing.T) {
	box := capped(t)
	_, worker := box.Launch()
	worker.Output("ace-assign", "piece", "all", "--into", filepath.Join(box.Root, "pieces"))
	before := box.JournalRefs() + box.Output("ls", filepath.Join(box.Layout.Store(), "objects", "pack"))
	refused := func(want string, command ...string) {
		t.Helper()
		if got := worker.Do(puppet.Order{Command: command}); got.Code != 5 || !strings.Contains(got.Stderr, want) {
			t.Errorf("want a refusal with %q, got %+v", want, got)
		}
	}

	head, file := strings.Repeat("a", 40), filepath.Join(box.Root, "bundle")
	zeros := packEntry(3, 1<<16, nil, bytes.NewReader(make([]byte, 1<<16)))
	for want, bundle := range map[string][]byte{
		"an object of more than":        bundleOf(head, 2, append(zeros[:len(zeros):len(zeros)], delta(64<<30)...)),
		"expands to more than 21474836": bundleOf(head, 9, append(zeros[:len(zeros):len(zeros)], bytes.Repeat(delta(500<<20), 8)...)),
		"more than 1000000 objects":     bundleOf(head, 1<<31, zeros),
	} {
		box.Check(os.WriteFile(file, bundle, 0o600))
		refused(want, "ace-assign", "submit-candidate", "--head", head, "--bundle", file)
	}

	const submit = `git update-ref HEAD "$(git commit-tree -p "$ACE_BASE_HEAD" -m Odd "$tree")"; ace-assign submit-candidate`
	const oneFile = `tree=$(printf '100644 blob %s\tf\n' "$(echo x | git hash-object -w --stdin)" | git mktree); `
	for want, name := range map[string]string{"hasDotgit": ".git", "hasDotdot": ".."} {
		refused(want, "sh", "-ec", oneFile+`tree=$(printf '40000 tree %s\t%s\n' "$tree" "$0" | git mktree); `+submit, name)
	}
	refused("more than 2000000 paths", "sh", "-ec",
		oneFile+`for _ in $(seq 10); do tree=$(for i in $(seq 10); do printf '40000 tree %s\td%s\n' "$tree" "$i"; done | git mktree); done; `+submit)

	if after := box.JournalRefs() + box.Output("ls", filepath.Join(box.Layout.Store(), "objects", "pack")); after != before {
		t.Errorf("the refusals changed\n%sto\n%s", before, after)
	}
	worker.Output("git", "update-ref", "HEAD", strings.TrimSpace(worker.Output("printenv", "ACE_BASE_HEAD")))
	box.Output("ace-assign", "terminate", string(worker.Attempt))
}

func dial(box *sandbox.Sandbox) (*linuxsec.Conn, protocol.Hello) {
	conn, err := linuxsec.Dial(box.Context, box.Layout.Socket(), uint32(os.Geteuid()))
	box.Check(err)
	context.AfterFunc(box.Context, func() { _ = conn.Close() })
	var hello protocol.Hello
	box.Check(protocol.ReadFrame(conn, &hello))
	return conn, hello
}

func TestAFramePastItsLimitsIsRefusedUnread(t *testing.T) {
	box := capped(t)
	nested := append([]byte("\xa1\x64body"), bytes.Repeat([]byte{0x81}, 10000)...)
	for want, frame := range map[string][]byte{
		"limit":  {0xff, 0xff, 0xff, 0xff},
		"nested": append(binary.BigEndian.AppendUint32(nil, uint32(len(nested))), nested...),
	} {
		conn, _ := dial(box)
		_, err := conn.Write(frame)
		var response protocol.Response[any]
		if box.Check(err, protocol.ReadFrame(conn, &response)); response.Error == nil || !strings.Contains(response.Error.Message, want) {
			t.Errorf("want a refusal with %q, got %+v", want, response.Error)
		}
	}
}

func TestConnectionsPastTheLimitAreRefused(t *testing.T) {
	box := capped(t)
	for open := 1; ; open++ { // The sandbox's client has the first.
		if _, hello := dial(box); hello.Error != nil {
			if !errors.Is(hello.Error, protocol.Busy) || open != protocol.MaxConnections {
				t.Errorf("after %d connections: %v", open, hello.Error)
			}
			return
		}
	}
}

// Both of the account's transfers are taken by uploads that stall. A third waits, and goes through once they are cut off.
func TestStalledPeersAreCutOffAndHoldNobodyUp(t *testing.T) {
	t.Parallel()
	box := sandbox.New(t)
	box.Output("sh", "-ec", "head -c 3000000 /dev/urandom >../large")
	_, worker := box.Launch()
	worker.Output("ace-assign", "piece", "all", "--into", filepath.Join(box.Root, "pieces"))
	submit := []string{"ace-assign", "submit", "--verdict", "failed", "--artifact", filepath.Join(box.Root, "large")}
	worker.Output(submit...)
	request := func(request protocol.Request, body any) *linuxsec.Conn {
		conn, hello := dial(box)
		request.Nonce = hello.Nonce
		request.Body, _ = protocol.Encode(body)
		box.Check(protocol.WriteFrame(conn, request))
		return conn
	}
	reader := request(protocol.Request{Op: protocol.EvidenceFetch.Name, AttemptID: worker.Attempt},
		protocol.EvidenceKey{Kind: protocol.ResultEvidence, PurposeID: "result-1", ArtifactID: "result-1.1"})
	var writers []*linuxsec.Conn
	for range protocol.MaxTransfers {
		parts := []protocol.Part{{Bytes: 1}, {Bytes: 8 << 20}}
		writers = append(writers, request(protocol.Request{Op: protocol.RegisterAssignment.Name, MutationID: "m", Parts: parts}, protocol.AssignmentRef{AssignmentID: "a"}))
	}
	worker.Output("ace-assign", "note", "small requests go on")
	worker.Output(submit...)
	for _, writer := range writers {
		if answer, _ := io.ReadAll(writer); len(answer) > 0 {
			t.Errorf("a stalled upload was answered with %q", answer)
		}
	}
	// A shutdown waits for each call in progress, so it ends only once the reader too is cut off.
	box.Output("ace-assign", "terminate", string(worker.Attempt))
	pid := box.Authority().PID
	box.Output("ace-assign", "authority", "stop")
	if got, _ := io.ReadAll(reader); len(got) >= 3000000 || pid == box.Authority().PID {
		t.Errorf("the stalled reader got %d bytes", len(got))
	}
}
