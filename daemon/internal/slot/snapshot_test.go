package slot

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ace-authority/ace/daemon/internal/secret"
	"github.com/ace-authority/ace/daemon/internal/store"
	"github.com/ace-authority/ace/linuxsec/subprocess"
	"github.com/ace-authority/ace/protocol"
)

// slotFixture is a slot's checkout, with a real store in the place of the authority.
type slotFixture struct {
	*snapshotter
	t     *testing.T
	root  string
	store *store.Store
	// saved is the snapshot that the store accepted.
	saved protocol.Commit
}

func (f *slotFixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// runShell runs script in directory, which is relative to the fixture's root.
func (f *slotFixture) runShell(directory, script string) string {
	f.t.Helper()
	cmd := exec.Command("sh", "-ec", `commit() { git add -A; git commit -qm "$1"; }; `+script)
	cmd.Dir, cmd.Env = filepath.Join(f.root, directory), []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + f.root, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=A", "GIT_AUTHOR_EMAIL=a@example.invalid", "GIT_COMMITTER_NAME=A", "GIT_COMMITTER_EMAIL=a@example.invalid",
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (f *slotFixture) makeCheckout(name string, head protocol.Commit, fromSnapshot bool) {
	source, err := f.store.CreatePack(f.t.Context(), head, "", nil)
	f.check(err)
	pack, err := source.Open()
	f.check(err)
	defer pack.Close()
	plan := protocol.Plan{Checkout: filepath.Join(f.root, name), GitName: "W", GitEmail: "w@example.invalid"}
	f.check(MakeCheckout(f.t.Context(), protocol.Checkout{Head: head, Plan: plan, FromSnapshot: fromSnapshot}, f.terms.Checkout, pack))
}

func newSlotFixture(t *testing.T) *slotFixture {
	t.Parallel()
	f := &slotFixture{t: t, root: t.TempDir()}
	base := protocol.Commit(f.runShell(".", `git init -q user; cd user; echo 1 >a; echo 1 >settings; echo 'vault/** filter=crypt' >.gitattributes
		commit Base; git rev-parse HEAD`))
	var err error
	f.store, err = store.Open(t.Context(), filepath.Join(f.root, "store"), filepath.Join(f.root, "user", ".git"))
	f.check(err)
	f.check(f.store.ImportBase(t.Context(), base))
	dir := filepath.Join(f.root, "checkout")
	f.snapshotter = &snapshotter{
		Leftovers: protocol.Leftovers{Save: true, Base: base, Have: base}, start: base, isSlot: true,
		repo:    subprocess.Repository{GitDir: filepath.Join(dir, ".git"), WorkTree: dir, Settings: []string{"core.fsmonitor="}},
		terms:   protocol.Terms{Checkout: protocol.CheckoutSettings{Exclude: []byte(".state/\n"), UnavailableFilters: []string{"crypt"}}},
		secrets: secret.Policy{Set: secret.ParseCredentials([]byte("made-up-key"))},
		upload: func(head protocol.Commit, bundle protocol.Source) error {
			err := f.store.AdmitCandidate(t.Context(), base, head, func() (io.ReadCloser, error) { return bundle.Open() }, store.Rules{Terms: f.terms, Secrets: f.secrets})
			if err == nil {
				f.saved = head
			}
			return err
		},
	}
	f.makeCheckout("checkout", base, false)
	return f
}

func (f *slotFixture) expectOutput(directory, script, expected string) {
	f.t.Helper()
	if actual := f.runShell(directory, script); actual != expected {
		f.t.Errorf("%s printed\n%s\nexpected\n%s", script, actual, expected)
	}
}

func TestSlotSnapshotHoldsHiddenWorkAndRetryLeavesItUntracked(t *testing.T) {
	f := newSlotFixture(t)
	f.runShell("checkout", `git checkout -q --detach; echo detached >a; commit Detached; git checkout -q work
		echo stashed >a; git stash -q
		git init -q app; (cd app; echo nested >main.js; commit App)
		mkdir .state; echo ignored >.state/session; echo uncommitted >new`)
	if remark := f.save(t.Context()); remark != "" {
		t.Errorf("the remark is %q, expected none", remark)
	}
	f.makeCheckout("retry", f.saved, true)
	f.expectOutput("retry", "git status --porcelain; git ls-files", ".gitattributes\na\nnew\nsettings")
	f.expectOutput("retry", "cd .ace-recovered; cat files/app/main.js; cat commits/*/a | sort", "nested\ndetached\nstashed")
	f.expectOutput("retry", "grep -rlx ignored . || true", "")
}

func TestSnapshotLeavesOutSecretsAndUnfilteredFilesWhereverTheyAre(t *testing.T) {
	f := newSlotFixture(t)
	f.runShell("checkout", `mkdir vault; echo plaintext >vault/a; echo made-up-key >settings; echo kept >committed; commit 'With made-up-key'
		echo plaintext >vault/b; echo made-up-key >stashed; git stash -qu
		git worktree add -q ../linked; echo plaintext >../linked/vault/d; echo 'new-rule filter=crypt' >>.gitattributes; echo plaintext >new-rule
		echo made-up-key >copy; echo plaintext >vault/c; echo kept >new`)
	remark := f.save(t.Context())
	for _, expected := range []string{`"settings": it contains one of`, `"vault/a": its required filter crypt`, `"copy"`, `"vault/c"`, `/stashed"`, `/vault/b"`, `/vault/d"`, `"new-rule"`} {
		if !strings.Contains(remark, expected) {
			t.Errorf("the remark lacks %s:%s", expected, remark)
		}
	}
	f.expectOutput("store", "git --git-dir . diff --name-status "+string(f.Base)+" "+string(f.saved)+" -- . :!.ace-recovered", "M\t.gitattributes\nA\tcommitted\nA\tnew")
	f.expectOutput("store", "git --git-dir . cat-file --batch-all-objects --batch | grep -ac -e made-up-key -e plaintext || true", "0")
}

func TestCopiesOfSubmittedEvidenceNeedNoSnapshot(t *testing.T) {
	f := newSlotFixture(t)
	f.savedDigests = []protocol.Digest{protocol.Sum([]byte("passed\n"))}
	f.runShell("checkout", "echo passed >test.log")
	if remark := f.save(t.Context()); remark != "" || f.saved != "" {
		t.Errorf("saved %q with the remark %q, expected nothing", f.saved, remark)
	}
}

func TestSnapshotOfABranchThatLeftTheBaseHasItsOutcome(t *testing.T) {
	for name, script := range map[string]string{"amended base": "echo 2 >a; git commit -qa --amend -m Other", "orphan": "git checkout -q --orphan other; echo 2 >a"} {
		t.Run(name, func(t *testing.T) {
			f := newSlotFixture(t)
			f.runShell("checkout", script)
			if remark := f.save(t.Context()); remark != "" {
				t.Fatalf("the remark is %q, expected none", remark)
			}
			f.expectOutput("store", "git --git-dir . show "+string(f.saved)+":a", "2")
		})
	}
}

func TestSnapshotFollowsChangesOfFileType(t *testing.T) {
	f := newSlotFixture(t)
	f.runShell("checkout", "mkdir d; echo 1 >d/f; commit Directory; mv d e; ln -s e d; rm a; mkdir a; echo 1 >a/f; chmod +x settings")
	if remark := f.save(t.Context()); remark != "" {
		t.Fatalf("the remark is %q, expected none", remark)
	}
	f.expectOutput("store", "git --git-dir . ls-tree -r --format='%(objectmode) %(path)' "+string(f.saved), "100644 .gitattributes\n100644 a/f\n120000 d\n100644 e/f\n100755 settings")
}

func TestLeftoversAfterASubmissionStayOutOfARetrysCommits(t *testing.T) {
	f := newSlotFixture(t)
	f.Submitted = true
	f.runShell("checkout", "echo forgotten >new; truncate -s 1T huge")
	if remark := f.save(t.Context()); !strings.Contains(remark, `"huge": it has more than`) {
		t.Errorf("the remark is %q, expected it to name the huge file", remark)
	}
	f.makeCheckout("retry", f.saved, true)
	f.expectOutput("retry", "git status --porcelain; git rev-parse HEAD; cat .ace-recovered/files/new", string(f.Base)+"\nforgotten")
}

func TestRefusedHiddenWorkDoesNotCostTheChangedFiles(t *testing.T) {
	f := newSlotFixture(t)
	f.runShell("checkout", "echo stashed >a; git stash -q; echo kept >a")
	upload, callCount := f.upload, 0
	f.upload = func(head protocol.Commit, bundle protocol.Source) error {
		if callCount++; callCount == 1 {
			return protocol.Invalid("the bundle is too large")
		}
		return upload(head, bundle)
	}
	if remark := f.save(t.Context()); !strings.Contains(remark, "outside the checkout's branch and tree could not be saved") {
		t.Errorf("the remark is %q, expected it to report the hidden work", remark)
	}
	f.expectOutput("store", "git --git-dir . show "+string(f.saved)+":a", "kept")
}
