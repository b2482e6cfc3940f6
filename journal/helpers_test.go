package journal

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const testMode = "test"

func must[T any](value T, err error) T {
	check(err)
	return value
}

// check is for steps that are not under test; the panic's trace names the line.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newDir(t testing.TB) string { return filepath.Join(t.TempDir(), "journal.git") }

func openWith(t testing.TB, dir string, opts Options) *Journal {
	t.Helper()
	opts.Mode = testMode
	j, err := Open(dir, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { j.Close() })
	return j
}

func open(t testing.TB, dir string) *Journal {
	t.Helper()
	return openWith(t, dir, Options{})
}

// entryData and payloadData follow from seq alone, so any process can check them.
func entryData(seq Seq) []byte {
	return fmt.Appendf(nil, `{"seq":%d,"padding":%q}`+"\n", seq, strings.Repeat("x", 100+int(seq%50)))
}

func payloadData(seq Seq) []byte {
	return append(bytes.Repeat([]byte("shared by all payloads\n"), 20), noise(uint64(seq), 64)...)
}

func noise(seed uint64, size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, seed))).Read(data))
	return data
}

func stage(j *Journal, content []byte) *Payload {
	return must(j.Stage(bytes.NewReader(content), int64(len(content))))
}

// appendNext must not run concurrently with itself.
func appendNext(j *Journal, extra ...*Payload) (Seq, *Ticket, error) {
	j.mu.Lock()
	seq := j.appended + 1
	j.mu.Unlock()
	return j.Append(Entry{
		Data:     entryData(seq),
		Summary:  fmt.Sprint("entry ", seq),
		Payloads: append([]*Payload{stage(j, payloadData(seq))}, extra...),
	})
}

// write commits the next count entries together, each with the extra payloads.
func write(j *Journal, count int, extra ...*Payload) ObjectID {
	var ticket *Ticket
	for range count {
		var err error
		_, ticket, err = appendNext(j, extra...)
		check(err)
	}
	return must(ticket.Wait())
}

func readPayload(j *Journal, id ObjectID) ([]byte, error) {
	r, size, err := j.OpenPayload(id)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	content, err := io.ReadAll(r)
	if err == nil && int64(len(content)) != size {
		err = fmt.Errorf("read %d bytes of a payload of %d", len(content), size)
	}
	return content, err
}

func expectPayload(t testing.TB, j *Journal, want []byte) {
	t.Helper()
	p := stage(j, want)
	p.Discard()
	if got, err := readPayload(j, p.ID); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("payload of %d bytes: got %d bytes, error %v", len(want), len(got), err)
	}
}

// expectEntries checks that the journal holds exactly the entries 1 to last.
func expectEntries(t testing.TB, j *Journal, last Seq) {
	t.Helper()
	var seen Seq
	err := j.Scan(0, func(r Record) error {
		if seen++; r.Seq != seen || !bytes.Equal(r.Data, entryData(seen)) {
			return fmt.Errorf("scanned entry %d in place %d: %s", r.Seq, seen, r.Data)
		}
		if data, err := j.Read(seen); err != nil || !bytes.Equal(data, r.Data) {
			return fmt.Errorf("read entry %d: %q, %w", seen, data, err)
		}
		expectPayload(t, j, payloadData(seen))
		return nil
	})
	if head, _ := j.Head(); err != nil || seen != last || head != last {
		t.Fatalf("want %d entries; scanned %d, head %d, error %v", last, seen, head, err)
	}
}

func gitCommand(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("git", append([]string{"--git-dir", dir}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1"}
	return cmd
}

func git(t testing.TB, dir string, args ...string) string {
	t.Helper()
	output, err := gitCommand(dir, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}

// awaitRepack returns once the latest background repack, if there was one, has ended.
func awaitRepack(j *Journal) {
	j.publishing.Lock()
	done := j.repacker.done
	j.publishing.Unlock()
	if done != nil {
		<-done
	}
}

// expectClean publishes, and checks that git sees the head and has no complaint.
func expectClean(t testing.TB, j *Journal) {
	t.Helper()
	if err := j.Publish(); err != nil {
		t.Fatal(err)
	}
	awaitRepack(j) // It would delete packs that git fsck has listed.
	dir := string(j.repo)
	if output := git(t, dir, "fsck", "--strict"); output != "" {
		t.Fatalf("git fsck --strict:\n%s", output)
	}
	if _, head := j.Head(); git(t, dir, "rev-parse", "ace/execution") != head.String() {
		t.Fatalf("git does not see the head %s", head)
	}
}

// snapshot copies what a kill would leave of a journal at this moment.
func snapshot(t testing.TB, repo repository) repository {
	dir := newDir(t)
	check(os.CopyFS(dir, os.DirFS(string(repo))))
	return repository(dir)
}

// crashed returns what a kill leaves of a journal after work, before any publication.
func crashed(t testing.TB, work func(*Journal)) repository {
	j := open(t, newDir(t))
	j.publishing.Lock()
	defer j.publishing.Unlock()
	work(j)
	return snapshot(t, j.repo)
}

func glob(dir, pattern string) []string { return must(filepath.Glob(filepath.Join(dir, pattern))) }

func flipByte(path string, offset int) {
	content := must(os.ReadFile(path))
	content[offset] ^= 0x40
	check(os.WriteFile(path, content, 0o600))
}
