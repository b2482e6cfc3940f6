package inside

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/ace-authority/ace/integration/internal/inbed"
)

// newRepository makes the test's directory one of the ordinary user's, with what script makes of it.
func newRepository(t *testing.T, script string) {
	t.Chdir(inbed.OpenDir(t))
	inbed.Must(t, "chown dev: .; chmod 700 .; "+asDev+"sh -ec '"+script+"'")
}

const firstCommit = "git init -q; echo true >review.sh; git add -A; git commit -qm first; "

// spyOnGit returns a PATH whose git notes the account of each call, and the size of each base pack.
func spyOnGit(t *testing.T) (path string, notes func() string) {
	dir := inbed.OpenDir(t)
	inbed.Check(t, os.WriteFile(dir+"/git", fmt.Appendf(nil, `#!/bin/sh
/usr/bin/git "$@" || exit
id -un >>%[1]s/notes
case "$*" in *pack-objects*--thin*) echo "pack $(stat -Lc %%s /proc/$$/fd/1)" >>%[1]s/notes ;; esac
`, dir), 0o755))
	return "PATH=" + dir + ":$PATH ", func() string { return inbed.Must(t, "cat "+dir+"/notes; rm "+dir+"/notes") }
}

func TestGitRunsAsTheRepositoryOwner(t *testing.T) {
	notInVM(t)
	newRepository(t, firstCommit+"mkdir sub; git commit -q --allow-empty -m "+t.Name())
	path, notes := spyOnGit(t)
	job := inbed.StartJobWith(t, "cd sub; "+path+"exec "+inbed.Assign+"run", "succeed")
	job.Succeeds()
	inbed.Must(t, path+inbed.Assign+"candidate fetch "+job.Attempt())
	for line := range strings.Lines(notes() + "\n") {
		if line != "dev\n" && !strings.HasPrefix(line, "pack ") {
			t.Errorf("git ran as %q", line)
		}
	}
	inbed.Equal(t, "what others own in the repository", inbed.Must(t, "find . ! -user dev"), "")
}

func TestSecondBaseIsSentAsAThinPack(t *testing.T) {
	notInVM(t)
	const size = 1 << 20
	newRepository(t, fmt.Sprintf("head -c %d /dev/urandom >large; %s", size, firstCommit))
	path, notes := spyOnGit(t)
	sent := func() int {
		inbed.StartJobWith(t, path+"exec "+inbed.Assign+"run", "git fsck; test $(cksum <large | tr -d ' ') = "+inbed.Must(t, "cksum <large | tr -d ' '")).RunsItsTask()
		_, rest, _ := strings.Cut(notes(), "pack ")
		first, _, _ := strings.Cut(rest, "\n")
		bytes, err := strconv.Atoi(first)
		inbed.Check(t, err)
		return bytes
	}
	whole := sent()
	inbed.Must(t, asDev+"sh -ec 'echo more >>large; git commit -qam second'")
	if thin := sent(); whole < size || thin > size/100 {
		t.Errorf("the first base took %d bytes, and the second %d", whole, thin)
	}
}

func TestShallowRepositoryWorks(t *testing.T) {
	notInVM(t)
	newRepository(t, firstCommit+"for n in 1 2 3; do git commit -q --allow-empty -m shallow$n; done; git clone -q --depth 1 file://$PWD clone")
	t.Chdir("clone")
	job := inbed.StartJob(t, "test $(git rev-list --count HEAD) = 1; succeed")
	job.Succeeds()
	inbed.Must(t, inbed.Assign+"candidate fetch "+job.Attempt())
	inbed.Equal(t, "the length of the candidate's history", inbed.Must(t, asDev+"git rev-list --count ace/"+job.Attempt()), "2")
}

func TestSlotsGetTheRecentPartOfALongHistory(t *testing.T) {
	notInVM(t)
	// The weight is in a file that is long gone, and the newest commit merges an old one.
	newRepository(t, "head -c 34M /dev/urandom >large; git init -q; git config core.compression 0; "+firstCommit+"git rm -q large; "+
		"for n in $(seq 40); do git commit -q --allow-empty -m $n; done; "+
		"git checkout -q -b side HEAD~38; GIT_COMMITTER_DATE=2020-01-01T00:00:00Z git commit -q --allow-empty -m side; git checkout -q -; git merge -q --no-edit side")
	job := inbed.StartJob(t, "git fsck; test $(git rev-list --count HEAD) = 31; test $(du -sm .git | cut -f1) -lt 2; succeed")
	job.Succeeds()
	inbed.Must(t, inbed.Assign+"candidate fetch "+job.Attempt())
	inbed.Equal(t, "the length of the candidate's history", inbed.Must(t, asDev+"git rev-list --count ace/"+job.Attempt()), "44")
}
