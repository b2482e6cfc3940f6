package journal

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
)

const writerDirVariable = "JOURNAL_TEST_WRITER_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(writerDirVariable); dir != "" {
		writeUntilKilled(dir)
	}
	os.Exit(m.Run())
}

// writeUntilKilled prints each acknowledgement, and publishes without a pause.
func writeUntilKilled(dir string) {
	j := must(Open(dir, Options{Mode: testMode}))
	var mu sync.Mutex
	for range 4 {
		go func() {
			for {
				mu.Lock()
				seq, ticket, err := appendNext(j)
				mu.Unlock()
				check(err)
				must(fmt.Println(seq, must(ticket.Wait())))
			}
		}()
	}
	for {
		check(j.Publish())
	}
}

func TestAKilledWriterLosesNothingThatItAcknowledged(t *testing.T) {
	dir := newDir(t)
	acknowledged := map[Seq]string{}
	for round := range 12 {
		child := exec.Command(os.Args[0])
		// Without a PATH it starts no git, which would outlive the kill.
		child.Env, child.Stderr = []string{writerDirVariable + "=" + dir, "GORACE=halt_on_error=1"}, os.Stderr
		lines := bufio.NewScanner(must(child.StdoutPipe()))
		check(child.Start())
		count, killAt := 0, 1+round*11
		for lines.Scan() {
			var seq Seq
			var commit string
			must(fmt.Sscan(lines.Text(), &seq, &commit))
			acknowledged[seq] = commit
			if count++; count == killAt {
				check(child.Process.Kill())
			}
		}
		if err := child.Wait(); child.ProcessState.Exited() {
			t.Fatalf("round %d: the writer ended by itself: %v", round, err)
		}
	}
	j := open(t, dir)
	check(j.Scan(0, func(r Record) error {
		if acknowledged[r.Seq] == r.Commit.String() {
			delete(acknowledged, r.Seq)
		}
		return nil
	}))
	if len(acknowledged) > 0 {
		t.Errorf("lost or changed: %v", acknowledged)
	}
	head, _ := j.Head()
	expectEntries(t, j, head)
	expectClean(t, j)
}

func TestACrashAtAnyStepOfPublicationOrRecoveryHeals(t *testing.T) {
	type crash struct {
		step string
		repo repository
		last Seq
	}
	var crashes []crash
	large := noise(1, maxInlinePayload+1)

	dir := newDir(t)
	j := open(t, dir)
	write(j, 14)
	check(j.Close())
	j = openWith(t, dir, Options{AtStep: func(step string) {
		if head, _ := j.Head(); head < 21 {
			// A write during publication goes to the other segment.
			write(j, 1)
		}
		head, _ := j.Head()
		crashes = append(crashes, crash{step, snapshot(t, j.repo), head})
	}})
	j.publishing.Lock()
	stage(j, noise(2, maxInlinePayload+1)) // never appended
	write(j, 3, stage(j, large))
	check(j.publish())
	j.options.AtStep = nil
	j.publishing.Unlock()

	for _, first := range crashes {
		if first.step == "moved refs/ace/payloads" {
			dir := snapshot(t, first.repo)
			check(openWith(t, string(dir), Options{AtStep: func(step string) {
				crashes = append(crashes, crash{step + " of recovery", snapshot(t, dir), first.last})
			}}).Close())
		}
	}
	if len(crashes) < 20 {
		t.Fatalf("only %d crash points", len(crashes))
	}
	for i, c := range crashes {
		t.Run(c.step, func(t *testing.T) {
			dir := string(c.repo)
			git(t, dir, "fsck", "--strict", "--connectivity-only")
			if i%2 == 1 {
				git(t, dir, "repack", "-ad")
			}
			j := open(t, dir)
			expectEntries(t, j, c.last)
			expectPayload(t, j, large)
			for _, pattern := range []string{"refs/ace/*.lock", "ace/next-*", "ace/staged/*", "objects/pack/pack-*.keep"} {
				if left := glob(dir, pattern); len(left) > 0 {
					t.Errorf("left behind: %v", left)
				}
			}
			write(j, 1)
			expectClean(t, j)
		})
	}
}

// tornJournal has three unpublished frames of one entry each, then a receipt.
func tornJournal(t *testing.T) (repo repository, segment []byte, ends [3]int) {
	repo = crashed(t, func(j *Journal) {
		for i := range ends {
			write(j, 1)
			ends[i] = j.pendingBytes
		}
	})
	return repo, must(os.ReadFile(repo.segments()[0])), ends
}

func TestATornTailIsDropped(t *testing.T) {
	original, segment, ends := tornJournal(t)
	cuts := []int{0, ends[0] - 1, ends[0], ends[1] + 1, ends[2] - 1, ends[2], ends[2] + 20}
	for cut := 7; cut < ends[2]; cut += 311 {
		cuts = append(cuts, cut)
	}
	for i, cut := range cuts {
		var whole Seq
		for int(whole) < len(ends) && ends[whole] <= cut {
			whole++
		}
		repo := snapshot(t, original)
		// The file is either cut short or still holds what was there before.
		torn := slices.Concat(segment[:cut], bytes.Repeat([]byte{0xee}, i%2*4096))
		check(os.WriteFile(repo.segments()[0], torn, 0o600))
		j := open(t, string(repo))
		expectEntries(t, j, whole)
		write(j, 1)
		expectClean(t, j)
		check(j.Close())
	}
}
