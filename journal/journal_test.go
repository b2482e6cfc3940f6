package journal

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestEntriesAreReadableBeforeAndAfterPublicationAndReopening(t *testing.T) {
	dir := newDir(t)
	var last Seq
	// The totals stop on both sides of each point where the tree gains a directory or a level.
	for _, total := range []Seq{1, 14, 15, 16, 17, 31, 32, 255, 256, 257, 511, 530} {
		j := open(t, dir)
		write(j, int(total-last))
		last = total
		expectEntries(t, j, last)
		expectClean(t, j)
		expectEntries(t, j, last)
		check(j.Close())
	}
}

func TestStockGitReadsTheJournal(t *testing.T) {
	dir := newDir(t)
	j := open(t, dir)
	expectClean(t, j)
	batch := write(j, 0x1a3)
	_, ticket, err := j.Append(Entry{Data: []byte("{}"), Summary: "one\x00line\nEntries: 1-1"})
	check(err)
	single := must(ticket.Wait())
	expectClean(t, j)

	for _, c := range []struct{ command, want string }{
		{"log --format=%H ace/execution", fmt.Sprint(single, "\n", batch, "\n", j.ID())},
		{"log -2 --format=%s ace/execution", "one line Entries: 1-1\nRecord entries 1 to 419"},
		{"show ace/execution:3/1/a/1a3.json", string(entryData(0x1a3))},
		{"show --format= --name-only ace/execution", "3/1/a/1a4.json"},
		{"show ace/payloads:00000000000001a3.0000", string(payloadData(0x1a3))},
	} {
		if got := git(t, dir, strings.Fields(c.command)...); got != strings.TrimSpace(c.want) {
			t.Errorf("git %s:\n%s\nwant:\n%s", c.command, got, c.want)
		}
	}
}

func TestOnlyDurableEntriesAreVisible(t *testing.T) {
	j := open(t, newDir(t))
	write(j, 1)
	seq, ticket, err := appendNext(j)
	check(err)
	expectEntries(t, j, 1)
	for _, absent := range []Seq{0, seq, 1 << 63} {
		if _, err := j.Read(absent); !errors.Is(err, ErrNotFound) {
			t.Errorf("Read(%d): %v", absent, err)
		}
	}
	must(ticket.Wait())
	expectEntries(t, j, 2)
}

func TestScanResumesAnywhereWithTheCommitOfEachEntry(t *testing.T) {
	j := open(t, newDir(t))
	var commits []ObjectID
	for i, count := range []int{1, 3, 20, 1, 2, 4} {
		commits = append(commits, slices.Repeat([]ObjectID{write(j, count)}, count)...)
		if i == 3 {
			check(j.Publish())
		}
	}
	for after := range len(commits) + 2 {
		var got []ObjectID
		check(j.Scan(Seq(after), func(r Record) error {
			got = append(got, r.Commit)
			return nil
		}))
		if want := commits[min(after, len(commits)):]; !slices.Equal(got, want) {
			t.Errorf("after %d: got %v, want %v", after, got, want)
		}
	}
	stop, calls := errors.New("stop"), 0
	if err := j.Scan(0, func(Record) error { calls++; return stop }); !errors.Is(err, stop) || calls != 1 {
		t.Errorf("Scan returned %v after %d calls", err, calls)
	}
}

func TestScanCrossesMoreCommitsThanItHolds(t *testing.T) {
	j := open(t, newDir(t))
	for range scanStride + 10 {
		write(j, 1)
	}
	check(j.Publish())
	expectEntries(t, j, scanStride+10)
}

func TestConcurrentWritersReadersAndPublicationsAgree(t *testing.T) {
	const writers, each = 16, 60
	j := open(t, newDir(t))
	var mu sync.Mutex
	acknowledged := map[Seq]ObjectID{}
	var wg sync.WaitGroup
	for writer := range writers {
		wg.Go(func() {
			for i := range each {
				mu.Lock()
				seq, ticket, err := appendNext(j)
				mu.Unlock()
				check(err)
				wg.Go(func() { must(ticket.Wait()) })
				commit := must(ticket.Wait())
				if got := must(j.Read(seq)); !slices.Equal(got, entryData(seq)) {
					t.Errorf("entry %d is %s", seq, got)
				}
				if writer == 0 && i%3 == 0 {
					check(j.Publish())
				}
				mu.Lock()
				acknowledged[seq] = commit
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	expectClean(t, j)
	expectEntries(t, j, writers*each)
	check(j.Scan(0, func(r Record) error {
		if r.Commit != acknowledged[r.Seq] {
			t.Errorf("entry %d was acknowledged in %s and is in %s", r.Seq, acknowledged[r.Seq], r.Commit)
		}
		return nil
	}))
}

func TestCloseWritesWhatNobodyWaitedFor(t *testing.T) {
	const count = maxBatchEntries + 1
	dir := newDir(t)
	j := open(t, dir)
	var ticket *Ticket
	for range count {
		_, ticket, _ = appendNext(j)
	}
	check(j.Close())
	if commit := must(ticket.Wait()); git(t, dir, "rev-parse", "ace/execution") != commit.String() {
		t.Error("Close did not publish the last entry")
	}
	_, _, appendErr := appendNext(j)
	_, readErr := j.Read(1)
	for _, err := range []error{appendErr, readErr, j.Publish()} {
		if !errors.Is(err, ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	}
	expectEntries(t, open(t, dir), count)
}

func TestAWriteIsPublishedUnasked(t *testing.T) {
	dir, published := newDir(t), make(chan struct{}, 1)
	j := openWith(t, dir, Options{AtStep: func(step string) {
		if step == "clean up" {
			published <- struct{}{}
		}
	}})
	for range 2 {
		commit := write(j, 1)
		<-published
		if git(t, dir, "rev-parse", "ace/execution") != commit.String() {
			t.Fatal("git does not see the entry")
		}
	}
}

func TestObjectIDHasGitsTextForm(t *testing.T) {
	const text = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
	var id ObjectID
	check(id.UnmarshalText([]byte(text)))
	if id[0] != 0x4b || id.String() != text || string(must(id.MarshalText())) != text {
		t.Errorf("got %s", id)
	}
	for _, bad := range []string{"", text[2:], text + "00", "g" + text[1:]} {
		if id.UnmarshalText([]byte(bad)) == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}
