package journal

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func expectRefusal(t *testing.T, dir string, want error) {
	t.Helper()
	// A refusal must not change the repository into one that opens.
	for range 2 {
		j, err := Open(dir, Options{Mode: testMode})
		if err == nil {
			j.Close()
		}
		if !errors.Is(err, want) {
			t.Fatalf("Open: got %v, want %v", err, want)
		}
	}
}

func TestThereIsOneWriterAtATime(t *testing.T) {
	dir := newDir(t)
	first := open(t, dir)
	expectRefusal(t, dir, ErrLocked)
	check(first.Close())
	if second := open(t, dir); second.ID() != first.ID() {
		t.Error("the id changed on reopening")
	}
	if other := open(t, newDir(t)); other.ID() == first.ID() {
		t.Error("two journals share an id")
	}
}

func TestOpenRefusesWhatIsNotItsJournal(t *testing.T) {
	laterVersion := func(dir string) {
		check(repository(dir).create(format{Format: formatName, Version: formatVersion + 1, Mode: testMode}))
	}
	for name, prepare := range map[string]func(dir string){
		"another mode":    func(dir string) { check(must(Open(dir, Options{Mode: "other"})).Close()) },
		"another version": laterVersion,
		"another version without a checkpoint": func(dir string) {
			laterVersion(dir)
			check(os.Remove(repository(dir).checkpoint()))
		},
		"another repository": func(dir string) { git(t, dir, "init", "--bare") },
		"other files":        func(dir string) { check(os.WriteFile(filepath.Join(dir, "notes"), nil, 0o600)) },
		"a journal without HEAD": func(dir string) {
			check(open(t, dir).Close())
			check(os.Remove(filepath.Join(dir, "HEAD")))
		},
	} {
		dir := t.TempDir()
		prepare(dir)
		t.Run(name, func(t *testing.T) { expectRefusal(t, dir, ErrIncompatible) })
	}
}

func TestAnInterruptedCreationStartsOver(t *testing.T) {
	for _, missing := range [][]string{nil, {"ace"}, {"ace", "refs", "objects", "config"}} {
		j := open(t, newDir(t))
		repo := snapshot(t, j.repo)
		check(os.Rename(repo.path("HEAD"), repo.path(unfinishedHead)))
		for _, name := range missing {
			check(os.RemoveAll(repo.path(name)))
		}
		j = open(t, string(repo))
		write(j, 1)
		expectClean(t, j)
	}
}

func TestAReplicaOpensAsTheSameJournal(t *testing.T) {
	original := open(t, newDir(t))
	write(original, 20)
	check(original.Publish())
	mirror, pushed := newDir(t), t.TempDir()
	git(t, mirror, "clone", "--mirror", "--no-local", string(original.repo), mirror)
	git(t, pushed, "init", "--bare") // a small push arrives as loose objects
	git(t, string(original.repo), "push", pushed, "refs/ace/*:refs/ace/*")

	for _, dir := range []string{mirror, pushed} {
		j := open(t, dir)
		if j.ID() != original.ID() {
			t.Error("the replica has another id")
		}
		write(j, 20)
		check(j.Close())
		git(t, dir, "fsck", "--strict")
		expectEntries(t, open(t, dir), 40)
	}
}
