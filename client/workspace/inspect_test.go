package workspace_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ace-authority/ace/client/workspace"
	"github.com/ace-authority/ace/protocol"
)

// fixture is a checkout with one commit, which has the files a, b and a .gitignore.
type fixture struct {
	t              *testing.T
	root, checkout string
	start          protocol.Commit
}

func (f *fixture) runShell(script string) string {
	f.t.Helper()
	cmd := exec.Command("sh", "-ec", `commit() { git add -A; git commit -qm "$1"; }; `+script)
	cmd.Dir, cmd.Env = f.checkout, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + f.root, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file", "GIT_EDITOR=true",
		"GIT_AUTHOR_NAME=A", "GIT_AUTHOR_EMAIL=a@example.invalid", "GIT_COMMITTER_NAME=A", "GIT_COMMITTER_EMAIL=a@example.invalid",
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func newFixture(t *testing.T, prepareScript string) *fixture {
	t.Parallel()
	root := t.TempDir()
	f := &fixture{t: t, root: root, checkout: filepath.Join(root, "check oüt")}
	if err := os.Mkdir(f.checkout, 0o700); err != nil {
		t.Fatal(err)
	}
	f.runShell(`git init -q -b work --template=; echo 1 >a; echo 1 >b; printf 'build/\r\n*.o\n' >.gitignore; ` + prepareScript + "\ncommit Start")
	f.start = protocol.Commit(f.runShell("git rev-parse HEAD"))
	if err := workspace.Configure(f.checkout, workspace.Identity{Name: "A", Email: "a@example.invalid"}, protocol.CheckoutSettings{Exclude: []byte(".idea/\n")}); err != nil {
		t.Fatal(err)
	}
	return f
}

// inspect treats the branch work as saved.
func (f *fixture) inspect() []workspace.Item {
	f.t.Helper()
	inventory, err := workspace.Inspect(f.t.Context(), f.checkout, workspace.Options{Start: f.start, Saved: []string{"refs/heads/work"}})
	if err != nil {
		f.t.Fatal(err)
	}
	return inventory.Items
}

const addSubmodule = `git init -q ../lib; (cd ../lib; echo l >l; commit Lib); git submodule -q add ../lib lib; git config -f .gitmodules submodule.lib.ignore all; git add -f lib`

// Each script hides the text MARKER somewhere. It must be reported, and an export must have it.
func TestHiddenWorkIsFoundAndExported(t *testing.T) {
	const detachedCommit = "git checkout -q --detach; echo MARKER >a; commit Lost; git checkout -q work; "
	for name, test := range map[string]struct {
		prepare, script string
		expected        workspace.Kind
	}{
		"untracked file":             {"", `git config status.showUntrackedFiles no; echo MARKER >"né w"`, workspace.ChangedFile},
		"assume-unchanged":           {"", "git update-index --assume-unchanged a; echo MARKER >a", workspace.ChangedFile},
		"skip-worktree":              {"", "git update-index --skip-worktree a; echo MARKER >a", workspace.ChangedFile},
		"another core.worktree":      {"", "cp -R . ../other; git config core.worktree $PWD/../other; echo MARKER >a", workspace.ChangedFile},
		"only in the index":          {"", "echo MARKER >a; git add a; echo 1 >a", workspace.StagedFile},
		"added and then deleted":     {"", "echo MARKER >c; git add c; rm c", workspace.StagedFile},
		"info/exclude":               {"", "echo notes >>.git/info/exclude; echo MARKER >notes", workspace.IgnoredFile},
		"new .gitignore rule":        {"", "echo notes/ >>.gitignore; commit Ignore; mkdir notes; echo MARKER >notes/n", workspace.IgnoredFile},
		"self-ignoring directory":    {"", "mkdir d; echo '*' >d/.gitignore; echo MARKER >d/n", workspace.IgnoredFile},
		"core.excludesFile":          {"", "echo notes >../rules; git config core.excludesFile $PWD/../rules; echo MARKER >notes", workspace.ChangedFile},
		"another branch":             {"", "git checkout -qb side; echo MARKER >a; commit Side; git checkout -q work", workspace.Commit},
		"deleted branch":             {"", "git checkout -qb side; echo MARKER >a; commit Side; git checkout -q work; git branch -qD side", workspace.Commit},
		"detached HEAD":              {"", detachedCommit + "echo 2 >a; commit Other", workspace.Commit},
		"subject like a stash's":     {"", "git checkout -q --detach; echo MARKER >a; commit 'On startup, load it'; git checkout -q work; echo 2 >a; commit Other", workspace.Commit},
		"nested in a cache":          {"", "git init -q build/node_modules/x; cd build/node_modules/x; echo MARKER >m; commit App", workspace.Commit},
		"sources in a venv":          {"", "mkdir -p app/lib; echo '*' >app/.gitignore; touch app/pyvenv.cfg app/lib/x; echo MARKER >app/main.py", workspace.IgnoredFile},
		"expired reflog":             {"", detachedCommit + "git reflog expire --expire=now --all", workspace.Commit},
		"packed":                     {"", detachedCommit + "git gc -q", workspace.Commit},
		"hard reset":                 {"", "echo MARKER >a; commit Lost; git reset -q --hard HEAD^", workspace.Commit},
		"parent of an amend":         {"", "echo MARKER >a; commit Lost; echo 2 >b; commit Draft; git commit -q --amend -m Final; git reset -q --hard HEAD~2", workspace.Commit},
		"older stash":                {"", "echo MARKER >a; git stash -q; echo 3 >a; git stash -q; echo 2 >a; commit Other", workspace.Commit},
		"untracked in a stash":       {"", "echo MARKER >c; git stash -qu", workspace.Commit},
		"dropped stash":              {"", "echo MARKER >c; git stash -qu; git stash drop -q", workspace.Commit},
		"autostash":                  {"", "echo 2 >a; commit Two; echo MARKER >a; ! git rebase -q --autostash --exec false HEAD^", workspace.Commit},
		"git note":                   {"", "git notes add -m MARKER", workspace.Commit},
		"tag message":                {"", "git tag -a -m MARKER v1", workspace.TaggedObject},
		"tagged blob":                {"", "git tag blob $(echo MARKER | git hash-object -w --stdin)", workspace.TaggedObject},
		"LFS object":                 {"", "mkdir -p .git/lfs/objects/ab/cd; echo MARKER >.git/lfs/objects/ab/cd/abcd", workspace.LFSObject},
		"nested repository":          {"", "git init -q app; (cd app; echo MARKER >m; commit App); commit Link", workspace.Commit},
		"nested with no commit":      {"", "git init -q app; echo MARKER >app/m", workspace.NestedRepository},
		"nested with SHA-256":        {"", "git init -q --object-format=sha256 app; cd app; echo MARKER >m; commit App; git rm -q m; commit Gone", workspace.Commit},
		"nested in ignored":          {"", "git init -q build/app; cd build/app; echo MARKER >m; commit App", workspace.Commit},
		"pushed within the checkout": {"", "git init -q --bare build/r.git; git init -q build/n; cd build/n; echo MARKER >m; commit App; git remote add origin ../r.git; git push -q origin HEAD", workspace.Commit},
		"clone whose origin is gone": {"", "git init -q ../o; (cd ../o; echo MARKER >m; commit App); git clone -q ../o build/n; rm -rf ../o", workspace.Commit},
		"nested in tracked":          {"mkdir d; echo 1 >d/f", "cd d; git init -q; echo MARKER >m; commit App; rm m", workspace.Commit},
		"linked worktree":            {"", "git worktree add -q ../linked; echo MARKER >../linked/a", workspace.ChangedFile},
		"ignored linked worktree":    {"", "git worktree add -q --detach build/linked; cd build/linked; echo MARKER >a; commit Linked", workspace.Commit},
		"edit in a submodule":        {addSubmodule, "echo MARKER >lib/l", workspace.ChangedFile},
		"stash in a submodule":       {addSubmodule, "echo MARKER >lib/l; git -C lib stash -q", workspace.Commit},
		"deinitialized submodule":    {addSubmodule, "(cd lib; echo MARKER >l; commit Lib); git submodule -q deinit -f lib", workspace.Commit},
		"empty submodule":            {addSubmodule, "git submodule -q deinit -f lib; echo MARKER >lib/new", workspace.HiddenFile},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.prepare)
			f.runShell(test.script)
			items := f.inspect()
			if !slices.ContainsFunc(items, func(item workspace.Item) bool { return item.Kind == test.expected }) {
				t.Errorf("found %q, expected an item of the kind %q", items, test.expected)
			}
			var paths []string
			isExported := false
			err := workspace.Export(t.Context(), f.checkout, items, 1<<20, func(file workspace.File) {
				if paths = append(paths, file.Path); !filepath.IsLocal(file.Path) || strings.Contains(file.Path, "/.git") || file.Content == nil {
					t.Errorf("exported %q with the content %q", file.Path, file.Content)
				}
				isExported = isExported || strings.Contains(string(file.Content), "MARKER")
			})
			if err != nil || !isExported {
				t.Errorf("the export of %q has %q and no MARKER: %v", items, paths, err)
			}
		})
	}
}

func TestChangesWithoutContentAreFound(t *testing.T) {
	for script, expected := range map[string]string{
		"git config core.fileMode false; chmod +x a": `uncommitted change to "a"`,
		"rm a": `uncommitted change to "a"`,
		"git checkout -q --detach; rm a; commit Delete; git checkout -q work": "commit ",
		"truncate -s 1T huge":                `uncommitted change to "huge"`,
		"mkdir -p d/.git; echo x >d/.git/f":  `unreadable path "d/.git"`,
		"git clone -q . ../x; mv ../x clone": `nested repository "clone"`,
	} {
		t.Run(expected, func(t *testing.T) {
			f := newFixture(t, "")
			f.runShell(script)
			if items := f.inspect(); len(items) != 1 || !strings.HasPrefix(items[0].String(), expected) {
				t.Errorf("found %q, expected only %s", items, expected)
			}
		})
	}
}

func TestOrdinaryGitUseLeavesNoWork(t *testing.T) {
	for name, script := range map[string]string{
		"commit":              "echo 2 >a; commit Two",
		"amend":               "echo 2 >a; commit Two; echo 3 >a; git commit -qa --amend -m Three; echo 4 >a; git commit -qa --amend -m Four",
		"squash":              "echo 2 >a; commit Two; echo 3 >a; commit Three; git reset -q --soft HEAD~2; commit Both",
		"rebase":              "git checkout -qb side; echo 2 >a; commit Side; git checkout -q work; echo 2 >b; commit Work; git rebase -q side; git branch -qd side",
		"popped stash":        "echo 2 >a; echo 2 >c; git stash -qu; git stash pop -q; echo 3 >a; commit Three",
		"merged branch":       "git checkout -qb side; echo 2 >a; commit Side; git checkout -q work; git merge -q --no-ff side; git tag light",
		"restaged file":       "echo 2 >a; git add a; echo 3 >a; commit Three",
		"ignored output":      "mkdir -p build/x .idea; echo x >build/x/y; echo x >a.o; echo x >.idea/z; echo more >>.gitignore; commit Ignore",
		"caches":              "mkdir -p .cache/v node_modules; echo '*' >.cache/.gitignore; touch .cache/CACHEDIR.TAG .cache/v/x node_modules/y; echo node_modules >>.gitignore; commit Ignore",
		"virtual environment": "mkdir -p v/lib/x v/bin; touch v/pyvenv.cfg v/lib/x/y v/bin/python v/lib/.git; echo v >>.gitignore; commit Ignore",
		"ignored clone":       "git clone -q . build/dependency",
		"sparse checkout":     "git update-index --skip-worktree a; rm a",
		"clean worktree":      "git worktree add -q ../linked",
		"unchanged rewrite":   "git update-index --assume-unchanged a; echo 1 >a",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "")
			f.runShell(script)
			if items := f.inspect(); len(items) > 0 {
				t.Errorf("found %q, expected nothing", items)
			}
		})
	}
}

func TestSetupOutputIsWorkOnlyOnceTheWorkerChangesIt(t *testing.T) {
	f := newFixture(t, "")
	f.runShell(`echo {} >lock.json; echo 2 >a; rm b; mkdir tool; echo '*' >tool/.gitignore; echo out >>.git/info/exclude
		git init -q vendor; cd vendor; echo v >v; commit Vendor`)
	if err := workspace.RecordBaseline(t.Context(), f.checkout, workspace.Options{Start: f.start}); err != nil {
		t.Fatal(err)
	}
	f.runShell("echo {} >lock.json; echo x >tool/state; echo x >out")
	if items := f.inspect(); len(items) > 0 {
		t.Errorf("found %q, expected nothing", items)
	}
	f.runShell("echo [] >lock.json; echo w >vendor/v")
	var actual []string
	for _, item := range f.inspect() {
		actual = append(actual, item.String())
	}
	if expected := []string{`uncommitted change to "lock.json"`, `uncommitted change to "vendor/v"`}; !slices.Equal(actual, expected) {
		t.Errorf("found %q, expected %q", actual, expected)
	}
}

func TestExportNamesWhatDoesNotFit(t *testing.T) {
	f := newFixture(t, "")
	f.runShell("echo '*.big' >>.git/info/exclude; echo 12345678 >a.big; echo 12345678 >z")
	contents := map[string]string{}
	if err := workspace.Export(t.Context(), f.checkout, f.inspect(), 10, func(file workspace.File) { contents[file.Path] = string(file.Content) }); err != nil {
		t.Fatal(err)
	}
	if content, isNamed := contents["files/a.big"]; !isNamed || content != "" || contents["files/z"] != "12345678\n" {
		t.Errorf("exported %q, expected the content of z and only the name of the ignored file", contents)
	}
}
