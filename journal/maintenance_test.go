package journal

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/journal/internal/refs"
)

var maintenance = []string{
	"gc --prune=now", "pack-refs --all", "repack -ad", "gc --aggressive --prune=now",
	"-c repack.useDeltaBaseOffset=false repack -adf", "repack --geometric=2 -d", "prune",
}

func TestMaintenanceOfAnOpenJournalLosesNothing(t *testing.T) {
	dir := newDir(t)
	j := open(t, dir)
	var last Seq
	for i, command := range maintenance {
		published, pending, staged := noise(uint64(i), 600<<10), noise(uint64(i), 601<<10), noise(uint64(i), 602<<10)
		p := stage(j, published)
		write(j, 20, p)
		check(j.Publish())
		reading := must(p.Reader())
		write(j, 1, stage(j, pending))
		p = stage(j, staged)

		j.publishing.Lock()
		git(t, dir, strings.Fields(command)...)
		must(j.store.Refresh())
		j.publishing.Unlock()

		if !bytes.Equal(must(io.ReadAll(reading)), published) {
			t.Errorf("git %s disturbed an open payload", command)
		}
		check(reading.Close())
		write(j, 1, p)
		last += 22
		expectClean(t, j)
		expectEntries(t, j, last)
		for _, content := range [][]byte{published, pending, staged} {
			expectPayload(t, j, content)
		}
	}
	check(j.Close())
	git(t, dir, "gc", "--prune=now")
	expectEntries(t, open(t, dir), last)
}

func TestGarbageCollectionAtAnyStepOfPublicationLosesNothing(t *testing.T) {
	dir := newDir(t)
	j := openWith(t, dir, Options{AtStep: func(string) { check(gitCommand(dir, "gc", "--prune=now").Run()) }})
	large := noise(1, maxInlinePayload+1)
	for range 2 {
		write(j, 16, stage(j, large))
		expectClean(t, j)
	}
	check(j.Close())
	j = open(t, dir)
	expectEntries(t, j, 32)
	expectPayload(t, j, large)
}

func TestAnotherProgramsLockOnlyDelaysPublication(t *testing.T) {
	dir, reported := newDir(t), make(chan error, 16)
	j := openWith(t, dir, Options{OnError: func(err error) { reported <- err }})
	lock := j.repo.executionRef().Path() + ".lock"
	check(os.WriteFile(lock, []byte(j.ID().String()+"\n"), 0o600))
	write(j, 1)
	if err := <-reported; !errors.Is(err, refs.ErrBusy) || j.Err() != nil {
		t.Fatalf("reported %v, halted by %v", err, j.Err())
	}
	write(j, 1)

	j.publishing.Lock()
	killed := snapshot(t, j.repo)
	j.publishing.Unlock()
	expectRefusal(t, string(killed), refs.ErrBusy)
	check(os.Remove(killed.executionRef().Path() + ".lock"))
	expectEntries(t, open(t, string(killed)), 2)

	check(os.Remove(lock))
	expectClean(t, j)
	expectEntries(t, j, 2)
	if left := glob(j.repo.stagingDir(), "*"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestABacklogThatCannotBePublishedHaltsWrites(t *testing.T) {
	dir := newDir(t)
	j := open(t, dir)
	lock := j.repo.payloadsRef().Path() + ".lock"
	check(os.WriteFile(lock, nil, 0o600))
	p := stage(j, noise(1, maxInlinePayload))
	const fitting = maxPendingBytes / maxInlinePayload
	write(j, fitting, p)
	_, ticket, err := appendNext(j)
	check(err)
	_, err = ticket.Wait()
	expectHalt(t, j, err, refs.ErrBusy)
	check(os.Remove(lock))
	expectEntries(t, open(t, dir), fitting)
}

// crowd publishes until a repack starts, and returns the number of entries.
func crowd(j *Journal) Seq {
	for started := false; !started; {
		write(j, 1)
		check(j.Publish())
		j.publishing.Lock()
		started = j.repacker.done != nil
		j.publishing.Unlock()
	}
	head, _ := j.Head()
	return head
}

func TestPacksAreMergedWhateverTheUsersGitSettings(t *testing.T) {
	home := t.TempDir()
	check(os.WriteFile(filepath.Join(home, ".gitconfig"), []byte("not a configuration ["), 0o600))
	t.Setenv("HOME", home)
	t.Setenv("GIT_OBJECT_DIRECTORY", home)
	t.Setenv("GIT_CONFIG_COUNT", "bogus")
	j := open(t, newDir(t))
	last := crowd(j)
	awaitRepack(j)
	if packs := glob(j.repo.packDir(), "*.pack"); len(packs) > 4 || j.store.Packs() != len(packs) {
		t.Errorf("%d packs on disk, %d open", len(packs), j.store.Packs())
	}
	write(j, 1)
	expectClean(t, j)
	expectEntries(t, j, last+1)
}

func TestAFailedRepackIsReportedAndWritesGoOn(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	reported := make(chan error, 1)
	j := openWith(t, newDir(t), Options{OnError: func(err error) { reported <- err }})
	last := crowd(j)
	if err := <-reported; !strings.Contains(err.Error(), "check that git is installed") {
		t.Error(err)
	}
	write(j, 1)
	check(j.Publish())
	expectEntries(t, j, last+1)
}

func TestCloseDuringARepackLosesNothing(t *testing.T) {
	dir := newDir(t)
	j := open(t, dir)
	last := crowd(j)
	check(j.Close())
	j = open(t, dir)
	expectEntries(t, j, last)
	awaitRepack(j)
	if j.store.Packs() > repackThreshold {
		t.Errorf("Open left %d packs", j.store.Packs())
	}
	expectClean(t, j)
}
