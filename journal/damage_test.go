package journal

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestDamageToUnpublishedEntriesIsReported(t *testing.T) {
	repo, _, ends := tornJournal(t)
	for _, offset := range []int{0, 20, ends[0] - 1, ends[0] + 500, ends[1], ends[2] - 1} {
		flipByte(repo.segments()[0], offset)
		expectRefusal(t, string(repo), ErrDamaged)
		flipByte(repo.segments()[0], offset)
	}
	expectEntries(t, open(t, string(repo)), 3)
}

func TestALostFileIsReported(t *testing.T) {
	original := crashed(t, func(j *Journal) { write(j, 1, stage(j, noise(1, maxInlinePayload+1))) })
	for _, pattern := range []string{"ace/checkpoint", "ace/segment-0", "ace/staged/*.pack", "ace/staged/*.idx", "objects/pack/pack-*", "objects/pack/payloads-*"} {
		t.Run(pattern, func(t *testing.T) {
			dir := string(snapshot(t, original))
			for _, path := range glob(dir, pattern) {
				check(os.Remove(path))
			}
			expectRefusal(t, dir, ErrDamaged)
		})
	}
	flipByte(original.checkpoint(), 40)
	expectRefusal(t, string(original), ErrDamaged)
}

func TestDamageToAPackIsReportedByTheReadThatMeetsIt(t *testing.T) {
	dir := newDir(t)
	j := open(t, dir)
	small, large := noise(1, 100), noise(2, maxInlinePayload+1)
	payloads := []*Payload{stage(j, small), stage(j, large)}
	write(j, 3, payloads...)
	check(j.Close())
	for _, path := range glob(dir, "objects/pack/*.pack") {
		for _, content := range [][]byte{entryData(2), small, large[:100]} {
			if at := bytes.Index(must(os.ReadFile(path)), content); at >= 0 {
				flipByte(path, at)
			}
		}
	}
	j = open(t, dir)
	_, readErr := j.Read(2)
	_, smallErr := readPayload(j, payloads[0].ID)
	_, largeErr := readPayload(j, payloads[1].ID)
	for i, err := range []error{readErr, smallErr, largeErr, j.Scan(0, func(Record) error { return nil })} {
		if !errors.Is(err, ErrDamaged) {
			t.Errorf("read %d: %v", i, err)
		}
	}
}

func TestAFailedWriteOrSyncHaltsWithAnUnknownOutcome(t *testing.T) {
	// The first refuses writes. The second takes them and refuses the sync.
	for _, device := range []string{"/dev/full", "/dev/null"} {
		dir, reported := newDir(t), make(chan error, 1)
		j := openWith(t, dir, Options{OnError: func(err error) { reported <- err }})
		write(j, 1)
		replaceOpenSegments(j.repo, device)

		_, first, _ := appendNext(j)
		var second *Ticket
		for range maxBatchEntries {
			_, second, _ = appendNext(j)
		}
		if _, err := first.Wait(); !errors.Is(err, ErrOutcomeUnknown) {
			t.Errorf("%s: the failed batch: %v", device, err)
		}
		if _, err := second.Wait(); !errors.Is(err, ErrHalted) || errors.Is(err, ErrOutcomeUnknown) {
			t.Errorf("%s: a batch that was never written: %v", device, err)
		}
		expectHalt(t, j, <-reported, ErrHalted)
		expectEntries(t, open(t, dir), 1)
	}
}

// replaceOpenSegments points this process's descriptors of the segments at device.
func replaceOpenSegments(repo repository, device string) {
	replacement := must(os.OpenFile(device, os.O_RDWR, 0))
	defer replacement.Close()
	for _, segment := range repo.segments() {
		var want, got unix.Stat_t
		check(unix.Stat(segment, &want))
		for fd := range 1024 {
			if unix.Fstat(fd, &got) == nil && got.Dev == want.Dev && got.Ino == want.Ino {
				check(unix.Dup3(int(replacement.Fd()), fd, unix.O_CLOEXEC))
			}
		}
	}
}

// expectHalt closes the journal.
func expectHalt(t *testing.T, j *Journal, reported, cause error) {
	t.Helper()
	head, _ := j.Head()
	expectEntries(t, j, head)
	_, _, appendErr := appendNext(j)
	for i, err := range []error{reported, appendErr, j.Err(), j.Publish(), j.Close()} {
		if !errors.Is(err, ErrHalted) || !errors.Is(err, cause) {
			t.Errorf("result %d: got %v, want a halt for %v", i, err, cause)
		}
	}
}

func TestAForeignMoveHaltsUntilTheReferenceIsRestored(t *testing.T) {
	for _, move := range []string{
		"update-ref refs/ace/execution HEAD", "update-ref -d refs/ace/execution",
		"update-ref refs/ace/payloads HEAD^{tree}", "update-ref -d refs/ace/payloads",
	} {
		t.Run(move, func(t *testing.T) {
			dir, reported := newDir(t), make(chan error, 1)
			j := openWith(t, dir, Options{OnError: func(err error) { reported <- err }})
			write(j, 2)
			check(j.Publish())
			git(t, dir, strings.Fields(move)...)
			moved := git(t, dir, "for-each-ref")
			write(j, 1)
			err := j.Publish()
			expectHalt(t, j, <-reported, ErrRefMoved)
			expectRefusal(t, dir, ErrRefMoved)
			if git(t, dir, "for-each-ref") != moved {
				t.Error("the journal overwrote the foreign move")
			}

			_, advice, _ := strings.Cut(err.Error(), " update-ref ")
			git(t, dir, append([]string{"update-ref"}, strings.Fields(advice)...)...)
			j = open(t, dir)
			expectEntries(t, j, 3)
			expectClean(t, j)
			check(j.Close())

			git(t, dir, strings.Fields(move)...)
			expectRefusal(t, dir, ErrRefMoved)
		})
	}
}

func TestAMoveJustBeforeTheLockIsNotOverwritten(t *testing.T) {
	dir := newDir(t)
	j := openWith(t, dir, Options{AtStep: func(step string) {
		if step == "lock references" {
			check(gitCommand(dir, "update-ref", "-d", "refs/ace/execution").Run())
		}
	}})
	write(j, 1)
	expectHalt(t, j, j.Publish(), ErrRefMoved)
	if left := glob(dir, "refs/ace/*"); len(left) != 1 {
		t.Errorf("want only the payloads reference, got %v", left)
	}
}
