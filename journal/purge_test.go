package journal

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ace-authority/ace/journal/internal/object"
)

const leak = "the password is swordfish"

var leakID = object.Hash(object.Blob, []byte(leak))

func purge(j *Journal, ids ...ObjectID) {
	head, _ := j.Head()
	_, ticket, err := j.Append(Entry{Data: entryData(head + 1), Payloads: []*Payload{stage(j, payloadData(head+1))}, Purge: ids})
	check(err)
	must(ticket.Wait())
}

func expectErased(t *testing.T, j *Journal) {
	t.Helper()
	check(filepath.WalkDir(string(j.repo), func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(leak)) {
			t.Errorf("%s has the purged bytes", path)
		}
		return nil
	}))
	if _, err := readPayload(j, leakID); !errors.Is(err, ErrPurged) {
		t.Errorf("reading a purged payload: %v", err)
	}
}

func TestScrubErasesAPurgedPayloadAndKeepsEveryCommit(t *testing.T) {
	j := open(t, newDir(t))
	large := stage(j, append(noise(1, maxInlinePayload), leak...))
	write(j, 1, stage(j, []byte(leak)), large)
	write(j, 300)
	check(j.Publish())
	before := write(j, 20, stage(j, []byte(leak)))
	purge(j, leakID, large.ID)

	// Writes go on meanwhile, so that neither segment is idle.
	var writer sync.WaitGroup
	writer.Go(func() {
		for range 200 {
			write(j, 1)
		}
	})
	check(j.Scrub(t.Context()))
	writer.Wait()
	expectErased(t, j)
	expectEntries(t, j, 522)
	expectClean(t, j)
	git(t, string(j.repo), "merge-base", "--is-ancestor", before.String(), "ace/execution")

	write(j, 1, stage(j, []byte(leak)))
	expectPayload(t, j, []byte(leak))
}

func TestAPurgeSurvivesACrashBeforeItsPublication(t *testing.T) {
	repo := crashed(t, func(j *Journal) {
		write(j, 40, stage(j, []byte(leak)))
		purge(j, leakID)
	})
	j := open(t, string(repo))
	check(j.Scrub(t.Context()))
	expectErased(t, j)
	expectClean(t, j)
}

func inspect(t *testing.T, dir string) (last Seq, err error) {
	t.Helper()
	in, err := Inspect(dir)
	if err != nil {
		return 0, err
	}
	defer in.Close()
	err = in.Scan(func(r Record) error {
		last = r.Seq
		payload, err := in.OpenPayload(object.Hash(object.Blob, payloadData(r.Seq)))
		if err != nil {
			return err
		}
		return payload.Close()
	})
	return last, err
}

func TestAnInspectionSeesUnpublishedEntriesAndChangesNothing(t *testing.T) {
	dir := string(crashed(t, func(j *Journal) { write(j, 5) }))
	before := git(t, dir, "for-each-ref")
	if last, err := inspect(t, dir); last != 5 || err != nil || git(t, dir, "for-each-ref") != before {
		t.Errorf("saw %d entries, error %v", last, err)
	}
}

func TestAnInspectionFindsAnEntryThatALaterCommitChanged(t *testing.T) {
	j := open(t, newDir(t))
	write(j, 1)
	write(j, 1)
	check(j.Close())
	dir := filepath.Join(t.TempDir(), "copy.git")
	git(t, dir, "clone", "--quiet", "--mirror", string(j.repo), dir)
	if last, err := inspect(t, dir); last != 2 || err != nil {
		t.Fatalf("the copy has %d entries, error %v", last, err)
	}
	// The new last commit has the right parent, and entry 2's text as entry 1.
	git(t, dir, "read-tree", "ace/execution")
	git(t, dir, "update-index", "--cacheinfo", "100644,"+git(t, dir, "rev-parse", "ace/execution:1/2.json")+",1/1.json")
	forged := git(t, dir, "-c", "user.name=x", "-c", "user.email=x@example.invalid", "commit-tree", "-p", "ace/execution^", "-m", "x", "-m", "Entries: 2-2", git(t, dir, "write-tree"))
	git(t, dir, "update-ref", "refs/ace/execution", forged)
	if _, err := inspect(t, dir); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "entry 1 is no longer") {
		t.Errorf("got %v", err)
	}
}
